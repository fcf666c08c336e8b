import os
import platform
import subprocess
import sys
from importlib.util import find_spec

import pytest

from groupact.runtime.backends.host.openvino import THREADS, compile_graph, openvino_core
from groupact.runtime.backends.selection import open_backend
from groupact.runtime.base.threads import core_count
from groupact.runtime.bundle.reader import Bundle
from support import BUNDLE

pytestmark = pytest.mark.skipif(
    not find_spec("openvino") or platform.machine() != "x86_64", reason="needs OpenVINO on x86"
)


@pytest.mark.parametrize("name", ["auto", "cpu"])
def test_it_is_taken_for_int8_alone(name):
    if name == "auto" and find_spec("pycuda"):
        pytest.skip("a GPU may come first")
    chosen = [open_backend(Bundle(BUNDLE), name, one, quiet=True).name for one in ("int8", "fp32")]
    assert chosen == ["openvino", "onnxruntime"]


def test_a_second_start_compiles_nothing(monkeypatch):
    open_backend(Bundle(BUNDLE), "openvino", "fp32")
    monkeypatch.setattr(openvino_core(), "compile_model", None)
    assert open_backend(Bundle(BUNDLE), "openvino", "fp32").name == "openvino"


@pytest.mark.parametrize(("products", "threads"), [(4e8, 1), (1, 10_000)])
def test_a_network_gets_the_threads_that_its_work_is_worth(
    monkeypatch, tmp_path, products, threads
):
    monkeypatch.setenv("GROUPACT_CACHE", str(tmp_path))
    monkeypatch.setattr(f"{compile_graph.__module__}.PRODUCTS_PER_THREAD", products)
    graph = Bundle(BUNDLE).graph("fp32", "static.backbone")
    compiled, recalled = (compile_graph(graph, "a").get_property(THREADS) for _ in range(2))
    (asked,) = (int(one.read_text()) for one in tmp_path.glob("openvino/*.threads"))
    assert asked == min(threads, core_count())
    assert compiled == recalled <= asked  # OpenVINO may leave hyper-threads out


def test_its_telemetry_is_never_loaded(tmp_path):
    script = (
        "import sys; from groupact.runtime.backends.host.openvino import openvino_core;"
        "openvino_core(); print([name for name in sys.modules if 'openvino_telemetry' in name])"
    )
    environment = os.environ | {"HOME": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"[]\n"
    assert not list(tmp_path.glob("intel*"))
