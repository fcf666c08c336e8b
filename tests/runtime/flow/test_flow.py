import cv2
import numpy as np
import pytest

from groupact.runtime import GroupactError
from groupact.runtime.flow import FlowSettings, flow_planes, tvl1
from groupact.runtime.flow.solver import solve_tvl1
from support import texture


@pytest.mark.parametrize("shift", [(0.4, -0.3), (-3.0, 2.0), (14.0, 9.5)])
@pytest.mark.parametrize("half", [False, True])
def test_finds_a_shift_with_its_sign_and_order(shift, half):
    field = tvl1(texture(151, 203), texture(151, 203, shift), FlowSettings(half=half))
    assert (field.shape, field.dtype) == ((151, 203, 2), np.float32)
    assert np.linalg.norm(field - shift, axis=-1).mean() < 0.1


def test_a_change_of_exposure_is_not_motion():
    brighter = (texture(120, 160) * 0.97 + 8).astype(np.uint8)
    assert np.abs(tvl1(texture(120, 160), brighter)).mean() < 0.25


def test_the_field_is_the_same_for_any_number_of_threads():
    pair = texture(300, 280), texture(300, 280, (2, 5))[::-1]
    fields = [solve_tvl1(*pair, FlowSettings(), threads) for threads in (1, 2, 5)]
    assert np.array_equal(fields[0], fields[1])
    assert np.array_equal(fields[0], fields[2])


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (2, 3), (33, 7), (64, 64)])
def test_equal_images_of_any_size_have_no_flow(shape):
    for image in (np.zeros(shape, np.uint8), texture(*shape)):
        assert np.abs(tvl1(image, image)).max() < 1e-3


def test_dis_has_the_same_convention():
    field = flow_planes(texture(96, 128), texture(96, 128, (3, -2)), FlowSettings(method="dis"))
    assert np.median(field, axis=(1, 2)) == pytest.approx((3, -2), abs=0.2)


@pytest.mark.parametrize(
    "other", [np.zeros((8, 9), np.uint8), np.zeros((8, 8)), np.zeros((8, 8, 3), np.uint8)]
)
def test_refuses_what_is_not_a_grey_pair(other):
    with pytest.raises(GroupactError, match="tvl1 takes"):
        tvl1(np.zeros((8, 8), np.uint8), other)


@pytest.mark.slow
def test_endpoint_error_on_middlebury(real_data):
    errors = []
    for pair in sorted((real_data / "flow").iterdir()):
        images = [cv2.imread(str(pair / f"frame{n}.png"), cv2.IMREAD_GRAYSCALE) for n in (10, 11)]
        truth = cv2.readOpticalFlow(str(pair / "flow10.flo"))
        known = (np.abs(truth) < 1e8).all(axis=-1)
        errors.append(np.linalg.norm((tvl1(*images) - truth)[known], axis=-1).mean())
    assert len(errors) == 3
    assert np.mean(errors) <= 0.30
