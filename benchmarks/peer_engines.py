"""What a user could do without groupact: a plain export of each branch, on each CPU engine."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import torch
from onnxruntime import quantization

from groupact.export.graphs import to_graph
from groupact.models.branch import Branch
from groupact.runtime.base.threads import core_count

os.environ |= {"CI": "true", "NNCF_CI": "1"}  # turns off OpenVINO's and NNCF's telemetry
import nncf
import openvino

Feed = dict[str, np.ndarray]
Run = Callable[[], object]


def eager(branch: Branch, feed: Feed) -> Run:
    return torch.inference_mode()(partial(branch, *map(torch.from_numpy, feed.values())))


def plain_export(branch: Branch, feed: Feed) -> bytes:
    outputs = ["activity", "actions"] if branch.head.action else ["activity"]
    arguments = tuple(map(torch.from_numpy, feed.values()))
    return to_graph(branch, arguments, list(feed), outputs).SerializeToString()


def on_onnxruntime(graph: bytes, feed: Feed, precision: str) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = core_count(), 3
    if precision == "int8":
        with tempfile.TemporaryDirectory() as scratch:
            (path := Path(scratch, "plain.onnx")).write_bytes(graph)
            reader = SimpleNamespace(get_next=partial(next, iter([feed]), None))
            quantization.quantize_static(
                path,
                path,
                reader,
                op_types_to_quantize=["Conv", "Relu", "MaxPool", "Concat"],
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
            )
            graph = path.read_bytes()
    return partial(onnxruntime.InferenceSession(graph, options).run, None, feed)


def on_openvino(graph: bytes, feed: Feed, precision: str) -> Run:
    core = openvino.Core()
    model = core.read_model(graph)
    if precision == "int8":
        model = nncf.quantize(
            model,
            nncf.Dataset([feed]),
            subset_size=1,
            advanced_parameters=nncf.AdvancedQuantizationParameters(disable_bias_correction=True),
        )
    hints = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": core_count()}
    return partial(core.compile_model(model, "CPU", hints | {"ENABLE_HYPER_THREADING": True}), feed)
