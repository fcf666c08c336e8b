"""The people in one picture."""

from dataclasses import dataclass, replace

import numpy as np

NO_ID = -1


@dataclass(frozen=True, eq=False)
class People:
    """`boxes` is float `[N, 4]`, corners x1 y1 x2 y2 in source pixels; `ids` is int `[N]`."""

    boxes: np.ndarray
    ids: np.ndarray
    velocities: np.ndarray | None = None  # [N, 2]: of each centre, in pixels a second

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: np.ndarray) -> "People":
        velocities = None if self.velocities is None else self.velocities[rows]
        return People(self.boxes[rows], self.ids[rows], velocities)

    def moving_since(self, earlier: "People", seconds: float) -> "People":
        """With velocities, which are zero for those who are not tracked in both."""
        velocities = np.zeros((len(self), 2))
        now, then = np.nonzero((self.ids[:, None] == earlier.ids) & (earlier.ids != NO_ID))
        moved = self.boxes[now] - earlier.boxes[then]
        velocities[now] = (moved[:, :2] + moved[:, 2:]) / 2 / seconds
        return replace(self, velocities=velocities)


NOBODY = People(np.empty((0, 4)), np.empty(0, np.int64))
