"""Where episodes begin and end, from whichever markers a file has."""

from typing import NamedTuple

import numpy as np

from tutee.core.errors import InputError
from tutee.data.dataset import Source


class Endings(NamedTuple):
    terminated: np.ndarray
    truncated: np.ndarray
    ignored: np.ndarray  # rows whose end flag lies inside a marked episode
    flags_timeouts: bool = False


def episode_order(marks: dict[str, np.ndarray], source: Source) -> np.ndarray | None:
    """The rows sorted by episode and step, or None if they need no sorting."""
    if "episode" not in marks:
        return None
    episode, step = marks["episode"], marks.get("step")
    same = episode[1:] == episode[:-1]
    if ((episode[1:] > episode[:-1]) | (same if step is None else same & (step[1:] > step[:-1]))).all():
        return None
    order = np.argsort(episode, kind="stable") if step is None else np.lexsort((step, episode))
    if step is not None:
        repeats = np.flatnonzero((np.diff(episode[order]) == 0) & (np.diff(step[order]) == 0))
        if len(repeats):
            row = order[repeats[0] + 1]
            raise InputError(
                f"{source.place(row)}: step {step[row]} of episode {episode[row]} appears twice. Remove the repeat; "
                "if episode numbers start again, name every column that tells them apart with --episode."
            )
    return order


def find_endings(marks: dict[str, np.ndarray], count: int) -> Endings:
    """Episode markers decide where episodes end, and flags how. With no markers, the flags decide both."""
    never = np.zeros(count, bool)
    timed_out = marks.get("truncated", never)
    terminal = marks["terminated"] if "terminated" in marks else marks.get("done", never) & ~timed_out
    flagged = terminal | timed_out | marks.get("done", never)
    if marks.keys() == {"propensity"}:  # a log of separate decisions
        return Endings(~never, never, np.empty(0, int))
    ends = marks.get("last", never).copy()
    ends[-1] = True
    if "episode" in marks:
        ends[:-1] |= marks["episode"][1:] != marks["episode"][:-1]
    elif "step" in marks and _restarts(marks["step"]):
        ends[:-1] |= marks["step"][1:] <= marks["step"][:-1]
    if "first" in marks:
        ends[:-1] |= marks["first"][1:]
    if not marks.keys() & {"episode", "first", "last"}:
        ends |= flagged
    return Endings(ends & terminal, ends & ~terminal, np.flatnonzero(flagged & ~ends), bool(timed_out.any()))


def _restarts(step: np.ndarray) -> bool:
    """Whether a column only ever rises, or falls back to within one rise of its lowest value."""
    changes = np.diff(step.astype(np.int64))
    rises = changes[changes > 0]
    return bool(len(rises) and (step[1:][changes <= 0] < step.min() + np.median(rises)).all())
