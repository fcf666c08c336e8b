"""Groups a second through a still-image model: PyTorch eager, and groupact, on the same crops.

python benchmarks/stills.py TABLE [--recipe sgd], where the table's pictures have mask files.
"""

import tempfile
from pathlib import Path

import torch
import typer

from groupact.calibration.footage import footage_for_gate
from groupact.cli.tables import print_table
from groupact.export.scoring import finder_for
from groupact.export.to_onnx import export_bundle
from groupact.runtime import Recognizer
from groupact.runtime.backends.host.inputs import HostInputs
from groupact.train.checkpoint import untrained_model
from groupact.train.evaluate import Eager
from groupact.train.recipe import load_recipe
from timing import describe_cpu, median_ms
from unchecked_int8 import in_int8


def main(table: Path, recipe: str = "sgd-light", count: int = 40) -> None:
    none = {"model": "none"}
    model = untrained_model(load_recipe(recipe, detector=none, segmenter=none))
    examples = list(footage_for_gate(table, model.spec, count, finder_for(model.spec)))
    crops = [
        HostInputs(model.spec.input, ["group"]).prepare(one.window)["group"] for one in examples
    ]
    photos = [one.window.key.path or "" for one in examples]
    with tempfile.TemporaryDirectory() as scratch:
        bundle = export_bundle(model, Path(scratch, "bundle"))
        recognizer = Recognizer(bundle.folder, backend="cpu", precision="fp32")
        engines = {
            "PyTorch eager, fp32": Eager(model, torch.device("cpu")).run,
            "groupact, fp32": recognizer.backend.run,
            "groupact, int8": in_int8(bundle, table).run,
        }
        times = {
            name: median_ms(lambda run=run: [run("group", c, examples[0].slots) for c in crops], 3)
            for name, run in engines.items()
        }
        times["groupact, fp32, from the files"] = median_ms(
            lambda: list(recognizer.run(*photos, boxes=table)), 3
        )
    print(f"{describe_cpu()}; {recipe}")
    slowest = times["PyTorch eager, fp32"]
    rows = (
        (name, f"{1000 * len(crops) / ms:.1f}", f"{slowest / ms:.2f}×")
        for name, ms in times.items()
    )
    print_table(("", "Groups/s", "Speed"), rows)


if __name__ == "__main__":
    typer.run(main)
