"""Partial optimal transport of states to actions, solved exactly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import linprog

from tutee.core.errors import InputError


class PartialTransport(NamedTuple):
    policy: np.ndarray  # [state, action]
    potential: np.ndarray  # [state, action]: the price g ≥ 0 of each bound
    values: np.ndarray  # [state]: the policy's mean Q


def partial_transport(q: ArrayLike, behaviour: ArrayLike, w: float) -> PartialTransport:
    """max Σ π Q subject to π(a | s) ≤ w β(a | s), as a linear program.

    `q` and `behaviour` are `[state, action]`; the latter may hold counts. At w = 1 the answer is the
    behaviour itself, and a larger w keeps its best 1/w.
    """
    q, behaviour = np.atleast_2d(np.asarray(q, float), np.asarray(behaviour, float))
    if q.shape != behaviour.shape or q.ndim != 2 or not np.isfinite(q).all():
        raise InputError(f"q must be finite and [state, action] like behaviour, not {q.shape} and {behaviour.shape}.")
    if not (np.isfinite(behaviour).all() and (behaviour >= 0).all() and behaviour.sum(1).all()):
        raise InputError("behaviour must hold probabilities or counts, with at least one action in each state.")
    if not 1 <= w < np.inf:
        raise InputError(f"w cannot be {w}. Below 1, no policy fits inside w times the behaviour.")
    caps = w * behaviour / behaviour.sum(1, keepdims=True)
    sums = sparse.kron(sparse.eye_array(len(q)), np.ones((1, q.shape[1])))
    ranks = q.argsort(1).argsort(1)  # only the order counts, and the solver's tolerances are absolute
    solution = linprog(
        -ranks.ravel(), A_eq=sums, b_eq=np.ones(len(q)), bounds=np.stack([0 * caps, caps], -1).reshape(-1, 2)
    )
    policy = solution.x.reshape(q.shape)
    # Each bound's price is how far its action lies above the worst one that is kept.
    threshold = np.where(policy > 1e-12, q, np.inf).min(1, keepdims=True)
    return PartialTransport(policy, np.maximum(q - threshold, 0), (policy * q).sum(1))
