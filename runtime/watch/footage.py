"""A camera's last seconds, kept compressed, and clips that are cut from them."""

import io
import math
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.video.reformatter import ColorRange, VideoReformatter

from ..base.errors import GroupactError
from ..base.files import whole_file
from ..frames.frame import Frame
from ..sources.display import Display

TICK = Fraction(1, 90_000)
MOST_SECONDS, MOST_BYTES = 120, 64 << 20  # for each camera, however far the answers lag
REORDER_SECONDS = 2.0  # a packet is never further than this from the frame that it releases
ENCODED_HEIGHT = 540  # at most, for a source that has no packets worth keeping
RECODED_HEIGHT = 720  # at most, for packets that browsers do not play
ENCODING = {"preset": "ultrafast", "tune": "zerolatency", "crf": "24", "g": "25", "threads": "1"}


class Coding:
    """What it takes to use one connection's packets after it has closed."""

    def __init__(self, stream: av.VideoStream) -> None:
        context = stream.codec_context
        self.name, self.extradata = context.codec.canonical_name, context.extradata
        self.template: av.VideoStream | None = None  # only for what every browser plays
        if self.name == "h264" and context.pix_fmt in ("yuv420p", "yuvj420p") and context.width:
            self._holder = av.open(io.BytesIO(), "w", "mp4")
            self.template = self._holder.add_stream_from_template(stream, opaque=True)


class Packet(NamedTuple):
    data: bytes
    time: float  # on the clock of the source's frames
    is_key: bool
    coding: Coding


class Footage:
    """`packet` and `frame` are called by the reading thread, and the rest by any other."""

    def __init__(self) -> None:
        self.keep_from = -math.inf  # nothing earlier will be asked for
        self._groups: deque[list[Packet]] = deque()  # each begins with a key frame
        self._bytes = 0
        self._lock = threading.Lock()
        self._stream: object = None
        self._is_new = False
        self._coding: Coding | None = None
        self._untimed: deque[tuple[bytes, float | None, bool]] = deque(maxlen=256)
        self._encoder: Encoder | None = None

    @property
    def is_nearly_full(self) -> bool:
        """The oldest packets will soon go, wanted or not."""
        return self._bytes > 0.75 * MOST_BYTES

    def packet(self, packet: av.Packet) -> None:
        stream = packet.stream
        assert isinstance(stream, av.VideoStream)
        if stream is not self._stream:
            self._stream, self._is_new = stream, True
            self._untimed.clear()
        if packet.size and stream.codec_context.name != "rawvideo":
            stamp = None if packet.pts is None else float(packet.pts * packet.time_base)
            self._untimed.append((bytes(packet), stamp, packet.is_keyframe))

    def frame(self, frame: Frame) -> None:
        """The packets that came before a frame learn their times from it."""
        if self._untimed and self._is_new:  # only now is the picture's format known for sure
            assert isinstance(self._stream, av.VideoStream)
            coding, self._is_new = Coding(self._stream), False
            # A camera that is polled for JPEG pictures makes a connection for each.
            if not (self._coding and self._coding.name == coding.name == "mjpeg"):
                self._coding = coding
        if not self._coding:
            self._encoder = self._encoder or Encoder(frame, ENCODED_HEIGHT)
            for packet in self._encoder.encode(frame):
                self._keep(packet)
            return
        shown = frame.decoded.time if frame.decoded is not None else None
        while self._untimed:
            data, stamp, is_key = self._untimed.popleft()
            ahead = 0.0 if stamp is None or shown is None else stamp - shown
            time = frame.time + (ahead if abs(ahead) < REORDER_SECONDS else 0)
            self._keep(Packet(data, time, is_key, self._coding))

    def cut(self, start: float, moment: float, end: float) -> list[Packet]:
        """From the last key frame before `start`, within the connection that showed `moment`."""
        with self._lock:
            groups = [list(group) for group in self._groups if group[0].time <= end]
        if not groups:
            return []
        coding = next((g for g in reversed(groups) if g[0].time <= moment), groups[0])[0].coding
        groups = [group for group in groups if group[0].coding is coding]
        first = max(sum(group[0].time <= start for group in groups) - 1, 0)
        packets = [packet for group in groups[first:] for packet in group]
        # Pictures that are shown before the first key frame refer to some that are not here.
        packets = [packet for packet in packets if packet.time >= packets[0].time]
        return packets[: 1 + max(n for n, packet in enumerate(packets) if packet.time <= end)]

    def _keep(self, packet: Packet) -> None:
        groups = self._groups
        with self._lock:
            if packet.is_key:
                groups.append([])
            elif not groups or groups[-1][0].coding is not packet.coding:
                return
            groups[-1].append(packet)
            self._bytes += len(packet.data)
            needed = max(self.keep_from, packet.time - MOST_SECONDS)
            while self._bytes > MOST_BYTES or (len(groups) > 1 and groups[1][0].time <= needed):
                self._bytes -= sum(len(one.data) for one in groups.popleft())


class Encoder:
    """H.264 packets from frames, on one core."""

    def __init__(self, first: Frame, height: int) -> None:
        size = first.size
        scale = min(height / min(size), 1)
        self._holder = av.open(io.BytesIO(), "w", "mp4")
        stream = self._holder.add_stream("libx264", 25, ENCODING)
        assert isinstance(stream, av.VideoStream)
        context = self._context = stream.codec_context
        context.width, context.height = (2 * max(round(side * scale / 2), 1) for side in size)
        context.pix_fmt, context.time_base = "yuv420p", TICK
        if first.decoded is not None and first.is_as_decoded and not first.decoded.format.is_rgb:
            context.colorspace = first.decoded.colorspace
        self._holder.start_encoding()
        self._stream, self._coding, self._reformatter = stream, Coding(stream), VideoReformatter()

    def encode(self, frame: Frame) -> list[Packet]:
        context, picture = self._context, frame.decoded
        if picture is None or not frame.is_as_decoded:
            picture = av.VideoFrame.from_ndarray(frame.pixels.copy(), "rgb24")
        scaled = self._reformatter.reformat(
            picture,
            context.width,
            context.height,
            "yuv420p",
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        if scaled is picture:  # other stages read that one
            scaled = av.VideoFrame.from_ndarray(picture.to_ndarray(), "yuv420p")
        scaled.pts, scaled.time_base = round(frame.time / TICK), TICK
        scaled.pict_type = av.video.frame.PictureType.NONE
        return [
            Packet(bytes(one), frame.time, one.is_keyframe, self._coding)
            for one in self._stream.encode(scaled)
        ]


def write_clip(packets: Sequence[Packet], path: Path) -> None:
    """An MP4 that browsers play: the packets themselves if they allow it, or else encoded again."""
    if packets[0].coding.template is None or len(set(_ticks(packets))) < len(packets):
        packets = list(_encoded_again(packets))
    if not packets or not (template := packets[0].coding.template):
        raise GroupactError(f"{path}: none of the camera's pictures could be decoded.")
    shown = _ticks(packets)
    # RTSP carries no decoding times. These rise, and are never later than the time of showing.
    decoded = sorted(shown)
    delay = max(early - late for early, late in zip(decoded, shown, strict=True))
    with (
        whole_file(path) as draft,
        av.open(str(draft), "w", "mp4", {"movflags": "faststart"}) as container,
    ):
        stream = container.add_stream_from_template(template, opaque=True)
        stream.time_base = TICK
        for packet, pts, dts in zip(packets, shown, decoded, strict=True):
            copy = av.Packet(packet.data)
            copy.pts, copy.dts, copy.time_base = pts, dts - delay, TICK
            copy.duration = decoded[-1] // len(decoded) or 3600
            copy.is_keyframe, copy.stream = packet.is_key, stream
            container.mux(copy)


def _ticks(packets: Sequence[Packet]) -> list[int]:
    return [round((packet.time - packets[0].time) / TICK) for packet in packets]


def _encoded_again(packets: Sequence[Packet]) -> Iterator[Packet]:
    encoder, time = None, -1.0
    for index, picture in enumerate(_decoded(packets)):
        time = max(float((picture.pts or 0) * TICK), time + 0.001)
        frame = Display().frame(index, time, picture)
        encoder = encoder or Encoder(frame, RECODED_HEIGHT)
        yield from encoder.encode(frame)


def _decoded(packets: Sequence[Packet]) -> Iterator[av.VideoFrame]:
    coding = packets[0].coding
    decoder = av.CodecContext.create(coding.name, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.extradata, decoder.thread_count = coding.extradata, 1
    for packet, pts in zip(packets, _ticks(packets), strict=True):
        copy = av.Packet(packet.data)
        copy.pts = pts
        with suppress(av.FFmpegError):  # a damaged packet, as a player would
            yield from decoder.decode(copy)
    yield from decoder.decode(None)
