"""Collect a few steps, keep them, and update on minibatches of all that are kept."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from tutee.core.settings import Count, Size, Whole
from tutee.core.trees import on_host
from tutee.core.types import Batch, Metrics, OffPolicyLearner, Tree
from tutee.loops.offline import updates
from tutee.loops.online import OnlineLoop
from tutee.loops.replay import Replay

CALIBRATION_GROWTH, CALIBRATION_ROWS, CALIBRATION_CELLS = 1.05, 65_536, 1 << 22


@dataclass(frozen=True)
class Replaying:
    capacity: Count = 500_000
    minibatch: Size = 128
    updates_per_step: Annotated[float, Meta(gt=0, le=256)] = 1.0
    first_update: Whole = 400  # steps that are collected before it


class OffPolicyLoop(OnlineLoop):
    learner: OffPolicyLearner

    def __init__(self, settings: Replaying, replay: Replay, *online: Any) -> None:
        """`online` are the arguments of an `OnlineLoop`. Its `feed` gets minibatches, `[update, row]`."""
        super().__init__(*online)
        self.settings, self.replay = settings, replay
        self.updates = math.ceil(settings.updates_per_step * self.chunk)

    def snapshot(self) -> Tree:
        return super().snapshot() | {"replay": self.replay.rows}

    def restore(self, snapshot: Tree) -> None:
        super().restore(snapshot)
        self.replay = Replay(self.settings.capacity, snapshot["replay"])

    def _run_chunk(self, limit: int, rng: np.random.Generator, key_bits: Any) -> tuple[Tree, Metrics, int]:
        state, batch = self._collect(limit, rng)
        self.replay.add(batch := on_host(batch))
        steps, first = int(batch.valid.sum()), max(self.settings.first_update, 1)
        if (total := self.steps + steps) < first:
            return state, {}, steps
        if self.steps < first or _stage(total) > _stage(self.steps):
            most = min(CALIBRATION_ROWS, max(CALIBRATION_CELLS // batch.observation.shape[-1], 64))
            sample = Batch(*(column[:: 1 + len(self.replay) // most] for column in self.replay.rows))
            state = self.learner.calibrated(state, sample)
        minibatches = self.feed(self.replay.draw(rng, self.updates, self.settings.minibatch), rng)
        state, metrics = updates(
            self.learner, state, minibatches, math.ceil(self.updates * steps / self.chunk), key_bits
        )
        return state, metrics, steps


def _stage(steps: int) -> int:
    return int(math.log(steps, CALIBRATION_GROWTH))
