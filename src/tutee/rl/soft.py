"""The policy step of soft actor-critic (Haarnoja et al., 2018), for numbers and for one choice."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax

from tutee.core.types import Array
from tutee.nets.distribution import Distribution


def soft_loss(policy: Distribution, value: Callable[[Array], Array], temperature: Array, key: Array) -> Array:
    """α log π(a | s) − Q(s, a) for a reparameterised a ~ π, `[count]`."""
    action, log_prob = policy.scored_draw(key)
    return temperature * log_prob - value(action)


def boltzmann_loss(policy: Distribution, table: Array, temperature: Array) -> Array:
    """Cross-entropy to softmax(Q / α), `[count]`. It has `soft_loss`'s minimum, and does not saturate."""
    return optax.softmax_cross_entropy(policy.logits[0], jax.nn.softmax(table / temperature))


def tuned_temperature(temperature: Array, entropy: Array, wanted: float, rate: Array) -> Array:
    """α after one step that moves the policy's entropy towards the one `wanted`."""
    return temperature * jnp.exp(rate * jnp.clip(wanted - entropy, -1, 1))
