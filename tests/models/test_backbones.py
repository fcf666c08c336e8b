from collections import OrderedDict

import numpy as np
import pytest
import timm
import torch
from PIL import Image, ImageSequence
from torch.nn import functional

from groupact.models.backbone import load_subset
from groupact.models.i3d import I3D, Mixed, Pool, same_padding
from groupact.models.inference import inference_stages
from groupact.models.timm_backbone import TimmBackbone
from groupact.train.pretrained import load_pretrained
from groupact.train.recipe import load_recipe
from kinetics import kinetics_weights
from support import unsettle


def still(name, strides=(8, 16)):
    return TimmBackbone(name, strides, span=1, step=1, flow_limit=None)


def pictures(*shape):
    return torch.randint(0, 256, (1, *shape), dtype=torch.uint8)


def test_the_papers_maps_at_720p():
    with torch.device("meta"):
        inception = still("inception_v3")(pictures(1, 3, 720, 1280))
        rgb, flow = I3D(None)(pictures(10, 3, 720, 1280)), I3D(20)(torch.empty(1, 9, 2, 720, 1280))
    assert [m.shape[1:] for m in inception] == [(288, 87, 157), (768, 43, 78)]
    assert rgb[0].shape[1:] == flow[0].shape[1:] == (832, 45, 80)


def test_same_padding_puts_the_odd_cell_last():
    assert [same_padding(10, 7, 2), same_padding(9, 7, 2), same_padding(8, 3, 2)] == [
        (2, 3),
        (3, 3),
        (0, 1),
    ]


@pytest.mark.parametrize(
    ("build", "frames"),
    [
        (lambda: I3D(None), pictures(10, 3, 45, 64)),
        (lambda: I3D(20), 15 * torch.randn(1, 3, 2, 48, 51)),
        (lambda: still("inception_v3"), pictures(1, 3, 80, 99)),
        (
            lambda: TimmBackbone("resnet18", (8, 16), span=4, step=3, flow_limit=None),
            pictures(10, 3, 40, 56),
        ),
    ],
    ids=["i3d-rgb", "i3d-flow", "inception", "inflated"],
)
@torch.no_grad()
def test_the_inference_form_is_exact_and_has_no_norm_or_3d_layer(build, frames):
    backbone = unsettle(build())
    rewritten = inference_stages(backbone, frames, streaming=False)[0].module
    for found, expected in zip(rewritten(frames), backbone(frames), strict=True):
        assert (found - expected).norm() < 1e-5 * expected.norm()
    operators = [str(node.target) for node in rewritten.graph.nodes if node.op == "call_function"]
    assert not [name for name in operators if "batch_norm" in name or "3d" in name]
    has_siblings = backbone.channels in (832, 1056)  # I3D and Inception: seven mixed blocks each
    assert operators.count("aten.split_with_sizes.default") == (7 if has_siblings else 0)


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv4_conv_small", "convnext_atto"])
@torch.no_grad()
def test_an_inflated_network_sees_a_still_scene_as_the_2d_network_does(name):
    weights = unsettle(timm.create_model(name)).state_dict()
    flat, inflated = still(name), TimmBackbone(name, (8, 16), span=4, step=3, flow_limit=None)
    for backbone in (flat, inflated):
        backbone.eval().load_pretrained(weights)
    frame = pictures(1, 3, 64, 64)
    torch.testing.assert_close(
        inflated(frame.expand(1, 10, 3, 64, 64)), flat(frame), atol=1e-3, rtol=1e-3
    )


def test_flow_is_clipped_and_scaled():
    flow = torch.tensor([-50.0, -10.0, 0.0, 25.0]).expand(1, 1, 2, 1, 4)
    assert I3D(20).normalise(flow)[0, 0, 0, 0].tolist() == [-1, -0.5, 0, 1]


@pytest.mark.slow
@torch.no_grad()
def test_i3d_with_kinetics_weights_recognises_cricket(real_data, kinetics_archive, tmp_path):
    weights = kinetics_weights(kinetics_archive)
    torch.save(weights, tmp_path / "rgb_imagenet.pt")
    backbone = I3D(None).eval()
    recipe = load_recipe("volleyball").rgb.model_copy(
        update={"weights": str(tmp_path / "rgb_imagenet.pt")}
    )
    load_pretrained(backbone, "rgb", recipe)
    rest = torch.nn.Sequential(
        OrderedDict(
            pool=Pool((2, 2, 2), (2, 2, 2)),
            Mixed_5b=Mixed(832, 256, 160, 320, 32, 128, 128),
            Mixed_5c=Mixed(832, 384, 192, 384, 48, 128, 128),
        )
    ).eval()
    load_subset(rest, weights)
    with Image.open(real_data / "kinetics" / "cricket.gif") as gif:
        frames = np.stack([np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)])
    clip = backbone.normalise(torch.from_numpy(frames).permute(0, 3, 1, 2)[None]).transpose(1, 2)
    pooled = functional.avg_pool3d(rest(backbone.layers(clip)), (2, 7, 7), 1)
    logits = functional.conv3d(
        pooled, weights["logits.conv3d.weight"], weights["logits.conv3d.bias"]
    )
    logits = logits.mean(dim=2).flatten()
    labels = (real_data / "kinetics" / "label_map.txt").read_text().splitlines()
    best = logits.topk(3)
    assert [labels[i] for i in best.indices] == ["playing cricket", "robot dancing", "pumping fist"]
    assert [*best.values.tolist(), logits.norm()] == pytest.approx(
        [17.64, 12.15, 11.78, 83.24], abs=0.01
    )
