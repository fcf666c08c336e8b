"""`groupact watch` on real servers: an alarm's delay, what clips cost, a long list, and memory.

PYTHONPATH=tests python benchmarks/watch.py [PART...]. Needs mediamtx, mosquitto, ffmpeg and
chromium on PATH. All cameras show the drawn scene to the tests' model, so alarms come at once.
"""

import json
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Annotated

import numpy as np
import psutil
import typer
from sites import SiteFile, browser, receiver, subscriber, watch_command

from figure_detector import write_detector
from groupact.export.to_onnx import export_bundle
from groupact.runtime.watch.alarm import utc
from groupact.runtime.watch.store import DATABASE, Store, read_alarms
from groupact.train.checkpoint import load_checkpoint
from groupact.train.synthetic import ACTIVITIES, write_scene
from servers import free_port, rtsp_camera, running, wait_until
from support import COMMAND, RUN
from timing import describe_cpu, median_ms

HOLD = 0.7  # just under two hops, so that little of the delay is the wait for a key frame
RULE = f"[alarms.queue]\nthreshold = 0.6\nhold = {HOLD}\ngap = 1\n"
NOTE_ALARMS = """() => {
  const header = document.querySelector("#ongoing");
  window.seen = {};
  const note = () => JSON.parse(header.signature).forEach((id) => seen[id] ??= Date.now() / 1000);
  new MutationObserver(note).observe(header, { childList: true });
}"""


def cameras_at(address: str, count: int) -> str:
    return "".join(f"[cameras.c{number}]\nsource = '{address}'\n" for number in range(count))


def wait_for_cameras(site: SiteFile) -> None:
    wait_until(lambda: {*site.get("/healthz").values()} == {"running"}, 120)
    time.sleep(5)


def alarm_delay(folder: Path, bundle: Path, address: str, cameras: int, seconds: float) -> None:
    broker, hook = free_port(), free_port()
    posted: list[dict] = []
    published: list[tuple[str, str, float]] = []
    channels = f"mqtt = '127.0.0.1:{broker}'\nwebhook = 'http://127.0.0.1:{hook}/'\n"
    site = SiteFile(folder, f"{channels}{cameras_at(address, cameras)}{RULE}cooldown = 0", bundle)
    with ExitStack() as stack:
        stack.enter_context(running("mosquitto", "-p", broker, port=broker))
        stack.enter_context(subscriber(broker, published))
        stack.enter_context(receiver(hook, posted))
        page = stack.enter_context(browser(viewport={"width": 1366, "height": 768}))
        process = psutil.Process(stack.enter_context(watch_command(site)).pid)
        page.goto(site.url)
        page.evaluate(NOTE_ALARMS)
        wait_for_cameras(site)
        began, memory = time.time(), process.memory_info().rss
        page.wait_for_timeout(1000 * seconds)
        ended, seen = time.time(), page.evaluate("seen")
        print(f"Memory: {memory / 1e6:.0f} MB, then {process.memory_info().rss / 1e6:.0f} MB")
        print("Skipped decisions:", sum(one["skipped"] for one in site.get("/state")["sources"]))
    alarms = list(read_alarms(site.store))
    held = {one.id: datetime.fromisoformat(one.start).timestamp() + HOLD for one in alarms}
    held = {id: moment for id, moment in held.items() if began < moment < ended - 2}
    on_broker = [
        json.loads(m) | {"heard": t} for topic, m, t in published if topic.endswith("/alarms")
    ]
    arrivals = {
        name: {one["id"]: one["heard"] for one in messages if one["change"] == "raised"}
        for name, messages in (("receiver", posted), ("broker", on_broker))
    }
    print(f"{cameras} cameras, {len(held)} alarms")
    for name, heard in (arrivals | {"page": seen}).items():
        if delays := [heard[id] - moment for id, moment in held.items() if id in heard]:
            median, worst = np.percentile(delays, (50, 100))
            print(
                f"  Hold to the {name}: median {median:.2f} s, worst {worst:.2f} s ({len(delays)})"
            )
    leads = [one.lead or 0 for one in alarms if one.id in held]
    print(f"  Least clip before an alarm: {min(leads, default=0):.1f} s")


def memory(folder: Path, bundle: Path, address: str, cameras: int, seconds: float) -> None:
    """Every activity is an alarm, which is delivered, and the state and a picture are fetched."""
    broker, hook = free_port(), free_port()
    channels = f"mqtt = '127.0.0.1:{broker}'\nwebhook = 'http://127.0.0.1:{hook}/'\n"
    rule = "threshold = 0.4\nhold = 0\ngap = 0\ncooldown = 0\n"
    rules = "".join(f"[alarms.{activity}]\n{rule}" for activity in ACTIVITIES)
    site, sizes = SiteFile(folder, channels + cameras_at(address, cameras) + rules, bundle), []
    with (
        running("mosquitto", "-p", broker, port=broker),
        receiver(hook, []),
        watch_command(site) as process,
    ):
        wait_for_cameras(site)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            count = site.get("/state")["alarms"]["unreviewed"]
            site.web.get("/picture.jpg?source=c0").raise_for_status()
            sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
            time.sleep(1)
    tenths = " ".join(f"{np.median(part):.0f}" for part in np.array_split(sizes, 10))
    print(
        f"MB in each tenth of {seconds:.0f} s, with {cameras} cameras and {count} alarms: {tenths}"
    )


def cost_of_clips(folder: Path, bundle: Path, address: str, seconds: float) -> None:
    """`run` and `watch` side by side, on two cameras each, with the default cooldown."""
    site, port = SiteFile(folder, cameras_at(address, 2) + RULE, bundle), free_port()
    run = (*COMMAND, "run", address, address, "--bundle", bundle, "--listen", port)
    with running(*run, "--output", "/dev/null", port=port) as plain, watch_command(site) as full:
        wait_for_cameras(site)
        site.write(cameras_at(address, 2) + RULE.replace("gap = 1", "gap = 1.1"))  # no cooldown yet
        processes, count = (
            [psutil.Process(one.pid) for one in (plain, full)],
            len(site.get("/alarms")),
        )
        before = [sum(one.cpu_times()[:2]) for one in processes]
        time.sleep(seconds)
        used = [sum(one.cpu_times()[:2]) - t for one, t in zip(processes, before, strict=True)]
        count = len(site.get("/alarms")) - count
    print(
        f"Processor time of two cameras in {seconds:.0f} s: run {used[0]:.2f} s, "
        f"watch {used[1]:.2f} s with {count} alarms ({used[1] / used[0] - 1:+.1%})"
    )


def long_list(folder: Path, bundle: Path, count: int) -> None:
    site, now = (
        SiteFile(folder, "[cameras.c0]\nsource = 97\n" + RULE, bundle),
        datetime.now(timezone.utc),
    )
    with (
        Store(site.store, create=True),
        closing(sqlite3.connect(site.store / DATABASE)) as database,
    ):
        starts = (utc(now - timedelta(seconds=20 * number)) for number in range(count))
        database.executemany(
            'INSERT INTO alarms (id, camera, activity, start, "end", confidence, time) '
            "VALUES (?, ?, ?, ?, ?, 0.9, 0)",
            ((str(n), f"c{n % 8}", ("queue", "walk")[n % 2], s, s) for n, s in enumerate(starts)),
        )
        database.commit()
    queries = {
        "newest": {},
        "one camera, three weeks ago": {"camera": "c3", "before": utc(now - timedelta(21))},
        "filters that nothing meets": {"camera": "c3", "activity": "queue", "review": "none"},
    }
    with watch_command(site):
        print(f"The list, with {count:,} alarms")
        for name, query in queries.items():
            print(f"  {name}: {median_ms(lambda q=query: site.get('/alarms', **q), 9):.0f} ms")


def main(
    parts: Annotated[
        list[str] | None, typer.Argument(help="[default: delay clips list] Or memory.")
    ] = None,
    cameras: int = 8,
    seconds: float = 40,
    alarms: int = 100_000,
    bundle: Annotated[Path | None, typer.Option(help="One that knows the drawn scene.")] = None,
) -> None:
    print(describe_cpu())
    with tempfile.TemporaryDirectory() as scratch:
        root, port = Path(scratch), free_port()
        if not bundle:
            model = load_checkpoint(RUN).with_detector(str(write_detector(root / "figures.onnx")))
            bundle = export_bundle(model, root / "bundle").folder
        bundle = bundle.absolute()
        write_scene(root / "drawn.mp4", root / "drawn.txt", rounds=1, seed=7)
        like_a_camera = ("-preset", "veryfast", "-g", 25, "-bf", 0, root / "scene.mp4")
        with running("ffmpeg", "-i", root / "drawn.mp4", *like_a_camera) as encoder:
            encoder.wait()
        address = f"rtsp://viewer:benchmark@127.0.0.1:{port}/camera"
        measures = {
            "delay": lambda folder: alarm_delay(folder, bundle, address, cameras, seconds),
            "clips": lambda folder: cost_of_clips(folder, bundle, address, seconds),
            "list": lambda folder: long_list(folder, bundle, alarms),
            "memory": lambda folder: memory(folder, bundle, address, cameras, seconds),
        }
        with rtsp_camera(root / "scene.mp4", port, root, "benchmark", "-c copy"):
            for part in parts or ("delay", "clips", "list"):
                (root / part).mkdir()
                measures[part](root / part)


if __name__ == "__main__":
    typer.run(main)
