"""A Markov decision process, and what is exactly known of a given policy in it."""

import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr, softmax

from tutee.core.errors import InputError
from tutee.core.settings import Count, Fraction, checked
from tutee.tabular.chain import Chain
from tutee.tabular.linear import ROUNDING, Matrix, accumulated, chances, distribution, numbers


class Values(NamedTuple):
    """With a horizon, each has a first axis for the time."""

    v: np.ndarray  # [state]
    q: np.ndarray  # [state, action]

    @property
    def advantage(self) -> np.ndarray:
        return self.q - self.v[..., None]


class MDP:
    """`transitions` is `[state, action, next]`, or sparse with the row state × actions + action.

    `rewards` is `[state, action]`, and `ends` the chance that the episode ends there, which the row then lacks.
    A policy is `[state, action]` probabilities or `[state]` actions; with a horizon, also `[time, state, action]`.
    """

    def __init__(
        self, transitions: Any, rewards: Any, start: Any = None, discount: float = 0.99, ends: Any = None
    ) -> None:
        self.transitions = chances(transitions, "transitions", leaky=ends is not None)
        rows, self.states = self.transitions.shape
        self.actions = rows // self.states
        self.shape = self.states, self.actions
        if np.shape(transitions) not in ((*self.shape, self.states), (self.states * self.actions, self.states)):
            raise InputError(f"transitions must be [state, action, next state], not {np.shape(transitions)}.")
        self.ends = np.zeros(self.shape) if ends is None else numbers(ends, "ends", self.shape)
        if np.abs(self.transitions.sum(1) + self.ends.ravel() - 1).max() > ROUNDING:
            raise InputError("Each row of transitions and its entry of ends must sum to 1.")
        self.rewards, self.discount = self._as_rewards(rewards), checked("discount", discount, Fraction)
        self.start = (
            np.full(self.states, 1 / self.states) if start is None else distribution(start, "start", self.states)
        )

    def __repr__(self) -> str:
        return f"MDP({self.states:,} states, {self.actions} actions, discount {self.discount:g})"

    def with_rewards(self, rewards: Any) -> "MDP":
        other = copy.copy(self)
        other.rewards = self._as_rewards(rewards)
        return other

    def expected(self, values: np.ndarray) -> np.ndarray:
        """E[values(next state)], `[state, action]`."""
        return (self.transitions @ values).reshape(self.shape)

    def backup(self, values: np.ndarray) -> np.ndarray:
        return self.rewards + self.discount * self.expected(values)

    def steps_under(self, policy: Any) -> Matrix:
        """`[state, next]`, less the chance of ending."""
        weights = self.as_policy(policy).ravel()
        taken = np.flatnonzero(weights)
        mixing = sparse.csr_array((weights[taken], (taken // self.actions, taken)), (self.states, len(weights)))
        return mixing @ self.transitions

    def chain(self, policy: Any) -> Chain:
        """An episode that ends is followed by a new one."""
        ending = (self.as_policy(policy) * self.ends).sum(1, keepdims=True)
        return Chain(self.steps_under(policy) + sparse.csr_array(ending) @ sparse.csr_array(self.start[None]))

    def marginals(self, policy: Any, horizon: int) -> np.ndarray:
        """P(s_t, a_t), `[time, state, action]`."""
        now, each = self.start, []
        for own in self._at_each_time(policy, horizon):
            each.append(now[:, None] * own)
            now = each[-1].ravel() @ self.transitions
        return np.array(each)

    def occupancy(self, policy: Any, horizon: int | None = None) -> np.ndarray:
        """ρ(s, a) = Σₜ γᵗ P(s_t = s, a_t = a)."""
        if horizon is not None:
            return np.tensordot(self.discount ** np.arange(horizon), self.marginals(policy, horizon), 1)
        visits = accumulated(self.endless_discount * self.steps_under(policy).T, self.start)
        return np.maximum(visits, 0)[:, None] * self.as_policy(policy)

    def evaluate(self, policy: Any, horizon: int | None = None, guess: np.ndarray | None = None) -> Values:
        if horizon is None:
            paid = (self.as_policy(policy) * self.rewards).sum(1)
            v = accumulated(self.endless_discount * self.steps_under(policy), paid, guess)
            return Values(v, self.backup(v))
        v, each = np.zeros(self.states), []
        for own in self._at_each_time(policy, horizon)[::-1]:
            q = self.backup(v)
            each.append((v := (own * q).sum(1), q))
        return Values(*(np.array(column[::-1]) for column in zip(*each, strict=True)))

    def objective(self, policy: Any, horizon: int | None = None) -> float:
        """The expected discounted return from the start."""
        return float((self.occupancy(policy, horizon) * self.rewards).sum())

    def average_reward(self, policy: Any) -> float:
        """For each step, in the long run from the start."""
        return float(self.chain(policy).stationary(self.start) @ (self.as_policy(policy) * self.rewards).sum(1))

    def causal_entropy(self, policy: Any, horizon: int | None = None) -> float:
        """E Σₜ γᵗ (−log π(a_t | s_t))."""
        if horizon is None:
            return float(self.occupancy(policy).sum(1) @ entr(self.as_policy(policy)).sum(1))
        each = self.marginals(policy, horizon).sum(2) * entr(self._at_each_time(policy, horizon)).sum(2)
        return float(self.discount ** np.arange(horizon) @ each.sum(1))

    def policy_gradient(self, logits: Any) -> np.ndarray:
        """Of `objective`, for the policy softmax(logits): ρ(s, a) A(s, a)."""
        policy = softmax(numbers(logits, "logits", self.shape), axis=1)
        return self.occupancy(policy) * self.evaluate(policy).advantage

    def as_policy(self, policy: Any) -> np.ndarray:
        if hasattr(policy, "policy"):
            raise InputError("A policy is an array. Of a solver's result, pass .policy.")
        if np.ndim(policy) != 1:
            return chances(policy, "policy", self.shape)
        actions = numbers(policy, "policy", (self.states,))
        if not np.isin(actions, range(self.actions)).all():
            raise InputError(f"A policy of one action for each state takes whole numbers below {self.actions}.")
        return 1.0 * (actions[:, None] == np.arange(self.actions))

    @property
    def endless_discount(self) -> float:
        if self.discount == 1:
            raise InputError("With a discount of 1, give a horizon or use the average reward.")
        return self.discount

    def _at_each_time(self, policy: Any, horizon: int) -> np.ndarray:
        shape = checked("horizon", horizon, Count), *self.shape
        if np.ndim(policy) == 3:
            return chances(policy, "policy", shape).reshape(shape)
        return np.broadcast_to(self.as_policy(policy), shape)

    def _as_rewards(self, rewards: Any) -> np.ndarray:
        table = numbers(rewards, "rewards", self.shape, (self.states,), (*self.shape, self.states))
        if table.ndim == 3 and self.ends.any():
            raise InputError("A step that ends has no next state, so with ends, rewards must be [state, action].")
        if table.ndim == 3:
            return (self.transitions * table.reshape(-1, self.states)).sum(1).reshape(self.shape)
        return np.broadcast_to(table.reshape(self.states, -1), self.shape)


def policy_from_occupancy(occupancy: Any) -> np.ndarray:
    """π(a | s) = ρ(s, a) / Σₐ ρ(s, a), and uniform in a state that is never visited."""
    table = numbers(occupancy, "occupancy")
    if table.ndim < 2 or table.min() < 0:
        raise InputError("An occupancy is a [state, action] table with no negative entry.")
    table += table.sum(-1, keepdims=True) == 0
    return table / table.sum(-1, keepdims=True)
