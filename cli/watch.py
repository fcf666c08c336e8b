"""`groupact watch`, `alarms` and `dataset`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .recognise import ending_on_signal
from .tables import command, counted

log = logging.getLogger(__name__)

StoreArgument = Annotated[Path, Argument(help="The folder that a site file names as its store.")]


def watch(
    site: Annotated[Path, Argument(help="A TOML file of cameras and alarm rules.")],
) -> None:
    """Watch a site's cameras: raise, store and deliver alarms, and serve the page."""
    from ..runtime.watch.watcher import Watcher

    watcher = Watcher(site)
    chosen = watcher.model.backend
    log.info("Running on %s (%s) in %s.", chosen.name, chosen.hardware, chosen.precision)
    with ending_on_signal(watcher.stop, lambda: True):
        watcher.run()


def alarms(
    store: StoreArgument,
    json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """List a store's alarms, oldest first."""
    from ..runtime.watch.store import read_alarms

    count = reviewed = 0
    for alarm in read_alarms(store):
        print(alarm.to_json() if json else alarm)
        count, reviewed = count + 1, reviewed + bool(alarm.review)
    if not json:
        log.info("%s holds %s, %d of them reviewed.", store, counted(count, "alarm"), reviewed)
        if reviewed:
            log.info("Next: %s.", command("dataset", store, "--out", "FOLDER"))


def dataset(
    store: StoreArgument,
    out: Annotated[Path, Option(help="A new folder, or one that this command wrote before.")],
    wrong_as: Annotated[
        str | None,
        Option(metavar="ACTIVITY", help="What a wrong alarm was, where its review does not say."),
    ] = None,
) -> None:
    """Turn reviewed alarms into clips to train on."""
    from ..runtime.watch.dataset import write_dataset

    report = write_dataset(store, out, wrong_as)
    counts = ", ".join(f"{count} {activity}" for activity, count in report.clips.items())
    print(f"{out} holds {counted(sum(report.clips.values()), 'clip')}: {counts or 'none'}.")
    if report.unlabelled:
        log.warning(
            "%d wrong alarms are left out. Say what they were on the page, or with --wrong-as.",
            report.unlabelled,
        )
    if report.without_clip:
        log.warning("%d reviewed alarms have no clip, and are left out.", report.without_clip)
    print(f"Next: {command('train', out, '--from', 'RUN', '--out', 'NEW_RUN')}.")
