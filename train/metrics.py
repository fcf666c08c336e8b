"""The figures by which group activity models are compared."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

NO_ANSWER = -1  # nobody was found in the clip, which counts as a mistake


def mean_recall(chosen: np.ndarray, truth: np.ndarray) -> float:
    """MPCA, or balanced accuracy: over the classes that occur in `truth`."""
    return float(np.mean([(chosen[truth == one] == one).mean() for one in np.unique(truth)]))


def measure(
    chosen: np.ndarray, truth: np.ndarray, labels: Sequence[str], merged: Sequence[int] = ()
) -> dict[str, Any]:
    """MCA is accuracy. In MPCA, the `merged` classes count as one."""
    classes = range(len(labels))
    answers = [*classes, *{NO_ANSWER} & set(chosen.tolist())]
    columns = precision_recall_fscore_support(truth, chosen, labels=classes, zero_division=0)
    joined = [
        np.where(np.isin(one, merged), min(merged, default=0), one) for one in (chosen, truth)
    ]
    return {
        "mca": float((chosen == truth).mean()),
        "mpca": mean_recall(*joined),
        "classes": {
            label: dict(
                zip(
                    ("precision", "recall", "f1", "clips"),
                    (c[i].item() for c in columns),
                    strict=True,
                )
            )
            for i, label in enumerate(labels)
        },
        # A row for each true class. Clips with no answer, if there are any, get a last column.
        "confusion": confusion_matrix(truth, chosen, labels=answers)[: len(labels)].tolist(),
    }
