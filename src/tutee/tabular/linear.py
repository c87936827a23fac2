"""Tables of probabilities, dense or sparse, and the linear systems that they give."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tutee.core.errors import InputError, TuteeError

Matrix = Any  # a NumPy array or a SciPy sparse array
ROUNDING = 1e-5  # float32 tables sum to 1 only so well
DENSE_BELOW, KRYLOV_STEPS, RESIDUAL = 1000, 500, 1e-12


def numbers(values: Any, name: str, *shapes: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.array(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}.") from error
    if shapes and array.shape not in shapes:
        raise InputError(f"{name} must have the shape {' or '.join(map(str, shapes))}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a value that is NaN or infinite.")
    return array


def chances(values: Any, name: str, *shapes: tuple[int, ...], leaky: bool = False) -> Matrix:
    """Checked and normalised, as a matrix whose rows are distributions. `leaky` rows may sum to less than 1."""
    is_sparse = sparse.issparse(values)
    table: Any = values if is_sparse else numbers(values, name, *shapes)
    if not table.ndim or 0 in table.shape:
        raise InputError(f"{name} must be a table with at least one entry.")
    rows = table.reshape((-1, table.shape[-1]))
    rows = sparse.csr_array(rows, dtype=float) if is_sparse else rows
    if not ((rows.data if is_sparse else rows) >= 0).all():
        raise InputError(f"{name} holds a probability that is negative or NaN.")
    sums = rows.sum(1)
    whole = np.abs(sums - 1) <= ROUNDING
    if len(odd := np.flatnonzero(~whole & ((sums > 1) | (not leaky)))):
        place = ", ".join(map(str, np.unravel_index(odd[0], table.shape[:-1])))
        raise InputError(f"{name}{f'[{place}]' if place else ''} sums to {sums[odd[0]]:g}. It must sum to 1.")
    return sparse.diags_array(1 / np.where(whole, sums, 1)) @ rows


def distribution(values: Any, name: str, size: int) -> np.ndarray:
    """From probabilities, or from the index of the one sure outcome."""
    if isinstance(values, int | np.integer):
        return np.eye(1, size, index(values, name, size))[0]
    return chances(values, name, (size,))[0]


def index(value: Any, name: str, size: int) -> int:
    if not isinstance(value, int | np.integer) or not 0 <= value < size:
        raise InputError(f"{name} must be a whole number from 0 to {size - 1}, not {value!r}.")
    return int(value)


def accumulated(step: Matrix, source: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
    """Σₖ stepᵏ source, the x with x = source + step x.

    Krylov steps are quick where the chain mixes fast, and factorising where it is local and mixes slowly.
    """
    size = len(source)
    if not sparse.issparse(step) or size < DENSE_BELOW:
        return np.linalg.solve(np.eye(size) - step, source)
    system, scale = sparse.eye_array(size, format="csr") - step, np.abs(source).max() or 1.0
    wanted, found = source / scale, np.zeros(size) if guess is None else guess / scale
    for _ in range(3):  # BiCGSTAB can break down, as it does on a source with one entry; a plain step frees it
        with np.errstate(all="ignore"):
            found, failure = linalg.bicgstab(system, wanted, wanted + step @ found, rtol=RESIDUAL, maxiter=KRYLOV_STEPS)
        if np.abs(system @ found - wanted).max() <= 100 * RESIDUAL * max(np.abs(found).max(), 1):
            return scale * found
        if failure > 0:
            break
    try:
        return linalg.splu(system.tocsc()).solve(source)
    except (MemoryError, RuntimeError) as error:
        raise TuteeError(f"A system of {size:,} states could not be solved ({error}). Lower the discount.") from error
