"""A model of expressions alone, taught from a warped face through the command line."""

import json
import subprocess
import tempfile
from dataclasses import replace as with_fields

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from lipwire import Gap, Recognizer, Subscriber, load_model
from lipwire.bundled import DEMO_CLIP
from lipwire.daemon.engine import Engine, load
from lipwire.devices.media import read_audio
from lipwire.devices.playback import recognize_file
from lipwire.errors import InputError
from lipwire.expressions.shape import FACING, STEP_S, face_shape
from lipwire.inputs import SAMPLE_RATE, Use, VideoFrame
from lipwire.vision.tracker import MouthTracker
from support import LIPWIRE, lipwire


@pytest.fixture(scope="module")
def film(warp, puppet, face_parts):
    tracker = MouthTracker(face_parts, STEP_S)

    def film(acts, seconds, every=1):
        tracker.reset()
        images = puppet.film([warp.Act(*act) for act in acts], seconds, np.random.default_rng(1))
        return [tracker.track(VideoFrame(image, i / 25)) for i, image in enumerate(images) if i % every == 0]

    return film


@pytest.fixture(scope="module")
def one_of_each(film):
    return film([("smile", 1, 0.2, 1, 1), ("open", 3, 0.6, 0.8, 0.9), ("brows", 5.6, 0.3, 1, 1.1)], 8)


def watch(model, mouths):
    stream = Recognizer(model).stream(Use.LIPS)
    return [event for mouth in mouths for event in stream.feed(mouth)] + stream.finish()


def names(events):
    return [event.name for event in events if event.type == "expression"]


def test_each_gesture_is_named_while_it_is_still_held(model, one_of_each):
    events = watch(model, one_of_each)
    assert names(events) == ["smile", "open", "brows"]
    for event, (start_s, top_s) in zip(events[::2], [(1, 1.2), (3, 3.6), (5.6, 5.9)], strict=True):
        assert start_s - 0.1 < event.start_s < top_s
        assert event.end_s <= event.decided_s < top_s + 0.6
        assert 0.5 < event.confidence <= 1


def test_a_long_hold_is_one_event_and_the_next_gesture_another(model, film):
    events = watch(model, film([("smile", 0.6, 0.3, 9, 1), ("smile", 10.7, 0.3, 1, 1)], 12.5, every=2))
    assert [(event.name, event.start_s > 10) for event in events[::2]] == [("smile", False), ("smile", True)]
    assert events[1].held_s == pytest.approx(9.5, abs=0.25)


def test_each_gesture_is_released_as_the_face_relaxes(model, one_of_each):
    events = watch(model, one_of_each)
    assert [event.type for event in events] == ["expression", "release"] * 3
    falls_s = [(2.2, 2.4), (4.4, 5.0), (6.9, 7.2)]
    for held, release, (from_s, to_s) in zip(events[::2], events[1::2], falls_s, strict=True):
        assert (release.name, release.start_s) == (held.name, held.start_s)
        assert from_s <= release.end_s <= release.decided_s < to_s + 0.25
        assert release.held_s == pytest.approx(release.end_s - release.start_s)


@pytest.mark.parametrize("cause", ["no pictures", "no face", "another face", "frozen", "turned"])
def test_a_hold_ends_when_live_pictures_stop_showing_it(model, one_of_each, cause):
    stream, smiling = Recognizer(model).stream(Use.LIPS), one_of_each[49]
    assert [event.type for mouth in one_of_each[:50] for event in stream.feed(mouth)] == ["expression"]
    turned = Rotation.from_euler("y", 25, degrees=True).apply(smiling.points)
    changes = {"another face": {"face": 9}, "frozen": {"frozen": True}, "turned": {"points": turned}}
    events = []
    for time_s in np.arange(50, 65) / 25:
        if cause in changes:
            item = with_fields(smiling, time_s=time_s, points_time_s=time_s, **changes[cause])
        else:
            item = VideoFrame(np.zeros((90, 120, 3), np.uint8), time_s) if cause == "no face" else Gap(0.04)
        events += stream.feed(item)
    assert [(event.type, event.name) for event in events] == [("release", "smile")]
    assert stream.finish() == []


def test_a_hold_ends_with_the_stream(model, one_of_each):
    assert [event.type for event in watch(model, one_of_each[:50])] == ["expression", "release"]


@pytest.mark.parametrize("cause", ["mute", "reload"])
def test_the_daemon_releases_a_hold_that_it_stops_watching(model, model_file, one_of_each, cause):
    engine = Engine(load(str(model_file)), Recognizer(model), has_sound=False, video_offset_s=None)
    assert [event.type for mouth in one_of_each[:50] for event in engine.feed(mouth, 0)] == ["expression"]
    if cause == "mute":
        engine.muted_until_s = 10
    else:
        engine.reload(None)
    assert [event.type for event in engine.feed(Gap(0.6), 1)] == ["release"]


def test_a_slow_camera_will_do(model, one_of_each):
    assert names(watch(model, one_of_each[::4])) == ["smile", "open", "brows"]


def test_other_movements_give_nothing(model, film):
    acts = [
        ("pout", 1, 0.3, 1, 1),
        ("smile", 3, 0.3, 1, 0.15),
        ("open", 5, 0.1, 0.05, 1),
        ("turn", 6, 0.3, 1, 1),
    ]
    assert watch(model, film(acts, 8, every=2)) == []


def test_talking_gives_nothing(model, talking):
    recognizer = Recognizer(model)
    assert [event for clip in talking for event in recognize_file(recognizer, clip)] == []


def test_turning_to_a_face_that_smiles_is_no_gesture(model, one_of_each):
    resting, smiling = one_of_each[:25], one_of_each[32:54]
    assert names(watch(model, resting + smiling)) == ["smile"]
    assert watch(model, resting + [with_fields(mouth, face=9) for mouth in smiling]) == []


def test_a_shape_does_not_depend_on_the_pose(one_of_each):
    points = one_of_each[0].points
    moved = 1.7 * Rotation.from_euler("xyz", (15, -25, 30), degrees=True).apply(points) + (40, -9, 3)
    assert face_shape(moved)[:-2] == pytest.approx(face_shape(points)[:-2], abs=1e-4)
    assert np.linalg.norm((face_shape(moved) - face_shape(points))[FACING]) > 0.3


def test_beside_words_neither_disturbs_the_other(model, one_of_each):
    builtin, sound = load_model("builtin"), read_audio(DEMO_CLIP)
    sound = np.pad(sound, (0, max(8 * SAMPLE_RATE - len(sound), 0)))
    both = replace(builtin, expressions=model.expressions, face=model.face)
    stream, alone, events = Recognizer(both).stream(), Recognizer(builtin).stream(), []
    pieces = np.split(sound, np.arange(1, len(one_of_each)) * SAMPLE_RATE // 25)
    for mouth, piece in zip(one_of_each, pieces, strict=True):
        events += stream.feed(mouth) + stream.feed(piece)
    events += stream.finish()
    assert not alone.wants_pictures
    spoken = [event for event in events if event.type not in ("expression", "release")]
    assert spoken == alone.feed(sound) + alone.finish()
    assert any(event.type == "command" for event in events)
    assert names(events) == names(watch(both, one_of_each)) == ["smile", "open", "brows"]


def test_recognize_prints_what_serve_publishes(model_file, takes):
    printed = json.loads(lipwire("recognize", model_file, takes / "brows0.mp4").stdout.splitlines()[0])
    with tempfile.TemporaryDirectory() as folder:
        endpoint = f"ipc://{folder}/events"
        command = [
            *LIPWIRE,
            "serve",
            model_file,
            "--replay",
            takes / "brows0.mp4",
            "--fast",
            "--bind",
            endpoint,
        ]
        daemon, subscriber = subprocess.Popen(command), Subscriber(endpoint, max_age_s=60)
        try:
            while (event := subscriber.receive(30)).type == "health":
                pass
            assert daemon.wait(30) == 0
        finally:
            subscriber.close()
            daemon.kill()
    assert (event.name, event.decided_s) == (printed["name"], printed["decided_s"])
    assert event.name == "brows"


def test_sound_alone_is_refused(model):
    with pytest.raises(InputError, match="has no video"):
        list(recognize_file(Recognizer(model), DEMO_CLIP))
