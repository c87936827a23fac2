"""A dataset as offline learners need it: scaled rewards, and its best episodes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tutee.core.errors import InputError
from tutee.core.types import Array, Pairs, Transitions
from tutee.data.dataset import Dataset
from tutee.maths.returns import objective_scales, returns_to_go

LONG_EPISODE = 20  # in shorter ones, luck decides which are best, and a critic is accurate
CHECKED_ROWS = 4096


class Minibatch(NamedTuple):
    steps: Transitions  # drawn evenly, so that luck does not bias the critic
    best: Array  # which of them lie in the best episodes
    favoured: Pairs  # more rows from those episodes
    offset: Array  # what the scaling took from each value
    limits: Array  # the lowest and highest value that the logged rewards allow


def require_rewards(data: Dataset, purpose: str) -> None:
    if data.rewards is None:
        ends = "" if data.marks_terminations or data.episodes > 1 else " and episode ends (an episode or done column)"
        raise InputError(
            f"{purpose} needs rewards{ends}, which {data.name} lacks. Name a column with --reward. To copy the "
            "behaviour without rewards, use: tutee imitate"
        )


def has_long_episodes(data: Dataset) -> bool:
    return bool(data.lengths[data.lengths >= LONG_EPISODE].sum() > len(data) / 2)


def in_order(data: Dataset) -> bool:
    """False for steps that were shuffled or thinned, whose episodes and returns mean nothing."""
    rows = np.flatnonzero(~(data.terminated | data.truncated))[:CHECKED_ROWS]
    if data.next_observations is None or not len(rows):
        return True
    return bool(np.isclose(data.next_observations[rows], data.observations[rows + 1], 1e-3, 1e-3).all(1).mean() > 0.5)


def logged_scales(data: Dataset) -> np.ndarray:
    returns = np.add.reduceat(np.asarray(data.objective_rewards), data.starts, dtype=float)
    return objective_scales(returns.mean(0), (returns**2).mean(0))


def best_rows(data: Dataset, among: np.ndarray, share: float, strictly: bool = False) -> np.ndarray:
    """Which rows lie in the highest-scoring episodes that make up `share` of the rows `among`.

    Where successes are rarer than that, the bar is the return that most episodes share, and nearly all
    rows pass. That leaves a critic free to join the pieces; `strictly` keeps the successes alone.
    """
    returns = np.repeat(data.returns, data.lengths)  # type: ignore[arg-type]
    bar = np.quantile(returns[among], 1 - share, method="lower")
    above, level = among & (returns > bar), among & (returns >= bar)
    return above if strictly and above.any() and level.sum() > (1 + share) / 2 * among.sum() else level


@dataclass(frozen=True)
class Log:
    data: Dataset
    usable: np.ndarray  # which rows may be learned from
    discount: float

    @cached_property
    def rows(self) -> np.ndarray:
        """Those whose outcome is known."""
        known = self.data.next_observations is not None
        if not len(rows := np.flatnonzero(self.usable & (known | ~self.data.truncated))):
            raise InputError(f"{self.data.name} has no step whose outcome is known. Log the next observations too.")
        return rows

    @cached_property
    def rewards(self) -> np.ndarray:
        """`[steps, objective]`. Several are each in spreads of their returns, so that weights compare."""
        if (each := self.data.objective_rewards) is None:
            return np.asarray(self.data.rewards)[:, None]
        return each / np.float32(logged_scales(self.data))

    @cached_property
    def moments(self) -> tuple[np.float32, np.float32]:
        """The mean and spread of the discounted returns. Values are learned in these units."""
        returns = returns_to_go(self.rewards.mean(1), self.data.ends, self.discount)[self.usable].astype(float)
        return np.float32(returns.mean()), np.float32(max(returns.std(), 1e-3 * abs(returns.mean())) or 1)

    @cached_property
    def limits(self) -> np.ndarray:
        """Any value is an average of final rewards, and of other rewards kept up for ever."""
        endless = self.rewards / np.where(self.data.terminated, 1, 1 - self.discount)[:, None]
        return ((np.array([endless.min(), endless.max()]) - self.moments[0]) / self.moments[1]).astype(np.float32)

    def transitions(self, rows: np.ndarray, weights: Array = 1) -> Transitions:
        data, (mean, spread) = self.data, self.moments
        continues = (~data.terminated[rows]).astype(np.float32)
        following = rows + ~(data.terminated[rows] | data.truncated[rows])
        stored = data.next_observations
        return Transitions(
            *data.pairs(rows),
            ((self.rewards[rows] * weights).sum(-1) - mean * (1 - self.discount * continues)) / spread,
            data.observations.take(following, 0) if stored is None else stored.take(rows, 0),
            data.actions.take(following, 0),
            continues,
        )


class Sampler:
    def __init__(self, log: Log, size: int, favoured: int, share: float) -> None:
        self.log, self.size, self.favoured = log, size, favoured
        self.best = best_rows(log.data, log.usable, share)
        self._best_rows = np.flatnonzero(self.best)

    def __call__(self, rng: np.random.Generator, count: int) -> Minibatch:
        rows = self.log.rows[rng.integers(len(self.log.rows), size=(count, self.size))]
        favoured = self._best_rows[rng.integers(len(self._best_rows), size=(count, self.favoured))]
        units = np.full(count, np.divide(*self.log.moments)), np.tile(self.log.limits, (count, 1))
        if not (objectives := len(self.log.data.objectives)):
            return Minibatch(self.log.transitions(rows), self.best[rows], self.log.data.pairs(favoured), *units)
        weights = rng.dirichlet(np.ones(objectives), rows.shape).astype(np.float32)
        steps = self.log.transitions(rows, weights)
        seen, following = (np.concatenate([one, weights], -1) for one in (steps.observation, steps.next_observation))
        none = Pairs(seen[:, :0], steps.action[:, :0])
        return Minibatch(steps._replace(observation=seen, next_observation=following), self.best[rows], none, *units)
