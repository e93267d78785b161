"""Remake the builtin model: ten English commands, first pass only, nobody enrolled.

    python scripts/make_builtin.py DATA

DATA holds the folders speech_commands, read_speech and noise, with their manifests. Only train rows count.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from lipwire.bundled import BUILTIN_MODEL
from lipwire.recordings.manifest import read_takes

COMMANDS = {"yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"}
FALSE_ALARMS_PER_H = 12  # of unbroken talk: this model is for trying lipwire out, so it had better answer


def main() -> None:
    data = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        manifest, run = Path(folder, "takes.csv"), Path(folder, "run")
        takes = read_takes(data / "speech_commands" / "manifest.csv", "train")
        with manifest.open("w", newline="") as file:
            rows = [(take.path, take.speaker, take.text) for take in takes if take.text in COMMANDS]
            csv.writer(file).writerows([("path", "speaker", "text"), *rows])
        background = [f"--background={data / name / 'manifest.csv'}" for name in ("read_speech", "noise")]
        subprocess.run(
            ["lipwire", "train", manifest, *background, "--light", "--no-speakers", "-o", run], check=True
        )
        subprocess.run(["lipwire", "export", run, "-o", BUILTIN_MODEL], check=True)
        budget = f"--max-false-alarms-per-hour={FALSE_ALARMS_PER_H}"
        subprocess.run(["lipwire", "tune", BUILTIN_MODEL, *background, budget], check=True)


if __name__ == "__main__":
    main()
