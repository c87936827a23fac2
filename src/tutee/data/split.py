"""Rows that are kept from training. Neighbouring rows are alike, so they stay together."""

from typing import Any

import numpy as np

from tutee.core.seeds import generator
from tutee.data.dataset import Dataset

FEWEST_ROWS_TO_SPLIT = 50
FEWEST_EPISODES_TO_SPLIT = 3
BLOCKS = 20
FINGERPRINT_ROWS, FINGERPRINT_COLUMNS = 16, 64


def block_sizes(data: Dataset) -> np.ndarray:
    """The episodes' lengths, or with too few episodes those of equal runs of rows."""
    if len(data) < FEWEST_ROWS_TO_SPLIT or (
        data.episodes >= FEWEST_EPISODES_TO_SPLIT and data.lengths.max() <= len(data) / 2
    ):
        return data.lengths
    return np.diff(np.linspace(0, len(data), BLOCKS + 1).astype(int))


def held_out_rows(data: Dataset, share: float, rng: np.random.Generator) -> np.ndarray:
    if not share or len(data) < FEWEST_ROWS_TO_SPLIT:
        return np.zeros(len(data), bool)
    sizes = block_sizes(data)
    count = np.clip(round(share * len(sizes)), 1, len(sizes) - 1)
    return np.repeat(rng.permutation(len(sizes)) < count, sizes)


def training_rows(data: Dataset, held_out: float, seed: int) -> np.ndarray:
    """Which rows a run with this seed learns from."""
    return ~held_out_rows(data, held_out, generator(seed, "split"))


def matching_rows(data: Dataset, other: Dataset) -> np.ndarray:
    """Where each row of `data` lies in `other`, or −1. Where rows repeat, one is known by those after it too."""
    # Rewards tell apart decisions that are otherwise alike, but a log may be scored anew.
    ours, theirs = _fingerprints(data, False), _fingerprints(other, False)
    if _repeats(theirs) and data.rewards is not None and other.rewards is not None:
        ours, theirs = _fingerprints(data, True), _fingerprints(other, True)
    if np.array_equal(ours, theirs):
        return np.arange(len(data))
    if data.episodes == len(data) and np.array_equal(np.sort(ours), np.sort(theirs)):
        return np.argsort(theirs)[np.argsort(np.argsort(ours))]  # the same decisions in another order
    if _repeats(theirs):
        factors = _odd_numbers(FINGERPRINT_ROWS, 1)
        ours, theirs = (
            sum(np.roll(own, -shift) * factor for shift, factor in enumerate(factors)) for own in (ours, theirs)
        )
    order = np.argsort(theirs)
    found = order[np.searchsorted(theirs, ours, sorter=order).clip(max=len(order) - 1)]
    return np.where(theirs[found] == ours, found, -1)


def _fingerprints(data: Dataset, with_rewards: bool) -> Any:
    """Sums of the values' bits times odd numbers, which wrap around at 2⁶⁴."""
    columns = [*data.observations.T[:: 1 + data.observations.shape[1] // FINGERPRINT_COLUMNS], *data.actions.T]
    columns += [data.rewards] if with_rewards else []
    pairs = zip(columns, _odd_numbers(len(columns), 0), strict=True)
    return sum(column.astype(np.float32).view(np.uint32) * factor for column, factor in pairs)


def _repeats(fingerprints: np.ndarray) -> bool:
    return len(np.unique(fingerprints)) < 0.9 * len(fingerprints)


def _odd_numbers(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)
