"""ONNX Runtime sessions on the CPU."""

from typing import Any

from ..errors import require
from ..threads import core_count


def cpu_session(graph: bytes) -> Any:
    onnxruntime = require("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = core_count()
    # Idle workers must not spin: decoding and flow want the same cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Without VNNI, x86's fast INT8 product saturates and silently loses accuracy.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
