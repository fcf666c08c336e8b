"""The layers that take longest, from the backend's own profiler."""

import json
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from ..backends.device.backend import DeviceBackend
from ..backends.device.tensorrt import TensorRtNetwork
from ..backends.host.sessions import CpuSession
from ..backends.precision import CPU
from ..backends.protocol import Backend
from ..bundle.reader import Bundle

RUNS = 3
SHOWN = 10


def slowest_layers(backend: Backend, bundle: Bundle) -> list[dict[str, object]]:
    """For one run of each network. Only TensorRT and ONNX Runtime on the CPU report layers."""
    times: dict[str, dict[str, float]] = {}
    if (backend.name, backend.hardware) == ("onnxruntime", CPU):
        variant = bundle.variant(backend.form)
        times = {
            n: _node_times(bundle.read(f), variant.weight_bits) for n, f in variant.graphs.items()
        }
    elif isinstance(backend, DeviceBackend):
        stages = {name: one for b in backend.branches.values() for name, one in b.stages.items()}
        with backend.turn, backend.device.active():
            times = {
                n: s.layer_times() for n, s in stages.items() if isinstance(s, TensorRtNetwork)
            }
    rows = [(ms, network, layer) for network, one in times.items() for layer, ms in one.items()]
    return [
        {"network": network, "layer": layer, "ms": ms}
        for ms, network, layer in sorted(rows, reverse=True)[:SHOWN]
    ]


def _node_times(graph: bytes, weight_bits: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        network = CpuSession(graph, weight_bits, Path(scratch, "profile"))
        feed = {
            value.name: np.ones(value.shape, np.uint8 if "uint8" in value.type else np.float32)
            for value in network.session.get_inputs()
        }
        for _ in range(RUNS):
            network(feed)
        events = json.loads(Path(network.session.end_profiling()).read_bytes())
    runs = defaultdict(list)
    for event in events:
        if event["name"].endswith("_kernel_time"):
            node = event["name"].removesuffix("_kernel_time")
            runs[f"{node} ({event['args']['op_name']})"].append(event["dur"] / 1000)
    return {node: statistics.median(times) for node, times in runs.items()}
