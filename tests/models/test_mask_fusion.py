import pytest
import timm
import torch
from torch import nn

from groupact.models.inference import inference_stages
from groupact.models.mask_fusion import MaskFusion
from support import unsettle

LIGHT = "mobilenetv4_conv_small"


def crop(mask=255):
    frames = torch.randint(
        0, 256, (1, 1, 4, 64, 96), generator=torch.manual_seed(0), dtype=torch.uint8
    )
    frames[:, :, 3] = 0
    frames[:, :, 3, 10:50, 20:60] = mask
    return frames


@pytest.mark.parametrize(
    ("fusion", "after"),
    [
        ("sparse", [2, 4, 7, 10, 13]),
        ("dense", list(range(1, 14))),
        ("late", [13]),
        ("rgb", []),
        ("mask", []),
    ],
)
def test_each_fusion_adds_where_the_paper_says(fusion, after):
    (stage,) = inference_stages(MaskFusion("vgg16_bn", fusion, (64, 96), 8), crop())
    aten, depth, found = torch.ops.aten, {}, []
    for node in stage.module.graph.nodes:
        depth[node] = max(map(depth.get, node.all_input_nodes), default=0)
        depth[node] += node.target is aten.conv2d.default
        if node.target is aten.add.Tensor:
            assert all("relu" in str(term.target) for term in node.args)  # before any pooling
            found.append(depth[node])
    assert found == after
    assert max(depth.values()) == 14  # with the first fully connected layer


@pytest.mark.parametrize("name", ["vgg16_bn", LIGHT])
@pytest.mark.parametrize("fusion", ["sparse", "dense", "late", "rgb", "mask"])
@torch.no_grad()
def test_the_mask_and_the_picture_change_the_result_where_they_are_seen(name, fusion):
    network = MaskFusion(name, fusion, (64, 96), 8)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and name != LIGHT:
            nn.init.kaiming_normal_(layer.weight)
    darker = crop()
    darker[:, :, :3] //= 2
    plain, unmasked, dark = (unsettle(network)(one)[0] for one in (crop(), crop(mask=0), darker))
    assert torch.equal(plain, unmasked) == (fusion == "rgb")
    assert torch.equal(plain, dark) == (fusion == "mask")


@pytest.mark.slow
@pytest.mark.parametrize("names", ["timm", "torchvision"])
@torch.no_grad()
def test_vgg_starts_from_an_imagenet_file(names):
    import torchvision

    source = unsettle(
        timm.create_model("vgg16_bn") if names == "timm" else torchvision.models.vgg16_bn()
    )
    weights, embed = source.state_dict(), nn.Linear(4096, 4096)
    square = MaskFusion("vgg16_bn", "rgb", (224, 224), 4096).eval()
    square.load_pretrained(weights)
    square.load_pretrained_head(weights, embed)
    frames = torch.randint(0, 256, (1, 1, 4, 224, 224), dtype=torch.uint8)
    maps = source.features(square.normalise(frames)[0, :, :3])
    expected = (
        source.pre_logits(maps) if names == "timm" else source.classifier[:5](maps.flatten(1))
    )
    found = embed(square(frames)[0].flatten(1)).relu()
    torch.testing.assert_close(found, expected.flatten(1), atol=1e-4, rtol=1e-3)
    wide = MaskFusion("vgg16_bn", "late", (240, 320), 16)
    wide.load_pretrained(weights)
    assert wide.dense.weight.shape == (16, 512, 7, 10)
    torch.testing.assert_close(wide.dense.weight[..., 0], square.dense.weight[:16, ..., 0] * 0.7)
    stem = wide.streams["mask"].features[0].weight
    torch.testing.assert_close(stem, weights["features.0.weight"].mean(dim=1, keepdim=True))


@torch.no_grad()
def test_the_light_stream_is_timms_network():
    source = unsettle(timm.create_model(LIGHT))
    network = MaskFusion(LIGHT, "rgb", (64, 96), 8).eval()
    network.load_pretrained(source.state_dict())
    expected = source.forward_features(network.normalise(crop())[0, :, :3])
    torch.testing.assert_close(network(crop())[0], expected, atol=1e-4, rtol=1e-3)
