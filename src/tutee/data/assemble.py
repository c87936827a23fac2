"""Tables to one checked dataset."""

from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from tutee.core.errors import InputError, listing
from tutee.core.memory import require_memory
from tutee.core.names import without_stem
from tutee.core.spaces import Box, Choice, Space, row_dtype, width
from tutee.data.checks import suspicions
from tutee.data.conform import with_spaces
from tutee.data.dataset import Dataset, objective_fields
from tutee.data.encoding import as_rows, categories, column_space, joined, joint_space
from tutee.data.recording import Recording, load_recording
from tutee.data.roles import Selection, assign_roles, objective_name
from tutee.data.table import Table, Text

EPISODE_ROLES = {"episode", "first", "last", "truncated", "done"}


def assemble(tables: list[Table], selection: Selection) -> Dataset:
    first, roles = tables[0], [assign_roles(table, selection) for table in tables]
    used = zip(tables, roles, strict=True)
    size = sum(table.columns[name].size for table, own in used for names in own.values() for name in names)
    require_memory(size, first.source.name if len(tables) == 1 else f"The data in these {len(tables)} files")
    recordings = [load_recording(table, own, selection.shrink) for table, own in zip(tables, roles, strict=True)]
    warnings = [warning for table in tables for warning in table.warnings]
    shared = [role for role in recordings[0].values if all(role in one.values for one in recordings)]
    if any("reward" in one.values for one in recordings) and "reward" not in shared:
        without = next(one.source.name for one in recordings if "reward" not in one.values)
        warnings.append(f"{without} has no rewards, so those of the other files are not used.")
    if unread := sorted(first.optional.difference(roles[0]["observation"])):
        warnings.append(
            f"{first.source.name}: the videos {listing(unread)} were not read. To use them, name them in --obs."
        )
    columns = {role: _aligned(recordings, role) for role in shared}
    seen = [columns[role] for role in ("observation", "next observation") if role in columns]
    observation_space, observations = _encoded(seen, first, False, "continuous")
    absent = Box((0,)), [np.empty((len(observations[0]), 0), np.float32)]
    if actionless := not columns["action"]:
        warnings.append(f"{first.source.name} has no actions, so only imitation in a simulator can learn from it.")
    action_space, actions = absent if actionless else _encoded([columns["action"]], first, True, selection.action_type)
    counts = [len(one.endings.terminated) for one in recordings]
    chances: list[Any] = [one.propensities for one in recordings]
    role_of = {name: role for role, names in roles[0].items() for name in names}
    data = Dataset(
        observations=observations[0],
        actions=actions[0],
        terminated=np.concatenate([one.endings.terminated for one in recordings]),
        truncated=np.concatenate([one.endings.truncated for one in recordings]),
        observation_space=observation_space,
        action_space=action_space,
        **_rewards(columns.get("reward", {})),
        next_observations=observations[1] if len(seen) > 1 else None,
        propensities=None if any(one is None for one in chances) else np.concatenate(chances, dtype=np.float32),
        format="+".join(dict.fromkeys(table.format for table in tables)),
        sources=tuple(
            one.source._replace(first=at) for one, at in zip(recordings, accumulate([0, *counts]), strict=False)
        ),
        columns={name: role_of.get(name, "unused") for name in first.columns},
        marks_terminations=all(own.keys() & {"terminated", "done"} for own in roles),
        marks_timeouts=all(own.keys() & EPISODE_ROLES for own in roles),
        flags_timeouts=any(one.endings.flags_timeouts for one in recordings),
        warnings=tuple(warnings),
    )
    if first.spaces:
        data = with_spaces(data, *first.spaces, "its own metadata")
    return replace(data, warnings=(*data.warnings, *suspicions(data)))


def _rewards(columns: dict[str, list[Any]]) -> dict[str, Any]:
    """Several columns, or one of vectors, are objectives."""
    arrays = {objective_name(name): joined(name, pieces).astype(np.float32) for name, pieces in columns.items()}
    if sum(array.size // len(array) for array in arrays.values()) < 2:
        return {"rewards": next(iter(arrays.values()), None)}
    names = [
        name if array.ndim == 1 else f"{'objective' if name == 'reward' else name}_{index}"
        for name, array in arrays.items()
        for index in range(array.size // len(array))
    ]
    return objective_fields(names, np.column_stack(list(arrays.values())))


def _aligned(recordings: list[Recording], role: str) -> dict[str, list[Any]]:
    """Each column's pieces, one from each file. Columns match by name."""
    first = recordings[0]
    pieces: dict[str, list[Any]] = {name: [] for name in first.values[role]}
    for recording in recordings:
        own = recording.values.pop(role)
        spelled = {without_stem(name): name for name in own}
        if (
            role not in ("observation", "action") and len(own) == len(pieces) == 1
        ):  # rewards and successors go by many names
            spelled = dict.fromkeys(map(without_stem, pieces), next(iter(own)))
        names = [name if name in own else spelled.get(without_stem(name)) for name in pieces]
        if len(own) != len(pieces) or None in names:
            raise InputError(
                f"{recording.source.name} has the {role} columns {listing(own)}, but {first.source.name} has "
                f"{listing(pieces)}. Read them apart, or name the columns that they share."
            )
        for column, name in zip(pieces.values(), names, strict=True):
            column.append(own[str(name)])
    return pieces


def _encoded(
    sets: list[dict[str, list[Any]]], table: Table, is_action: bool, action_type: str | None
) -> tuple[Space, list[np.ndarray]]:
    """One space for one or two sets of columns (observations and the next ones), and each set's rows."""
    parts: dict[str, Space] = {}
    arrays: list[list[np.ndarray]] = [[] for _ in sets]
    for names in zip(*map(list, sets), strict=True):
        pieces, name = [columns.pop(own) for columns, own in zip(sets, names, strict=True)], names[0]
        labels: Choice | None = None
        if all(isinstance(piece, Text) for files in pieces for piece in files):
            labels, coded = categories(name, [piece for files in pieces for piece in files])
            pieces = [coded[start : start + len(pieces[0])] for start in range(0, len(coded), len(pieces[0]))]
        for collected, files in zip(arrays, pieces, strict=True):
            collected.append(joined(name, files))
        if arrays[0][-1].shape != arrays[-1][-1].shape or not arrays[0][-1].size:
            raise InputError(f"{table.source.name}: {listing(dict.fromkeys(names))} must have one shape, not empty.")
        parts[name] = labels or column_space(arrays[0][-1], action_type)
    space = joint_space(parts, is_action, table.element_names)
    require_memory(len(arrays[0][0]) * width(space) * row_dtype(space).itemsize * len(sets) / 2, table.source.name)
    return space, [as_rows(arrays.pop(0), row_dtype(space)) for _ in sets]
