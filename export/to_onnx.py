"""Checkpoint to bundle. As a script, this is `groupact export`."""

import runpy
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch

from groupact.export.auxiliaries import auxiliary_graphs
from groupact.export.bundle_writer import draft_bundle
from groupact.export.graphs import to_graph
from groupact.export.half import to_half
from groupact.export.parity import check_parity, make_probe
from groupact.models.branch import Branch
from groupact.models.inference import batched_stages, inference_head, inference_stages
from groupact.runtime.backends.auxiliaries import auxiliary_answer
from groupact.runtime.backends.host.onnxruntime import onnxruntime_cpu
from groupact.runtime.backends.host.sessions import CpuSession
from groupact.runtime.backends.probe import (
    probe_frames,
    probe_slots,
    summarise,
)
from groupact.runtime.backends.protocol import BranchOutput
from groupact.runtime.base.progress import track
from groupact.runtime.bundle.inputs import INPUTS
from groupact.runtime.bundle.manifest import Form, Variant
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.bundle.settings import BranchName
from groupact.runtime.bundle.stages import (
    Stage,
    batched_name,
    input_names,
    output_names,
    stage_networks,
    step_names,
)
from groupact.runtime.people.actors import Slots
from groupact.train.checkpoint import Model
from groupact.train.evaluate import Eager


def export_bundle(model: Model, destination: Path) -> Bundle:
    """Write the FP32 and FP16 graphs. The bundle appears only if the first equal PyTorch."""
    auxiliaries, spec = auxiliary_graphs(model.spec)
    probe = make_probe(spec.input)
    slots = probe_slots(probe)
    graphs: dict[Form, dict[str, str]] = {"fp32": {}, "fp16": {}}
    weights: dict[str, np.ndarray] = {}
    expected: dict[str, np.ndarray] = {}
    stages: dict[BranchName, tuple[Stage, ...]] = {}
    eager, references = Eager(model, torch.device("cpu")), {}
    with draft_bundle(destination) as draft:

        def add(network: str, graph: onnx.ModelProto, *forms: Form) -> None:
            for form in forms or graphs:
                content = (graph if form == "fp32" else to_half(graph)).SerializeToString()
                graphs[form][network] = draft.add(f"{network}.{form}", "onnx", content)

        for name, branch in track(list(model.branches.items()), "Exporting"):
            frames = probe_frames(probe, spec.input, name)
            references[name] = eager.run(name, frames, slots)
            expected |= summarise(name, references[name], slots)
            deployed = Branch(branch.backbone, inference_head(branch.head))
            weights |= {k: v.numpy() for k, v in deployed.state_dict(prefix=f"{name}.").items()}
            chain = _stage_graphs(deployed, frames)
            stages |= {name: tuple(one.stage for one in chain)} if chain else {}
            for network, one in zip(stage_networks(name, len(chain)), chain, strict=True):
                add(network, one.graph)
                if one.batched:  # in FP32 alone: Winograd's sums would magnify FP16's rounding
                    add(batched_name(network), one.batched, "fp32")
            add(f"{name}.head", _head_graph(name, deployed, slots, references[name]))
        for network, content in auxiliaries.items():
            add(network, onnx.load_from_string(content))
            expected |= auxiliary_answer(network, CpuSession(content), spec, probe)
        answers = draft.add_tensors("expected", expected)
        bundle = draft.describe(
            model=spec,
            weights=draft.add_tensors("weights", weights),
            probe=draft.add_tensors("probe", probe),
            stages=stages,
            variants={
                form: Variant(graphs=files, expected=answers) for form, files in graphs.items()
            },
        )
        backend = onnxruntime_cpu(bundle, "fp32")
        for name, reference in track(list(references.items()), "Checking against PyTorch"):
            check_parity(backend, name, probe_frames(probe, spec.input, name), slots, reference)
    return Bundle(destination)


class _StageGraphs(NamedTuple):
    stage: Stage
    graph: onnx.ModelProto
    batched: onnx.ModelProto | None


def _stage_graphs(branch: Branch, frames: np.ndarray) -> list[_StageGraphs]:
    traced, chain = inference_stages(branch.backbone, torch.tensor(frames)[None]), []
    batches = batched_stages(branch.backbone, traced)
    for level, stage in enumerate(traced):
        names = input_names(level, len(stage.inputs)), output_names(stage.maps)
        graph = to_graph(stage.module, stage.inputs, *names)
        module, steps, count = next(batches, (None, (), 1))
        names = step_names(len(steps)), output_names(count)
        batched = to_graph(module, steps, *names) if module else None
        geometry = Stage(span=stage.span, spacing=stage.spacing, batch=count)
        chain.append(_StageGraphs(geometry, graph, batched))
    return chain


def _head_graph(
    name: BranchName, branch: Branch, slots: Slots, example: BranchOutput
) -> onnx.ModelProto:
    fields = {
        field: torch.tensor(getattr(slots, field))[None] for field in INPUTS[name].head_inputs
    }
    maps = [torch.from_numpy(one) for one in example.maps]
    inputs = [*output_names(len(maps)), *fields]
    outputs = ["activity"] if example.logits.actions is None else ["activity", "actions"]
    return to_graph(branch.head, (maps, *fields.values()), inputs, outputs)


if __name__ == "__main__":
    sys.argv.insert(1, "export")
    runpy.run_module("groupact.cli", run_name="__main__")
