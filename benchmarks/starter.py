"""The figures of the starter's model card.

python benchmarks/starter.py FIGHT_DATA [CALM_VIDEO...] [--retrain]

The calm videos go through the stored model, whose weights --retrain replaces first.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from groupact.cli.tables import interval
from groupact.export.detector import detecting
from groupact.runtime import Decision, Event, Recognizer
from groupact.runtime.pipeline.events import EventTracker
from groupact.runtime.sources import open_recording
from groupact.train.data.clips import Clip
from groupact.train.data.key_frames import with_key_frames
from groupact.train.data.layouts import read_dataset
from groupact.train.experiments import bootstrap, cross_validate
from groupact.train.recipe import load_recipe
from groupact.train.starter import ACTIVITIES, retrain_starter, with_streets

FIGHT = ACTIVITIES.index("fight")


def alarms(clip: Clip, scores: np.ndarray) -> int:
    """Fight events, as `groupact run` would report them from the clip's key frames."""
    tracker, times, events = EventTracker(), open_recording(clip.source).times, []
    for key_frame, row in zip(clip.key_frames or (), scores, strict=True):
        answer = (ACTIVITIES[row.argmax()], row.max(), dict(zip(ACTIVITIES, row, strict=True)))
        events += tracker.update(
            Decision("", key_frame.key, times[key_frame.key], *answer, (), 0, False, 0, None, None)
        )
    return sum(one.activity == "fight" and one.end is not None for one in events + tracker.close())


def main(
    data: Path,
    calm: Annotated[list[Path] | None, typer.Argument()] = None,
    repeats: int = 5,
    retrain: bool = False,
) -> None:
    recipe = load_recipe("starter")
    real = read_dataset(data).checked()
    clips = with_key_frames(with_streets(real), recipe.key_frames, detecting(recipe.detector))
    if retrain:
        retrain_starter(clips)
    outcome = cross_validate(clips, recipe, folds=5, repeats=repeats).among(
        clips.clips[: len(real.clips)]
    )
    # With nobody found there is no alarm, which is right for a calm clip and wrong for a fight.
    right = ((outcome.answers("fused") == FIGHT) == (outcome.truth == FIGHT)).mean(axis=0)
    print(
        "Balanced accuracy:",
        interval(bootstrap(right, outcome.truth, [c.origin for c in outcome.clips])),
    )
    print("  if a clip with nobody found is always a mistake:", interval(outcome.accuracy("fused")))
    for index, name in enumerate(ACTIVITIES):
        print(f"  {name} clips right: {right[outcome.truth == index].mean():.1%}")
    ends = np.cumsum([len(clip.key_frames or ()) for clip in outcome.clips])[:-1]
    is_calm = outcome.truth != FIGHT
    counts = [
        sum(
            alarms(clip, rows) * wanted
            for clip, rows, wanted in zip(
                outcome.clips, np.split(scores, ends), is_calm, strict=True
            )
        )
        for scores in outcome.scores["fused"]
    ]
    mean = np.mean(counts)
    seconds = sum(
        open_recording(c.source).times[-1] for c, w in zip(outcome.clips, is_calm, strict=True) if w
    )
    print(f"False alarms: {mean:.1f} in {seconds:.0f} s, or {3600 * mean / seconds:.0f} an hour")
    recognizer = Recognizer() if calm else None
    for video in calm or ():
        events: list[Event] = []
        decisions = list(recognizer.run(video, on_event=events.append)) if recognizer else []
        raised = sum(one.activity == "fight" and one.end is None for one in events)
        wrong = sum(one.activity == "fight" for one in decisions)
        print(f"{video}: {wrong} of {len(decisions)} decisions say fight; {raised} alarms")


if __name__ == "__main__":
    typer.run(main)
