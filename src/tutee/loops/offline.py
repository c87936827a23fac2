"""Update on minibatches drawn from a dataset. A step is one update."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from tutee.core.types import Array, Learner, Metrics, Tree
from tutee.loops.loop import Loop, as_key

LONGEST_CHUNK = 100
CHUNK_BYTES = 64 << 20


@partial(jax.jit, static_argnums=0)
def updates(learner: Learner, state: Tree, minibatches: Tree, count: Array, key_bits: Any) -> tuple[Tree, Metrics]:
    """`count` is traced, so a short last chunk needs no second compilation."""

    @jax.jit  # so that finding the metrics' names does not trace it a second time
    def update(index: Array, state: Tree) -> tuple[Tree, Metrics]:
        minibatch = jax.tree.map(lambda leaf: leaf[index], minibatches)
        return learner.update(state, minibatch, jax.random.fold_in(as_key(key_bits), index))

    def step(index: Array, carry: tuple[Tree, Metrics]) -> tuple[Tree, Metrics]:
        state, metrics = update(index, carry[0])
        return state, {name: total + metrics[name] / count for name, total in carry[1].items()}

    names = jax.eval_shape(update, count, state)[1]
    return jax.lax.fori_loop(0, count, step, (state, dict.fromkeys(names, np.float32(0))))


class OfflineLoop(Loop):
    """The dataset stays on the host: it is never copied, and its size does not enter the compiled code."""

    def __init__(
        self, learner: Learner, policy: Tree, seed: int, draw: Callable[[np.random.Generator, int], Tree]
    ) -> None:
        """`draw(rng, count)` gives that many minibatches, stacked."""
        super().__init__(learner, policy, seed)
        self.draw = draw
        size = sum(leaf.nbytes for leaf in jax.tree.leaves(draw(np.random.default_rng(0), 1)))
        self.chunk = int(np.clip(CHUNK_BYTES // size, 1, LONGEST_CHUNK))

    def _run_chunk(self, limit: int, rng: np.random.Generator, key_bits: Any) -> tuple[Tree, Metrics, int]:
        state, metrics = updates(self.learner, self.state, self.draw(rng, self.chunk), limit, key_bits)
        return state, metrics, limit
