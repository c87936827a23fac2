"""Rows that are kept from training. Neighbouring rows are alike, so they stay together."""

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
    """Where each row of `data` lies in `other`, or −1. A row is known by itself and the rows after it."""
    ours, theirs = _fingerprints(data), _fingerprints(other)
    if np.array_equal(ours, theirs):
        return np.arange(len(data))
    order = np.argsort(theirs)
    found = order[np.searchsorted(theirs, ours, sorter=order).clip(max=len(order) - 1)]
    return np.where(theirs[found] == ours, found, -1)


def _fingerprints(data: Dataset) -> np.ndarray:
    """Sums of the values' bits times odd numbers, which wrap around at 2⁶⁴."""
    rng, own = np.random.default_rng(0), np.zeros(len(data), np.uint64)
    for rows in (data.observations, data.actions):
        for column in rows.T[:: 1 + rows.shape[1] // FINGERPRINT_COLUMNS]:
            own += column.astype(np.float32).view(np.uint32) * (rng.integers(2**64, dtype=np.uint64) | np.uint64(1))
    factors = rng.integers(2**64, size=FINGERPRINT_ROWS, dtype=np.uint64) | np.uint64(1)
    return sum((np.roll(own, -shift) * factor for shift, factor in enumerate(factors)), np.zeros_like(own))
