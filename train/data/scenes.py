"""Which clips show the same scene, so that a split can keep them together.

Two clips do if their backgrounds line up, as from one fixed camera, or if their colours are nearly
the same, as from one camera that moves.
"""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from ...runtime.base.cache import cache_folder, identity, recall, remember
from ...runtime.base.errors import GroupactError
from ...runtime.base.progress import track
from ...runtime.sources import open_recording

SIZE = (64, 48)
PLACES = (0.1, 0.5, 0.9)  # of a clip's length; the median of three frames drops what moves
SAME_LAYOUT = 0.5  # correlation; unrelated pictures scatter by about 0.05 around zero
SAME_COLOURS = 0.9  # Bhattacharyya coefficient
# Of Y, Cb and Cr. Most of a real scene is nearly grey, so the bins are fine there.
COLOUR_EDGES = (
    np.arange(16, 256, 16),
    *[128.5 + np.array([-32, -16, -9, -5, -2, 1, 4, 8, 15, 31])] * 2,
)
LEAST_COLOURS = 17  # bins in effective use; a grey picture fills 16 at most, in any scene
BORDER = 6  # thumbnail pixels, where black bars and clocks are
BLOCK = 512


def scene_numbers(files: Sequence[Path]) -> list[int]:
    """For each file, the position of the first one in its scene. An unreadable one stands alone."""
    pairs = [_signature(_thumbnails(file)) for file in track(files, "Comparing scenes")]
    first = np.arange(len(files))
    for rows, least in zip(zip(*pairs, strict=True), (SAME_LAYOUT, SAME_COLOURS), strict=False):
        vectors = np.stack(rows)
        for start in range(0, len(files), BLOCK):
            for alike in vectors[start : start + BLOCK] @ vectors.T >= least:
                if len(met := first[alike]) and met.min() != met.max():
                    first[np.isin(first, met)] = met.min()
    return first.tolist()


def _signature(pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two vectors of length one, or zero where the clip gives no evidence of that kind."""
    inner = pictures[:, BORDER:-BORDER, BORDER:-BORDER]
    grey = np.median(inner.mean(axis=-1), axis=0)
    detail = grey - ndimage.gaussian_filter(grey, 2)
    detail /= np.sqrt(ndimage.gaussian_filter(detail**2, 3)) + 2  # no one edge may outweigh all
    # Lines across the whole picture, such as a horizon or a black bar, are common to many scenes.
    detail -= detail.mean(axis=0)
    detail -= detail.mean(axis=1, keepdims=True)
    layout = detail.ravel() / max(float(np.linalg.norm(detail)), 1)
    colours = np.asarray(Image.fromarray(np.vstack(list(inner))).convert("YCbCr")).reshape(-1, 3)
    places = [np.digitize(*pair) for pair in zip(colours.T, COLOUR_EDGES, strict=True)]
    shape = [len(edges) + 1 for edges in COLOUR_EDGES]
    shares = np.bincount(np.ravel_multi_index(places, shape), minlength=np.prod(shape)) / len(
        colours
    )
    is_colourful = np.exp(-(shares * np.log(shares + 1e-12)).sum()) >= LEAST_COLOURS
    return layout.astype(np.float32), (np.sqrt(shares) * is_colourful).astype(np.float32)


def _thumbnails(file: Path) -> np.ndarray:
    """`[3, H, W, 3]`, black for a file that cannot be read."""
    try:
        key = identity(file)
        folder = cache_folder("scenes") / key[:2]
        if content := recall(folder, key, "npy"):
            return np.load(io.BytesIO(content))
        recording, pictures = open_recording(file), []
        times = [recording.times[int(place * len(recording.times))] for place in PLACES]
        for time in dict.fromkeys(times):
            frame = next(one for one in recording.frames_from(time) if one.time >= time)
            small = Image.fromarray(frame.pixels).resize(SIZE, Image.Resampling.BOX)
            pictures += [np.asarray(small)] * times.count(time)
    except (GroupactError, OSError, StopIteration):
        return np.zeros((len(PLACES), *SIZE[::-1], 3), np.uint8)
    np.save(stored := io.BytesIO(), pictures)
    remember(folder, key, "npy", stored.getvalue())
    return np.stack(pictures)
