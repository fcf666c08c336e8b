"""Noticing a camera whose frames still come, but show nothing."""

from collections import deque

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from ..frames.notices import PictureFault

EVERY_SECONDS = 0.5
BLACK_SECONDS, FROZEN_SECONDS = 3.0, 10.0
BLACK_LEVEL, BLACK_SHARE = 12, 0.98  # of 255; the rest of the picture may be a clock or a name
# Encoding one picture again and again changes it by less than these, and a sensor's noise by more.
FROZEN_MEAN, FROZEN_MOST = 0.5, 24


class FaultFinder:
    """Serves one scene."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._seen: deque[np.ndarray] = deque(maxlen=8)  # key frames and others differ a little
        self._due = self._lit = self._changed = 0.0  # times
        self._reason = ""

    def check(self, picture: av.VideoFrame, time: float) -> PictureFault | None:
        """A notice if a fault begins or ends here. `time` counts from the scene's start."""
        if time < self._due:
            return None
        self._due = time + EVERY_SECONDS
        # Single pixels: averaging would hide the noise that tells a still scene from a freeze.
        grey = (
            self._reformatter.reformat(
                picture,
                320,
                180,
                "gray",
                interpolation="POINT",
                dst_color_range=ColorRange.JPEG,
                threads=1,
            )
            .to_ndarray()
            .astype(np.int16)
        )
        if (grey <= BLACK_LEVEL).mean() < BLACK_SHARE:
            self._lit = time
        changes = (np.abs(grey - earlier) for earlier in self._seen)
        if all(one.mean() > FROZEN_MEAN or one.max() > FROZEN_MOST for one in changes):
            self._seen.appendleft(grey)
            self._changed = time
        is_black, is_frozen = (
            time - self._lit >= BLACK_SECONDS,
            time - self._changed >= FROZEN_SECONDS,
        )
        reason = "black" if is_black else "frozen" if is_frozen else ""
        if reason == self._reason:
            return None
        self._reason = reason
        return PictureFault(reason)
