"""H.264 that plays in every browser and phone."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from ...base.errors import GroupactError
from ...base.files import scratch_beside, whole_file

log = logging.getLogger(__name__)

TICKS = 90_000  # in a second
LONGEST_PAUSE = 600 * TICKS  # a longer one becomes a second, as MP4 cannot hold one of hours
SUFFIXES = (".mp4", ".m4v", ".mov")
QUALITY = {"preset": "superfast", "crf": "22"}
# Each second is playable once it is written, and a proper end makes it an ordinary MP4.
FRAGMENTS = {"movflags": "hybrid_fragmented", "frag_duration": "1000000", "flush_packets": "1"}


class _NoPicture(Exception):
    """Abandons the draft: a video with no frame would not play."""


class _Encoder:
    def __init__(self, file: Path, frame_rate: float, is_live: bool) -> None:
        self.container = av.open(
            str(file), "w", "mp4", container_options=FRAGMENTS if is_live else {}
        )
        options = QUALITY | ({"tune": "zerolatency"} if is_live else {})
        rate = Fraction(frame_rate).limit_denominator(1001)
        stream = self._stream = self.container.add_stream("libx264", rate, options)
        codec = stream.codec_context
        stream.time_base = codec.time_base = Fraction(1, TICKS)
        codec.pix_fmt = "yuv420p"
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        self._reformatter = VideoReformatter()
        self._last: int | None = None
        self._cut = 0  # ticks taken out of long pauses

    @property
    def is_empty(self) -> bool:
        return self._last is None

    def write(self, picture: np.ndarray, time: float) -> None:
        codec, ticks = self._stream.codec_context, round(time * TICKS) - self._cut
        if self._last is None:  # 4:2:0 needs even sides
            codec.height, codec.width = (side + side % 2 for side in picture.shape[:2])
        elif ticks - self._last > LONGEST_PAUSE:
            self._cut += ticks - self._last - TICKS
            ticks = self._last + TICKS
        else:
            ticks = max(ticks, self._last + 1)
        frame = self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(picture, "rgb24"),
            codec.width,
            codec.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        frame.pts, frame.time_base, self._last = ticks, Fraction(1, TICKS), ticks
        self.container.mux(self._stream.encode(frame))

    def flush(self) -> None:
        self.container.mux(self._stream.encode())


@contextmanager
def video_writer(
    path: Path, frame_rate: float, *, is_live: bool = False
) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yields a function that takes an RGB picture and its time. The first picture sets the size.

    The file appears whole at the end. A live one cannot be made again, so it appears with its
    first picture, survives a kill, and replaces no earlier one.
    """
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise GroupactError(f"{path}: the video is written as MP4. Give it a name ending in .mp4.")
    with suppress(_NoPicture), (scratch_beside if is_live else whole_file)(path) as draft:
        encoder = _Encoder(draft, frame_rate, is_live)

        def write(picture: np.ndarray, time: float) -> None:
            is_first = encoder.is_empty
            encoder.write(picture, time)
            if is_live and is_first:
                _set_aside(path.resolve())
                draft.replace(path.resolve())
                draft.parent.rmdir()

        with encoder.container:
            yield write
            if encoder.is_empty:
                raise _NoPicture
            encoder.flush()


def _set_aside(path: Path) -> None:
    if path.exists():
        ended = datetime.fromtimestamp(path.stat().st_mtime)
        kept = path.rename(path.with_stem(f"{path.stem}.{ended:%Y%m%d-%H%M%S.%f}"[:-3]))
        log.info("The earlier %s is now %s.", path.name, kept.name)
