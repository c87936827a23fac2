"""Collect a batch, update on it, repeat."""

from functools import partial
from typing import Any

import jax
import numpy as np

from tutee.core.types import Metrics, OnlineLearner, Tree
from tutee.loops.loop import as_key
from tutee.loops.online import OnlineLoop


@partial(jax.jit, static_argnums=0)
def _update(learner: OnlineLearner, state: Tree, inputs: Any, key_bits: Any) -> tuple[Tree, Metrics]:
    return learner.update(state, inputs, as_key(key_bits))


class OnPolicyLoop(OnlineLoop):
    def _run_chunk(self, limit: int, rng: np.random.Generator, key_bits: Any) -> tuple[Tree, Metrics, int]:
        state, batch = self._collect(limit, rng)
        steps = int(np.count_nonzero(np.asarray(batch.valid)))
        return *_update(self.learner, state, self.feed(batch, rng), key_bits), steps
