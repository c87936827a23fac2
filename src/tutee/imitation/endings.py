"""How often the demonstrator ends an episode, which is all that the absorbing state needs to know."""

import logging
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from tutee.data.dataset import Dataset
from tutee.maths.distance import pairwise
from tutee.nets.features import scaling_from_rows

NEAR = 0.5  # episodes that are cut anywhere give about 1
AS_LATE = 0.7  # of the shortest demonstration, whose length is only estimated
MOST_EPISODES, MOST_ROWS = 50, 200
log = logging.getLogger("tutee")


class Endings(NamedTuple):
    rate: float  # terminations for each step that the demonstrator took, kept or thinned away
    usual: bool  # whether most episodes terminate


class Scouted(NamedTuple):
    """The episodes of one policy that terminated."""

    last_rows: np.ndarray
    lengths: np.ndarray
    share: float


def demonstrated_endings(
    data: Dataset, time_limit: int | None, stride: float, scout: Callable[[], list[Scouted]]
) -> Endings:
    """`scout` plays an aimless policy and, where it can, a rough clone. It is called only in doubt."""
    lengths, terminated, thinning = data.lengths, data.terminated[data.ends], _thinning(data)
    gap = stride or thinning or 1
    doubtful = terminated.mean() <= 0.5 if gap > 1 else not (terminated.any() or data.marks_terminations)
    if doubtful and not _timed_out(lengths, time_limit) and _finished(data, gap, time_limit, scout()):
        terminated = lengths < (time_limit or np.inf)
        log.warning(
            "Episodes with no terminal flag seem to stop where the task does, so they count as finished. "
            "If the recordings were only cut short, add a 'terminated' column of zeros, and keep every row."
        )
    if not stride and thinning != 1 and time_limit and not terminated[lengths.argmax()]:
        stride = max(1, time_limit // lengths.max())  # the longest episode ran to the limit
    return Endings(float(terminated.sum() / (len(data) * (stride or thinning or 1))), terminated.mean() > 0.5)


def _timed_out(lengths: np.ndarray, time_limit: int | None) -> bool:
    """A time limit gives most episodes one length, which thinning divides."""
    longest = lengths.max()
    shared = len(lengths) > 1 and np.mean(lengths == longest) > 0.5
    return bool(time_limit and (lengths.min() >= time_limit or (shared and time_limit % longest == 0)))


def _finished(data: Dataset, gap: float, time_limit: int | None, scouts: list[Scouted]) -> bool:
    """Thinning loses the rows that lie near an ending. Then it is a goal if a clone gets there, though no sooner
    than the demonstrator, and an aimless policy does not."""
    lengths, simulated = data.lengths, np.concatenate([one.last_rows for one in scouts])
    if not len(simulated):  # an ending is hard to come by, or there is none and a clock gave one length
        return bool(time_limit if len(lengths) == 1 else np.mean(lengths >= lengths.max() - 1) <= 0.5)
    aimless, clone = scouts[0], scouts[-1]
    sought = clone.share > 0.5 > 2 * aimless.share and np.median(clone.lengths) > AS_LATE * gap * lengths.min()
    return bool(gap > 1 and sought) or _stop_near(data, simulated)


def _stop_near(data: Dataset, simulated: np.ndarray) -> bool:
    """Whether most episodes' last rows lie much nearer to a simulated ending than their other rows do."""
    scale = scaling_from_rows(data.observation_space, data.observations)["scale"]
    ratios = []
    for start, end in islice(zip(data.starts, data.ends, strict=True), MOST_EPISODES):
        rows = data.observations[start : end + 1][:: -(1 + (end - start) // MOST_ROWS)]
        gaps = pairwise(rows / scale, simulated / scale).min(1)
        ratios.append(gaps[0] / (np.median(gaps) + 1e-9))
    return bool(np.median(ratios) < NEAR)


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
