"""What every estimator is given, and what it gives back."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tutee.core.seeds import generator
from tutee.core.spaces import Box, Group, Space
from tutee.core.types import Pairs, Transitions, Tree
from tutee.data.dataset import Dataset
from tutee.logs.endings import FEWEST_AT_LIMIT
from tutee.logs.log import Log
from tutee.loops.fitting import MINIBATCH
from tutee.nets.actor import Actor
from tutee.nets.features import scaling_from_bounds, scaling_from_rows

MEMBERS = 4
BLOCK_CELLS = 1 << 20
FEWEST_UPDATES = 300
CLOCKED_SHARE = 0.1


class Estimate(NamedTuple):
    value: float
    error: float  # its standard error
    degrees: float  # of freedom in that error
    visited: Pairs | None = None  # where the policy would go, if the estimator can say
    unsupported: float | None = None  # likewise, the share of its actions that the log lacks


@dataclass(frozen=True)
class Case:
    data: Dataset
    counted: np.ndarray  # the episodes whose returns are the log's, by number
    unseen: np.ndarray  # those of them that the policy did not learn from
    horizon: int
    actor: Callable[[], Actor]  # makes one with an empty memory
    seed: int

    @cached_property
    def scaling(self) -> Tree:
        """For the networks that are fitted here: the log's own, so that it covers any policy's actions too."""
        data, own = self.data, self.actor().policy["scaling"]["action"]
        low, high = np.minimum(own["low"], data.actions.min(0)), np.maximum(own["high"], data.actions.max(0))
        action = scaling_from_bounds(data.action_space, scaling_from_rows(data.action_space, data.actions))
        observation = scaling_from_rows(data.observation_space, data.observations)
        return {"observation": observation, "action": action | {"low": low, "high": high}}

    @cached_property
    def horizons(self) -> np.ndarray:
        """The steps that the policy gets from each episode's start: as many as the logged one had, if it was cut."""
        return np.where(self.data.terminated[self.data.ends], self.horizon, np.minimum(self.data.lengths, self.horizon))

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        return float(np.min(self.data.rewards)), float(np.max(self.data.rewards))  # type: ignore[arg-type]

    @cached_property
    def is_clocked(self) -> bool:
        """Whether episodes finish at the horizon, which only the time foretells. The estimators then see it."""
        finished = self.data.terminated[self.data.ends] & (self.data.lengths == self.horizon)
        return self.horizon > 1 and bool(finished.sum() >= max(FEWEST_AT_LIMIT, CLOCKED_SHARE * self.data.episodes))

    def timed(self, observations: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """With two more columns if the case is clocked: the time, and whether this is the last step."""
        clock = np.stack([2 * ages / self.horizon - 1, ages == self.horizon - 1], -1)
        return np.concatenate([observations, clock], -1, dtype=np.float32) if self.is_clocked else observations

    def timed_space(self, space: Space) -> Space:
        return Group("tuple", ("0", "1"), (space, Box((2,)))) if self.is_clocked else space

    def steps(self, log: Log, rows: np.ndarray) -> Transitions:
        """With the rewards as they were logged."""
        steps, ages = log.transitions(rows), self.data.ages[rows]
        seen, following = self.timed(steps.observation, ages), self.timed(steps.next_observation, ages + 1)
        return steps._replace(observation=seen, next_observation=following, reward=np.asarray(self.data.rewards)[rows])

    def rows_of(self, episodes: np.ndarray) -> np.ndarray:
        """Which rows lie in these episodes."""
        return np.repeat(np.isin(np.arange(self.data.episodes), episodes), self.data.lengths)

    @cached_property
    def _answers(self) -> np.ndarray:
        """The policy's action at every row, and then at its next observation. Episodes are played side by side."""
        data, answers = self.data, np.zeros((2, *self.data.actions.shape), np.float32)
        stored = data.next_observations
        following = (lambda rows: data.observations[(rows + 1) % len(data)]) if stored is None else stored.__getitem__
        if not (actor := self.actor()).network.memory_size:
            answers[0] = self.in_blocks(lambda rows: actor(data.observations[rows]), len(data))
            answers[1] = self.in_blocks(lambda rows: actor(following(rows)), len(data))
            return answers
        longest_first = np.argsort(-data.lengths)
        starts, lengths = data.starts[longest_first], data.lengths[longest_first]
        for age in range(lengths[0]):
            rows = starts[: np.searchsorted(-lengths, -age)] + age
            actor.memory = None if actor.memory is None else actor.memory[: len(rows)]
            answers[0, rows], memory = actor(data.observations[rows]), actor.memory
            answers[1, rows], actor.memory = actor(following(rows)), memory
        return answers

    def actions(self, rows: np.ndarray, one_step_on: bool = False) -> np.ndarray:
        return self._answers[int(one_step_on), rows]

    def in_blocks(self, function: Callable[[np.ndarray], Any], count: int) -> np.ndarray:
        blocks = 1 + count * max(self.data.observations.shape[1], 128) // BLOCK_CELLS
        return np.concatenate([function(part) for part in np.array_split(np.arange(count), min(blocks, count))])

    def rng(self, purpose: str, *counters: int) -> np.random.Generator:
        return generator(self.seed, purpose, *counters)


def updates_for(rows: int, epochs: int, most: int) -> int:
    return int(np.clip(epochs * rows // MINIBATCH, FEWEST_UPDATES, most))


def side_by_side(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Small networks cannot use several cores each, but compiled code leaves Python free to start another."""
    pool = ThreadPoolExecutor(min(MEMBERS, os.cpu_count() or 1))
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def from_members(values: np.ndarray, visited: Pairs | None = None) -> Estimate:
    """From `[member, episode]` values. Members differ as a fit differs from the truth: their spread is kept whole."""
    members, episodes = values.mean(1), values.mean(0)
    fitting, sampling = members.var(ddof=1), episodes.var(ddof=1) / len(episodes) if len(episodes) > 1 else 0.0
    shares = np.array([fitting, sampling]) / (fitting + sampling or 1)
    degrees = 1 / max(shares**2 @ [1 / (len(members) - 1), 1 / max(len(episodes) - 1, 1)], 1e-6)  # Welch's
    return Estimate(float(members.mean()), float(np.sqrt(fitting + sampling)), degrees, visited)
