"""Which logged rows the actor should learn from, and how much of their actions is noise.

A critic that looks a hundred steps ahead can hardly tell a good controller from a fair one, but their
returns can. So the actor learns from the best episodes wherever those go, and from the others elsewhere.
"""

from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
import optax
from msgspec import Meta

from tutee.core.settings import BelowOne
from tutee.core.spaces import Space
from tutee.core.types import Array, Pairs, Tree
from tutee.logs.log import Minibatch
from tutee.maths.moments import masked_mean, masked_moments
from tutee.nets.estimator import Estimator, action_features
from tutee.nets.features import feature_count
from tutee.nets.optimiser import stepped, trainable

HIDDEN, RATE = (64, 64), 3e-3
UNVISITED_LOGIT = -6.0  # the best episodes do not come where they are this rare
LUCKY_BELOW = -0.25  # the best episodes' mean advantage over the others', in spreads of the advantage
MEMORY = 0.99


BestShare = Annotated[float, Meta(gt=0, le=1)]


@dataclass(frozen=True)
class Focus:
    best_share: BestShare = 0.1
    focus: BelowOne = 0.7


@dataclass(frozen=True)
class Survey:
    observation_space: Space
    action_space: Space

    @property
    def _network(self) -> Estimator:
        """From an observation: whether it lies in the best episodes, and the mean action."""
        return Estimator(self.observation_space, None, HIDDEN, outputs=1 + feature_count(self.action_space))

    def init(self, rng: np.random.Generator) -> Tree:
        return trainable(self._network.init(rng)) | dict.fromkeys(["noise", "merit"], np.zeros((), np.float32))

    def rows(self, batch: Minibatch) -> tuple[Pairs, Array]:
        """The actor's rows, the evenly drawn ones first, and which of them lie in the best episodes."""
        favoured = len(batch.favoured.action)
        even = Pairs(batch.steps.observation, batch.steps.action), batch.best
        extra = batch.favoured, jnp.ones(favoured, bool)
        return jax.tree.map(lambda first, second: jnp.concat([first[favoured:], second]), even, extra)

    def update(self, state: Tree, scaling: Tree, batch: Minibatch, advantage: Array, pace: Array) -> tuple[Tree, Array]:
        """The new state, and a weight of mean 1 for each of `rows`, whose advantages are given."""
        pairs, best = self.rows(batch)
        taken, even = action_features(self.action_space, scaling, pairs.action), len(best) - len(batch.favoured.action)
        outputs = self._network.table(state["weights"], scaling, pairs.observation)[0]
        weight, merit = jnp.ones(len(best)), state["merit"]
        if even < len(best):
            focused = jnp.where(best, 1.0, jax.nn.sigmoid(2 * (UNVISITED_LOGIT - outputs[:, 0])))
            # Episodes that owe their return to luck, and not to their actions, are not favoured.
            weight = jnp.where(merit < LUCKY_BELOW, jnp.arange(len(best)) < even, focused)
            weight /= weight.mean()
            gain = (advantage[even:].mean() - advantage[:even].mean()) / (advantage.std() + 1e-8)
            merit = MEMORY * merit + (1 - MEMORY) * gain

        def loss(weights: Tree) -> Array:
            outputs = self._network.table(weights, scaling, pairs.observation)[0]
            errors = weight * ((outputs[:, 1:] - taken) ** 2).mean(-1)
            return (errors + optax.sigmoid_binary_cross_entropy(outputs[:, 0], best)).mean()

        unexplained = masked_mean((outputs[:, 1:] - taken) ** 2, weight).sum()
        noise = jnp.minimum(unexplained / (masked_moments(taken, weight)[1].sum() + 1e-3), 1)
        state = stepped(state, loss, RATE * pace)[0]
        return state | {"noise": MEMORY * state["noise"] + (1 - MEMORY) * noise, "merit": merit}, weight
