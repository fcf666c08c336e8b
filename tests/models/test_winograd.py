import pytest
import torch
from torch.nn import functional

from groupact.models.winograd import WinogradConv


@pytest.mark.parametrize(
    ("taps", "stride", "outputs", "products"), [(3, 1, 4, 6), (3, 1, 3, 5), (7, 2, 4, 7)]
)
def test_fewer_products_give_the_3d_convolution(taps, stride, outputs, products):
    torch.manual_seed(0)
    weight, bias = torch.randn(5, 4, taps, 3, 3), torch.randn(5)
    clip = torch.randn(1, 4, taps + (outputs - 1) * stride, 9, 11)
    layer = WinogradConv(weight, bias, (stride,) * 3, outputs)
    expected = functional.conv3d(clip, weight, bias, stride, (0, 1, 1)).relu()
    found = torch.stack(layer(clip.unbind(2)), dim=2)
    assert (found - expected).norm() < 1e-5 * expected.norm()
    assert len(layer.kernels) == products
