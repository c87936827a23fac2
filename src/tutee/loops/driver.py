"""Runs a loop's chunks, and between them checks, logs and saves."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tutee.core.errors import Stopped
from tutee.core.types import Tree
from tutee.loops.interrupts import dropped_interrupts
from tutee.loops.loop import Loop
from tutee.loops.stopping import Judge, Standing, Stopping, Verdict

SAVE_EVERY_SECONDS = 5.0
LOG_GROWTH = 1.01  # a row is logged once the steps have grown by this factor, so long logs stay small
Row = dict[str, Any]  # numbers; a stored NaN comes back as None


class Progress(Struct, frozen=True):
    steps: int = 0
    seconds: float = 0.0
    budget: int | None = None  # a fixed number of steps, which turns self-stopping off
    ended: str | None = None  # why, once it has
    standing: Standing = Standing()
    paused: bool = False  # it ended short of its own end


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
    stopwatch: bool  # the judge only watches: it neither picks a policy nor sees a plateau
    save: Callable[[Checkpoint], None]
    show: Callable[[int, int, Row], None]  # steps done, steps expected, and the newest metrics

    def run(self, checkpoint: Checkpoint) -> Checkpoint:
        """Go on from a checkpoint that the loop is at. However it ends, the last good one is saved."""
        origin, saved_at = time.perf_counter() - checkpoint.progress.seconds, time.perf_counter()
        checkpoint = checkpoint._replace(
            metrics=tuple(row for row in checkpoint.metrics if row["steps"] <= self.loop.steps)
        )
        try:
            with dropped_interrupts() as raise_dropped:
                while not checkpoint.progress.ended:
                    checkpoint = self._advance(checkpoint, origin)
                    raise_dropped()
                    self.show(self.loop.steps, self._expected_steps(checkpoint.progress), checkpoint.metrics[-1])
                    if time.perf_counter() - saved_at > SAVE_EVERY_SECONDS:
                        self.save(checkpoint)
                        saved_at = time.perf_counter()
        except Stopped as who:
            checkpoint = checkpoint._replace(progress=replace(checkpoint.progress, ended=str(who), paused=True))
        finally:
            self.save(checkpoint)
        return checkpoint

    def _advance(self, checkpoint: Checkpoint, origin: float) -> Checkpoint:
        loop, (_, state, progress, metrics), before = self.loop, checkpoint, self.loop.steps
        limit = loop.chunk if progress.budget is None else progress.budget - before
        row, policy = loop.advance(limit), loop.policy()
        if limit >= loop.chunk:
            state = state | {"loop": loop.snapshot()}
        if loop.steps >= (progress.budget or self.stopping.max_steps):
            progress = replace(progress, ended="the steps asked for" if progress.budget else "max_steps")
        self_stopping = progress.budget is None and not self.stopwatch
        every = self.stopping.target_every if self.stopwatch else self.stopping.check_every
        if checked := (self_stopping or self.stopwatch) and (loop.steps // every > before // every or progress.ended):
            verdict = self.judge(policy, loop.steps // every)
            row |= verdict.metrics
            progress = self._judged(progress, verdict, self_stopping)
            if verdict.good_enough or verdict.loss == progress.standing.best_loss:
                state = state | {"best": policy}
        if self_stopping and progress.standing.checks:
            policy = state["best"]
        progress = replace(progress, steps=loop.steps, seconds=time.perf_counter() - origin)
        if checked or progress.ended or not metrics or loop.steps >= LOG_GROWTH * metrics[-1]["steps"]:
            metrics = (*metrics, {"steps": loop.steps, "seconds": round(progress.seconds, 3), **row})
        return Checkpoint(policy, state, progress, metrics)

    def _judged(self, progress: Progress, verdict: Verdict, self_stopping: bool) -> Progress:
        if verdict.good_enough:
            return replace(progress, ended="the target")
        if not self_stopping:
            return progress
        standing = self.stopping.after(progress.standing, verdict.loss)
        stalled = standing.checks >= self.stopping.last_check(standing)
        return replace(progress, standing=standing, ended="no more progress" if stalled else progress.ended)

    def _expected_steps(self, progress: Progress) -> int:
        if progress.ended:
            return progress.steps
        if progress.budget:
            return progress.budget
        checks_left = self.stopping.last_check(progress.standing) - progress.standing.checks
        every = self.stopping.check_every
        return min(self.stopping.max_steps, (progress.steps // every + checks_left) * every)
