"""Why a log's episodes ended, where it does not say: the task finished, or time ran out."""

import logging
from dataclasses import replace

import numpy as np

from tutee.data.dataset import Dataset
from tutee.logs.log import CHECKED_ROWS, LONG_EPISODE

FINAL_REWARD_FACTOR = 3.0  # last rewards this much larger than the others are an episode's outcome
FEWEST_AT_LIMIT = 2  # episodes of one length that reveal a step limit
INDEPENDENT_BELOW = 0.2  # correlation between neighbouring rows
ONE_WAY = 0.9  # a column whose changes go one way this often is a clock
log = logging.getLogger("tutee")


def settled(data: Dataset, one_step: bool, limit: int | None) -> Dataset:
    """With every episode's ending decided. `limit` is the environment's step limit, if there is one."""
    if not (one_step or data.marks_terminations or data.marks_timeouts) and data.next_observations is None:
        follows_on, one_step = _follows_on(data), data.episodes == len(data)
        if one_step and follows_on:
            log.warning(
                f"{data.name}: each row is read as one decision, since it has a propensity and no episode. Yet rows "
                "follow on. If an action changes what comes next, add an episode column."
            )
        elif not one_step and (one_step := not follows_on):
            log.warning(
                f"{data.name}: no episodes are marked and the rows do not follow on, so each is read as one decision. "
                "If an action changes what comes next, add an episode column."
            )
    if one_step or (
        data.episodes == len(data) and not (data.marks_terminations and data.next_observations is not None)
    ):
        every = np.ones(len(data), bool)
        return replace(data, terminated=every, truncated=~every, marks_terminations=True)
    if data.episodes in (1, len(data)) or (data.marks_terminations and data.truncated[:-1].any()):
        return data
    at_limit = data.lengths == (limit or data.lengths.max())
    finished = data.terminated[data.ends] if data.marks_terminations else np.ones(data.episodes, bool)
    if limit or at_limit.sum() >= FEWEST_AT_LIMIT or not data.marks_terminations:
        ends_by_design = data.lengths.max() < LONG_EPISODE or pays_at_the_end(data, at_limit)
        finished &= ~at_limit | (ends_by_design and not data.flags_timeouts)
    if not data.marks_terminations:
        log.warning(
            f"{data.name}: nothing says whether an episode finished or was cut. {finished.sum():,} of "
            f"{data.episodes:,} are read as finished. To be exact, add terminated and truncated columns."
        )
    return replace(with_finished(data, finished), marks_terminations=True)


def with_finished(data: Dataset, finished: np.ndarray) -> Dataset:
    """These episodes terminate, and the others are cut."""
    terminated, truncated = np.zeros((2, len(data)), bool)
    terminated[data.ends], truncated[data.ends] = finished, ~finished
    return replace(data, terminated=terminated, truncated=truncated)


def pays_at_the_end(data: Dataset, episodes: np.ndarray) -> bool:
    sizes = np.abs(np.asarray(data.rewards), dtype=float)
    return bool(sizes[data.ends[episodes]].sum() > FINAL_REWARD_FACTOR * episodes.sum() * sizes.mean())


def _follows_on(data: Dataset) -> bool:
    """Whether any observation column but a clock says something about its own next value."""
    rows = data.observations[:CHECKED_ROWS].astype(np.float32)
    rows = (rows - rows.mean(0))[:, np.ptp(rows, axis=0) > 0].astype(float)
    if not rows.size:
        return False
    changes = np.sign(np.diff(rows, axis=0))
    linked = np.abs((rows[1:] * rows[:-1]).sum(0)) / (rows**2).sum(0) >= INDEPENDENT_BELOW
    is_clock = np.abs(changes.sum(0)) >= (2 * ONE_WAY - 1) * np.abs(changes).sum(0)
    return bool((linked & ~is_clock).any() or linked.all())
