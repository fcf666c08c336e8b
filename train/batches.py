"""Batches of samples on the training device."""

from collections.abc import Iterator, Sequence

import torch
from torch.utils.data import DataLoader

from ..runtime.threads import core_count
from .samples import Sample, Samples


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def batches(
    samples: Samples, keys: Sequence[tuple[int, bool]], size: int, device: torch.device
) -> Iterator[Sample]:
    workers = 0 if samples.in_memory else core_count()
    for batch in DataLoader(samples, size, sampler=keys, num_workers=workers):
        yield Sample._make(tensor.to(device) for tensor in batch)
