"""Returns and advantages."""

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.types import Array, Batch


def advantages(batch: Batch, value: Array, next_value: Array, discount: float, trace: float) -> Array:
    """Generalised advantage estimates, `[time, copy]`.

        δ_t = r_t + γ (1 − terminated_t) V(s′_t) − V(s_t),    A_t = δ_t + γ λ (1 − ended_t) A_{t+1}

    A truncated step bootstraps from its own next observation; either ending cuts the sum.
    """
    errors = batch.reward + discount * jnp.where(batch.terminated, 0.0, next_value) - value
    carries = discount * trace * ~(batch.terminated | batch.truncated)

    def step(later: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = now[0] + now[1] * later
        return advantage, advantage

    inputs = jnp.where(batch.valid, errors, 0.0), jnp.where(batch.valid, carries, 0.0)
    return jax.lax.scan(step, jnp.zeros(value.shape[1:]), inputs, reverse=True)[1]


def returns_to_go(rewards: Array, ends: np.ndarray, discount: float) -> np.ndarray:
    """G_t = Σ γᵏ r_{t+k} up to the end of each episode, whose last rows are `ends`.

    Each pass doubles the steps summed, so the cost is the logarithm of the longest episode.
    """
    totals, carried = rewards.astype(np.float32), np.full(len(rewards), discount, np.float32)
    carried[ends], reach = 0, 1
    while carried.max() > 1e-7:
        totals[:-reach] += carried[:-reach] * totals[reach:]
        carried[:-reach] *= carried[reach:]
        reach *= 2
    return totals


def objective_scales(mean: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
    """The spread of each objective's returns. One that hardly varies is not magnified."""
    return np.maximum(np.sqrt(np.maximum(mean_square - mean**2, 0)), 0.1 * np.abs(mean)) + (mean_square == 0)
