"""Every step, from clips to decisions, on a drawn scene."""

import logging
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from ..export.to_onnx import export_bundle
from ..runtime import Recognizer
from ..runtime.base.errors import GroupactError
from ..runtime.people.mot import read_mot
from ..runtime.sources import open_recording
from ..train import synthetic
from ..train.checkpoint import load_checkpoint
from .precisions import calibrate
from .training import train

log = logging.getLogger(__name__)

TRAINING_CLIPS = 240
SCENE_ROUNDS = 3
FILES = ("bundle", "scene.mp4", "scene.txt", "annotated.mp4", "site.toml")
SITE = """\
bundle = "bundle"
store = "store"

[cameras.plaza]
source = "scene.mp4"
boxes = "scene.txt"
loop = true

[alarms.scatter]
threshold = 0.5  # a still picture cannot tell scattering, so its fused score stays low
hold = 0.5
cooldown = 0
"""


class Result(NamedTuple):
    backend: str
    precision: str
    decisions: int
    accuracy: float
    latency: float  # the median, in seconds


def demo(out: str | Path = "demo", on_step: Callable[[str], object] = log.info) -> list[Result]:
    """Write a bundle, a scene, its annotated video and a site file, and score FP32 and INT8."""
    _claim(folder := Path(out))
    bundle, scene, boxes, video, site = (folder / name for name in FILES)
    with tempfile.TemporaryDirectory() as scratch:
        clips = Path(scratch, "clips")
        on_step(f"1/4 Drawing {TRAINING_CLIPS} clips and training three branches on them")
        synthetic.write_clips(clips, TRAINING_CLIPS, seed=0)
        run = train(clips, Path(scratch, "run"), recipe="demo")
        on_step("2/4 Exporting to ONNX")
        export_bundle(load_checkpoint(run), bundle)
        on_step("3/4 Calibrating FP16 and INT8")
        calibrate(bundle, clips, windows=32, check_windows=100)
    on_step("4/4 Streaming a scene that the model has not seen")
    truth = synthetic.write_scene(scene, boxes, SCENE_ROUNDS, seed=1)
    site.write_text(SITE, "utf-8")
    results: list[Result] = []
    for precision in ("fp32", "int8"):
        recognizer = Recognizer(bundle, precision=precision)
        decisions = list(recognizer.run(scene, boxes=boxes, render=None if results else video))
        # The scene is cut together from episodes, and a window across a cut has no one answer.
        decisions = [one for one in decisions if _is_one_episode(truth, one.frame, recognizer)]
        accuracy = fmean(one.activity == truth[one.frame] for one in decisions)
        latency = _median_latency(recognizer, scene, boxes)
        results.append(
            Result(recognizer.backend.name, precision, len(decisions), accuracy, latency)
        )
    return results


def _is_one_episode(truth: list[str], key: int, recognizer: Recognizer) -> bool:
    window = recognizer.spec.input
    return len(set(truth[max(key - window.before, 0) : key + window.after + 1])) == 1


def _claim(out: Path) -> None:
    """The demo replaces its own files, and nobody else's."""
    marker = out / ".groupact-demo"
    if not marker.exists() and (taken := [name for name in FILES if (out / name).exists()]):
        raise GroupactError(f"{out / taken[0]}: exists already. Choose another folder with --out.")
    out.mkdir(parents=True, exist_ok=True)
    marker.touch()


def _median_latency(recognizer: Recognizer, scene: Path, boxes: Path) -> float:
    """Seconds from handing over a window's last frame to holding its decision."""
    delays = []
    people = read_mot(boxes)
    for frame in open_recording(scene).frames():
        pixels, handed_over = frame.pixels, time.perf_counter()
        if recognizer.push(pixels, frame.time, people[frame.index].boxes):
            delays.append(time.perf_counter() - handed_over)
    recognizer.flush()
    return median(delays)
