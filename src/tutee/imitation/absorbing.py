"""The state that terminated episodes stay in (Kostrikov et al., 2019).

It is a single point, so its best logit is known: the log ratio of how often each side enters it. An agent
that ends too often finds it worthless; one that ends too rarely, rich.
"""

import jax.numpy as jnp

from tutee.core.types import Array, Batch

LARGEST_ODDS = 10.0
REMEMBERED_ROWS, SHORTEST_MEMORY = 10_240, 0.8


def ending_rates(rates: Array, rows: Batch, expert_rate: Array) -> Array:
    """The demonstrator's and the agent's. Both start at zero and share their memory, so their ratio has no bias."""
    seen = jnp.stack([expert_rate * rows.valid.sum(), (rows.terminated & rows.valid).sum()]) / len(rows.valid)
    memory = max(SHORTEST_MEMORY, 1 - len(rows.valid) / REMEMBERED_ROWS)
    return memory * rates + (1 - memory) * seen


def ending_odds(expert_rate: Array, agent_rate: Array) -> Array:
    return jnp.minimum(expert_rate / jnp.maximum(agent_rate, 1e-9), LARGEST_ODDS)


def absorbing_reward(expert_rate: Array, agent_rate: Array) -> Array:
    """softplus of that logit."""
    return jnp.log1p(ending_odds(expert_rate, agent_rate))


def with_afterlife(reward: Array, batch: Batch, absorbing: Array, discount: float) -> Array:
    """A step that terminates also gets all that the absorbing state will pay."""
    return reward.reshape(batch.valid.shape) + batch.terminated * absorbing * discount / (1 - discount)
