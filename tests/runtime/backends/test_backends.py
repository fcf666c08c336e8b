"""One suite for every backend. "host" is the GPU pipeline with its kernels built for the CPU."""

from importlib.util import find_spec
from itertools import islice

import numpy as np
import pytest

from groupact.export.to_tensorrt import build_engines
from groupact.runtime import GroupactError
from groupact.runtime.backends.auxiliaries import AuxiliaryNetworks, open_auxiliary
from groupact.runtime.backends.host.onnxruntime import onnxruntime_cpu
from groupact.runtime.backends.probe import (
    TOLERANCE,
    check_input_kernels,
    check_probe,
    relative_error,
)
from groupact.runtime.backends.selection import open_backend
from groupact.runtime.backends.table import BACKENDS
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.flow import FlowSettings
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.notices import SceneEnd
from groupact.runtime.frames.windows import Window
from groupact.runtime.gpu import pictures
from groupact.runtime.gpu.engines.store import stored_engines, trtexec_engine
from groupact.runtime.gpu.flow import DeviceFlow
from groupact.runtime.people.actors import Slots
from groupact.runtime.people.subjects import SubjectFinder
from groupact.runtime.pipeline.pipeline import Pipeline
from host_device import on_host
from support import BUNDLE, FIXTURES, frames_with_boxes, random_boxes, texture

SPEC = Bundle(BUNDLE).spec
STILLS = FIXTURES / "format2/still/bundle"
STORED = sorted(path.parent for path in FIXTURES.rglob("manifest.json"))
DRIFT = {"fp32": 5e-5, "fp16": 5e-3, "int8": 0.05}  # in a score; in fp32, from the flow's rounding
CASES = [("host", "fp32"), ("host", "fp16"), ("cpu", "fp16")]
CASES += [("openvino", "fp32")] if find_spec("openvino") else []
CASES += [("torch", "fp32"), ("torch", "fp16")] if find_spec("torch") else []
ON_GPU = [(kind.name, p) for kind in BACKENDS if kind.on_gpu for p in kind.forms]


def decisions(backend, frames, hop):
    pipeline = Pipeline(backend, hop, "scene", SubjectFinder(SPEC, "scene", pytest.fail))
    return [one.decision for frame in (*frames, SceneEnd()) for one in pipeline.push(frame)]


def opening(scene, count=20):
    return list(islice(frames_with_boxes(scene.video, scene.boxes), count))


def assert_agrees(backend, recognizer, scene):
    frames = opening(scene)
    for frame in frames[9:]:  # the camera changes its resolution, and its frames come as RGB
        frames[frame.index] = Frame(frame.index, frame.time, frame.pixels[:-20, :-40], frame.people)
    reference = (
        onnxruntime_cpu(Bundle(BUNDLE), "int8", "int8")
        if backend.precision == "int8"
        else recognizer.backend
    )
    found, expected = (decisions(one, frames, recognizer.hop) for one in (backend, reference))
    assert len(found) == 3
    for new, old in zip(found, expected, strict=True):
        assert new.scores == pytest.approx(old.scores, abs=DRIFT[backend.precision])
        assert [(a.id, a.box, a.action) for a in new.actors] == [
            (a.id, a.box, a.action) for a in old.actors
        ]


@pytest.mark.parametrize(("name", "precision"), CASES)
def test_agrees_with_the_cpu(name, precision, host_device, recognizer, scene):
    bundle = Bundle(BUNDLE)
    backend = (
        on_host(host_device, precision) if name == "host" else open_backend(bundle, name, precision)
    )
    check_probe(backend, bundle)
    assert_agrees(backend, recognizer, scene)


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "precision"), ON_GPU)
def test_agrees_with_the_cpu_on_a_gpu(name, precision, cuda_device, recognizer, scene):
    if not any(kind.on_gpu and kind.name == name and kind.is_installed() for kind in BACKENDS):
        pytest.skip(f"{name} is not installed for the GPU")
    backend = open_backend(Bundle(BUNDLE), name, precision)
    assert backend.hardware == cuda_device.name
    assert_agrees(backend, recognizer, scene)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_subjects_that_share_a_window_score_as_on_the_cpu(precision, cuda_device):
    subjects = [Slots.holding(random_boxes(n, seed=n), SPEC.input.actors) for n in (3, 5)]
    first, second = (
        Frame(n, n / 25, np.dstack([texture(90, 150, (n, 0), seed) for seed in range(3)]))
        for n in range(2)
    )
    window = Window((first, *[second] * (SPEC.input.window - 1)), second)
    found, expected = (
        scorer.score(scorer.prepare(window), subjects)
        for scorer in (
            open_backend(Bundle(BUNDLE), name, precision).open_scorer() for name in ("auto", "cpu")
        )
    )
    for new, old in zip(found, expected, strict=True):
        for name in SPEC.branches:
            assert relative_error(new[name].activity, old[name].activity) < TOLERANCE[precision]
    assert relative_error(found[0]["rgb"].activity, found[1]["rgb"].activity) > 0.03


@pytest.mark.gpu
@pytest.mark.parametrize("folder", STORED, ids=lambda path: str(path.relative_to(FIXTURES)))
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_every_stored_bundle_starts_whole_on_a_gpu(folder, precision, cuda_device, warnings_given):
    backend = open_backend(Bundle(folder), "auto", precision, quiet=True)
    for name in backend.bundle.spec.auxiliaries:
        AuxiliaryNetworks(backend)[name]
    assert (backend.hardware, warnings_given) == (cuda_device.name, [])


def test_the_detector_finds_the_same_people_on_the_device(host_device, scene):
    bundle, frame = Bundle(STILLS), opening(scene, 1)[0]
    backends = on_host(host_device, "fp32", STILLS), open_backend(bundle, "cpu")
    found, expected = (open_auxiliary(b, "detector").detect(frame).boxes for b in backends)
    assert len(expected) == len(frame.people)
    assert found == pytest.approx(expected)


def test_kernels_that_get_an_input_wrong_are_refused(host_device, monkeypatch):
    backend = on_host(host_device, "fp32")
    with monkeypatch.context() as patch:
        patch.setattr(pictures, "GAIN_UNIT", 7000)
        with pytest.raises(GroupactError, match="get the static input wrong"):
            check_input_kernels(backend, backend.bundle)
    backend.flow = DeviceFlow(host_device, 64, 112, FlowSettings(data_weight=0.001), backend.stream)
    with pytest.raises(GroupactError, match="get the flow input wrong"):
        check_input_kernels(backend, backend.bundle)


def test_a_backend_asked_for_by_name_never_falls_back():
    if find_spec("pycuda"):
        pytest.skip("TensorRT may work here")
    with pytest.raises(GroupactError, match="not installed"):
        open_backend(Bundle(BUNDLE), "tensorrt")


@pytest.mark.slow
def test_only_an_undamaged_engine_for_this_version_and_gpu_is_offered(
    bundle_copy, host_device, monkeypatch
):
    trt, bundle = pytest.importorskip("tensorrt_rtx"), Bundle(bundle_copy)
    graph = bundle.variant("fp16").graphs["static.backbone"]

    def offered():
        return list(stored_engines(bundle, graph, host_device))

    build_engines(bundle, "fp16", "sm86")
    build_engines(bundle, "fp32", "sm89")
    assert offered() == []
    engine = build_engines(bundle, "fp16", "sm89")[0]
    assert offered() == []  # it is code, and came with the bundle
    monkeypatch.setenv("GROUPACT_TRUST_ENGINES", "1")
    assert offered() == [engine.read_bytes()]
    with monkeypatch.context() as patch:
        patch.setattr(trt, "__version__", "99.0")
        assert offered() == []
    engine.write_bytes(engine.read_bytes()[:-1])
    trtexec_engine(bundle, graph).write_bytes(b"from trtexec")
    assert offered() == [b"from trtexec"]
