"""Drawn streets: people who walk past each other, near the camera.

Surveillance clips of calm show few of those, and a model that has seen none takes brisk walking
for a fight. The figures need only move like people, as they are meant for a flow branch.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ..runtime.base.progress import track
from ..runtime.outputs.render.video_writer import video_writer

SECONDS = 1.6
SIZES = ((480, 360), (560, 316))
# Each limb's pivot, the lengths of its two segments and its thickness, in heights of the person.
LEG, ARM = (0.5, 0.25, 0.24, 0.085), (0.2, 0.17, 0.17, 0.055)


def _texture(size: tuple[int, int], random: np.random.Generator) -> Image.Image:
    values = np.full(size[::-1], random.uniform(40, 190))
    contrast = random.uniform(3, 16)
    for cell in (2, 5, 13, 40):
        noise = random.normal(0, contrast, (size[1] // cell + 2, size[0] // cell + 2))
        values += np.array(
            Image.fromarray(noise.astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
        )
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


@dataclass(frozen=True)
class Walker:
    height: float  # pixels
    head: np.ndarray  # where its top is, half-way through the clip
    velocity: np.ndarray  # pixels a second
    stride: float  # the hips' swing in radians, as seen by the camera
    cadence: float  # radians a second
    phase: float
    clothes: Image.Image

    @classmethod
    def random(cls, height: float, size: tuple[int, int], random: np.random.Generator) -> "Walker":
        heading = random.choice([0, np.pi]) + random.normal(0, 0.5)
        pace = random.uniform(0.5, 1.3) * (random.random() < 0.85)  # heights a second; some stand
        velocity = height * pace * np.array([np.cos(heading), 0.15 * np.sin(heading)])
        head = random.uniform(0.1, 0.9) * size[0], random.uniform(0.4, 0.9) * (size[1] - height)
        stride, cadence = 0.45 * velocity[0] / height, 2 * np.pi * random.uniform(0.8, 1.1)
        clothes = _texture((round(height), round(height) + 2), random)
        return cls(height, np.array(head), velocity, stride, cadence, random.uniform(0, 7), clothes)

    def draw(self, picture: Image.Image, time: float) -> tuple[int, int, int, int]:
        """Returns its box."""
        unit, phase = self.height, self.phase + self.cadence * time
        shape = Image.new("L", self.clothes.size)
        pen = ImageDraw.Draw(shape)
        pen.ellipse(tuple(unit * v for v in (0.445, 0, 0.555, 0.14)), 255)
        pen.rounded_rectangle(tuple(unit * v for v in (0.4, 0.15, 0.6, 0.55)), unit * 0.05, 255)
        for (pivot, upper, lower, thickness), sway in ((LEG, 1), (ARM, -0.7)):
            for side in (-1, 1):
                angle = side * sway * self.stride * np.sin(phase)
                bend = -1.8 * sway * self.stride * max(side * np.cos(phase), 0)
                joints = [(0.5 + 0.04 * side, pivot)]
                for length, turn in ((upper, angle), (lower, angle + bend)):
                    joints.append(
                        (
                            joints[-1][0] + length * np.sin(turn),
                            joints[-1][1] + length * np.cos(turn),
                        )
                    )
                pen.line(
                    [(unit * x, unit * y) for x, y in joints], 255, round(unit * thickness), "curve"
                )
        bob = 0.03 * unit * abs(self.stride) * np.cos(2 * phase)
        x, y = (
            round(v) for v in self.head + self.velocity * (time - SECONDS / 2) + (-unit / 2, bob)
        )
        picture.paste(self.clothes, (x, y), shape)
        left, top, right, bottom = shape.getbbox() or (0, 0, 1, 1)
        return x + left, y + top, right - left, bottom - top


def write_streets(folder: Path, count: int, seed: int) -> None:
    """`count` short videos, each with its MOT file."""
    random = np.random.default_rng(seed)
    for number in track(range(count), "Drawing streets"):
        size, rate = SIZES[number % 2], random.choice([25, 25, 30])
        typical, ground = random.uniform(0.3, 0.8) * size[1], _texture(size, random)
        heights = np.sort(typical * random.uniform(0.7, 1.3, random.integers(2, 9)))
        walkers, lines = [Walker.random(height, size, random) for height in heights], []
        with video_writer(folder / f"street{number}.mp4", rate) as write:
            for frame in range(round(SECONDS * rate)):
                picture = ground.copy()
                for person, walker in enumerate(walkers, 1):
                    lines.append(
                        ",".join(map(str, (frame + 1, person, *walker.draw(picture, frame / rate))))
                    )
                grey = np.array(picture.filter(ImageFilter.BoxBlur(0.6))) + random.normal(
                    0, 1.5, size[::-1]
                )
                write(np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3), frame / rate)
        (folder / f"street{number}.txt").write_text("\n".join(lines) + "\n", "utf-8")
