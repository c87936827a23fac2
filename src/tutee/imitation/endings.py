"""How often the demonstrator ends an episode, which is all that the absorbing state needs to know."""

import logging
from typing import NamedTuple

import numpy as np

from tutee.data.dataset import Dataset

log = logging.getLogger("tutee")


class Endings(NamedTuple):
    rate: float  # terminations for each step that the demonstrator took, kept or thinned away
    usual: bool  # whether most episodes terminate


def demonstrated_endings(data: Dataset, time_limit: int | None, stride: float = 0) -> Endings:
    lengths, terminated, thinning = data.lengths, data.terminated[data.ends], _thinning(data)
    unmarked = not terminated.any() and (not data.marks_terminations or (thinning or 1) > 1)
    # A time limit gives episodes one length, give or take a thinned row. Where most differ, the task itself ended them.
    if unmarked and np.mean(lengths >= lengths.max() - (thinning != 1)) < 0.5 + 0.5 * (len(lengths) == 2):
        terminated = lengths < (time_limit or np.inf)
        log.warning(
            "No step is marked as terminal, but the episodes differ in length, so their ends count as the "
            "task's own. If the recordings were only cut short, add a 'terminated' column of zeros."
        )
    if not stride and thinning != 1 and time_limit and not terminated[lengths.argmax()]:
        stride = max(1, time_limit // lengths.max())  # the longest episode ran to the limit
    return Endings(float(terminated.sum() / (len(data) * (stride or thinning or 1))), terminated.mean() > 0.5)


def _thinning(data: Dataset) -> float | None:
    """Steps between rows, from how far rows move compared with single steps. None without next observations."""
    rows = np.flatnonzero(~(data.terminated | data.truncated))[:10_000]
    if data.next_observations is None or not len(rows):
        return None
    now, then, later = (
        array.astype(np.float32)
        for array in (data.observations[rows], data.next_observations[rows], data.observations[rows + 1])
    )
    if np.isclose(then, later, rtol=1e-4, atol=1e-6).all(1).mean() > 0.5:
        return 1
    # Slow columns move in proportion to the stride; fast ones saturate, so the largest ratio is the best.
    one_step, between_rows = np.abs(then - now).mean(0), np.abs(later - now).mean(0)
    return float(np.max(between_rows[one_step > 0] / one_step[one_step > 0], initial=1))
