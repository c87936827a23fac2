"""Inverse RL as occupancy matching (Ho and Ermon, 2016): min over π of −τ H(π) + ψ*(ρ_π − ρ_E).

Each regulariser is solved through its dual, which is smooth and convex in the reward:
min over r of V_soft(r) + penalty(r), whose gradient is ρ_r + ∇ penalty.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog, minimize
from scipy.special import expit

from tutee.core.errors import InputError
from tutee.core.settings import Count, Positive, checked
from tutee.tabular.control import soft_value_iteration
from tutee.tabular.linear import numbers
from tutee.tabular.mdp import MDP, policy_from_occupancy

Regulariser = Literal["constant", "linear", "jensen-shannon"]
MOST_STEPS, LOWEST_CHANCE = 5000, 1e-12


class Match(NamedTuple):
    rewards: np.ndarray  # [state, action]: soft value iteration on them gives the policy
    policy: np.ndarray
    occupancy: np.ndarray
    weights: np.ndarray | None  # of the features


def max_causal_entropy_irl(mdp: MDP, occupancy: Any, features: Any = None, horizon: int | None = None) -> Match:
    """The reward whose soft-optimal policy has the expert's occupancy, or with `features` its feature sums.

    The MDP's own rewards are not read. `features` is `[state, action, feature]` or `[state, feature]`.
    """
    return _exactly(mdp, _as_occupancy(mdp, occupancy), features, 1.0, horizon)


def match_occupancy(
    mdp: MDP, occupancy: Any, regulariser: Regulariser = "constant", features: Any = None, temperature: float = 0.01
) -> Match:
    """`constant` demands ρ_E itself, `linear` is FEM's ‖Φᵀ(ρ − ρ_E)‖, and `jensen-shannon` is GAIL's divergence."""
    expert, temperature = _as_occupancy(mdp, occupancy), checked("temperature", temperature, Positive)
    if checked("regulariser", regulariser, Regulariser) == "linear":
        return _linear(mdp, expert, features, temperature, None, 1.0)
    if features is not None:
        raise InputError("Only the linear regulariser takes features.")
    if regulariser == "constant":
        return _exactly(mdp, expert, None, temperature, None)

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        """Of the discriminator's logit h, with the reward softplus(h)."""
        logits = logits.reshape(mdp.shape)
        value, found = _soft_optimum(mdp, np.logaddexp(0, logits), temperature, None)
        slope = found.occupancy * expit(logits) - expert * expit(-logits)
        return value + (expert * np.logaddexp(0, -logits)).sum(), slope.ravel()

    logits = _least(loss, np.zeros(expert.size), _curvature(expert)).reshape(mdp.shape)
    return _soft_optimum(mdp, np.logaddexp(0, logits), temperature, None)[1]


def _exactly(mdp: MDP, expert: np.ndarray, features: Any, temperature: float, horizon: int | None) -> Match:
    """No policy has exactly the occupancy of a sample, and then no reward is best. The sample's own policy has one."""
    if horizon is None or not _attainable(mdp, expert, horizon):
        expert = mdp.occupancy(policy_from_occupancy(expert), horizon)
    return _linear(mdp, expert, features, temperature, horizon, np.inf)


def _attainable(mdp: MDP, occupancy: np.ndarray, horizon: int) -> bool:
    """Whether some P(s_t, a_t) that obey the dynamics have this discounted sum."""
    times = sparse.eye_array(checked("horizon", horizon, Count))
    leaving = sparse.kron(times, sparse.kron(sparse.eye_array(mdp.states), np.ones((1, mdp.actions))))
    arriving = sparse.kron(sparse.eye_array(horizon, k=-1), sparse.csr_array(mdp.transitions).T)
    summed = sparse.kron(mdp.discount ** np.arange(horizon)[None], sparse.eye_array(occupancy.size))
    totals = np.concatenate([mdp.start, np.zeros((horizon - 1) * mdp.states), occupancy.ravel()])
    return linprog(np.zeros(summed.shape[1]), A_eq=sparse.vstack([leaving - arriving, summed]), b_eq=totals).success


def _linear(
    mdp: MDP, expert: np.ndarray, features: Any, temperature: float, horizon: int | None, bound: float
) -> Match:
    """Rewards Φ w with ‖w‖ ≤ bound. With no features, each pair is its own."""
    table = None if features is None else _as_features(mdp, features)

    def optimum(weights: np.ndarray) -> tuple[float, Match]:
        rewards = weights.reshape(mdp.shape) if table is None else table @ weights
        return _soft_optimum(mdp, rewards, temperature, horizon)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, found = optimum(weights)
        gap = found.occupancy - expert
        return value - (expert * found.rewards).sum(), gap.ravel() if table is None else np.tensordot(gap, table, 2)

    if np.isfinite(bound):
        ball = {"type": "ineq", "fun": lambda w: bound**2 - w @ w, "jac": lambda w: -2 * w}
        first = np.zeros(expert.size if table is None else table.shape[-1])
        options = {"ftol": 1e-14, "maxiter": MOST_STEPS}
        weights = minimize(loss, first, jac=True, method="SLSQP", constraints=ball, options=options).x
    elif table is None:  # τ log π_E is the answer wherever the occupancy is an endless policy's
        weights = temperature * np.log(np.maximum(policy_from_occupancy(expert), LOWEST_CHANCE)).ravel()
        weights = _least(loss, weights, _curvature(expert) / temperature)
    else:
        weights = _least(loss, np.zeros(table.shape[-1]), (table**2).mean((0, 1)) + 1e-300)
    return optimum(weights)[1]._replace(weights=None if table is None else weights)


def _soft_optimum(mdp: MDP, rewards: np.ndarray, temperature: float, horizon: int | None) -> tuple[float, Match]:
    policy, v, _ = soft_value_iteration(mdp.with_rewards(rewards), temperature, horizon)
    return mdp.start @ (v if horizon is None else v[0]), Match(rewards, policy, mdp.occupancy(policy, horizon), None)


def _curvature(expert: np.ndarray) -> np.ndarray:
    return expert.ravel() + 0.01 * expert.mean()


def _least(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], first: np.ndarray, curvature: Any) -> np.ndarray:
    """L-BFGS, in units in which each coordinate's curvature is about 1."""
    unit = 1 / np.sqrt(curvature)

    def scaled(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = loss(unit * point)
        return value, unit * slope

    options = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": MOST_STEPS, "maxcor": 40}
    return unit * minimize(scaled, first / unit, jac=True, method="L-BFGS-B", options=options).x


def _as_occupancy(mdp: MDP, occupancy: Any) -> np.ndarray:
    table = numbers(occupancy, "occupancy", mdp.shape)
    if table.min() < 0 or not table.any():
        raise InputError("An occupancy has no negative entry, and is not all zero.")
    if mdp.discount < 1 and table.sum() > 1.01 / (1 - mdp.discount) or table.sum() < 0.99:  # noqa: RUF021
        raise InputError(f"This occupancy sums to {table.sum():g}. It must be Σₜ γᵗ P(s, a), as MDP.occupancy gives.")
    return table


def _as_features(mdp: MDP, features: Any) -> np.ndarray:
    table = numbers(features, "features")
    if table.shape[:-1] not in (mdp.shape, (mdp.states,)):
        raise InputError(f"features must be [state, action, feature] or [state, feature], not {table.shape}.")
    return np.broadcast_to(table.reshape(mdp.states, -1, table.shape[-1]), (*mdp.shape, table.shape[-1]))
