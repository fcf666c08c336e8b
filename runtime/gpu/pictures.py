"""A frame's one upload, and its conversion and resizing on the device."""

import numpy as np
from av import VideoFrame

from ..frames.frame import Frame
from ..frames.resize import filter_taps
from .device import Argument, Buffer, Device, Queue, blocks

BLOCK = (32, 8)
FULL_RANGE = 2
# The luma weights of red and blue, by FFmpeg's number for the colour space.
BT601 = (0.299, 0.114)
MATRICES = {1: (0.2126, 0.0722), 2: BT601, 5: BT601, 6: BT601, 9: (0.2627, 0.0593)}


def _is_plain_yuv(picture: VideoFrame) -> bool:
    is_even = picture.width % 2 == picture.height % 2 == 0
    is_420 = picture.format.name in ("yuv420p", "yuvj420p")
    return is_420 and is_even and not picture.rotation and picture.colorspace in MATRICES


class Uploader:
    """Holds `depth` frames in pinned memory, so the queue must finish after that many calls."""

    def __init__(self, device: Device, height: int, width: int, depth: int, queue: Queue) -> None:
        self._device, self._size, self._depth, self._queue = device, (height, width), depth, queue
        self._source_size = (0, 0)
        self._turn = 0

    def resize(self, frame: Frame, planes: Buffer) -> None:
        """Enqueue the frame's way into `planes`, uint8 `[3, H, W]`."""
        width, height = frame.size
        if (height, width) != self._source_size:
            self._allocate(height, width)
        self._turn = (self._turn + 1) % self._depth
        staging, decoded = self._staging[self._turn], frame.decoded
        arguments: tuple[Argument, ...]
        if decoded is not None and _is_plain_yuv(decoded):  # half the bytes, and no work on the CPU
            used = 0
            for plane in decoded.planes:
                rows = np.frombuffer(plane, np.uint8)  # type: ignore[call-overload]
                rows = rows.reshape(plane.height, -1)[:, : plane.width]
                staging[used : used + rows.size].reshape(rows.shape)[:] = rows
                used += rows.size
            is_full = decoded.color_range == FULL_RANGE or decoded.format.name == "yuvj420p"
            kernel, arguments = (
                "resize_yuv",
                (height, width, *MATRICES[decoded.colorspace], int(is_full)),
            )
        else:
            staging.reshape(height, width, 3)[:] = frame.pixels
            kernel, arguments, used = "resize_rgb", (width,), staging.size
        self._device.upload(self._picture.view((used,)), staging[:used], self._queue)
        self._device.launch(
            kernel,
            blocks(self._size[::-1], BLOCK),
            BLOCK,
            self._queue,
            self._picture,
            *arguments,
            *self._taps,
            planes,
            *self._size,
        )

    def _allocate(self, height: int, width: int) -> None:
        device, queue = self._device, self._queue
        device.finish(queue)  # frames of the old size may still be on their way
        self._source_size = (height, width)
        self._staging = device.pinned((self._depth, height * width * 3), np.uint8)
        self._picture = device.empty((height * width * 3,), np.uint8)
        self._taps: list[Argument] = []
        for source, target in zip(self._source_size, self._size, strict=True):
            cells, weights = filter_taps(source, target)
            self._taps += [
                device.constant(cells, queue),
                device.constant(weights, queue),
                cells.shape[1],
            ]
