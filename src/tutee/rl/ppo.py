"""Proximal policy optimisation (Schulman et al., 2017)."""

from dataclasses import dataclass

import jax.numpy as jnp

from tutee.core.settings import Few, Positive, Size
from tutee.core.types import Array, Metrics, Tree
from tutee.nets.optimiser import descend, init_optimiser, rows_at, shuffled_indices
from tutee.rl.surrogate import Surrogate

LARGEST_LOG_RATIO = 10.0


def clipped_loss(ratio: Array, advantage: Array, clip: float) -> Array:
    """−mean min(ρ A, clip(ρ, 1 − ε, 1 + ε) A), for ratios and advantages of shape `[count]`."""
    return -jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage).mean()


@dataclass(frozen=True)
class PPO:
    rate: Positive = 1e-3
    clip: Positive = 0.2
    epochs: Few = 5
    minibatch: Size = 256

    def init(self, weights: Tree) -> Tree:
        return init_optimiser(weights)

    def improve(self, weights: Tree, state: Tree, surrogate: Surrogate, key: Array) -> tuple[Tree, Tree, Metrics]:
        def loss(weights: Tree, minibatch: tuple[Array, Array]) -> Array:
            samples = rows_at(surrogate.samples, minibatch[1])
            distribution = surrogate.distribution(weights, samples.observation)
            log_ratio = distribution.log_prob(samples.action) - samples.log_prob
            ratio = jnp.exp(jnp.minimum(log_ratio, LARGEST_LOG_RATIO))
            bonus = (samples.valid * surrogate.bonus(distribution)).mean()
            return clipped_loss(ratio, samples.advantage, self.clip) - bonus + surrogate.penalty(weights, minibatch[0])

        size = max(self.minibatch // surrogate.span, 1)
        indices = surrogate.rows_of(shuffled_indices(key, surrogate.sequences, size, self.epochs))
        minibatches = jnp.arange(len(indices)), indices
        weights, state, value = descend(loss, weights, state, minibatches, self.rate * surrogate.pace)
        return weights, state, {"policy_loss": value}
