"""Helpers that several test files share."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from groupact.runtime.frames.people import NOBODY
from groupact.runtime.people.mot import read_mot
from groupact.runtime.sources import open_source

FIXTURES = Path(__file__).parent / "fixtures"
BUNDLE = FIXTURES / "format2/stream/bundle"
RUN = FIXTURES / "format2/stream/run"
COMMAND = [sys.executable, "-m", "groupact.cli"]


def groupact(*arguments, status=0, **options):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def refusal(*arguments):
    """The one message with which a command turns bad input down."""
    errors = [
        line
        for line in groupact(*arguments, status=2).stderr.splitlines()
        if line.startswith("error: ")
    ]
    assert len(errors) == 1
    return errors[0]


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def frames_with_boxes(video, boxes):
    people = read_mot(boxes)
    for frame in open_source(video).frames():
        frame.people = people.get(frame.index, NOBODY)
        yield frame


def write_video(
    path,
    pictures,
    times=None,
    rate=25,
    pixel_format="yuv420p",
    rotation=0,
    codec="libx264",
    **container_options,
):
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, rate, {"crf": "12", "preset": "veryfast"})
        stream.pix_fmt = pixel_format
        if times is not None:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 6000)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, picture in enumerate(pictures):
            if index == 0:
                stream.height, stream.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            if times is not None:
                frame.pts, frame.time_base = round(times[index] * 6000), Fraction(1, 6000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def texture(height, width, shift=(0.0, 0.0), seed=0):
    """Grey waves of many sizes, moved exactly by `shift` (x, y)."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    picture = np.zeros((height, width))
    for length in np.geomspace(5, 120, 40):
        angle, phase = random.uniform(0, 2 * np.pi, 2)
        along = (x - shift[0]) * np.cos(angle) + (y - shift[1]) * np.sin(angle)
        picture += np.sin(2 * np.pi * along / length + phase)
    return (128 + 9 * picture).clip(0, 255).round().astype(np.uint8)


def unsettle(module, seed=0):
    """Give every BatchNorm statistics and gains unlike the initial ones."""
    import torch

    torch.manual_seed(seed)
    with torch.no_grad():
        for layer in module.modules():
            if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
                layer.running_mean.normal_(0, 0.2)
                layer.running_var.uniform_(0.6, 1.6)
                layer.weight.uniform_(0.6, 1.3)
                layer.bias.normal_(0.05, 0.2)
    return module.eval()


def random_boxes(count, seed=0):
    """Corners from 0 to 1."""
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 0.7, (count, 2))
    return np.hstack([corners, corners + random.uniform(0.05, 0.3, (count, 2))]).astype(np.float32)
