"""From a decoder's picture to the one that a player shows: which way up, and in which colours."""

import threading
from dataclasses import dataclass
from functools import cache, partial

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageFilter

from ..base.limits import check_picture
from ..frames.frame import Frame

PQ, HLG = 16, 18  # FFmpeg's numbers for the two HDR transfer functions
WHITE_NITS, PEAK_NITS = 203, 1000  # ITU-R BT.2408's reference white and display
KNEE = 0.75  # of white; brighter light is compressed
BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593])
BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


class _Converter(threading.local):
    """Setting up a conversion costs more than running it, and threads cannot share one."""

    def __init__(self) -> None:
        self.reformatter = VideoReformatter()


_converter = _Converter()


@dataclass(frozen=True)
class Display:
    """How a stream is shown. The flips come after the transposition."""

    transposed: bool = False
    flips: tuple[int, ...] = ()  # axes
    pixel_aspect: float = 1.0

    @classmethod
    def of(cls, picture: av.VideoFrame, stream: av.VideoStream | None) -> "Display":
        aspect = float(stream.sample_aspect_ratio or 1) if stream else 1.0
        aspect = aspect if 0.25 <= aspect <= 4 else 1.0
        # `picture.side_data` would tie the picture into a cycle that only the collector frees.
        matrix = SideDataContainer(picture).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        if matrix is None:
            return cls(pixel_aspect=aspect)
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        transposed = abs(b) > abs(a)
        signs = (b, c) if transposed else (d, a)
        flips = tuple(axis for axis, sign in enumerate(signs) if sign < 0)
        return cls(transposed, flips, 1 / aspect if transposed else aspect)

    def frame(self, index: int, time: float, picture: av.VideoFrame) -> Frame:
        check_picture(f"Frame {index}", picture.width, picture.height)
        return Frame(
            index,
            time,
            partial(self._pixels, picture),
            decoded=picture,
            is_as_decoded=not (self.transposed or self.flips or picture.color_trc in (PQ, HLG)),
            pixel_aspect=self.pixel_aspect,
        )

    def _pixels(self, picture: av.VideoFrame) -> np.ndarray:
        pixels = _converter.reformatter.reformat(picture, format="rgb24", threads=1).to_ndarray()
        if picture.color_trc in (PQ, HLG):
            pixels = np.array(Image.fromarray(pixels).filter(_tone_map(picture.color_trc)))
        return np.flip(pixels.swapaxes(0, 1) if self.transposed else pixels, self.flips)


@cache
def _tone_map(transfer: int) -> ImageFilter.Color3DLUT:
    """BT.2100 to BT.709. FFmpeg's own table takes seconds to build, on every thread."""
    steps = np.linspace(0, 1, 33)
    signal = np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], axis=-1)
    if transfer == HLG:
        high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, high)
        nits = PEAK_NITS * scene * (scene @ BT2020_LUMA)[..., None] ** 0.2
    else:
        root = signal ** (1 / 78.84375)
        ratio = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    light = (nits @ BT2020_TO_BT709.T).clip(0) / WHITE_NITS
    brightest = light.max(axis=-1, keepdims=True).clip(KNEE)
    excess = (brightest - KNEE) / (1 - KNEE)
    light *= (KNEE + (1 - KNEE) * excess / (1 + excess)) / brightest  # alike, to keep the hue
    return ImageFilter.Color3DLUT(len(steps), (light ** (1 / 2.4)).astype(np.float32))
