"""Stepping through a video gives what each decision's own frames give in training."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch

from groupact.export.to_onnx import export_bundle
from groupact.models.i3d import I3D
from groupact.models.i3d_streaming import StreamingI3D
from groupact.runtime import GroupactError, Recognizer
from groupact.runtime.backends.probe import check_input_kernels, relative_error
from groupact.runtime.backends.selection import open_backend
from groupact.runtime.backends.streaming import StageChain
from groupact.runtime.bundle.stages import Stage
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.windows import Windower
from groupact.runtime.people.actors import Slots
from groupact.train.checkpoint import untrained_model
from groupact.train.evaluate import Eager
from groupact.train.recipe import load_recipe
from host_device import on_host
from support import random_boxes, texture, unsettle

SMALL = {"detector": {"model": "none"}, "head": {"features": 16, "embedding": 8}}
ACTORS = 12
SLOTS = Slots.holding(random_boxes(3), ACTORS)
PICTURES = [np.dstack([texture(32, 48, (n, n / 3), c) for c in range(3)]) for n in range(31)]
BACKENDS = ["cpu", "torch", "host", pytest.param("auto", marks=pytest.mark.gpu)]


def exported(tmp_path_factory, name, branches, **changes):
    size = {"height": 32, "width": 48, "actors": ACTORS} | changes.pop("input", {})
    recipe = load_recipe(name, branches=branches, input=size, **SMALL, **changes)
    model = untrained_model(recipe)
    unsettle(model.modules())
    return model, export_bundle(model, tmp_path_factory.mktemp(name) / "bundle")


@pytest.fixture(scope="module")
def i3d(tmp_path_factory):
    return exported(tmp_path_factory, "volleyball-stream", ["rgb", "flow"])


@pytest.fixture(scope="module")
def slow_camera(tmp_path_factory):
    size = {"width": 32, "frame_rate": 2}
    return exported(tmp_path_factory, "volleyball-stream", ["rgb"], input=size)


@pytest.fixture(scope="module")
def inflated(tmp_path_factory):
    tiny = {"backbone": "test_resnet"}
    return exported(tmp_path_factory, "edge", ["rgb", "flow"], rgb=tiny, flow=tiny)


def opened(name, bundle, request):
    if name == "host":
        backend = on_host(request.getfixturevalue("host_device"), "fp32", bundle.folder)
        check_input_kernels(backend, bundle)
        return backend
    if name == "auto":
        request.getfixturevalue("cuda_device")
    return open_backend(bundle, name, "fp32")


def windows(spec, times, hop):
    frames = (Frame(n, time, PICTURES[n % len(PICTURES)]) for n, time in enumerate(times))
    return Windower(spec.input, hop).cut(frames)


def assert_as_in_training(model, window, found):
    fresh = Eager(model, torch.device("cpu")).open_scorer()
    for name, expected in fresh.score(fresh.prepare(window), [SLOTS])[0].items():
        assert relative_error(found[name].activity, expected.activity) < 1e-4
        assert relative_error(found[name].actions[:3], expected.actions[:3]) < 1e-4


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("kind", [pytest.param("i3d", marks=pytest.mark.slow), "inflated"])
def test_two_sources_with_skips_and_a_pause(kind, name, request):
    model, bundle = request.getfixturevalue(kind)
    backend, rate = opened(name, bundle, request), model.spec.input.frame_rate
    times = [n / rate + (5 if n > 21 else 0) for n in range(28)]
    stride = bundle.manifest.stride
    first = [w for w in windows(model.spec, times, stride) if w.number not in (2, 4, 5, 6)]
    second = list(windows(model.spec, times[3:], stride + 3))
    streams = backend.open_scorer(), backend.open_scorer()
    for turn, window in enumerate(first):
        for stream, one in zip(streams, (window, second[turn % len(second)]), strict=True):
            assert_as_in_training(model, one, stream.score(stream.prepare(one), [SLOTS])[0])


@pytest.mark.slow
@pytest.mark.parametrize("name", BACKENDS)
def test_ten_minutes_change_nothing(name, slow_camera, request):
    model, bundle = slow_camera
    stream, checked = opened(name, bundle, request).open_scorer(), []
    for window in windows(model.spec, np.arange(1240) / 2, 2):
        found = stream.score(stream.prepare(window), [SLOTS])[0]
        if window.key.time in (1, 600):
            assert_as_in_training(model, window, found)
            checked.append(window.key.time)
    assert checked == [1, 600]


@pytest.mark.parametrize(
    ("hop", "runs"),
    [(2, [1, 1, 1, 1, 1]), (4, [2, 2, 2, 2, 1]), (10, [5, 5, 5, 3, 1]), (3, [9, 7, 5, 3, 1])],
)
def test_a_step_pays_only_for_its_new_frames(hop, runs):
    calls = Counter()

    def run(level, inputs, slot):
        calls[level] += 1
        slot[:] = [sum(*inputs.values())]

    chain = StageChain([Stage(span=7), *[Stage(span=3, spacing=2)] * 4], run, lambda _: [])
    for start in (0, hop):
        calls.clear()
        frames = range(start, start + 24)
        chain.advance(tuple(frames), frames, total := [])
        assert total == [7 * 3**4 * (start + 12)]  # the field is centred on the key frame
    assert [calls[level] for level in range(5)] == runs


def summing_chain(calls):
    """The geometry of `i3d-stream`, with stages that add their steps up."""

    def run(level, inputs, slot):
        calls.append((level, 1))
        slot[:] = [sum(*inputs.values())]

    def run_batch(level, steps, slots):
        calls.append((level, len(slots)))
        for n, slot in enumerate(slots):
            slot[:] = [sum(steps[n : n + 3] if level else steps[2 * n : 2 * n + 7])]

    stages = [Stage(span=7, batch=4), *(Stage(span=3, spacing=2, batch=n) for n in (4, 4, 3, 1))]
    return StageChain(stages, run, lambda _: [], {n: partial(run_batch, n) for n in range(4)})


@pytest.mark.parametrize("hop", range(1, 26))
def test_batches_change_no_result_and_add_no_step(hop):
    chain, plain = summing_chain(calls := []), summing_chain(singles := [])
    plain._batched = {}
    for start in range(-12, 40, hop):
        calls.clear(), singles.clear()
        keys = tuple(max(n, 0) for n in range(start, start + 24))  # clamped, as a video starts
        chain.advance(keys, [n**3 for n in keys], found := [])
        plain.advance(keys, [n**3 for n in keys], expected := [])
        assert found == expected
    assert sum(count for _, count in calls) <= len(singles)
    if hop == 8:
        assert calls == [(0, 4), (1, 4), (2, 4), (3, 3), (4, 1)]


def test_a_stage_that_is_interrupted_leaves_no_wrong_state():
    chain, keys = summing_chain([]), tuple(range(24))
    with pytest.raises(TypeError):
        chain.advance(keys, [*range(23), None], [])
    chain.advance(keys, keys, total := [])
    assert total == [7 * 3**4 * 12]


@pytest.mark.parametrize("name", ["onnxruntime", "openvino"])
def test_the_default_hop_runs_each_stage_once(i3d, name):
    model, bundle = i3d
    backend, calls = open_backend(bundle, name, "fp32"), []
    for key, network in backend.networks.items():
        backend.networks[key] = lambda feed, k=key, run=network: calls.append(k) or run(feed)
    scorer = backend.open_scorer()
    for window in list(windows(model.spec, np.arange(48) / 25, 8))[2:4]:
        calls.clear()
        found = scorer.score(scorer.prepare(window), [SLOTS])[0]
    assert_as_in_training(model, window, found)
    expected = [*(f"stage{n}batch" for n in range(4)), "backbone", "head"]
    assert [key.split(".")[1] for key in calls if key.startswith("flow")] == expected


def test_no_network_runs_while_the_view_is_empty_and_still(inflated):
    recognizer, calls = Recognizer(inflated[1].folder, backend="cpu"), []
    assert recognizer.hop == 6
    for name, network in recognizer.backend.networks.items():
        recognizer.backend.networks[name] = lambda feed, run=network: calls.append(1) or run(feed)
    decisions = [d for n in range(30) for d in recognizer.push(PICTURES[0], n / 15, [])]
    assert (len(decisions), calls) == (5, [])
    decisions = [
        d for n in range(30, 45) for d in recognizer.push(PICTURES[0], n / 15, [[1, 1, 9, 20]])
    ]
    assert decisions[-1].activity
    assert calls


def test_the_streaming_form_starts_from_the_windowed_forms_weights():
    windowed, streaming = unsettle(I3D(None)), StreamingI3D(None)
    streaming.load_pretrained(windowed.layers.state_dict())
    before, after = (one.layers.Mixed_3c.b1b.conv3d.weight for one in (windowed, streaming))
    assert torch.equal(before, after)
    before, after = (one.layers.Mixed_4b.b1b.conv3d.weight for one in (windowed, streaming))
    expected = before[:, :, 1] + (before[:, :, 0] + before[:, :, 2]) * 2 / 3
    torch.testing.assert_close(after[:, :, 0], expected)


def test_another_window_is_refused_with_the_right_one():
    with pytest.raises(GroupactError, match="set before = 12 and after = 11"):
        untrained_model(load_recipe("edge", rgb={"backbone": "i3d-stream"}))
