"""Runs a loop's chunks, and between them checks, logs and saves."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tutee.core.types import Tree
from tutee.loops.loop import Loop
from tutee.loops.stopping import Judge, Standing, Stopping

SAVE_EVERY_SECONDS = 5.0
LOG_GROWTH = 1.01  # a row is logged once the steps have grown by this factor, so long logs stay small
Row = dict[str, Any]  # numbers; a stored NaN comes back as None


class Progress(Struct, frozen=True):
    steps: int = 0
    seconds: float = 0.0
    budget: int | None = None  # a fixed number of steps, which turns self-stopping off
    ended: str | None = None  # why, once it has
    standing: Standing = Standing()


class Checkpoint(NamedTuple):
    """`state` is from the last whole chunk. A short chunk that meets a budget moves only `policy`,
    so that a resumed run repeats it in full and equals a run that never stopped."""

    policy: Tree
    state: Tree
    progress: Progress
    metrics: tuple[Row, ...]


def first_checkpoint(loop: Loop, progress: Progress) -> Checkpoint:
    return Checkpoint(loop.policy(), {"loop": loop.snapshot(), "best": loop.policy()}, progress, ())


@dataclass(frozen=True)
class Driver:
    loop: Loop
    stopping: Stopping
    judge: Judge
    stopwatch: bool  # the judge only watches for a target: it neither picks a policy nor sees a plateau
    save: Callable[[Checkpoint], None]
    show: Callable[[int, int, Row], None]  # steps done, steps expected, and the newest metrics

    def run(self, checkpoint: Checkpoint) -> Checkpoint:
        """Go on from a checkpoint that the loop is at. However it ends, the last good one is saved."""
        origin, saved_at = time.perf_counter() - checkpoint.progress.seconds, time.perf_counter()
        checkpoint = checkpoint._replace(
            metrics=tuple(row for row in checkpoint.metrics if row["steps"] <= self.loop.steps)
        )
        try:
            while not checkpoint.progress.ended:
                checkpoint = self._advance(checkpoint, origin)
                self.show(self.loop.steps, self._expected_steps(checkpoint.progress), checkpoint.metrics[-1])
                if time.perf_counter() - saved_at > SAVE_EVERY_SECONDS:
                    self.save(checkpoint)
                    saved_at = time.perf_counter()
        finally:
            self.save(checkpoint)
        return checkpoint

    def _advance(self, checkpoint: Checkpoint, origin: float) -> Checkpoint:
        loop, (_, state, progress, metrics), before = self.loop, checkpoint, self.loop.steps
        limit = loop.chunk if progress.budget is None else progress.budget - before
        row, policy = loop.advance(limit), loop.policy()
        every = self.stopping.target_every if self.stopwatch else self.stopping.check_every
        if limit >= loop.chunk:
            state = state | {"loop": loop.snapshot()}
        standing, ended = progress.standing, None
        if loop.steps >= (progress.budget or self.stopping.max_steps):
            ended = "the steps asked for" if progress.budget else "max_steps"
        self_stopping = progress.budget is None and not self.stopwatch
        checked = (self_stopping or self.stopwatch) and (loop.steps // every > before // every or ended is not None)
        if checked:
            verdict = self.judge(policy, loop.steps // every)
            row |= verdict.metrics
            if self_stopping:
                standing = self.stopping.after(standing, verdict.loss)
                if verdict.loss == standing.best_loss or verdict.good_enough:
                    state = state | {"best": policy}
                if standing.checks >= self.stopping.last_check(standing):
                    ended = "no more progress"
            if verdict.good_enough:
                ended = "the target"
        if self_stopping and standing.checks:
            policy = state["best"]
        seconds = time.perf_counter() - origin
        if checked or ended or not metrics or loop.steps >= LOG_GROWTH * metrics[-1]["steps"]:
            metrics = (*metrics, {"steps": loop.steps, "seconds": round(seconds, 3), **row})
        progress = replace(progress, steps=loop.steps, seconds=seconds, ended=ended, standing=standing)
        return Checkpoint(policy, state, progress, metrics)

    def _expected_steps(self, progress: Progress) -> int:
        if progress.ended or progress.budget:
            return progress.steps if progress.ended else progress.budget or 0
        checks_left = self.stopping.last_check(progress.standing) - progress.standing.checks
        every = self.stopping.check_every
        return min(self.stopping.max_steps, (progress.steps // every + checks_left) * every)
