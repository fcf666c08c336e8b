"""Drawn inputs for commands.py, at `scale` times their smallest size.

python benchmarks/command_inputs.py FOLDER SCALE
"""

import shutil
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import typer

from groupact.runtime.outputs.render.video_writer import video_writer
from groupact.runtime.watch.alarm import Alarm, utc
from groupact.runtime.watch.store import Store
from groupact.train.synthetic import ACTIVITIES, EPISODE_FRAMES, Episode, write_scene

CLIPS, CLIP_FRAMES, ALARMS, RATE = 8, 20, 50, 25
COPIES = 9  # of the long video, so that even the smallest gives the gate enough windows
# One small frozen branch and given boxes, so that the networks do not hide the commands' own work.
RECIPE = """\
base = "demo"
branches = ["flow"]
train_on = ["train"]
key_frames = 2
input = {height = 48, width = 80}
head = {embedding = 4, features = 32}
augment = {views = 2}
flow = {frozen = true, strides = [4], epochs = 5}
"""


def write_clips(folder: Path, count: int) -> list[Path]:
    """A folder for each activity, with a MOT file beside each clip."""
    random, clips = np.random.default_rng(0), []
    for number in range(count):
        episode = Episode.random(ACTIVITIES[number % len(ACTIVITIES)], random)
        clips.append(clip := folder / episode.activity / f"{number}.mp4")
        with video_writer(clip, RATE) as write:
            for frame in range(CLIP_FRAMES):
                write(np.array(episode.draw(frame)), frame / RATE)
        rows = [
            (frame + 1, who, *box)
            for frame in range(CLIP_FRAMES)
            for who, box in enumerate(episode.boxes(frame))
        ]
        np.savetxt(clip.with_suffix(".txt"), rows, "%d", ",")
    return clips


def write_store(folder: Path, clip: Path, count: int) -> None:
    now = datetime.now(timezone.utc)
    with Store(folder, create=True) as store:
        for number in range(count):
            name, start = f"{number}.mp4", now - timedelta(minutes=number)
            shutil.copy(clip, folder / name)
            times = utc(start), utc(start + timedelta(seconds=0.5))
            store.save(Alarm(str(number), "gate", None, "walk", *times, 0.9, clip=name, lead=0))
            store.review(str(number), "wrong", "gather")


def main(folder: Path, scale: int) -> None:
    clips = write_clips(folder / "clips", CLIPS * scale)
    rows = (f"{clip.relative_to(folder)},{clip.parent.name},{clip.stem}" for clip in clips)
    (folder / "clips.csv").write_text("\n".join(["clip,activity,source", *rows]))
    truth = write_scene(folder / "long.mp4", folder / "long.txt", scale, seed=1)
    (folder / "footage").mkdir()
    for number in range(COPIES):
        for suffix in ("mp4", "txt"):
            shutil.copy(folder / f"long.{suffix}", folder / f"footage/{number}.{suffix}")
    spans = (
        f"long.mp4,{truth[first]},{first / RATE},{(first + EPISODE_FRAMES - 1) / RATE}"
        for first in range(0, len(truth), EPISODE_FRAMES)
    )
    (folder / "long.csv").write_text("\n".join(["clip,activity,start,end", *spans]))
    (folder / "recipe.toml").write_text(RECIPE)
    camera = 'source = "long.mp4"\nboxes = "long.txt"\nloop = true\n'
    cameras = "".join(f"[cameras.c{number}]\n{camera}" for number in range(scale))
    site = 'bundle = "bundle"\nstore = "watched"\nlisten = "127.0.0.1:0"\n[alarms.walk]\n'
    (folder / "site.toml").write_text(site + cameras)
    write_store(folder / "store", clips[0], ALARMS * scale)


if __name__ == "__main__":
    typer.run(main)
