"""Observations that are written as whole numbers, but name states and not quantities."""

import numpy as np

from tutee.core.spaces import Box, Choice, Group, Space, bounds, choice_leaves, real_columns, width
from tutee.data.dataset import Dataset

MOST_LEVELS, MOST_TABULAR_LEVELS = 100, 256  # of one column, and of all together


def with_states(data: Dataset) -> Space:
    """The observations' columns, where those with a few whole values have become choices."""
    declared = {span.start: part for _, part, span in choice_leaves(data.observation_space)}
    parts: list[Box | Choice] = []
    for index in range(width(data.observation_space)):
        seen = [rows[:, index] for rows in (data.observations, data.next_observations) if rows is not None]
        levels = np.unique(np.concatenate(seen)) if all((one == np.round(one)).all() for one in seen) else ()
        own = Choice(tuple(map(int, levels))) if 0 < len(levels) <= MOST_LEVELS else Box((1,))
        parts.append(declared.get(index, own))
    return _side_by_side(parts)


def tabular_view(space: Space, data: Dataset | None) -> Space:
    """The same rows as choices, if all their columns together have only a few whole values."""
    if not isinstance(space, Box) or width(space) > MOST_TABULAR_LEVELS:
        return space
    low, high = (bound.astype(float) for bound in bounds(space))
    if np.dtype(space.dtype).kind in "iu" and (high - low + 1).sum() <= MOST_TABULAR_LEVELS:
        return _side_by_side([Choice(tuple(range(int(a), int(b) + 1))) for a, b in zip(low, high, strict=True)])
    if data is None or real_columns(view := with_states(data)).any():
        return space
    return view if sum(len(part.values) for _, part, _ in choice_leaves(view)) <= MOST_TABULAR_LEVELS else space


def _side_by_side(parts: list[Box | Choice]) -> Space:
    return Group("tuple", tuple(map(str, range(len(parts)))), tuple(parts))
