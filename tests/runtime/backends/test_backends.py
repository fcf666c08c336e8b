"""One suite for every backend. "host" is the GPU pipeline with its kernels built for the CPU."""

from itertools import islice

import pytest

from groupact.export.to_tensorrt import build_engines
from groupact.runtime import GroupactError
from groupact.runtime.backends.auxiliaries import open_auxiliary
from groupact.runtime.backends.host.onnxruntime import onnxruntime_cpu
from groupact.runtime.backends.probe import check_input_kernels, check_probe
from groupact.runtime.backends.selection import gpu_backends, open_backend
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.doctor import examine
from groupact.runtime.flow import FlowSettings
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.notices import SceneEnd
from groupact.runtime.gpu.engines.store import stored_engines, trtexec_engine
from groupact.runtime.gpu.flow import DeviceFlow
from groupact.runtime.people.detector import overlaps
from groupact.runtime.people.subjects import SubjectFinder
from groupact.runtime.pipeline.pipeline import Pipeline
from host_device import on_host
from support import BUNDLE, frames_with_boxes, groupact, refusal

SPEC = Bundle(BUNDLE).spec
DRIFT = {"fp32": 0.02, "fp16": 0.03, "int8": 0.15}  # in a score; includes the colour conversion
CASES = [
    ("host", "fp32"),
    ("host", "fp16"),
    ("torch", "fp32"),
    ("torch", "fp16"),
    ("onnxruntime", "fp16"),
]
ON_GPU = [
    (name, p)
    for name in ("tensorrt", "onnxruntime", "torch")
    for p in DRIFT
    if (name, p) != ("torch", "int8")
]


def decisions(backend, frames, hop=4):
    pipeline = Pipeline(backend, hop, "scene", SubjectFinder(SPEC, "scene", pytest.fail))
    return [one.decision for frame in (*frames, SceneEnd()) for one in pipeline.push(frame)]


def opening(scene, count=14):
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
    found, expected = (decisions(one, frames) for one in (backend, reference))
    assert len(found) == 4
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
    if name not in gpu_backends():
        pytest.skip(f"{name} is not installed for the GPU")
    backend = open_backend(Bundle(BUNDLE), name, precision)
    assert backend.hardware == cuda_device.name
    assert_agrees(backend, recognizer, scene)


def test_the_steady_state_allocates_nothing_and_only_scores_come_back(host_device, scene):
    backend, frames = on_host(host_device, "fp16"), opening(scene, 13)
    pipeline = Pipeline(backend, 4, "scene", SubjectFinder(SPEC, "scene", pytest.fail))
    assert len([one for frame in frames[:9] for one in pipeline.push(frame)]) == 2
    host_device.calls.clear()
    assert len([one for frame in frames[9:] for one in pipeline.push(frame)]) == 1
    assert host_device.calls == {
        "upload": 4 + 1,  # the new frames, and the boxes
        "resize_yuv": 4,
        "grey_pair": 4,
        "scale_field": 4,
        "wait": 3,
        "downloaded bytes": 3 * 4 * (4 + 8 * 2),
    }


def test_the_detector_finds_the_same_people_on_the_device(host_device, detecting_bundle, scene):
    bundle, frame = Bundle(detecting_bundle), opening(scene, 1)[0]
    backends = on_host(host_device, "fp32", detecting_bundle), open_backend(bundle, "cpu")
    found, expected = (open_auxiliary(b, "detector").detect(frame).boxes for b in backends)
    assert len(found) == len(expected) == len(frame.people)
    assert overlaps(found, expected).max(axis=1).min() > 0.8


def test_kernels_that_get_the_flow_wrong_are_refused(host_device):
    backend = on_host(host_device, "fp32")
    check_input_kernels(backend, backend.bundle)
    backend.flow = DeviceFlow(host_device, 64, 112, FlowSettings(data_weight=0.001), backend.queue)
    with pytest.raises(GroupactError, match="get the flow input wrong"):
        check_input_kernels(backend, backend.bundle)


def test_a_backend_asked_for_by_name_never_falls_back(scene):
    if "tensorrt" in gpu_backends():
        pytest.skip("TensorRT works here")
    assert "not installed" in refusal(
        "run", scene.video, "--bundle", BUNDLE, "--backend", "tensorrt"
    )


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


def test_doctor_names_a_remedy_for_all_that_is_missing(tmp_path):
    assert "cpu" in groupact("doctor").stdout.splitlines()[-1]
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/nv_tegra_release").write_text("# R36 (release), REVISION: 4.3, GCID: 1")
    (tmp_path / "proc/device-tree").mkdir(parents=True)
    (tmp_path / "proc/device-tree/model").write_text("NVIDIA Jetson Orin Nano\0")
    findings = {one.subject: one for one in examine(tmp_path)}
    assert findings["Jetson"].found == "NVIDIA Jetson Orin Nano, L4T 36.4.3"
    assert "apt install" in findings["TensorRT"].remedy
    assert all(one.found or one.remedy for one in findings.values())
