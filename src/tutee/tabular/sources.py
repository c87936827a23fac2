"""MDPs from Gymnasium's toy-text tasks, and from the counts in a dataset."""

from typing import Any

import gymnasium as gym
import numpy as np
from scipy import sparse

from tutee.core.errors import InputError
from tutee.core.settings import Count, checked
from tutee.data.dataset import Dataset
from tutee.data.reading import read
from tutee.envs.source import EnvSource
from tutee.tabular.mdp import MDP

MOST_PAIRS = 100_000_000


def from_gymnasium(env: str | gym.Env, discount: float = 0.99, **options: Any) -> MDP:
    """Of a task that lists its transitions as `P`: FrozenLake, CliffWalking and Taxi."""
    inner: Any = (env if isinstance(env, gym.Env) else EnvSource(env, options).make()).unwrapped
    if not hasattr(inner, "P") or getattr(inner, "fickle_passenger", False):
        raise InputError("This task does not list its transitions in P. Record episodes, and use from_counts.")
    listed = [(s, a, *outcome) for s, row in inner.P.items() for a, outcomes in row.items() for outcome in outcomes]
    shape = int(inner.observation_space.n), int(inner.action_space.n)
    return _tallied(shape, *map(np.array, zip(*listed, strict=True)), inner.initial_state_distrib, discount)


def from_counts(data: Any, discount: float = 0.99, states: int | None = None, actions: int | None = None) -> MDP:
    """The likeliest MDP for anything that `read` takes. A pair that was never tried ends the episode at no reward."""
    dataset = read(data)
    steps = dataset.transitions()
    seen, following, firsts = (
        _indices(rows, "observation")
        for rows in (steps.observation, steps.next_observation, dataset.observations[dataset.starts])
    )
    taken = _indices(steps.action, "action")
    shape = _size("states", states, seen, following, firsts), _size("actions", actions, taken)
    if shape[0] * shape[1] > MOST_PAIRS:
        raise InputError(
            f"{shape[0]:,} states with {shape[1]:,} actions are too many. Number both from 0, without gaps."
        )
    start, rewards = np.bincount(firsts, minlength=shape[0]) / len(firsts), np.nan_to_num(steps.reward)
    return _tallied(shape, seen, taken, np.ones(len(seen)), following, rewards, steps.terminated, start, discount)


def observed_occupancy(mdp: MDP, data: Any) -> np.ndarray:
    """The mean over a dataset's episodes of Σₜ γᵗ [s_t = s, a_t = a]."""
    dataset: Dataset = read(data)
    seen, taken = _indices(dataset.observations, "observation"), _indices(dataset.actions, "action")
    shape = _size("states", mdp.states, seen), _size("actions", mdp.actions, taken)
    return sparse.coo_array((mdp.discount**dataset.ages / dataset.episodes, (seen, taken)), shape).toarray()


def _indices(rows: np.ndarray, role: str) -> np.ndarray:
    if rows.shape[1] != 1 or (rows < 0).any() or (rows != np.round(rows)).any():
        raise InputError(f"A table needs each {role} to be one whole number, from 0.")
    return rows[:, 0].astype(int)


def _size(name: str, given: int | None, *columns: np.ndarray) -> int:
    least = 1 + int(np.concatenate(columns).max(initial=0))
    if given is not None and checked(name, given, Count) < least:
        raise InputError(f"The data has at least {least} {name}, not {given}.")
    return given or least


def _tallied(shape: tuple[int, int], *columns: Any) -> MDP:
    states, actions, weights, following, rewards, ended, start, discount = columns
    pairs, size = states * shape[1] + actions, shape[0] * shape[1]
    totals = np.bincount(pairs, weights, size)
    shares = weights / totals[pairs]
    transitions = sparse.csr_array((shares * ~ended, (pairs, following)), (size, shape[0]))
    paid, ends = np.bincount(pairs, shares * rewards, size), np.bincount(pairs, shares * ended, size) + (totals == 0)
    return MDP(transitions, paid.reshape(shape), start, discount, ends.reshape(shape))
