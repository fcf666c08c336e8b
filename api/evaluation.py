"""Scoring a model on labelled clips, and drawing why it answers as it does."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..export.scoring import finder_for, open_for_scoring
from ..runtime.base.errors import GroupactError
from ..runtime.base.files import refuse_other_kind, refuse_overlap
from ..runtime.bundle.manifest import MANIFEST
from ..runtime.people.subjects import takes_photos
from ..train.checkpoint import load_checkpoint
from ..train.data.clips import Clip
from ..train.data.key_frames import key_frames_of, with_key_frames
from ..train.data.layouts import read_dataset
from ..train.data.usable import usable
from ..train.evaluate import predict_clips, summarise, true_classes
from ..train.explain import draw_explanation
from ..train.plots import check_name, plot_confusion
from ..train.predictions import HEADER_START, draw_mistakes, write_predictions
from .description import model_folder


def evaluate(
    model: str | Path,
    data: str | Path,
    *,
    split: str = "test",
    key_frames: int = 5,
    predictions: str | Path | None = None,
    plot: str | Path | None = None,
    backend: str = "auto",
    precision: str = "auto",
) -> dict[str, Any]:
    """The accuracy of a run or a bundle: the object that `groupact evaluate --json` prints.

    `predictions` is a CSV file for every clip's scores, and `plot` a picture for the confusions.
    """
    if plot:
        check_name(Path(plot))
    if predictions and Path(predictions).suffix.lower() != ".csv":
        raise GroupactError(f"{predictions}: give the table a name ending in .csv.")
    if predictions:
        refuse_other_kind(Path(predictions), HEADER_START)
    labelled = read_dataset(Path(data))
    refuse_overlap([clip.source for clip in labelled.clips], [plot, predictions])
    opened = open_for_scoring(folder := model_folder(model), backend, precision)
    spec = opened.spec
    clips = usable(labelled, split, frames=spec.sees_pictures)
    true_classes(clips.clips, spec)  # refuses a label that the model lacks, before any detection
    found = predict_clips(
        opened.scorer, spec, with_key_frames(clips, key_frames, opened.finder, spec)
    )
    report = summarise(found, spec, clips)
    report |= {"split": split, "split_by": clips.split_by, "precision": opened.precision}
    report["kind"] = "bundle" if (folder / MANIFEST).exists() else "run"
    if predictions:
        table = Path(predictions)
        write_predictions(found, spec, table)
        sheet = table.with_name(f"{table.stem}-mistakes.jpg")
        if not draw_mistakes(found, spec, sheet):
            sheet.unlink(missing_ok=True)  # an earlier model's mistakes would pass for this one's
        report["mistakes_sheet"] = str(sheet) if sheet.exists() else None
    if plot:
        plot_confusion(report["confusion"], spec.activities, Path(plot))
    return report


def explain(
    run: str | Path,
    source: str | Path,
    out: str | Path,
    *,
    boxes: str | Path | None = None,
    time: float | None = None,
    branch: str | None = None,
) -> dict[str, float]:
    """Draw one key frame's scores and `branch`'s graphs into `out`. Returns the fused scores."""
    check_name(Path(out))
    refuse_overlap([source, boxes], [out])
    model = load_checkpoint(Path(run))
    if takes_photos(model.spec):
        raise GroupactError(f"{run}: scores each group as one picture, and has no graphs to draw.")
    name = next((name for name in model.branches if branch in (name, None)), None)
    if name is None:
        raise GroupactError(f"{run}: has no {branch} branch, only {', '.join(model.branches)}.")
    span = (0, math.inf) if time is None else (time - 0.1, time + 0.1)
    given = Path(boxes) if boxes else None
    clip = Clip(Path(source), "", "test", "", str(source), span=span, boxes=given)
    key_frames = key_frames_of(clip, 1, finder_for(model.spec), model.spec)
    return draw_explanation(model, name, replace(clip, key_frames=key_frames), Path(out))
