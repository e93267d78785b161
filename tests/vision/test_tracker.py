import cv2
import numpy as np
import pytest

from lipwire.inputs import VideoFrame
from lipwire.vision import tracker as tracker_module
from lipwire.vision.head import turn_degrees
from lipwire.vision.tracker import MouthTracker


@pytest.fixture(scope="module")
def mouths(track, images):
    return track(images)


def crops(mouths):
    return np.array([mouth.crop for mouth in mouths])


def difference(some, others):
    """Root mean square. Two moments of one sentence differ by about 0.6."""
    return np.sqrt(np.mean(np.square(crops(some) - crops(others))))


def moved(image, degrees=0.0, zoom=1.0, shift=(0, 0)):
    matrix = cv2.getRotationMatrix2D((180, 144), degrees, zoom)
    matrix[:, 2] += shift
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def test_every_frame_gives_a_standard_crop_around_the_lips(mouths):
    assert crops(mouths).shape == (75, 32, 48)
    assert crops(mouths).dtype == np.float32
    np.testing.assert_allclose(crops(mouths).mean(axis=(1, 2)), 0, atol=1e-3)
    np.testing.assert_allclose(crops(mouths).std(axis=(1, 2)), 1, atol=1e-3)
    for mouth in mouths:
        x, y, width, height = mouth.box
        lips = mouth.points[[61, 291, 13, 14], :2]
        assert ((x, y) < lips).all()
        assert (lips < (x + width, y + height)).all()
        assert mouth.quality > 0.9


@pytest.mark.parametrize(("degrees", "zoom", "gamma"), [(10, 0.75, 0.7), (-25, 1.0, 1.4)])
def test_the_crop_holds_still_when_the_picture_does_not(track, images, mouths, degrees, zoom, gamma):
    tones = (255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
    sways = np.sin(np.arange(75) / 6)
    filmed = [
        tones[moved(image, degrees + 3 * sway, zoom, (12 * sway, -10))]
        for image, sway in zip(images, sways, strict=True)
    ]
    assert difference(track(filmed), mouths) < 0.2


def test_side_light_and_exposure_drop_out(track, images, mouths):
    light = np.clip(0.5 * np.exp((np.arange(360) - 160) / 120), 0, 1)[:, None]
    assert difference(track([(image * light).astype(np.uint8) for image in images[:30]]), mouths[:30]) < 0.2


@pytest.mark.parametrize("size", [(300, 240), (641, 513), (1350, 1080)])
def test_any_resolution_gives_the_same_crop(track, images, mouths, size):
    resized = [cv2.resize(image, size, interpolation=cv2.INTER_CUBIC) for image in images[:30]]
    assert difference(track(resized), mouths[:30]) < 0.15


def test_fine_detail_does_not_alias(track, images):
    large = [cv2.resize(image, (1350, 1080)) // 2 + 60 for image in images[:5]]
    stripes = np.resize(np.array([0, 60], np.uint8), 1350)[:, None]
    assert (
        difference(track([image + stripes for image in large]), track([image + 30 for image in large])) < 0.1
    )


@pytest.mark.parametrize("fps", [12, 60])
def test_any_rate_with_uneven_stamps(track, images, mouths, fps):
    times_s = (np.arange(2 * fps) + np.random.default_rng(0).uniform(0, 0.8, 2 * fps)) / fps
    shown = (times_s * 25).astype(int)
    assert (
        difference(track([images[index] for index in shown], times_s), [mouths[index] for index in shown])
        < 0.1
    )


def test_the_crop_does_not_jump_when_the_mesh_runs(track, resting):
    mouths = track(resting)
    steps = np.diff(crops(mouths), axis=0).std(axis=(1, 2))
    meshed = np.array([mouth.points_time_s == mouth.time_s for mouth in mouths[1:]])
    assert meshed.sum() == 7
    assert steps[meshed].mean() < 1.2 * steps[~meshed].mean()


def test_the_mesh_interval_can_be_set(face_parts, images):
    tracker = MouthTracker(face_parts, mesh_interval_s=0)
    assert all(tracker.track(VideoFrame(images[n], n / 25)).points_time_s == n / 25 for n in range(4))


def test_a_face_that_leaps_is_found_in_the_same_frame(track, images, mouths):
    leaping = images[:10] + [moved(image, shift=(110, 0)) for image in images[10:20]]
    assert difference(track(leaping)[10:], mouths[10:20]) < 0.3


def test_a_lost_face_is_soon_found_again(track, images):
    mouths = track(images[:10] + [np.full_like(images[0], 128)] * 5 + images[15:20])
    assert mouths[10:15] == [None] * 5
    assert mouths[16].quality > 0.9
    assert mouths[16].face != mouths[0].face


def test_a_mouth_that_leaves_the_picture_has_no_quality(track, images):
    mouths = track([moved(image, shift=(0, 4 * index)) for index, image in enumerate(images)])
    assert not any(mouth and mouth.quality for mouth in mouths[20:])


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 700, 3), (480, 640, 3)])
def test_pictures_without_a_face(track, images, shape):
    assert track([images[0], np.zeros(shape, np.uint8)])[1] is None


def test_an_empty_room_is_searched_twice_a_second(track, images, monkeypatch):
    searches = []
    monkeypatch.setattr(tracker_module.Detector, "find", lambda *_: searches.append(1) or [])
    track([images[0]] * 500)
    assert 40 < len(searches) < 55


@pytest.mark.parametrize("cover", ["black", "skin", "noise", "fingers", "mask"])
def test_a_covered_mouth_has_no_quality(track, images, mouths, cover):
    x, y, width, height = mouths[0].box
    covered = [image.copy() for image in images[:20]]
    skin, rows = images[0][y - 18, x + 8], np.arange(height + 10)[:, None, None]
    for image in covered[5:15]:
        image[y : y + height + 10, x - 8 : x + width + 8] = {
            "black": 0,
            "skin": skin,
            "noise": np.random.default_rng(0).integers(0, 255, (height + 10, width + 16, 3)),
            "fingers": skin * (0.55 + 0.45 * np.sqrt(abs(np.sin(rows / 4.5)))),
            "mask": np.array([230, 200, 160]) * (1 - rows % 12 / 100),
        }[cover]
    qualities = [mouth.quality if mouth else 0 for mouth in track(covered)]
    assert qualities[5:15] == [0] * 10
    assert min(qualities[16:]) > 0.9


def test_a_dark_picture_has_no_quality(track, images):
    assert not any(mouth and mouth.quality for mouth in track([image // 16 for image in images[:10]]))


def test_a_frozen_picture_has_no_quality_but_a_still_face_has(track, images, resting):
    frozen = [images[30].copy() for _ in range(20)]
    for index, image in enumerate(frozen):
        image[:, index * 16 : index * 16 + 4] ^= 1  # as a codec refines it
    assert [mouth.quality for mouth in track(frozen)[12:]] == [0] * 8
    assert min(mouth.quality for mouth in track(resting)) > 0.9


def test_the_turn_of_the_head_is_measured(mouths):
    turned = mouths[0].points @ cv2.Rodrigues(np.radians([0.0, 50, 0]))[0]
    assert turn_degrees(mouths[0].points) < 12
    assert turn_degrees(turned) == pytest.approx(50, abs=6)


@pytest.mark.parametrize("talker_side", [0, 1])
def test_of_two_faces_the_speaking_one_is_read(track, images, resting, talker_side):
    pairs = [
        [moved(talker, zoom=0.85)[:, 60:270], still[:, 60:270]]
        for talker, still in zip(images, resting, strict=True)
    ]
    mouths = track([np.hstack(pair[:: 1 - 2 * talker_side]) for pair in pairs])
    sides = [mouth.box[0] // 210 for mouth in mouths]
    assert sides[0] != talker_side  # the larger face, until someone speaks
    assert sides[35:] == [talker_side] * 40
