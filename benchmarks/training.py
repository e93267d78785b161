"""What `train` costs, and `enrol` and `evaluate` on few takes and on many. Exits with 1 on a miss."""

import shutil
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from workshop import LIPWIRE, TAUGHT, Target, Workshop, cpu_s, report


def seconds_and_peak_mb(command: list[object]) -> tuple[float, float]:
    """By the clock, and of the process with its workers. Pages that they share count once."""
    started, peak_mb = time.monotonic(), 0.0
    with psutil.Popen([*map(str, command)], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak_mb = max(peak_mb, sum(one.memory_full_info().pss for one in family) / 2**20)
            time.sleep(0.5)
    if process.returncode:
        sys.exit(f"{command} failed")
    return time.monotonic() - started, peak_mb


def sixteen_words(shop: Workshop) -> list[Target]:
    takes, run = shop.own_takes(TAUGHT), shop.folder / "run-words"
    fewer = shop.manifest("fifteen", (take for take in takes if take.text != takes[0].text))
    train = [*LIPWIRE, "train", "-o", run, "--jobs"]
    shutil.rmtree(run, ignore_errors=True)
    whole_s, peak_mb = seconds_and_peak_mb([*train, 2, *shop.lessons(TAUGHT)])
    shutil.rmtree(run)
    fifteen_s, again_s = (cpu_s([*train, 1, *lessons]) for lessons in ([fewer], shop.lessons(TAUGHT)))
    print(f"CPU with one job: 15 words {fifteen_s:.0f} s, and then the 16th {again_s:.0f} s")
    return [
        Target("16 words on two cores, s", whole_s, most=40),
        Target("their peak memory, MB", peak_mb, most=1024),
        Target("adding the 16th, over training the other 15", again_s / fifteen_s, most=0.25),
    ]


def other_commands(shop: Workshop) -> None:
    model, enrolled = shop.model(TAUGHT), shop.folder / "enrolled.lwm"
    for count in (8, 320):
        manifest = shop.manifest("people", shop.takes("speechocean")[:count])
        command = [*LIPWIRE, "enrol", model, manifest, "-o", enrolled]
        print(f"enrol, {count} sentences: {cpu_s(command):.1f} s of CPU")
    for count in (20, 1000):
        manifest = shop.manifest("tests", shop.takes("arabic_commands", "test")[:count])
        command = [*LIPWIRE, "evaluate", model, manifest, "-o", shop.folder / "evaluation.html", "--jobs", 1]
        print(f"evaluate, {count} takes: {cpu_s(command):.1f} s of CPU", flush=True)


def main() -> bool:
    shop = Workshop.from_arguments(__doc__)
    targets = sixteen_words(shop)
    other_commands(shop)
    return report([*targets, Target("700 filmed sentences, s of CPU", shop.build("grid"), most=360)])


if __name__ == "__main__":
    sys.exit(main())
