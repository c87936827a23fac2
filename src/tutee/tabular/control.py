"""Optimal policies of an MDP."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tutee.core.settings import Count, Positive, checked
from tutee.tabular.linear import accumulated
from tutee.tabular.mdp import MDP

TIE = 1e-10  # of the largest value: a smaller gain is rounding, and following it could cycle
Choose = Callable[[np.ndarray], np.ndarray]


class Solution(NamedTuple):
    """With a horizon, each has a first axis for the time."""

    policy: np.ndarray  # [state, action] probabilities
    v: np.ndarray
    q: np.ndarray


class AverageSolution(NamedTuple):
    policy: np.ndarray
    gain: np.ndarray  # the long-run reward for a step, from each state
    bias: np.ndarray


def value_iteration(mdp: MDP, horizon: int | None = None, tolerance: float = 1e-8) -> Solution:
    """V is within `tolerance` of the optimum, or as near as rounding allows."""
    q = _backwards(mdp, _largest, horizon) if horizon is not None else _swept(mdp, tolerance)
    return Solution(np.eye(mdp.actions)[q.argmax(-1)], q.max(-1), q)


def policy_iteration(mdp: MDP) -> Solution:
    actions, v = mdp.rewards.argmax(1), None
    while True:
        v, q = mdp.evaluate(actions, guess=v)
        if np.array_equal(actions, actions := _improved(actions, q)):
            return Solution(mdp.as_policy(actions), v, q)


def soft_value_iteration(mdp: MDP, temperature: float = 1.0, horizon: int | None = None) -> Solution:
    """The policy with the most return + temperature × causal entropy: V = τ log Σₐ exp(Q / τ).

    With no horizon, each backup is followed by an exact evaluation, which is Newton's method.
    """
    temperature = checked("temperature", temperature, Positive)

    def soft(q: np.ndarray) -> Solution:
        v = temperature * logsumexp(q / temperature, axis=-1)
        policy = np.exp((q - v[..., None]) / temperature)
        return Solution(policy / policy.sum(-1, keepdims=True), v, q)

    if horizon is not None:
        return soft(_backwards(mdp, lambda q: soft(q).v, horizon))
    v, found = np.zeros(mdp.states), soft(mdp.rewards)
    while True:
        settled = np.abs(found.v - v).max() <= TIE * max(np.abs(v).max(), temperature)
        v = v + accumulated(mdp.endless_discount * mdp.steps_under(found.policy), found.v - v)
        found = soft(mdp.backup(v))
        if settled:
            return found


def average_reward_iteration(mdp: MDP) -> AverageSolution:
    """Howard's policy iteration, for any number of recurrent classes. An ended episode is followed by a new one."""

    def expected(values: np.ndarray) -> np.ndarray:
        return mdp.expected(values) + mdp.ends * (mdp.start @ values)

    actions = mdp.rewards.argmax(1)
    while True:
        gain, bias = mdp.chain(actions).gain_and_bias(_taken(mdp.rewards, actions))
        reach, scale = expected(gain), np.abs(mdp.rewards).max()
        better = _improved(actions, reach, scale)
        if np.array_equal(better, actions):
            q = mdp.rewards + expected(bias)
            better = _improved(actions, np.where(reach >= gain[:, None] - TIE * scale, q, q.min()))
        if np.array_equal(actions, actions := better):
            return AverageSolution(mdp.as_policy(actions), gain, bias)


def _largest(q: np.ndarray) -> np.ndarray:
    """NumPy's own maximum over a short last axis is several times slower."""
    return reduce(np.maximum, q.T)


def _backwards(mdp: MDP, choose: Choose, horizon: int) -> np.ndarray:
    each = [mdp.rewards]
    for _ in range(checked("horizon", horizon, Count) - 1):
        each.append(mdp.backup(choose(each[-1])))
    return np.array(each[::-1])


def _swept(mdp: MDP, tolerance: float) -> np.ndarray:
    """It stops on MacQueen's bounds, which close at the rate at which the chain mixes."""
    reach, v = mdp.discount / (1 - mdp.endless_discount), np.zeros(mdp.states)
    tolerance, ending = checked("tolerance", tolerance, Positive), [0.0] * bool(mdp.ends.any())
    while True:
        change = (following := _largest(mdp.backup(v))) - v
        low, high, v = min([change.min(), *ending]), max([change.max(), *ending]), following
        if reach * (high - low) <= tolerance or high - low <= 8 * np.spacing(max(v.max(), -v.min())):
            return mdp.backup(v + reach * (low + high) / 2)


def _taken(table: np.ndarray, actions: np.ndarray) -> np.ndarray:
    return table[np.arange(len(actions)), actions]


def _improved(actions: np.ndarray, q: np.ndarray, scale: float = 0.0) -> np.ndarray:
    gains = _largest(q) > _taken(q, actions) + TIE * max(np.abs(q).max(), scale)
    return np.where(gains, q.argmax(1), actions)
