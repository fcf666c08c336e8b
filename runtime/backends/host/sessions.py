"""ONNX Runtime sessions on the CPU."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...base.errors import require
from ...base.threads import core_count


class CpuSession:
    """With `profile`, ONNX Runtime times each node and writes a file of that prefix."""

    def __init__(self, graph: bytes, weight_bits: int = 8, profile: Path | None = None) -> None:
        onnxruntime = require("onnxruntime")
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = core_count()
        options.enable_profiling, options.profile_file_prefix = bool(profile), str(profile)
        # Idle workers must not spin: decoding and flow want the same cores.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Without VNNI, x86's fast INT8 product saturates on 8 bits and silently loses accuracy.
        options.add_session_config_entry("session.x64quantprecision", str(int(weight_bits == 8)))
        self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self.inputs = {value.name: value.shape for value in self.session.get_inputs()}
        self._outputs = [value.name for value in self.session.get_outputs()]

    def __call__(self, feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return dict(zip(self._outputs, self.session.run(None, feed), strict=True))
