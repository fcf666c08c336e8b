"""A group's crop and mask."""

from dataclasses import dataclass

import numpy as np

from .resize import resize


@dataclass(frozen=True, eq=False)
class Group:
    box: np.ndarray  # int corners, inside the picture
    mask: np.ndarray  # bool, over the box at the model's input size

    def planes(self, picture: np.ndarray) -> np.ndarray:
        """The network's input: uint8 `[4, H, W]`."""
        colours = resize(crop(picture, self.box), *self.mask.shape)
        return np.concatenate([colours, self.mask[None] * np.uint8(255)])


def crop(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    return picture[box[1] : box[3], box[0] : box[2]]
