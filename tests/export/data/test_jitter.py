import cv2
import numpy as np

from lipwire_export.data.jitter import jitter


def test_a_clip_changes_as_a_whole_and_stays_standard():
    picture = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(32, 48)).astype(np.float32), None, 2)
    crops = np.repeat([(picture - picture.mean()) / picture.std()], 20, axis=0)
    moved = jitter(crops, np.random.default_rng(1))
    assert (moved.shape, moved.dtype) == (crops.shape, np.float32)
    np.testing.assert_allclose(moved.std(axis=(1, 2)), 1, atol=1e-4)
    assert 0 < 2 * moved.std(axis=0).mean() < (moved - crops).std() < 0.8
    np.testing.assert_array_equal(moved, jitter(crops, np.random.default_rng(1)))
