"""The figures of the starter's model card, and its weights.

python benchmarks/starter.py folds FIGHT_DATA CROWD_DATA
python benchmarks/starter.py retrain FIGHT_DATA CROWD_DATA
python benchmarks/starter.py calm CALM_DATA_OR_VIDEO...
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
import typer

from groupact.export.detector import detecting
from groupact.runtime import Event, Recognizer
from groupact.runtime.pipeline.alarms import AlarmRule
from groupact.runtime.pipeline.fusion import fuse
from groupact.train.data.clips import Dataset
from groupact.train.data.key_frames import with_key_frames
from groupact.train.data.layouts import read_dataset
from groupact.train.experiments import bootstrap, cross_validate
from groupact.train.incidents import alarms_of
from groupact.train.loop import fit, start_model
from groupact.train.recipe import load_recipe
from groupact.train.starter import ACTIVITIES, WEIGHTS, trained_weights

CAUTION = 0.5  # added to each branch's logit for calm, as silence is better than a false alarm
RECIPE = load_recipe("starter")
SPEC = RECIPE.spec(ACTIVITIES, (), trained=True)
app = typer.Typer()


def joined(folders: list[Path]) -> Dataset:
    """Whatever is not calm is a fight."""
    sets = [read_dataset(folder).checked() for folder in folders]
    clips = [c for data in sets for c in data.clips]
    clips = [replace(c, activity=ACTIVITIES[c.activity != "calm"]) for c in clips]
    data = replace(sets[0], activities=ACTIVITIES, clips=tuple(clips))
    return with_key_frames(data, RECIPE.key_frames, detecting(RECIPE.detector), SPEC)


@app.command()
def folds(folders: list[Path]) -> None:
    """The share of held-out clips whose one decision, at the middle, says fight."""
    outcome = cross_validate(joined(folders), RECIPE, folds=5, repeats=1)
    answered = np.array([bool(clip.key_frames) for clip in outcome.clips])
    origins = np.array([clip.origin for clip in outcome.clips])
    for caution in (0, CAUTION / 2, CAUTION, 2 * CAUTION):
        logits = {b: np.log(outcome.scores[b][0]) + np.array([caution, 0]) for b in SPEC.branches}
        says = np.zeros(len(answered))
        says[answered] = logits["flow"].argmax(-1) & fuse(logits, SPEC.fusion).argmax(-1)
        for folder in folders:
            own = np.array([clip.source.is_relative_to(folder) for clip in outcome.clips])
            for index, activity in enumerate(ACTIVITIES):
                rows = own & (outcome.truth == index)
                share = bootstrap(says[rows], outcome.truth[rows], origins[rows].tolist())
                text = "{:.1%} ({:.1%} to {:.1%})".format(*share)
                print(f"caution {caution}, {folder.name}, {rows.sum()} {activity} clips: {text}")


@app.command()
def retrain(folders: list[Path]) -> None:
    """Replace the stored weights. Raise EDITION in runtime/bundle/starter.py with them."""
    data = joined(folders)
    fit(model := start_model(data, RECIPE), RECIPE, data.clips, [])
    for branch in model.branches.values():
        branch.head.activity.bias.data[ACTIVITIES.index("calm")] += CAUTION
    WEIGHTS.write_bytes(safetensors.torch.save(trained_weights(model)))


@app.command()
def calm(sources: list[Path]) -> None:
    """Run the stored model on videos with no fight, or on the calm spans of a data set."""
    recognizer = Recognizer("starter")
    for source in sources:
        clips = read_dataset(source).checked().clips if source.is_dir() else ()
        spans = [(c.source, c.span[1]) for c in clips if c.activity == "calm"]
        for video, end in spans or [(source, np.inf)]:
            events: list[Event] = []
            run = recognizer.run(video, on_event=events.append)
            decisions = [one for one in run if one.time <= end]
            wrong = sum(one.activity == "fight" for one in decisions)
            starts = {one.start for one in events if one.activity == "fight" and one.start <= end}
            (alarms,) = alarms_of(decisions, [("fight", AlarmRule())]).values()
            highest = max(one.scores["fight"] for one in decisions)
            print(
                f"{video}: {wrong} of {len(decisions)} decisions say fight, at most {highest:.2f}; "
                f"{len(starts)} events; {len(alarms)} alarms by the default rule"
            )


if __name__ == "__main__":
    app()
