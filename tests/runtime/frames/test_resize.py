import cv2
import numpy as np
import pytest

from groupact.runtime.frames.resize import resize, to_grey

PICTURE = np.random.default_rng(0).integers(0, 256, (90, 160, 3), np.uint8)


@pytest.mark.parametrize(
    ("height", "width", "method"),
    [(28, 50, cv2.INTER_AREA), (45, 80, cv2.INTER_AREA), (200, 333, cv2.INTER_LINEAR)],
)
def test_shrinks_by_area_and_enlarges_bilinearly(height, width, method):
    expected = cv2.resize(PICTURE, (width, height), interpolation=method).astype(int)
    assert np.abs(resize(PICTURE, height, width).transpose(1, 2, 0) - expected).max() <= 1


def test_the_same_size_changes_nothing():
    assert np.array_equal(resize(PICTURE, 90, 160), PICTURE.transpose(2, 0, 1))


def test_grey_is_luma():
    expected = cv2.cvtColor(PICTURE, cv2.COLOR_RGB2GRAY).astype(int)
    assert np.abs(to_grey(resize(PICTURE, 90, 160)) - expected).max() <= 1
