"""The tables of docs/accuracy.md.

python benchmarks/accuracy.py folds DATA       edge and accurate, on the same folds
python benchmarks/accuracy.py tracks DATA      tracks, on the data's own test split
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import typer

from groupact.api.experiments import prepared
from groupact.cli.tables import interval, percent, print_table
from groupact.train.experiments import (
    GRAPH_ABLATIONS,
    Outcome,
    bootstrap,
    cross_validate,
    with_fusion,
)
from groupact.train.metrics import measure
from groupact.train.recipe import load_recipe

NO_GRAPH = GRAPH_ABLATIONS["no graph"]
BANDS = (0, 0.7, 0.85, 0.95, 1)
app = typer.Typer()


@app.command()
def folds(data: Path, repeats: int = 1, key_frames: int = 5, bfloat16: bool = False) -> None:
    """The branches of edge are those of accurate, so they are trained once."""
    changes = {name: {"bfloat16": bfloat16} for name in ("static", "rgb", "flow", "video")}
    accurate, edge = load_recipe("accurate", key_frames=key_frames, **changes), load_recipe("edge")
    no_graph = load_recipe("accurate", branches=edge.branches, head=NO_GRAPH, **changes)
    clips = prepared(data, accurate)
    whole = cross_validate(clips, accurate, 5, repeats)
    cheap = with_fusion(whole, edge.spec(clips.activities, (), trained=True), edge)
    plain = cross_validate(clips, no_graph, 5, repeats)
    report(whole, cheap, plain)


def report(accurate: Outcome, edge: Outcome, plain: Outcome) -> None:
    rows = [
        (
            name,
            *map(interval, (edge.accuracy(name), plain.accuracy(name))),
            interval(edge.accuracy(name, plain), "+"),
        )
        for name in edge.scores
    ]
    print_table(("edge", "Balanced accuracy, %", "With no graphs", "The graphs add"), rows)
    rows = [(name, interval(accurate.accuracy(name))) for name in ("video", "fused")]
    print_table(("accurate", "Balanced accuracy, %"), rows)
    rows = [
        (name, f"{low} to {high}", percent(found[0]), interval(found[1]))
        for name, outcome in (("edge", edge), ("accurate", accurate))
        for low, high in pairwise(BANDS)
        if (found := outcome.reliability(low, high))
    ]
    print_table(("Recipe", "Score", "Mean score", "Decisions that are right, %"), rows)


@app.command()
def tracks(data: Path, repeats: int = 1) -> None:
    """MCA with its interval, and MPCA with the classes merged that the data set's papers merge."""
    clips, rows, first = prepared(data, load_recipe("tracks")), [], None
    merged = [n for n, name in enumerate(clips.activities) if name in clips.merged]
    for name, head in (("graphs", {}), ("no graph", NO_GRAPH)):
        outcome = cross_validate(clips, load_recipe("tracks", head=head), 1, repeats)
        answers, origins = outcome.answers("fused"), [clip.origin for clip in outcome.clips]
        right = (answers == outcome.truth).mean(axis=0)
        first = right if first is None else first
        mca, change = (bootstrap(r, np.zeros(len(r)), origins) for r in (right, right - first))
        mpca = np.mean(
            [measure(a, outcome.truth, clips.activities, merged)["mpca"] for a in answers]
        )
        rows.append((name, len(right), interval(mca), interval(change, "+"), percent(mpca)))
    print_table(("Model", "Test clips", "MCA, %", "Change", "MPCA"), rows)


if __name__ == "__main__":
    app()
