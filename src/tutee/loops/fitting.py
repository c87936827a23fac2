"""A fit of known length, for networks that are used once and never resumed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import optax

from tutee.core.types import Array, Metrics, Tree
from tutee.loops.offline import OfflineLoop
from tutee.nets.optimiser import stepped, trainable

MINIBATCH = 256
TARGET_RATE = 0.1
# Of the weights, a slow copy of them, what stays fixed, and a minibatch. Equal ones share compiled code.
Objective = Callable[[Tree, Tree, Tree, Tree], Array]


@dataclass(frozen=True)
class _Fitter:
    objective: Objective
    rate: float

    def init(self, start: Tree, rng: np.random.Generator) -> Tree:
        return start | trainable(start["weights"]) | {"target": start["weights"]}

    def update(self, state: Tree, batch: Tree, key: Array) -> tuple[Tree, Metrics]:
        rate = self.rate * (1 - state["moments"]["count"] / state["updates"])
        state, loss = stepped(state, lambda own: self.objective(own, state["target"], state["fixed"], batch), rate)
        return state | {"target": optax.incremental_update(state["weights"], state["target"], TARGET_RATE)}, {
            "loss": loss
        }

    def policy(self, state: Tree) -> Tree:
        return state["weights"]


def fit(
    objective: Objective,
    weights: Tree,
    fixed: Tree,
    gather: Callable[[np.ndarray], Tree],
    rows: np.ndarray,
    updates: int,
    rate: float,
    seed: int,
) -> Tree:
    """The weights after minibatches that `gather` makes from some of `rows`. The rate falls to zero."""

    def draw(rng: np.random.Generator, count: int) -> Tree:
        return gather(rows[rng.integers(len(rows), size=(count, MINIBATCH))])

    start = {"weights": weights, "fixed": fixed, "updates": np.float32(updates)}
    return OfflineLoop(_Fitter(objective, rate), start, seed, draw).run(updates)
