"""Drawn scenes of figures who gather, queue, walk or scatter.

Gathering, scattering and walking pass through the same arrangements and figures face nowhere, so
only motion tells those three apart.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..runtime.base.progress import track
from ..runtime.outputs.render.video_writer import video_writer
from ..runtime.sources import DEFAULT_FRAME_RATE

ACTIVITIES = ("gather", "queue", "walk", "scatter")
WIDTH, HEIGHT = 640, 360
EPISODE_FRAMES = 48
FIGURE = np.array([30, 66])  # width and height of a box


@dataclass(frozen=True)
class Episode:
    activity: str
    feet: np.ndarray  # [N, 2] in the middle of the episode
    velocity: np.ndarray  # [N, 2] in pixels a frame
    shirts: np.ndarray  # [N, 3]
    ground: Image.Image

    @classmethod
    def random(cls, activity: str, random: np.random.Generator) -> "Episode":
        count = int(random.integers(4, 8))
        centre = np.array([WIDTH / 2, HEIGHT / 2 + 32]) + random.uniform(-1, 1, 2) * (50, 10)
        angles = (
            random.uniform(0, 2 * np.pi)
            + 2 * np.pi * (np.arange(count) + random.uniform(-0.2, 0.2, count)) / count
        )
        outward = np.stack([np.cos(angles), 0.6 * np.sin(angles)], axis=1)
        offsets = outward * random.uniform(115, 145, (count, 1))
        speeds = random.uniform(2.0, 2.8, (count, 1))
        velocity = {
            "gather": -outward,
            "queue": 0 * outward,
            "walk": outward[:1],
            "scatter": outward,
        }[activity]
        if activity == "queue":
            offsets = (np.arange(count)[:, None] - count / 2) * (46, random.uniform(-18, 18))
        grain = (
            random.normal(0, 7, (HEIGHT // 10, WIDTH // 10, 1))
            + random.uniform(60, 110)
            + random.uniform(-10, 10, 3)
        )
        ground = Image.fromarray(grain.astype(np.uint8)).resize(
            (WIDTH, HEIGHT), Image.Resampling.BICUBIC
        )
        return cls(
            activity,
            centre + offsets,
            velocity * speeds,
            random.integers(110, 256, (count, 3)),
            ground,
        )

    def boxes(self, frame: int) -> np.ndarray:
        """`[N, 4]`: left, top, width, height."""
        corners = self._feet(frame) - FIGURE * (0.5, 1)
        return np.hstack([corners, np.broadcast_to(FIGURE, corners.shape)]).round().astype(int)

    def draw(self, frame: int) -> Image.Image:
        picture = self.ground.copy()
        pen = ImageDraw.Draw(picture)
        feet = self._feet(frame)
        for person in np.argsort(feet[:, 1]):
            (x, y), shirt = feet[person], tuple(self.shirts[person].tolist())
            swing = 7 * np.sin(0.5 * frame + person) if self.velocity[person].any() else 2
            pen.ellipse((x - 14, y - 5, x + 14, y + 3), (38, 40, 44))
            for side in (-1, 1):
                pen.line((x + 3 * side, y - 27, x + side * (3 + swing), y - 1), (24, 34, 72), 6)
                pen.line((x + 9 * side, y - 47, x + side * (12 - swing / 3), y - 28), shirt, 4)
            pen.rounded_rectangle((x - 9, y - 51, x + 9, y - 25), 5, shirt)
            pen.ellipse((x - 7, y - 66, x + 7, y - 52), (232, 194, 160))
        return picture

    def _feet(self, frame: int) -> np.ndarray:
        return self.feet + self.velocity * (frame - EPISODE_FRAMES / 2)


def write_clips(root: Path, count: int, seed: int) -> None:
    """Labelled ten-frame clips in the Volleyball layout, all in a training video."""
    random, video, lines = np.random.default_rng(seed), root / "1", []
    for number in track(range(count), "Drawing clips"):
        episode = Episode.random(ACTIVITIES[number % len(ACTIVITIES)], random)
        middle, key = int(random.integers(EPISODE_FRAMES)), 100 * (number + 1)
        (video / str(key)).mkdir(parents=True)
        for offset in range(-5, 5):
            episode.draw(middle + offset).save(video / str(key) / f"{key + offset}.jpg", quality=85)
        action = "standing" if episode.activity == "queue" else "moving"
        people = " ".join(f"{x} {y} {w} {h} {action}" for x, y, w, h in episode.boxes(middle))
        lines.append(f"{key}.jpg {episode.activity} {people}\n")
    (video / "annotations.txt").write_text("".join(lines), "utf-8")


def write_scene(video: Path, boxes: Path, rounds: int, seed: int) -> list[str]:
    """A video of each activity `rounds` times, and its MOT file. Returns every frame's activity."""
    random = np.random.default_rng(seed)
    truth: list[str] = []
    lines = []
    with video_writer(video, DEFAULT_FRAME_RATE) as write:
        for number, activity in enumerate(track(ACTIVITIES * rounds, "Drawing a new scene")):
            episode = Episode.random(activity, random)
            for frame in range(EPISODE_FRAMES):
                write(np.array(episode.draw(frame)), len(truth) / DEFAULT_FRAME_RATE)
                truth.append(activity)
                for person, (x, y, w, h) in enumerate(episode.boxes(frame), 10 * number + 1):
                    lines.append(f"{len(truth)},{person},{x},{y},{w},{h},1,-1,-1,-1\n")
    boxes.write_text("".join(lines), "utf-8")
    return truth
