import shutil

import numpy as np
import pytest
import soundfile

from lipwire import Recognizer, load_model
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.inputs import SAMPLE_RATE
from lipwire_export.data.background import BUNDLED_BACKGROUND
from support import lipwire

DEMO = read_audio(DEMO_CLIP)
DEMO_COMMANDS = [
    one for one in Recognizer(load_model("builtin")).stream().feed(DEMO) if one.type == "command"
]


def add_takes(folder, name, word):
    """Three untrimmed takes of one of the demo's words."""
    (folder / "takes" / name).mkdir(parents=True)
    sound = DEMO[int((word.start_s - 0.5) * SAMPLE_RATE) : int((word.end_s + 0.5) * SAMPLE_RATE)]
    for rate in (15_500, 16_000, 16_500):
        soundfile.write(folder / "takes" / name / f"{rate}.wav", sound, rate)


@pytest.fixture
def folder(tmp_path):
    add_takes(tmp_path, "네", DEMO_COMMANDS[0])
    add_takes(tmp_path, "ouvré", DEMO_COMMANDS[1])
    return tmp_path


def test_one_seed_gives_one_model_and_bad_takes_are_named(folder):
    bad = {
        "silent": np.zeros(9000),
        "short": DEMO[20_000:20_500],
        "clipped": np.clip(30 * DEMO[8000:32_000], -1, 1),
    }
    for name, sound in bad.items():
        soundfile.write(folder / "takes" / "네" / f"take{len(name)}.wav", sound, SAMPLE_RATE)
    soundfile.write(folder / "talk.wav", read_audio(BUNDLED_BACKGROUND)[: 200 * SAMPLE_RATE], SAMPLE_RATE)
    for jobs in ("1", "2"):
        options = "--light", "--background", "talk.wav", "--jobs", jobs
        done = lipwire("train", "takes", *options, "-o", jobs, cwd=folder, check=True)
    for name in bad:
        assert any(f"take{len(name)}.wav" in line and name in line for line in done.stderr.splitlines())
    assert "Warning" not in done.stderr
    assert (folder / "1" / "trained.lwm").read_bytes() == (folder / "2" / "trained.lwm").read_bytes()
    assert sorted(path.name for path in (folder / "2").iterdir()) == [
        "report.html",
        "trained.json",
        "trained.lwm",
        "words.cache",
    ]
    events = Recognizer(load_model(folder / "2" / "trained.lwm")).stream().feed(DEMO)
    assert [event.text for event in events if event.type == "command"][:2] == ["네", "ouvré"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda folder: (folder / "c.toml").write_text('[intents.a]\nsay = ["네 등불"]', "utf-8"),
            "recording of: 등불",
        ),
        (lambda folder: (folder / "takes" / "네" / "x.wav").write_bytes(b""), "x.wav"),
        (lambda folder: (folder / "takes" / "네" / "x.wav").write_bytes(b"not sound" * 99), "x.wav"),
        (lambda folder: (folder / "c.toml").unlink(), "c.toml"),
    ],
    ids=["untaught word", "empty clip", "wrong kind", "no grammar"],
)
def test_bad_input_gets_one_message_and_leaves_nothing(folder, spoil, message):
    (folder / "c.toml").write_text('[intents.a]\nsay = ["네"]', "utf-8")
    spoil(folder)
    done = lipwire("train", "takes", "--commands", "c.toml", "-o", "run", cwd=folder)
    assert done.returncode == 2
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert not (folder / "run").exists()


def test_training_again_learns_only_what_has_changed(folder):
    def train(*options):
        quick = "--light", "--trainer", "em", "--background", "talk.wav", "--jobs", 1, *options
        messages = lipwire("train", "takes", *quick, "-o", "run", cwd=folder, check=True).stderr
        return messages, load_model(folder / "run" / "trained.lwm")

    soundfile.write(folder / "talk.wav", read_audio(BUNDLED_BACKGROUND)[: 30 * SAMPLE_RATE], SAMPLE_RATE)
    add_takes(folder, "멈춰", DEMO_COMMANDS[2])
    messages, first = train()
    assert "Keeping" not in messages

    add_takes(folder, "오른쪽", DEMO_COMMANDS[3])
    messages, second = train()
    assert "Keeping 3 words" in messages and " of 12) of the commands" in messages
    before, after = (one.speech.first_pass.words.mixtures for one in (first, second))
    kept = before.starts[-1]
    assert np.array_equal(after.means[:kept], before.means[:kept])
    heard = [event.text for event in Recognizer(second).stream().feed(DEMO) if event.type == "command"]
    assert heard[:4] == ["네", "ouvré", "멈춰", "오른쪽"]

    assert "Keeping 4 words" in train()[0]
    (folder / "takes" / "네" / "16000.wav").unlink()  # which would be a second word in four
    assert "Keeping" not in train()[0]
    assert "Keeping" not in train("--seed", 1)[0]
    (folder / "run" / "words.cache").write_bytes(b"\x93damaged")
    assert "Keeping" not in train("--seed", 1)[0]


def test_export_needs_a_run(tmp_path):
    done = lipwire("export", tmp_path, "-o", tmp_path / "m.lwm")
    assert done.returncode == 2
    assert "not a finished run" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_model_that_misses_most_of_its_takes_is_not_offered_for_export(folder):
    for name in ("b", "c", "d"):  # the same sounds under other names, so that no word can be told apart
        for word in ("네", "ouvré"):
            shutil.copytree(folder / "takes" / word, folder / "takes" / f"{word}{name}")
    soundfile.write(folder / "talk.wav", read_audio(BUNDLED_BACKGROUND)[: 30 * SAMPLE_RATE], SAMPLE_RATE)
    options = "--light", "--trainer", "em", "--background", "talk.wav", "--jobs", 1
    last = lipwire("train", "takes", *options, "-o", "run", cwd=folder, check=True).stderr.splitlines()[-1]
    assert "expect it to miss most commands" in last
