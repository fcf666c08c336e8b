"""Batches of samples on the training device."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch.utils.data import DataLoader, Dataset, default_collate

from ..runtime.base.errors import GroupactError
from ..runtime.base.threads import core_count
from .devices import best_device
from .features import Features
from .samples import Key, Sample, Samples


def epoch_keys(count: int, batch_size: int, seed: int, epoch: int) -> list[list[Key]]:
    """Full, shuffled batches. They follow from the arguments alone, so a run can resume."""
    random = np.random.default_rng([seed, epoch])
    order, seeds = random.permutation(count).tolist(), random.integers(1, 2**63, count).tolist()
    keys: list[Key] = list(zip(order, seeds, strict=True))
    size = min(batch_size, count)
    return [keys[start : start + size] for start in range(0, count - size + 1, size)]


def plain_keys(count: int, batch_size: int) -> list[list[Key]]:
    return [
        [(i, None) for i in range(start, min(start + batch_size, count))]
        for start in range(0, count, batch_size)
    ]


def batches(samples: Samples | Features, keys: Sequence[list[Key]]) -> Iterator[Sample]:
    device, workers = best_device(), 0 if samples.in_memory else core_count()
    for batch in DataLoader(
        _Batches(samples), None, sampler=keys, num_workers=workers, pin_memory=device.type == "cuda"
    ):
        if isinstance(batch, GroupactError):
            raise batch
        yield Sample._make(tensor.to(device, non_blocking=True) for tensor in batch)


class _Batches(Dataset):
    def __init__(self, samples: Samples | Features) -> None:
        self._samples = samples

    def __getitem__(self, keys: list[Key]) -> Sample | GroupactError:
        try:
            batch: Sample = default_collate([self._samples[key] for key in keys])
        except GroupactError as error:  # raised in a worker, it would come back with a traceback
            return error
        used = int(batch.mask.sum(dim=1).max())  # slots that are empty throughout change nothing
        return batch._replace(
            inputs=batch.inputs[:, :used] if self._samples.is_by_slot else batch.inputs,
            boxes=batch.boxes[:, :used],
            mask=batch.mask[:, :used],
            actions=batch.actions[:, :used],
        )
