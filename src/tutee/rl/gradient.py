"""One step along the policy gradient, as in REINFORCE (Williams, 1992) and A2C (Mnih et al., 2016)."""

from dataclasses import dataclass

from tutee.core.settings import Positive
from tutee.core.types import Array, Metrics, Tree
from tutee.nets.optimiser import descend_once, init_optimiser
from tutee.rl.surrogate import Surrogate


@dataclass(frozen=True)
class Gradient:
    rate: Positive = 3e-3

    def init(self, weights: Tree) -> Tree:
        return init_optimiser(weights)

    def improve(self, weights: Tree, state: Tree, surrogate: Surrogate, key: Array) -> tuple[Tree, Tree, Metrics]:
        rate = self.rate * surrogate.pace
        weights, state, loss = descend_once(lambda own, _: surrogate.loss(own), weights, state, None, rate)
        return weights, state, {"policy_loss": loss}
