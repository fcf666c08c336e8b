"""Each layer's time, from the backends that have a profiler of their own."""

import json
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from .device.backend import DeviceBackend
from .device.tensorrt import TensorRtNetwork
from .host.openvino import compile_graph
from .host.sessions import CpuSession
from .protocol import Backend

RUNS = 3
LayerTimes = dict[str, dict[str, float]]  # milliseconds, by network and layer


def tensorrt_layers(backend: DeviceBackend) -> LayerTimes:
    stages = {name: one for b in backend.branches.values() for name, one in b.stages.items()}
    with backend.lock, backend.device.active():
        return {n: s.layer_times() for n, s in stages.items() if isinstance(s, TensorRtNetwork)}


def openvino_layers(backend: Backend) -> LayerTimes:
    bundle, times = backend.bundle, {}
    for network, file in bundle.variant(backend.form).graphs.items():
        model = compile_graph(bundle.read(file), bundle.manifest.checksums[file], PERF_COUNT="YES")
        request = model.create_infer_request()
        feed = [np.ones(port.shape, port.element_type.to_dtype()) for port in model.inputs]
        for _ in range(RUNS):
            request.infer(feed)
        times[network] = {
            f"{node.node_name} ({node.node_type})": 1000 * node.real_time.total_seconds()
            for node in request.profiling_info
        }
    return times


def onnxruntime_layers(backend: Backend) -> LayerTimes:
    variant = backend.bundle.variant(backend.form)
    return {
        network: _node_times(backend.bundle.read(file), variant.weight_bits)
        for network, file in variant.graphs.items()
    }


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
