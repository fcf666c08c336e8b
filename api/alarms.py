"""Measuring alarms on long video. Without a plot, this needs only what the runtime needs."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..runtime.base.errors import GroupactError
from ..runtime.bundle.settings import explain
from ..runtime.pipeline.alarms import AlarmRule
from ..runtime.recognizer import Recognizer
from ..train.data.layouts import read_dataset
from ..train.data.usable import usable
from ..train.incidents import measure_alarms


def evaluate_events(
    bundle: str | Path,
    data: str | Path,
    *,
    split: str | None = None,
    false_alarms: float = 1.0,
    hold: float | None = None,
    gap: float | None = None,
    cooldown: float | None = None,
    plot: str | Path | None = None,
    backend: str = "auto",
    precision: str = "auto",
) -> dict[str, Any]:
    """Incidents found, false alarms and delay for each activity, against the alarm's threshold.

    `false_alarms` is the wanted rate, an hour. `hold`, `gap` and `cooldown` are a site file's.
    With no `split`, it takes the clips that `data` itself marks as test, or else all of them.
    """
    timing = {"hold": hold, "gap": gap, "cooldown": cooldown}
    try:
        rule = AlarmRule(**{name: value for name, value in timing.items() if value is not None})
    except ValidationError as error:
        raise GroupactError(f"{explain(error)}. Give it in seconds.") from error
    if not false_alarms > 0:
        raise GroupactError("No footage can show a rate of zero. Allow some false alarms an hour.")
    if plot:
        from ..train import plots

        plots.check_name(Path(plot))
    labelled = read_dataset(Path(data))
    split = split or ("test" if labelled.split_by == "labels" and labelled.split("test") else "all")
    clips = usable(labelled, split).clips
    recognizer = Recognizer(bundle, backend=backend, precision=precision)
    report = {
        "videos": len({clip.source for clip in clips}),
        "split": split,
        "backend": recognizer.backend.name,
        "precision": recognizer.backend.precision,
        **rule.model_dump(include=set(timing)),
        "wanted_false_alarms_per_hour": false_alarms,
        "activities": measure_alarms(recognizer, clips, rule, false_alarms),
    }
    if plot:
        plots.plot_alarms(report, Path(plot))
    return report
