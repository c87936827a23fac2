"""A dataset in the spaces that an environment, a policy or its own file declares. Declared spaces win."""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from msgspec import structs

from tutee.core.errors import InputError, listing
from tutee.core.matching import column_order
from tutee.core.names import folded
from tutee.core.spaces import (
    UNBOUNDED,
    Box,
    Group,
    Space,
    bounds,
    choice_leaves,
    column_names,
    real_columns,
    row_dtype,
    width,
)
from tutee.data.dataset import Dataset

# Unclipped Gaussian policies overshoot their bounds by a few half-ranges; other units, by far more.
LARGEST_ACTION = 8.0
LARGEST_TYPICAL_ACTION = 3.0
STRAY_OBSERVATIONS = 0.01  # the share that may lie well outside the bounds


def conform(data: Dataset, observation_space: Space, action_space: Space, owner: str, limit: int | None) -> Dataset:
    """`limit` is the environment's step limit, which marks the timeouts that the file does not."""
    data = with_spaces(data, observation_space, action_space, owner)
    _check_observations(data, owner)
    if limit is None:
        return data
    at_limit = (data.ages + 1) % limit == 0
    timed_out = at_limit & (data.terminated | (not data.marks_timeouts))
    return replace(data, terminated=data.terminated & ~timed_out, truncated=data.truncated | timed_out)


def with_spaces(data: Dataset, observation_space: Space, action_space: Space, owner: str) -> Dataset:
    def converted(rows: Any, given: Space, wanted: Space, role: str) -> Any:
        return None if rows is None else _converted(data, rows, given, wanted, role, owner)

    seen = data.observation_space, observation_space, "observation"
    data = replace(
        data,
        observations=converted(data.observations, *seen),
        next_observations=converted(data.next_observations, *seen),
        observation_space=_with_names(observation_space, data.observation_space, "observation"),
    )
    if not data.has_actions:
        return data
    data = replace(
        data,
        actions=converted(data.actions, data.action_space, action_space, "action").astype(np.float32, copy=False),
        action_space=_with_names(action_space, data.action_space, "action"),
        warnings=tuple(warning for warning in data.warnings if "--action-type" not in warning),
    )
    return _clipped(data, owner)


def _with_names(space: Space, source: Space, role: str) -> Space:
    """So that `act` still takes the data's columns by name."""
    if isinstance(space, Box) and isinstance(source, Box) and not space.names and len(space.shape) == 1:
        return structs.replace(space, names=source.names, key=source.key)
    if not isinstance(space, Group) or space.form != "dict" or not getattr(source, "names", ()):
        return space
    order = column_order(source, space, role, "", "")
    names = iter(np.array(column_names(source, role))[slice(None) if order is None else order].tolist())
    groups = [tuple(islice(names, width(part))) for part in space.parts]
    parts = (
        structs.replace(part, names=own) if isinstance(part, Box) and len(part.shape) == 1 else part
        for part, own in zip(space.parts, groups, strict=True)
    )
    return structs.replace(space, parts=tuple(parts))


def _converted(data: Dataset, rows: np.ndarray, given: Space, wanted: Space, role: str, owner: str) -> np.ndarray:
    order = column_order(given, wanted, role, data.name, owner)
    texts = {span.start: part.labels for _, part, span in choice_leaves(given) if part.labels}
    if order is not None or texts:
        order = np.arange(rows.shape[1]) if order is None else order
        rows, texts = rows[:, order], {place: texts[old] for place, old in enumerate(order) if old in texts}
    for _, part, span in choice_leaves(wanted):
        column, labels = rows[:, span.start], texts.pop(span.start, ()) if part.labels else ()
        codes = {folded(label): code for code, label in enumerate(part.labels)}
        values = np.array([codes.get(folded(label), -1) for label in labels])[column.astype(int)] if labels else column
        if span.start not in texts and len(odd := np.flatnonzero(~np.isin(values, part.values))):
            found = labels[int(column[odd[0]])] if labels else f"{column[odd[0]]:g}"
            raise InputError(
                f"{data.place(odd[0])}, column {column_names(wanted, role)[span.start]}: {found} is not one of the "
                f"{role}s of {owner}, which are {listing(part.labels or part.values)}. "
                "Correct it, or check that the two belong together."
            )
        if labels:
            rows[:, span.start] = values
    if texts:
        raise InputError(
            f"{data.name} has text in its {role}s ({listing(next(iter(texts.values())), 5)}), but {owner} has "
            "numbers. Replace each text with its number."
        )
    is_bytes = row_dtype(wanted) == np.uint8
    if is_bytes and rows.dtype != np.uint8 and not np.array_equal(rows, np.clip(np.round(rows), 0, 255)):
        raise InputError(
            f"{owner} has {role}s of whole numbers from 0 to 255, but {data.name} has others. Rescale them."
        )
    return rows.astype(row_dtype(wanted), copy=False)


def _out_of_range(data: Dataset, rows: np.ndarray, space: Space, role: str, column: int, owner: str) -> InputError:
    low, high = (bound[column] for bound in bounds(space))
    values = rows[:, column]
    worst = int(np.maximum(low - values, values - high).argmax())
    return InputError(
        f"{data.place(worst)}, column {column_names(space, role)[column]}: it ranges from {values.min():.4g} to "
        f"{values.max():.4g}, but the bounds in {owner} are {low:.4g} to {high:.4g}. Convert the {role}s to its "
        "units, or check that the data comes from that environment."
    )


def _half_ranges(space: Space) -> np.ndarray:
    """One where a column is fixed or has no two bounds."""
    low, high = (bound.astype(float) for bound in bounds(space))
    return np.where((low > -UNBOUNDED) & (high < UNBOUNDED) & (high > low), (high - low) / 2, 1.0)


def overshoot(space: Space, rows: np.ndarray) -> np.ndarray:
    """How far each value lies beyond its bounds, in half-ranges."""
    return np.abs(rows - np.clip(rows, *bounds(space))) / _half_ranges(space).astype(np.float32)


def _clipped(data: Dataset, owner: str) -> Dataset:
    clipped = np.clip(data.actions, *bounds(data.action_space))
    if np.array_equal(clipped, data.actions):
        return data
    excess = overshoot(data.action_space, data.actions)
    reach = np.where(excess > 0, 1 + excess, 0)
    wild = (reach.max(0) > LARGEST_ACTION) | (np.sqrt((reach**2).mean(0)) > LARGEST_TYPICAL_ACTION)
    if wild.any():
        raise _out_of_range(data, data.actions, data.action_space, "action", int(wild.argmax()), owner)
    share = (excess > 1e-5).mean()
    note = f"{100 * share:.2g}% of the action values lie outside the bounds in {owner}, and were clipped to them."
    return replace(data, actions=clipped, warnings=data.warnings + (note,) * bool(share))


def _check_observations(data: Dataset, owner: str) -> None:
    """Some simulators stray a little from their own bounds, so only a wide and common miss is refused."""
    space = data.observation_space
    sample = data.observations[:: 1 + data.observations.size // 10_000_000]
    (low, high), margin = bounds(space), 0.2 * _half_ranges(space)
    strays = ((sample < low - margin) | (sample > high + margin)).mean(0) * real_columns(space)
    if strays.max() > STRAY_OBSERVATIONS:
        raise _out_of_range(data, data.observations, space, "observation", int(strays.argmax()), owner)
