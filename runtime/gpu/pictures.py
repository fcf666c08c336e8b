"""A frame's one upload, and its conversion and resizing on the device."""

import numpy as np
from av import VideoFrame

from ..frames.frame import Frame
from ..frames.resize import filter_taps
from .device import Argument, Buffer, Device, Stream, blocks

BLOCK = (32, 8)
FULL_RANGE = 2
# The luma weights of red and blue, by FFmpeg's number for the colour space.
BT601 = (0.299, 0.114)
MATRICES = {1: (0.2126, 0.0722), 2: BT601, 5: BT601, 6: BT601, 9: (0.2627, 0.0593)}
GAIN_UNIT = 1 << 13  # as in picture.cu


def _yuv_gains(picture: VideoFrame) -> list[int]:
    """The black level, then the gains: of luma, V in red, U and V in green, and U in blue."""
    is_full = picture.color_range == FULL_RANGE or picture.format.name == "yuvj420p"
    black, luma, chroma = (0, 1.0, 1.0) if is_full else (16, 255 / 219, 255 / 224)
    kr, kb = MATRICES[picture.colorspace]
    red, blue, kg = 2 * chroma * (1 - kr), 2 * chroma * (1 - kb), 1 - kr - kb
    gains = (luma, red, -blue * kb / kg, -red * kr / kg, blue)
    return [black, *(round(gain * GAIN_UNIT) for gain in gains)]


def _is_plain_yuv(picture: VideoFrame) -> bool:
    """Such a picture goes up as it is: half the bytes, and no work on the CPU."""
    is_even = picture.width % 2 == picture.height % 2 == 0
    is_420 = picture.format.name in ("yuv420p", "yuvj420p")
    return is_420 and is_even and picture.colorspace in MATRICES


class Uploader:
    """Holds `depth` frames in pinned memory, so wait for the stream after that many calls.

    Without `takes_yuv`, every frame's colours are converted on the CPU.
    """

    def __init__(
        self,
        device: Device,
        height: int,
        width: int,
        depth: int,
        stream: Stream,
        takes_yuv: bool = True,
    ) -> None:
        self._device, self._size, self._depth, self._stream = device, (height, width), depth, stream
        self._source_size = (0, 0)
        self._takes_yuv, self._slot = takes_yuv, 0

    def resize(self, frame: Frame, planes: Buffer) -> None:
        """Enqueue the frame's way into `planes`, uint8 `[3, H, W]`."""
        width, height = frame.size
        if (height, width) != self._source_size:
            self._allocate(height, width)
        self._slot = (self._slot + 1) % self._depth
        staging, decoded = self._staging[self._slot], frame.decoded
        arguments: tuple[Argument, ...]
        if self._takes_yuv and frame.is_as_decoded and decoded and _is_plain_yuv(decoded):
            used = 0
            for plane in decoded.planes:
                rows = np.frombuffer(plane, np.uint8)  # type: ignore[call-overload]
                rows = rows.reshape(plane.height, -1)[:, : plane.width]
                staging[used : used + rows.size].reshape(rows.shape)[:] = rows
                used += rows.size
            kernel, arguments = "resize_yuv", (height, width, *_yuv_gains(decoded))
        else:
            staging.reshape(height, width, 3)[:] = frame.pixels
            kernel, arguments, used = "resize_rgb", (width,), staging.size
        self._device.upload(self._picture.view((used,)), staging[:used], self._stream)
        self._device.launch(
            kernel,
            blocks(self._size[::-1], BLOCK),
            BLOCK,
            self._stream,
            self._picture,
            *arguments,
            *self._taps,
            planes,
            *self._size,
        )

    def _allocate(self, height: int, width: int) -> None:
        device, stream = self._device, self._stream
        device.synchronize(stream)  # frames of the old size may still be on their way
        self._source_size = (height, width)
        self._staging = device.pinned((self._depth, height * width * 3), np.uint8)
        self._picture = device.empty((height * width * 3,), np.uint8)
        self._taps: list[Argument] = []
        for source, target in zip(self._source_size, self._size, strict=True):
            cells, weights = filter_taps(source, target)
            self._taps += [
                device.constant(cells, stream),
                device.constant(weights, stream),
                cells.shape[1],
            ]
