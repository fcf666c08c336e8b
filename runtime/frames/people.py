"""The people in one picture."""

from dataclasses import dataclass

import numpy as np

NO_ID = -1


@dataclass(frozen=True, eq=False)
class People:
    """`boxes` is float `[N, 4]`, corners x1 y1 x2 y2 in source pixels; `ids` is int `[N]`."""

    boxes: np.ndarray
    ids: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)


NOBODY = People(np.empty((0, 4)), np.empty(0, np.int64))
