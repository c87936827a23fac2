"""When a run ends by itself, and which of its policies it keeps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from tutee.core.settings import Count, NonNegative
from tutee.core.types import Tree


class Verdict(NamedTuple):
    loss: float  # lower is better
    metrics: dict[str, float]
    good_enough: bool = False


Judge = Callable[[Tree, int], Verdict]  # of a policy and the number of the check


def no_verdict(policy: Tree, check: int) -> Verdict:
    return Verdict(0.0, {})


class Standing(Struct, frozen=True):
    """The checks so far."""

    checks: int = 0
    best_loss: float | None = None
    gained_loss: float | None = None  # at the last gain that was larger than the tolerance
    gained_at: int = 0


@dataclass(frozen=True)
class FixedLength:
    """For a method with nothing to judge by: it runs to the end, and its last policy is its result."""

    max_steps: Count
    target_every: Count = 1000

    def as_stopping(self) -> "Stopping":
        return Stopping(self.target_every, self.target_every, 1, self.max_steps)


@dataclass(frozen=True)
class Stopping:
    check_every: Count
    target_every: Count  # takes its place when a target return is watched for
    patience: Count  # checks without a gain; a long run gets more
    max_steps: Count
    tolerance: NonNegative = 0.0  # a gain must exceed this share of the loss

    def after(self, standing: Standing, loss: float) -> Standing:
        checks, reference = standing.checks + 1, standing.gained_loss
        best = loss if standing.best_loss is None else min(loss, standing.best_loss)
        if reference is None or loss < reference - self.tolerance * abs(reference):
            return Standing(checks, best, loss, checks)
        return Standing(checks, best, reference, standing.gained_at)

    def last_check(self, standing: Standing) -> int:
        """The check at which the run ends unless it gains before."""
        return standing.gained_at + max(self.patience, standing.gained_at // 2)


class Rules(NamedTuple):
    stopping: Stopping
    judge: Judge
    stopwatch: bool
