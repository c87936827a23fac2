"""Adam with gradient clipping, as every learner uses it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from tutee.core.types import Array, Metrics, Tree

LARGEST_GRADIENT = 1.0
DATA_AXIS = "data"
Loss = Callable[[Tree, Any], Array]


def init_optimiser(weights: Tree) -> Tree:
    """Adam's state as a plain dict, so that stored runs do not depend on Optax's classes."""
    zeros = jax.tree.map(np.zeros_like, weights)
    return {"count": np.zeros((), np.int32), "mu": zeros, "nu": zeros}


def descend_once(loss: Loss, weights: Tree, moments: Tree, minibatch: Tree, rate: Array) -> tuple[Tree, Tree, Array]:
    """The new weights and moments, and the loss before the step."""
    value, gradients = jax.value_and_grad(loss)(weights, minibatch)
    shrink = jnp.minimum(LARGEST_GRADIENT / optax.tree.norm(gradients), 1.0)
    directions, adam = optax.scale_by_adam(eps=1e-6).update(
        optax.tree.scale(shrink, gradients), optax.ScaleByAdamState(**moments)
    )
    return optax.tree.add_scale(weights, -rate, directions), adam._asdict(), value


def trainable(weights: Tree) -> Tree:
    return {"weights": weights, "moments": init_optimiser(weights)}


def stepped(state: Tree, loss: Callable[[Tree], Array], rate: Array) -> tuple[Tree, Array]:
    """One step for a tree that holds what `trainable` made, and the loss before it."""
    weights, moments, value = descend_once(lambda w, _: loss(w), state["weights"], state["moments"], None, rate)
    return state | {"weights": weights, "moments": moments}, value


def descend(loss: Loss, weights: Tree, moments: Tree, minibatches: Tree, rate: Array) -> tuple[Tree, Tree, Array]:
    """One step for each minibatch along the first axis; the loss is their mean."""

    def step(carry: Tree, minibatch: Tree) -> tuple[Tree, Array]:
        weights, moments, value = descend_once(loss, carry[0], carry[1], minibatch, rate)
        return (weights, moments), value

    (weights, moments), losses = jax.lax.scan(step, (weights, moments), minibatches)
    return weights, moments, losses.mean()


def averaged(weights: Tree, average: Tree, memory: float, count: Array) -> Tree:
    """A running average that forgets its first `count` entries quickly."""
    return optax.incremental_update(weights, average, jnp.maximum(1 - memory, 4 / (4 + count)))


def shuffled_indices(key: Array, count: int, size: int, epochs: int) -> Array:
    """`[minibatch, size]` indices that visit `count` rows once an epoch, less any remainder.

    Each epoch walks the rows in a random stride that shares no factor with their number. A full
    shuffle needs a sort, which took a third of an update.
    """
    size, strides = min(size, count), np.arange(1, min(count, 2**31 // count - 1) + 1, dtype=np.int32)
    coprime = jnp.asarray(strides[np.gcd(strides, count) == 1])
    picks, starts = jax.random.bits(key, (2, epochs, 1)) >> 1
    orders = (starts.astype(int) % count + coprime[picks % len(coprime)] * jnp.arange(count - count % size)) % count
    return orders.reshape(-1, size)


def rows_at(tree: Tree, indices: Array) -> Tree:
    """Where devices share an update, each takes some of a minibatch's rows."""
    if (
        (devices := jax.sharding.get_abstract_mesh().shape.get(DATA_AXIS))
        and indices.ndim
        and not indices.shape[-1] % devices
    ):
        indices = jax.lax.with_sharding_constraint(indices, jax.P(*[None] * (indices.ndim - 1), DATA_AXIS))
    return jax.tree.map(lambda leaf: leaf.at[indices].get(mode="promise_in_bounds"), tree)


def merge_time(tree: Tree) -> Tree:
    """`[time, copy, ...]` to `[time × copy, ...]`."""
    return jax.tree.map(lambda leaf: leaf.reshape(leaf.shape[0] * leaf.shape[1], *leaf.shape[2:]), tree)


def when(condition: Array, update: Callable[[Tree], tuple[Tree, Metrics]], state: Tree) -> tuple[Tree, Metrics]:
    """The update, or the same state with metrics of zero."""
    if condition is True:
        return update(state)
    update = jax.jit(update)  # so that finding the metrics' names does not trace it a second time
    nothing = dict.fromkeys(jax.eval_shape(update, state)[1], np.float32(0))
    return jax.lax.cond(condition, update, lambda same: (same, nothing), state)
