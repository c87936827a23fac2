"""Collect a batch, update on it, repeat. A step is one step of one environment copy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

from tutee.core.seeds import generator
from tutee.core.settings import Size
from tutee.core.trees import on_host
from tutee.core.types import Batch, Metrics, OnlineLearner, Tree
from tutee.loops.collector import Collector
from tutee.loops.loop import Loop, as_key


@dataclass(frozen=True)
class Rollouts:
    envs: Size = 32
    horizon: Size = 64
    envpool: bool = True


@partial(jax.jit, static_argnums=0)
def _update(learner: OnlineLearner, state: Tree, inputs: Any, key_bits: Any) -> tuple[Tree, Metrics]:
    return learner.update(state, inputs, as_key(key_bits))


class OnPolicyLoop(Loop):
    learner: OnlineLearner

    def __init__(
        self,
        learner: OnlineLearner,
        policy: Tree,
        seed: int,
        collector: Collector,
        feed: Callable[[Batch, np.random.Generator], Any] = lambda batch, _: batch,
        warm_start: Callable[[Tree], Tree] | None = None,
    ) -> None:
        """`feed` turns a batch into the learner's input. `warm_start` improves the policy before the first."""
        super().__init__(learner, policy, seed)
        self.collector, self.feed, self.warm_start = collector, feed, warm_start
        self.chunk = collector.copies * collector.horizon

    def advance(self, limit: int) -> dict[str, float]:
        return super().advance(limit) | self.collector.metrics()

    def snapshot(self) -> Tree:
        return super().snapshot() | {"collector": self.collector.snapshot()}

    def restore(self, snapshot: Tree) -> None:
        super().restore(snapshot)
        self.collector.restore(snapshot["collector"])

    def _run_chunk(self, limit: int, rng: np.random.Generator, key_bits: Any) -> tuple[Tree, Metrics, int]:
        state = self.state
        if self.warm_start and self.chunks == 0:
            state = self.learner.init(self.warm_start(self.policy()), generator(self.seed, "learner"))
        batch = self.collector.collect(on_host(self.learner.behaviour(state)), rng, limit)
        state, metrics = _update(self.learner, state, self.feed(batch, rng), key_bits)
        return state, metrics, int(batch.valid.sum())
