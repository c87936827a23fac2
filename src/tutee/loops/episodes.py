"""Whole episodes, for judging and recording a policy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tutee.core.rows import check_observations
from tutee.core.types import Batch, Env
from tutee.nets.actor import Actor


class Outcomes(NamedTuple):
    """One entry for each episode."""

    returns: np.ndarray  # with a second axis where the reward is a vector
    lengths: np.ndarray
    terminated: np.ndarray


def play(
    env: Env,
    actor: Actor,
    episodes: int,
    rng: np.random.Generator | None = None,
    watch: Callable[[Batch], None] | None = None,
) -> Outcomes:
    """Each copy owes a fixed number of episodes: taking the first to end would favour short ones."""
    copies = len(env.observation)
    owed = (episodes + np.arange(copies)[::-1]) // copies
    returns: Any = 0.0
    lengths = np.zeros(copies, int)
    finished: list[tuple[float, int, bool]] = []
    while owed.any():
        observation = env.observation
        check_observations(env.observation_space, observation)
        actions = actor(observation, rng)
        step = env.step(actions, owed > 0)
        if watch:
            watch(Batch(observation, actions, *step))
        returns = returns + step.reward
        lengths += step.valid
        if (ended := step.terminated | step.truncated).any():
            finished += zip(returns[ended], lengths[ended], step.terminated[ended], strict=True)
            returns[ended], lengths[ended] = 0, 0
            owed -= ended
        actor.forget(ended | ~step.valid)
    return Outcomes(*map(np.array, zip(*finished, strict=True)))


def record(env: Env, actor: Actor, episodes: int, rng: np.random.Generator | None = None) -> Batch:
    """The episodes' steps, one episode after another."""
    kept: list[Batch] = []
    play(env, actor, episodes, rng, kept.append)
    batch = Batch(*(np.stack(column, axis=1) for column in zip(*kept, strict=True)))
    return Batch(*(column[batch.valid] for column in batch))
