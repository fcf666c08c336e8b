"""The figures by which group activity models are compared."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torchmetrics.functional import classification


def measure(chosen: np.ndarray, truth: np.ndarray, labels: Sequence[str]) -> dict[str, Any]:
    """MCA is accuracy. MPCA is mean recall over the classes that occur in `truth`."""
    arguments = (torch.from_numpy(chosen), torch.from_numpy(truth), len(labels))
    confusion = classification.multiclass_confusion_matrix(*arguments).numpy()
    support = confusion.sum(axis=1)
    columns = {
        "precision": classification.multiclass_precision(*arguments, average=None).tolist(),
        "recall": classification.multiclass_recall(*arguments, average=None).tolist(),
        "f1": classification.multiclass_f1_score(*arguments, average=None).tolist(),
        "clips": support.tolist(),
    }
    return {
        "mca": float(confusion.trace() / confusion.sum()),
        "mpca": float((confusion.diagonal()[support > 0] / support[support > 0]).mean()),
        "classes": {
            label: {name: values[index] for name, values in columns.items()}
            for index, label in enumerate(labels)
        },
        "confusion": confusion.tolist(),  # a row for each true class
    }
