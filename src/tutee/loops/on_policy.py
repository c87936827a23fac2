"""Collect a batch, update on it, repeat."""

from functools import partial
from typing import Any

import jax
import numpy as np

from tutee.core.types import Metrics, OnlineLearner, Tree
from tutee.loops import team
from tutee.loops.loop import as_key
from tutee.loops.online import OnlineLoop


@partial(jax.jit, static_argnums=0)
def _update(learner: OnlineLearner, state: Tree, inputs: Any, key_bits: Any) -> tuple[Tree, Metrics]:
    return learner.update(state, inputs, as_key(key_bits))


class OnPolicyLoop(OnlineLoop):
    def __init__(self, devices: int, *online: Any) -> None:
        """`online` are the arguments of an `OnlineLoop`."""
        super().__init__(*online)
        self.team = team.Team(devices) if devices * team.process_count() > 1 else None
        self.chunk *= team.process_count()
        self._in_step = team.process_count() == 1

    def _run_chunk(self, limit: int, rng: np.random.Generator, key_bits: Any) -> tuple[Tree, Metrics, int]:
        own = rng if team.process_count() == 1 else rng.spawn(team.process_count())[jax.process_index()]
        state, batch = self._collect(team.share_of(limit), own)
        if not self._in_step:  # machines may have rounded a warm start differently
            state, self._in_step = team.from_leader(state), True
        if self.team:
            return self.team.update(self.learner, state, self.feed(batch, rng), key_bits)
        state, metrics = _update(self.learner, state, self.feed(batch, rng), key_bits)
        return state, metrics, int(np.count_nonzero(np.asarray(batch.valid)))
