"""A small model of sound and lips, taught from GRID sentences, and one taught from their pictures alone."""

import csv
import json
import subprocess
import sys
import time
from dataclasses import replace

import av
import numpy as np
import pytest

from lipwire import Gap, Recognizer, Use, VideoFrame, load_model, parts
from lipwire.devices.media import play
from lipwire.recordings.manifest import read_takes
from lipwire.service.control import Status
from lipwire.vision.tracker import MouthTracker
from lipwire_export.word_errors import word_errors
from support import LIPWIRE, data_set, lipwire

SLOTS = ("verb", "colour", "place", "letter", "digit", "adverb")
LETTERS = {"f", "m", "s", "u"}


def takes_of(split):
    return [take for take in read_takes(data_set("grid"), split) if take.text.split()[3] in LETTERS]


def train(folder, rows):
    if not parts.is_present(parts.Part.FACE_MESH):
        pytest.skip("needs the face parts; run `lipwire parts`")
    with (folder / "takes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "text"), *rows])
    columns = zip(SLOTS, zip(*(text.split() for _, text in rows), strict=True), strict=True)
    slots = "\n".join(f"{slot} = {sorted(set(words))}" for slot, words in columns)
    sentence = " ".join(f"{{{slot}}}" for slot in SLOTS)
    (folder / "commands.toml").write_text(f'[slots]\n{slots}\n[intents.move]\nsay = ["{sentence}"]')
    talk = data_set("read_speech") / "ls118"
    options = "--commands", "commands.toml", "--background", talk, "--light", "--trainer", "em"
    lipwire("train", "takes.csv", *options, "-o", "run", cwd=folder, check=True)
    lipwire("export", "run", "-o", "model.lwm", cwd=folder, check=True)
    return folder / "model.lwm"


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    return train(tmp_path_factory.mktemp("both"), [(take.path, take.text) for take in takes_of("train")])


@pytest.fixture(scope="module")
def recognizer(model_file):
    return Recognizer(load_model(model_file))


@pytest.fixture(scope="module")
def clips(recognizer):
    """Each test sentence, with its sound and its mouths in the order that a stream is fed."""

    def tracked(path):
        tracker = MouthTracker(recognizer.model.face)
        items = (tracker.track(item) if isinstance(item, VideoFrame) else item for item in play(path))
        return [item for item in items if item is not None and not isinstance(item, Gap)]

    return [(take.text.split(), tracked(take.path)) for take in takes_of("test")]


def heard(recognizer, items, use=Use.BOTH):
    stream = recognizer.stream(use)
    events = [event for item in items if item is not None for event in stream.feed(item)] + stream.finish()
    return [event for event in events if event.type in ("command", "rejected")]


def error_rate(recognizer, clips, use=Use.BOTH, sound=lambda block: block, mouth=lambda one: one):
    errors = 0
    for said, items in clips:
        events = heard(
            recognizer, [(sound if isinstance(item, np.ndarray) else mouth)(item) for item in items], use
        )
        assert len(events) <= 1
        errors += word_errors(said, events[0].text.split() if events else [])
    return errors / len(clips) / len(SLOTS)


def test_each_stream_reads_the_sentences(recognizer, clips):
    assert error_rate(recognizer, clips, Use.AUDIO) < 0.08
    assert error_rate(recognizer, clips, Use.LIPS) < 0.25
    assert error_rate(recognizer, clips) < 0.08


def test_lips_carry_the_words_through_loud_noise(recognizer, clips):
    rng = np.random.default_rng(0)

    def drowned(block):
        return block + rng.normal(0, 0.3, len(block))

    assert error_rate(recognizer, clips, sound=drowned) < min(
        0.3, error_rate(recognizer, clips, Use.AUDIO, drowned) / 2
    )


@pytest.mark.parametrize(
    "unseen", [lambda _: None, lambda mouth: replace(mouth, quality=0.0)], ids=["absent", "covered"]
)
def test_no_video_is_sound_alone(recognizer, clips, unseen):
    for _, items in clips:
        blind = [item if isinstance(item, np.ndarray) else unseen(item) for item in items]
        events = heard(recognizer, blind)
        assert events == heard(recognizer, items, Use.AUDIO)
        assert all(event.streams == ("audio",) for event in events)


def test_a_bystanders_mouth_falls_back_to_sound(recognizer, clips):
    dubbed = []
    for index, (said, items) in enumerate(clips):
        others = iter([item for item in clips[index - 3][1] if not isinstance(item, np.ndarray)])
        dubbed.append(
            (said, [item if isinstance(item, np.ndarray) else next(others, None) for item in items])
        )
    streams = [event.streams for _, items in dubbed for event in heard(recognizer, items)]
    assert streams.count(("audio",)) > 0.7 * len(clips)
    assert error_rate(recognizer, dubbed) <= error_rate(recognizer, clips, Use.AUDIO) + 0.02


def test_a_sentence_whose_beginning_was_not_seen_is_not_guessed(recognizer, clips):
    for _, items in clips:
        mouths = [item for item in items if not isinstance(item, np.ndarray)]
        for whole in heard(recognizer, mouths, Use.LIPS):
            late = [mouth for mouth in mouths if mouth.time_s > whole.start_s + 0.25]
            assert "command" not in [event.type for event in heard(recognizer, late, Use.LIPS)]


def test_lips_carry_on_through_a_gap_in_the_sound(recognizer, clips):
    def lost(block):
        return Gap(len(block) / 16_000)

    assert error_rate(recognizer, clips, sound=lost) < 0.25


@pytest.mark.parametrize("pictures_per_s", [12, 60])
def test_any_rate_with_uneven_times_and_drops(recognizer, clips, pictures_per_s):
    rng, refilmed = np.random.default_rng(0), []
    for said, items in clips:
        mouths = [item for item in items if not isinstance(item, np.ndarray)]
        times_s = np.cumsum(rng.uniform(0.7, 1.3, 3 * pictures_per_s) / pictures_per_s)
        kept_s = times_s[rng.random(len(times_s)) > 0.05].tolist()
        nearest = [min(mouths, key=lambda mouth, at=at: abs(mouth.time_s - at)) for at in kept_s]
        refilmed.append(
            (said, [replace(mouth, time_s=at) for mouth, at in zip(nearest, kept_s, strict=True)])
        )
    assert error_rate(recognizer, refilmed, Use.LIPS) < 0.35


def test_a_plain_client_gets_the_sentence_and_its_slots(model_file, recognizer, clips, tmp_path):
    right = [
        [(one.type, one.text.split()) for one in heard(recognizer, items)] == [("command", said)]
        for said, items in clips
    ]
    take, endpoint = takes_of("test")[right.index(True)], f"ipc://{tmp_path}/events"
    client = f"""import zmq
socket = zmq.Context().socket(zmq.SUB)
socket.connect({endpoint!r})
socket.subscribe("command.")
print(socket.recv_multipart()[1].decode())"""
    with subprocess.Popen(
        [*LIPWIRE, "serve", model_file, "--replay", take.path, "--fast", "--bind", endpoint]
    ) as daemon:
        try:
            event = json.loads(subprocess.check_output([sys.executable, "-c", client], timeout=60))
        finally:
            daemon.terminate()
    assert event["slots"] == dict(zip(SLOTS, take.text.split(), strict=True))
    assert (event["text"], event["streams"]) == (take.text, ["audio", "lips"])


@pytest.fixture(scope="module")
def plainest(recognizer, clips):
    """The take that is read most surely from the lips, and what is read."""
    read = [heard(recognizer, items, Use.LIPS) for _, items in clips]
    pairs = [(take, events[0]) for take, events in zip(takes_of("test"), read, strict=True) if events]
    return max(pairs, key=lambda pair: (pair[1].type == "command", pair[1].confidence))


@pytest.fixture
def pictures(plainest):
    return [item.image for item in play(plainest[0].path, audio=False) if isinstance(item, VideoFrame)]


def test_a_sentence_begun_within_3_s_of_a_cameras_return_is_read(
    serve, camera, model_file, plainest, pictures
):
    def read_after(mend):
        time.sleep((plainest[1].start_s - 2.7 - time.monotonic()) % (len(pictures) / 25))
        mend()
        returned_s = daemon.ask(Status()).health.stream_s
        command = daemon.expect("command", within_s=7)
        assert command.start_s - returned_s < 3.5  # with no pictures the stream's clock trails by 0.3 s
        assert word_errors(plainest[1].text.split(), command.text.split()) <= 1

    def down():
        daemon.expect("health", lambda health: health.camera.state == "down", within_s=2)

    camera.start()
    daemon = serve(model_file, "--mic", "none", "--camera", camera.device)
    daemon.expect("command")
    camera.kill()
    down()
    read_after(camera.start)
    camera.freeze(True)
    down()
    read_after(lambda: camera.freeze(False))


def test_video_with_no_sound_trains_lips_alone(tmp_path, clips):
    rows = []
    for take in takes_of("train"):
        with av.open(str(take.path)) as source, av.open(str(tmp_path / take.path.name), "w") as mute:
            video = mute.add_stream_from_template(source.streams.video[0])
            for packet in source.demux(video=0):
                if packet.dts is not None:
                    packet.stream = video
                    mute.mux(packet)
        rows.append((take.path.name, take.text))
    recognizer = Recognizer(load_model(train(tmp_path, rows)))
    assert not recognizer.hears
    assert error_rate(recognizer, clips) < 0.35
