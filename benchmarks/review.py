"""What a model learns from its false alarms, through a real store.

python benchmarks/review.py RUN DATA CALM_VIDEO OUT

RUN was trained on DATA, whose activities are `calm` and one other. Every alarm on the video's first
half is marked wrong and trained on. Both models then watch the second half.
"""

import subprocess
from pathlib import Path

import typer

from groupact import api
from groupact.cli.tables import print_table
from groupact.export.to_onnx import export_bundle
from groupact.runtime.sources import open_recording
from groupact.runtime.watch.alarm import Alarm
from groupact.runtime.watch.dataset import write_dataset
from groupact.runtime.watch.store import Store, read_alarms
from groupact.runtime.watch.watcher import Watcher
from groupact.train.checkpoint import load_checkpoint

# With no cooldown and a short gap, half a minute can show more than one alarm.
SITE = """
bundle = "../bundle"
store = "store"
listen = "127.0.0.1:0"
cameras.calm.source = "../../{half}.mp4"
alarms.{activity} = {{ threshold = {threshold}, gap = 0.5, cooldown = 0 }}
"""


class UntilTheEnd(Watcher):
    def ended(self, source: str, error: Exception | None) -> None:
        super().ended(source, error)
        self.stop()


def watched(folder: Path, half: str, activity: str, threshold: float) -> list[Alarm]:
    (site := folder / half / "site.toml").parent.mkdir()
    site.write_text(SITE.format(half=half, activity=activity, threshold=threshold))
    UntilTheEnd(site).run()
    return list(read_alarms(site.with_name("store")))


def main(run: Path, data: Path, video: Path, out: Path, threshold: float = 0.8) -> None:
    out.mkdir()
    middle = str(open_recording(video).times[-1] / 2)
    for half, cut in (("first", "-to"), ("second", "-ss")):
        command = ["ffmpeg", "-v", "error", "-i", str(video), cut, middle, "-preset", "veryfast"]
        subprocess.run([*command, out / f"{half}.mp4"], check=True)
    (activity,) = set(api.info(run)["activities"]) - {"calm"}
    export_bundle(load_checkpoint(run), out / "before/bundle")
    if not (false := watched(out / "before", "first", activity, threshold)):
        raise SystemExit("The first half raises no alarm. Lower --threshold.")
    with Store(store := out / "before/first/store") as opened:
        for alarm in false:
            opened.review(alarm.id, "wrong", "calm")
    write_dataset(store, out / "reviewed")
    better = api.train(out / "reviewed", out / "after/run", start=run)
    export_bundle(load_checkpoint(better), out / "after/bundle")
    rows = []
    for name, model in (("before", run), ("after", better)):
        alarms = watched(out / name, "second", activity, threshold)
        classes = api.evaluate(model, data, key_frames=3)["classes"]
        right = [(classes[one]["recall"], classes[one]["clips"]) for one in (activity, "calm")]
        seconds = f"{sum(alarm.seconds for alarm in alarms):.1f}"
        rows.append((name, len(alarms), seconds, *(f"{r * n:.0f} of {n}" for r, n in right)))
    print(f"{len(false)} false alarms of {sum(a.seconds for a in false):.1f} s were reviewed.")
    print_table(("Model", "False alarms", "Seconds", f"{activity} clips right", "calm"), rows)


if __name__ == "__main__":
    typer.run(main)
