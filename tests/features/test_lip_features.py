import numpy as np
import pytest

from lipwire.bundled import synchrony_model
from lipwire.features.lips import LOOKAHEAD_FRAMES, LipFrontEnd, LipTrack
from lipwire.inputs import FRAME_S
from lipwire_export.data.clips import Film
from lipwire_export.lips.front_end import fit_front_end, lip_features, paper_features, paper_matrix
from lipwire_export.methods import LipFeatures


def drawn_film(pictures_a_second, seconds=3):
    """A dark ellipse that opens twice a second and widens more slowly."""
    times_s = np.arange(seconds * pictures_a_second) / pictures_a_second
    at_s, (y, x) = times_s[:, None, None], np.ogrid[-13:19, -24:24]
    crops = -np.exp(-np.square(y / (3 + 2 * np.sin(12 * at_s))) - np.square(x / (13 + 3 * np.sin(5 * at_s))))
    crops = (crops - crops.mean(axis=(1, 2), keepdims=True)) / crops.std(axis=(1, 2), keepdims=True)
    return Film(crops.astype(np.float16), times_s, np.ones(len(times_s)))


@pytest.fixture(scope="module")
def front_end():
    return fit_front_end([drawn_film(25)], LipFeatures.DISCRIMINANT, np.random.default_rng(0))


def test_only_the_papers_front_end_goes_without_the_network(front_end):
    paper = fit_front_end([drawn_film(25)], LipFeatures.PAPER, np.random.default_rng(0))
    assert (front_end.network, paper.network) == (synchrony_model().lips, None)
    for one in (front_end, paper):
        features, _ = lip_features(one, drawn_film(25), 150)
        assert features.shape == (150, one.width)
        assert features @ paper_matrix(one) == pytest.approx(
            paper_features(one, drawn_film(25), 150)[0], abs=1e-4
        )


@pytest.mark.parametrize("pictures_a_second", [15, 60])
def test_the_cameras_rate_hardly_matters(front_end, pictures_a_second):
    usual, other = (
        lip_features(front_end, drawn_film(rate), 140)[0][25:] for rate in (30, pictures_a_second)
    )
    for part in (slice(-64), slice(-64, None)):
        assert np.std(other[:, part] - usual[:, part]) < 0.35 * np.std(
            usual[:, part] - usual[:, part].mean(0)
        )


def test_a_frame_does_not_depend_on_pictures_past_the_look_ahead(front_end):
    film = drawn_film(25)
    early = film.between(0, (60 + LOOKAHEAD_FRAMES) * FRAME_S)
    assert lip_features(front_end, early, 60)[0] == pytest.approx(lip_features(front_end, film, 60)[0])


@pytest.mark.parametrize(("next_face", "restarts"), [(0, False), (1, True)])
def test_the_mean_starts_again_with_another_face(next_face, restarts):
    track = LipTrack(LipFrontEnd(np.eye(2, dtype=np.float32)), 100)
    for index in range(50):
        track.add(np.full(2, float(index >= 25)), index / 25, 1.0, next_face * (index >= 25))
    assert track.features(60, 80).any() != restarts
