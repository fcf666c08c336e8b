"""H.264 that plays in every browser and phone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from ...base.errors import GroupactError
from ...base.files import whole_file

TIME_BASE = Fraction(1, 90_000)
SUFFIXES = (".mp4", ".m4v", ".mov")


class _NoPicture(Exception):
    """Abandons the draft: a video with no frame would not play."""


@contextmanager
def video_writer(path: Path, frame_rate: float) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yields a function that takes an RGB picture and its time. The first picture sets the size."""
    if path.suffix.lower() not in SUFFIXES:
        raise GroupactError(f"{path}: the video is written as MP4. Give it a name ending in .mp4.")
    with (
        suppress(_NoPicture),
        whole_file(path) as draft,
        av.open(str(draft), "w", "mp4") as container,
    ):
        rate = Fraction(frame_rate).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"preset": "superfast", "crf": "22"})
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt, stream.time_base = "yuv420p", TIME_BASE
        stream.codec_context.time_base = TIME_BASE
        stream.codec_context.colorspace = Colorspace.ITU709
        stream.codec_context.color_range = ColorRange.MPEG
        reformatter = VideoReformatter()

        def write(picture: np.ndarray, time: float) -> None:
            if not stream.codec_context.is_open:  # 4:2:0 needs even sides
                stream.height, stream.width = (side + side % 2 for side in picture.shape[:2])
            frame = reformatter.reformat(
                av.VideoFrame.from_numpy_buffer(picture, "rgb24"),
                stream.width,
                stream.height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            frame.pts, frame.time_base = round(time / TIME_BASE), TIME_BASE
            container.mux(stream.encode(frame))

        yield write
        if not stream.codec_context.is_open:
            raise _NoPicture
        container.mux(stream.encode())
