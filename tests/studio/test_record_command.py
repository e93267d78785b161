"""`lipwire record` in real time, on stand-ins for the devices."""

import json
import os
import pty
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

import numpy as np
import pytest

from cameras import Mjpeg
from daemons import STAND_INS
from lipwire import VideoFrame, parts
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import play, probe, read_audio
from lipwire.devices.writer import Jpeg, save_clip
from lipwire.recordings.manifest import read_background, read_takes
from lipwire_export.data.clips import load_clips
from support import AWKWARD_WORDS, LIPWIRE, data_set, lipwire


def teach(project, *words, top="pause_s = 0.3"):
    slots = f"[slots]\nword = {json.dumps(words)}\n[intents.any]\nsay = ['{{word}}']"
    project.commands.write_text(f"{top}\n{slots}")


@pytest.fixture
def talking_mic(folder):
    """One word every 1.6 s, whatever a model would make of it."""
    np.round(read_audio(DEMO_CLIP)[12_800:38_400] * 32767).astype("<i2").tofile(folder / "word.raw")
    return f"command:{STAND_INS} mic {folder}/word.raw"


@pytest.fixture
def film():
    if not parts.is_present(parts.Part.FACE_MESH):
        pytest.skip("needs the face parts; run `lipwire parts`")
    cameras = []

    def start(*, face=True, still=False):
        clip = min((data_set("grid") / "video").glob("*.mp4"))
        pictures = [item.image for item in play(clip, audio=False) if isinstance(item, VideoFrame)]
        if still:  # a photograph before a live sensor
            grains = np.random.default_rng(0).normal(0, 3, (7, *pictures[0].shape))
            pictures = list(np.clip(pictures[0] + grains, 0, 255).astype(np.uint8))
        cameras.append(Mjpeg(pictures if face else [np.full_like(pictures[0], 90)]))
        cameras[-1].start()
        return cameras[-1].device

    yield start
    for camera in cameras:
        camera.kill()


def recording(*arguments):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([*LIPWIRE, "record", *arguments], text=True, bufsize=1, **pipes)


def wait_for(process, words):
    assert any(words in line for line in process.stderr), f"it never said {words!r}"


def test_it_says_how_long_it_will_take_and_can_skip_english_words(project, talking_mic):
    teach(project, "lamp", "إغلاق")
    options = "--speaker", "ana", "--takes", 1, "--mic", talking_mic
    assert "to go, in about 1 min" in lipwire("record", "--needed", *options).stderr
    assert [take.text for take in read_takes(project.manifest, "train")] == ["إغلاق"]
    assert "Need none, if said as English: lamp." in lipwire("record", *options).stderr


def test_awkward_words_stay_text_and_a_broken_sitting_resumes(project, talking_mic):
    teach(project, *AWKWARD_WORDS)
    with recording("--speaker", "../=Ana", "--takes", "1", "--mic", talking_mic) as first:
        wait_for(first, "got ")
        first.send_signal(signal.SIGHUP)
        assert first.wait() == 0
    before = {take.path: take.path.read_bytes() for take in read_takes(project.manifest, "train")}
    assert len(before) == 1

    assert lipwire("record", "--speaker", "../=ana", "--takes", 1, "--mic", talking_mic).returncode == 0
    takes = read_takes(project.manifest, "train")
    assert sorted((take.speaker, take.text) for take in takes) == [
        ("../=Ana", w) for w in sorted(AWKWARD_WORDS)
    ]
    assert {take.path.resolve().parents[2] for take in takes} == {project.takes.resolve()}
    assert all(path.read_bytes() == content for path, content in before.items())
    table = project.manifest.read_text()
    assert ",=" not in table and str(Path.cwd()) not in table
    assert "raise --takes" in lipwire("record", "--takes", 1).stderr


def test_a_terminal_shows_a_meter_and_is_left_as_it_was(project, talking_mic):
    teach(project, "[red]stop")
    ours, theirs = pty.openpty()
    settings = termios.tcgetattr(theirs)
    command = [*LIPWIRE, "record", "--speaker", "ana", "--test", "--mic", talking_mic]
    with subprocess.Popen(
        command, stdin=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        shown = b""
        while b"got [red]stop" not in shown and select.select([ours], [], [], 20)[0]:
            shown += os.read(ours, 4096)
        os.write(ours, b"q")
        assert process.wait(10) == 0
    assert "━" * 10 in shown.decode(errors="ignore")
    assert termios.tcgetattr(theirs) == settings
    assert [take.text for take in read_takes(project.manifest, "test")] == ["[red]stop"]


def test_the_room(project, talking_mic):
    assert lipwire("record", "--background", "2s", "--mic", talking_mic).returncode == 0
    [clip] = read_background(project.background())
    assert len(read_audio(clip)) == pytest.approx(32_000, abs=6000)
    assert not project.manifest.exists()


def test_filmed_takes_are_read_by_training(project, talking_mic, film):
    teach(project, "stop")
    camera = film()
    lipwire("record", "--speaker", "ana", "--takes", 1, "--mic", talking_mic, "--camera", camera, check=True)
    with recording("--takes", "2", "--lips-only", "--pace", "key", "--camera", camera) as silent:
        for cue in ("Space to start", "then Space"):
            wait_for(silent, cue)
            select.select([], [], [], 2)  # longer than the clip's mouth rests
            silent.stdin.write("\n")
        assert silent.wait(20) == 0
    spoken, mouthed = load_clips(read_takes(project.manifest, "train"), parts.face_parts(), pytest.fail)
    assert spoken.sound is not None and mouthed.sound is None
    assert len(spoken.film.times_s) > 15 and len(mouthed.film.times_s) > 15


def test_an_expression_is_filmed_from_rest_and_only_with_a_face(project, film):
    teach(project, "stop", top="expressions = ['smile']")
    options = "--speaker", "ana", "--expressions", "--takes", "1", "--pace", "key"
    for face, outcome in ((False, "no face in view"), (True, "got smile")):
        with recording(*options, "--camera", film(face=face)) as process:
            process.stdin.write("\n")
            for cue in ("at rest", "hold: smile", outcome):
                wait_for(process, cue)
            process.communicate("q")
        assert project.manifest.exists() == face
    [take] = read_takes(project.manifest, "train")
    assert (take.text, probe(take.path).has_audio, probe(take.path).has_video) == ("smile", False, True)


@pytest.mark.parametrize("kind", ["--lips-only", "--expressions"])
def test_a_silent_take_of_a_still_face_is_refused(project, film, kind):
    teach(project, "stop", top="expressions = ['smile']")
    with recording("--speaker", "ana", kind, "--camera", film(still=True)) as process:
        wait_for(process, "the face did not move")
        process.communicate("q")
    assert not project.manifest.exists()


def test_sound_and_pictures_keep_their_times_in_a_file(tmp_path):
    import cv2

    sound = np.random.default_rng(0).uniform(-1, 1, 16_500).astype(np.float32)
    jpeg = cv2.imencode(".jpg", np.zeros((48, 64, 3), np.uint8))[1].tobytes()
    times_s = [0.031, 0.07, 0.25, 0.9]
    (tmp_path / "007.wav").write_text("kept")
    path = save_clip(tmp_path, sound, [Jpeg(jpeg, time_s, 64, 48) for time_s in times_s])
    assert path.name == "008.mkv"
    assert [item.time_s for item in play(path) if isinstance(item, VideoFrame)] == pytest.approx(times_s)
    assert read_audio(path) == pytest.approx(sound, abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "--speaker NAME"),
        (("--background", "10"), "like 90s, 10m"),
        (("--speaker", "ana", "--lips-only"), "need a camera"),
        (("--speaker", "ana", "--expressions"), "has no expressions"),
        (
            ("--speaker", "ana", "--mic", "command:echo unplugged >&2"),
            "the microphone is down (the command ended: unplugged)",
        ),
    ],
)
def test_refusals_name_the_cure(project, arguments, message):
    result = lipwire("record", *arguments, stdin=subprocess.DEVNULL)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert not project.takes.exists()


def test_a_take_that_is_shown_survives_a_kill_and_one_taken_back_is_gone(project, talking_mic):
    teach(project, "a", "b", "c")
    with recording("--speaker", "ana", "--mic", talking_mic) as process:
        wait_for(process, "got ")
        process.stdin.write("r\n")
        wait_for(process, "took back")
        wait_for(process, "got ")
        process.kill()
    assert [take.path for take in read_takes(project.manifest, "train")] == list(project.takes.rglob("*.wav"))
    assert len(project.manifest.read_text().splitlines()) == 2


def test_a_take_that_lost_a_quarter_second_is_asked_for_again(project, folder, talking_mic):
    teach(project, "a")
    with recording("--speaker", "ana", "--pace", "key", "--mic", talking_mic) as process:
        wait_for(process, "Space to start")
        process.stdin.write("\n")
        wait_for(process, "then Space")
        (folder / "frozen").touch()
        time.sleep(0.25)
        (folder / "frozen").unlink()
        time.sleep(0.2)
        process.stdin.write("\n")
        outcome = next(line for line in process.stderr if "again" in line or "got " in line)
        process.communicate("q")
    assert "sound was lost" in outcome
