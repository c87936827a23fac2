"""What the on-policy and off-policy loops share. A step is one step of one environment copy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tutee.core.seeds import generator
from tutee.core.settings import Size
from tutee.core.types import Batch, OnlineLearner, Tree
from tutee.loops.collector import Collector
from tutee.loops.compiled_collector import CompiledCollector
from tutee.loops.loop import Loop


@dataclass(frozen=True)
class Rollouts:
    envs: Size = 32
    horizon: Size = 64
    envpool: bool = True
    compiled: bool = True


class OnlineLoop(Loop):
    """A loop that gathers its own experience."""

    learner: OnlineLearner

    def __init__(
        self,
        learner: OnlineLearner,
        policy: Tree,
        seed: int,
        collector: Collector | CompiledCollector,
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
        if snapshot["collector"]["finished"].shape[1] == self.collector.copies:  # else the processes have changed
            self.collector.restore(snapshot["collector"])

    def _collect(self, limit: int, rng: np.random.Generator) -> tuple[Tree, Batch]:
        state = self.state
        if self.warm_start and self.chunks == 0:
            state = self.learner.init(self.warm_start(self.policy()), generator(self.seed, "learner"))
        return state, self.collector.collect(self.learner.behaviour(state), rng, limit)
