"""Means and deviations: of whole datasets, of masked batches and of streams."""

import numpy as np

from tutee.core.types import Array

BLOCK_CELLS = 1 << 18


def column_moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, in float64 but without a float64 copy of the rows."""
    mean = rows.mean(0, dtype=np.float64)
    blocks = np.array_split(rows, 1 + rows.size // BLOCK_CELLS)
    squares = sum(np.einsum("ij,ij->j", centred, centred) for centred in (block - mean for block in blocks))
    return mean, np.sqrt(squares / len(rows))


def masked_mean(values: Array, mask: Array) -> Array:
    """The mean along the first axis, over the entries where `mask` is set."""
    weights = mask.astype(values.dtype)
    return weights @ values / weights.sum().clip(1)


def masked_moments(values: Array, mask: Array) -> tuple[Array, Array]:
    """Mean and variance."""
    mean = masked_mean(values, mask)
    return mean, masked_mean((values - mean) ** 2, mask)


def blend(old: tuple[Array, Array], new: tuple[Array, Array], share: Array) -> tuple[Array, Array]:
    """Mean and variance of a mixture that takes `share` from `new`."""
    gap = new[0] - old[0]
    return old[0] + share * gap, (1 - share) * old[1] + share * new[1] + share * (1 - share) * gap**2
