import pytest
import torch
import torchvision
from torch.nn import functional

from groupact.models.roi_align import roi_align

BOXES = torch.tensor(
    [
        [0.1, 0.2, 0.4, 0.9],
        [0.0, 0.0, 1.0, 1.0],
        [-0.3, -0.2, 0.2, 0.3],
        [0.8, 0.7, 1.4, 1.2],
        [0.5, 0.5, 0.501, 0.502],
        [1.5, 1.5, 1.8, 1.9],
    ],
    dtype=torch.float64,
)


def by_torchvision(features, parts):
    height, width = features.shape[2:]
    boxes = BOXES * torch.tensor([width, height, width, height])
    pooled = torchvision.ops.roi_align(features, [boxes], parts, sampling_ratio=2, aligned=True)
    return pooled.flatten(2).mT[None]


@pytest.mark.parametrize("parts", [1, 2, 3, 5])
def test_equals_torchvision(parts):
    features = torch.randn(1, 4, 13, 21, dtype=torch.float64)
    torch.testing.assert_close(
        roi_align([features], BOXES[None], parts), by_torchvision(features, parts)
    )


def test_a_coarser_map_counts_as_resized():
    fine, coarse = (torch.randn(1, 3, *size, dtype=torch.float64) for size in ((17, 29), (8, 14)))
    resized = functional.interpolate(coarse, (17, 29), mode="bilinear", align_corners=True)
    expected = by_torchvision(torch.cat([fine, resized], dim=1), 3)
    torch.testing.assert_close(roi_align([fine, coarse], BOXES[None], 3), expected)


def test_a_ramp_gives_the_bins_centres():
    ramp = torch.arange(10.0).expand(1, 1, 4, 10)
    pooled = roi_align([ramp], torch.tensor([[[0.2, 0.25, 0.8, 0.75]]]), 3)
    assert pooled.flatten().tolist() == pytest.approx([2.5, 4.5, 6.5] * 3)
