"""A state-value function, and the advantages that it gives."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from tutee.core.settings import BelowOne, Few, Fraction, Layers, Positive, Size
from tutee.core.spaces import Space
from tutee.core.types import Array, Batch, Metrics, Tree
from tutee.maths.moments import blend, masked_moments
from tutee.maths.returns import advantages
from tutee.nets.features import feature_count, features, init_encoder
from tutee.nets.layers import init_mlp, mlp
from tutee.nets.optimiser import descend, init_optimiser, merge_time, rows_at, shuffled_indices

TARGET_MEMORY = 0.9


@dataclass(frozen=True)
class Critic:
    """It predicts standardised returns (PopArt), so no setting depends on the scale of the rewards."""

    discount: BelowOne = 0.99
    trace: Fraction = 0.95
    critic_hidden: Layers = (64, 64)
    critic_rate: Positive = 2e-3
    critic_epochs: Few = 4
    critic_minibatch: Size = 256

    def init(self, space: Space, rng: np.random.Generator) -> Tree:
        layers = init_mlp(rng, (feature_count(space), *self.critic_hidden, 1), 0.01)
        weights = {"encoder": init_encoder(rng, space), "layers": layers}
        mean, variance = np.zeros((), np.float32), np.ones((), np.float32)
        return {"weights": weights, "moments": init_optimiser(weights), "mean": mean, "variance": variance}

    def value(self, state: Tree, space: Space, scaling: Tree, rows: Array) -> Array:
        return _predict(state["weights"], space, scaling, rows) * jnp.sqrt(state["variance"]) + state["mean"]

    def update(self, state: Tree, space: Space, scaling: Tree, batch: Batch, key: Array) -> tuple[Tree, Array, Metrics]:
        """The fitted state, and the batch's advantages `[time × copy]` under the old one."""
        rows = merge_time(batch)
        value, next_value = (
            self.value(state, space, scaling, observation).reshape(batch.valid.shape)
            for observation in (rows.observation, rows.next_observation)
        )
        advantage = advantages(batch, value, next_value, self.discount, self.trace).ravel()
        returns = advantage + value.ravel()
        state = _rescaled(state, masked_moments(returns, rows.valid))
        samples = rows.observation, (returns - state["mean"]) / jnp.sqrt(state["variance"]), rows.valid

        def loss(weights: Tree, indices: Array) -> Array:
            observation, target, valid = rows_at(samples, indices)
            return jnp.mean(valid * (_predict(weights, space, scaling, observation) - target) ** 2)

        minibatches = shuffled_indices(key, len(returns), self.critic_minibatch, self.critic_epochs)
        weights, moments, error = descend(loss, state["weights"], state["moments"], minibatches, self.critic_rate)
        return state | {"weights": weights, "moments": moments}, advantage, {"value_error": error}


def _predict(weights: Tree, space: Space, scaling: Tree, rows: Array) -> Array:
    return mlp(weights["layers"], features(space, scaling, rows, weights["encoder"]), "tanh")[:, 0]


def _rescaled(state: Tree, seen: tuple[Array, Array]) -> Tree:
    """Move the targets' moments towards `seen`, and the last layer so that no value changes.

    An untrained critic has no values worth keeping: it starts at the first batch's mean.
    """
    untrained = state["moments"]["count"] == 0
    state = state | {"mean": jnp.where(untrained, seen[0], state["mean"])}
    state["variance"] = jnp.where(untrained, seen[1], state["variance"])
    mean, variance = blend((state["mean"], state["variance"]), seen, 1 - TARGET_MEMORY)
    variance = jnp.maximum(variance, (1e-2 * mean) ** 2 + 1e-12)
    ratio, (*body, last) = jnp.sqrt(state["variance"] / variance), state["weights"]["layers"]
    last = {
        "kernel": last["kernel"] * ratio,
        "bias": last["bias"] * ratio + (state["mean"] - mean) / jnp.sqrt(variance),
    }
    return state | {
        "weights": state["weights"] | {"layers": [*body, last]},
        "mean": mean,
        "variance": variance,
    }
