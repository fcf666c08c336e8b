"""Whatever fails on a GPU, the plainer way runs, with one warning in the library's own words."""

import json
import os
import sys

import pytest

from groupact.calibration.budget import Budget
from groupact.calibration.verify import verify
from groupact.runtime import GroupactError
from groupact.runtime.backends.auxiliaries import AuxiliaryNetworks
from groupact.runtime.backends.device.features import ALL_FEATURES, Feature
from groupact.runtime.backends.selection import open_backend
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.doctor import examine
from groupact.runtime.gpu import flow, head
from groupact.runtime.gpu.cuda import open_cuda
from groupact.runtime.gpu.engines.builder import load_tensorrt
from support import BUNDLE, FIXTURES, groupact

pytestmark = pytest.mark.gpu


@pytest.fixture
def passed(bundle_copy):
    """FP16 has passed on the CPU, as after an export, and INT8 has too."""
    manifest = json.loads((bundle_copy / "manifest.json").read_text())
    verdict = {"backend": "onnxruntime", "hardware": "CPU", "outcome": "passed"}
    for form in ("fp16", "int8"):
        manifest["variants"][form]["verdicts"] = [verdict | {"reference_milliseconds": 1}]
    (bundle_copy / "manifest.json").write_text(json.dumps(manifest))
    return Bundle(bundle_copy)


def test_auto_takes_fp16_and_the_fused_head(standin, passed, warnings_given):
    backend = open_backend(passed)
    assert (backend.name, backend.precision, backend.features) == ("tensorrt", "fp16", ALL_FEATURES)
    assert standin.count("classify") > 0
    assert warnings_given == []


@pytest.mark.parametrize(
    ("call", "feature", "words"),
    [
        ("cuStreamBeginCapture", Feature.GRAPHS, "cuStreamBeginCapture gave CUDA_ERROR_NOT_PERM"),
        ("multiply_deep", Feature.FUSED_HEAD, "cuLaunchKernel failed: operation not permitted"),
        ("iterate", Feature.FLOW, "cuLaunchKernel failed"),
        ("resize_yuv", Feature.YUV, "cuLaunchKernel failed"),
    ],
)
def test_a_feature_that_fails_is_left_out(call, feature, words, standin, passed, warnings_given):
    standin.fail(call)
    backend = open_backend(passed)
    assert (backend.name, backend.precision) == ("tensorrt", "fp16")
    assert backend.features == ALL_FEATURES - {feature}
    (warning,) = warnings_given
    assert warning.startswith(f"Not using {feature.value}: ")
    assert words in warning


def test_features_that_miss_the_probe_are_left_out(standin, passed, warnings_given, monkeypatch):
    floats = head.FusedHead._floats
    monkeypatch.setattr(head.FusedHead, "_floats", lambda self, values: floats(self, -values))
    monkeypatch.setattr(flow.DeviceFlow, "iterate", lambda *_: None)
    backend = open_backend(passed)
    assert (backend.name, backend.precision, backend.flow) == ("tensorrt", "fp16", None)
    assert Feature.FUSED_HEAD not in backend.features
    assert len(warnings_given) == 1


def test_a_precision_that_fails_gives_way(standin, passed, warnings_given):
    standin.fail("create_execution_context:.half")
    backend = open_backend(passed)
    assert (backend.name, backend.precision) == ("tensorrt", "fp32")
    (warning,) = warnings_given
    assert warning.startswith("Not using fp16: ")
    assert "create_execution_context: planted failure" in warning


@pytest.mark.parametrize("call", ["execute_async_v3", "deserialize_cuda_engine", "cuMemAlloc"])
def test_a_backend_that_fails_gives_way(call, standin, passed, warnings_given):
    standin.fail(call)
    assert open_backend(passed).hardware == "CPU"
    (warning,) = warnings_given
    assert warning.startswith("Not using tensorrt on the GPU: ")
    assert call in warning
    with pytest.raises(GroupactError, match=call):  # one that is named never does
        open_backend(passed, "tensorrt")


def test_a_tensorrt_that_cannot_be_imported_gives_way(
    standin, warnings_given, tmp_path, monkeypatch, request
):
    (tmp_path / "tensorrt.py").write_text("raise ImportError('libnvdla_compiler.so: not found')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt", raising=False)
    load_tensorrt.cache_clear()
    request.addfinalizer(load_tensorrt.cache_clear)
    assert open_backend(Bundle(BUNDLE)).hardware == "CPU"
    (warning,) = warnings_given
    findings = {one.subject: one for one in examine()}
    assert "libnvdla_compiler.so" in warning
    assert "libnvdla_compiler.so" in findings["TensorRT"].cause
    assert "tensorrt" not in findings["Backends"].found


def test_a_detector_that_fails_runs_on_the_cpu(standin, warnings_given):
    backend = open_backend(Bundle(FIXTURES / "format2/still/bundle"), "auto", "fp16", quiet=True)
    standin.fail("create_execution_context")
    AuxiliaryNetworks(backend)["detector"]
    (warning,) = warnings_given
    assert warning.startswith("The detector runs on the CPU: ")
    assert "planted failure" in warning


def test_verify_stores_no_verdict_on_what_does_not_run(standin, passed, scene, warnings_given):
    standin.fail("create_execution_context:QuantizeLinear create_execution_context:.half")
    verified = verify(passed, scene.video.parent, "tensorrt", 1, Budget())
    assert verified.manifest.variants == passed.manifest.variants
    assert [one.partition(" was not judged")[0] for one in warnings_given[-2:]] == ["int8", "fp16"]


def test_doctor_gives_the_drivers_reason_for_refusing_the_kernels(standin):
    assert open_cuda().name in groupact("doctor").stdout
    report = groupact("doctor", env=os.environ | {"STANDIN_FAIL": "cuModuleLoadDataEx"}).stdout
    assert "refuses the kernels from NVRTC" in report
    assert "cuModuleLoadDataEx failed: operation not permitted" in report
    assert "(GPU)" not in report
