"""`groupact demo`."""

import logging
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..runtime.base.errors import GroupactError

if TYPE_CHECKING:
    from ..runtime import Recognizer

TRAINING_CLIPS = 240
SCENE_ROUNDS = 3


def demo(
    out: Annotated[Path, Option(help="The folder for the video and the bundle.")] = Path("demo"),
) -> None:
    """Train, export, calibrate and run a small model on a drawn scene. Nothing is downloaded."""
    from ..calibration.calibrate import calibrate
    from ..export.to_onnx import export_bundle
    from ..runtime import Recognizer
    from ..train import synthetic
    from ..train.data.layouts import read_dataset
    from ..train.loop import start_model, train
    from ..train.recipe import load_recipe
    from .tables import percent, print_table

    _claim(out)
    started = time.perf_counter()
    logging.getLogger(train.__module__).setLevel(logging.WARNING)
    print("This scene is synthetic. It shows that the tools work, not how well they do on people.")
    with tempfile.TemporaryDirectory() as scratch:
        clips = Path(scratch, "clips")
        print(f"1/4 Drawing {TRAINING_CLIPS} clips and training three branches on them", flush=True)
        synthetic.write_clips(clips, TRAINING_CLIPS, seed=0)
        data, recipe = read_dataset(clips), load_recipe("demo")
        model = train(start_model(data, recipe), data, recipe, Path(scratch, "run"))
        print("2/4 Exporting to ONNX", flush=True)
        bundle = export_bundle(model, out / "bundle")
        print("3/4 Calibrating FP16 and INT8", flush=True)
        calibrate(bundle, clips, 32, check_windows=100)
    print("4/4 Streaming a scene that the model has not seen", flush=True)
    scene, boxes, video = out / "scene.mp4", out / "scene.txt", out / "annotated.mp4"
    truth = synthetic.write_scene(scene, boxes, SCENE_ROUNDS, seed=1)
    rows: list[tuple[object, ...]] = []
    for precision in ("fp32", "int8"):
        recognizer = Recognizer(bundle.folder, precision=precision)
        decisions = list(recognizer.run(scene, boxes=boxes, render=None if rows else video))
        # The scene is cut together from episodes, and a window across a cut has no one answer.
        decisions = [one for one in decisions if _is_one_episode(truth, one.frame, recognizer)]
        accuracy = sum(one.activity == truth[one.frame] for one in decisions) / len(decisions)
        latency = f"{_median_latency(recognizer, scene, boxes) * 1000:.0f} ms"
        rows.append(
            (f"{recognizer.backend.name} {precision}", len(decisions), percent(accuracy), latency)
        )
    print_table(("Backend", "Decisions", "Accuracy", "Median latency"), rows)
    print("Decisions whose window spans a cut between two episodes are not scored.")
    print(f"Done in {time.perf_counter() - started:.0f} s. Watch {video}")


def _is_one_episode(truth: list[str], key: int, recognizer: "Recognizer") -> bool:
    window = recognizer.spec.input
    return len(set(truth[max(key - window.before, 0) : key + window.after + 1])) == 1


def _claim(out: Path) -> None:
    """The demo replaces its own files, and nobody else's."""
    marker = out / ".groupact-demo"
    names = ("bundle", "scene.mp4", "scene.txt", "annotated.mp4")
    if not marker.exists() and (taken := [name for name in names if (out / name).exists()]):
        raise GroupactError(f"{out / taken[0]}: exists already. Choose another folder with --out.")
    out.mkdir(parents=True, exist_ok=True)
    marker.touch()


def _median_latency(recognizer: "Recognizer", scene: Path, boxes: Path) -> float:
    """Seconds from handing over a window's last frame to holding its decision."""
    from statistics import median

    from ..runtime.people.mot import read_mot
    from ..runtime.sources import open_recording

    delays = []
    people = read_mot(boxes)
    for frame in open_recording(scene).frames():
        pixels, handed_over = frame.pixels, time.perf_counter()
        if recognizer.push(pixels, frame.time, people[frame.index].boxes):
            delays.append(time.perf_counter() - handed_over)
    recognizer.flush()
    return median(delays)
