"""One table's used columns: loaded, checked, and in episode order."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tutee.core.errors import InputError
from tutee.core.names import folded, natural_key
from tutee.data.dataset import Source
from tutee.data.episodes import Endings, episode_order, find_endings
from tutee.data.table import CellError, Table, Text, Values

LARGEST_VALUE = 1e30
STEP_ROLES = ("observation", "action", "next observation", "reward")
FLAG_ROLES = ("first", "last", "terminated", "truncated", "done")
_TRUTH = {"yes": 1, "y": 1, "t": 1, "true": 1, "no": 0, "n": 0, "f": 0, "false": 0}


@dataclass
class Recording:
    source: Source
    values: dict[str, dict[str, Values]]  # by role, then by column
    endings: Endings
    propensities: np.ndarray | None


def load_recording(table: Table, roles: dict[str, list[str]], shrink: int) -> Recording:
    if "step" in roles and not _counts_steps(table, roles["step"][0]):
        del roles["step"]
    if "propensity" in roles and not _holds_chances(table, roles["propensity"][0]):
        del roles["propensity"]
    marks = {role: _marks(table, role, names) for role, names in roles.items() if role not in STEP_ROLES}
    values = {
        role: {name: _load(table, name, role, marks, shrink) for name in roles[role]}
        for role in STEP_ROLES
        if role in roles
    }
    counted = next(role for role in ("action", "reward", "terminated", "done", "observation") if roles.get(role))
    count = len(marks[counted]) if counted in marks else length(values[counted][roles[counted][0]])
    if not count:
        raise InputError(f"{table.source.name} has no rows of data. Check that the recording was saved.")
    seen = values["observation"]
    if "next observation" not in values and all(length(column) == count + 1 for column in seen.values()):
        values["next observation"] = {name: _rows(column, slice(1, None)) for name, column in seen.items()}
        values["observation"] = {name: _rows(column, slice(-1)) for name, column in seen.items()}
    lengths = {name: length(column) for columns in values.values() for name, column in columns.items()}
    for name, rows in (lengths | {roles[role][0]: len(column) for role, column in marks.items()}).items():
        if rows != count:
            raise InputError(
                f"{table.source.name}: {name} has {rows:,} rows, but {roles[counted][0]} has {count:,}. "
                "Each needs one row for each step."
            )
    source = table.source
    if (order := episode_order(marks, source)) is not None:
        marks = {role: column[order] for role, column in marks.items()}
        for columns in values.values():
            for name, column in columns.items():
                columns[name] = _rows(column, order)
        source = source._replace(rows=order if source.rows is None else source.rows[order])
    endings = find_endings(marks, count)
    if len(endings.ignored) and not table.repeats_flags:
        table.warnings.append(
            f"{source.place(endings.ignored[0])}: an end flag is set inside an episode ({len(endings.ignored):,} in "
            "all). The episode markers were followed; if the flags are right, remove the markers."
        )
    return Recording(source, values, endings, marks.get("propensity"))


def length(column: Values) -> int:
    return len(column.codes if isinstance(column, Text) else column)


def _counts_steps(table: Table, name: str) -> bool:
    """`t` may be a temperature, `frame` a coordinate frame, and `time_step` a duration."""
    try:
        values = table.columns[name].load()
    except CellError:
        return True  # reported when it is loaded
    if isinstance(values, Text) or values.dtype.kind not in "iuf":
        return False
    return bool((values == np.round(values)).all() and (len(values) == 1 or values.min() < values.max()))


def _holds_chances(table: Table, name: str) -> bool:
    """`action_prob` may also be empty, or hold the chance of every option."""
    if "prob" not in name.lower():
        return True
    try:
        _cleaned(table.columns[name].load(), "propensity", 1)
    except CellError:
        return False
    return True


def _rows(column: Values, rows: Any) -> Values:
    return column._replace(codes=column.codes[rows]) if isinstance(column, Text) else column[rows]


def _load(table: Table, name: str, role: str, marks: dict[str, np.ndarray], shrink: int = 1) -> Values:
    """Optional columns are videos, which their reader shrinks as it decodes them."""
    try:
        return _cleaned(table.columns[name].load(), role, 1 if name in table.optional else shrink)
    except CellError as error:
        episode = _episode_at(error.row, marks)
        raise InputError(f"{table.source.place(error.row, episode)}, column {name}: {error.problem}.") from None


def _episode_at(row: int, marks: dict[str, np.ndarray]) -> int | None:
    """For messages: the number of the episode that an unsorted row is in."""
    if not marks or any(len(column) <= row for column in marks.values()):
        return None
    if "episode" in marks:
        return int(marks["episode"][row])
    ends = find_endings({role: column[: row + 1] for role, column in marks.items()}, row + 1)
    return int((ends.terminated | ends.truncated)[:row].sum())


def _cleaned(values: Values, role: str, shrink: int) -> Values:
    if isinstance(values, np.ndarray) and values.dtype.kind not in "biuf":
        from tutee.data.formats.arrow import as_arrow, to_values

        cells = values[:, 0] if values.shape[1:] == (1,) else values
        is_bytes = cells.dtype.kind == "S" or isinstance(next(iter(cells), None), bytes)
        values = to_values(as_arrow((cells.astype(str) if is_bytes else cells).tolist()))
    if isinstance(values, Text):
        if role in FLAG_ROLES and all(folded(label) in _TRUTH for label in values.labels):
            return np.array([_TRUTH[folded(label)] for label in values.labels], bool)[values.codes]
        if role not in ("observation", "action", "next observation", "episode"):
            raise CellError(0, f"a {role} column needs numbers, not {values.labels[values.codes[0]]!r}. Correct it")
        return values
    if (
        values.dtype.kind == "f"
        and values.size
        and not -LARGEST_VALUE < float(values.min()) <= float(values.max()) < LARGEST_VALUE
    ):
        cell = tuple(np.argwhere(~(np.abs(values.astype(float)) < LARGEST_VALUE))[0])
        entry = f" (entry {', '.join(map(str, cell[1:]))})" if cell[1:] else ""
        raise CellError(cell[0], f"{values[cell]}{entry} is not a usable number. Correct it, or remove the row")
    is_vector_reward = role == "reward" and values.ndim == 2 and values.shape[1] > 1
    if role not in ("observation", "action", "next observation") and not is_vector_reward:
        if values.size != len(values):
            raise CellError(0, f"a {role} column needs one value in each row, not {values.shape[1:]}. Use another")
        values = values.ravel()
        if role in FLAG_ROLES and len(odd := np.flatnonzero((values != 0) & (values != 1))):
            raise CellError(odd[0], f"a flag must be true, false, 1 or 0, not {values[odd[0]]}. Correct it")
    if values.dtype == np.uint8 and values.ndim == 4 and shrink > 1:
        return values[:, :, ::shrink, ::shrink] if values.shape[1] <= 4 else values[:, ::shrink, ::shrink]
    return values.astype(np.float32) if values.dtype == np.float64 and role in STEP_ROLES else values


def _marks(table: Table, role: str, names: list[str]) -> np.ndarray:
    """A column that orders or ends episodes, as numbers. Several episode columns make one key."""
    columns = []
    for name in names:
        values = _load(table, name, role, {})
        if isinstance(values, Text):
            ranks = {key: rank for rank, key in enumerate(sorted({*map(folded, values.labels)}, key=natural_key))}
            values = np.array([ranks[folded(label)] for label in values.labels])[values.codes]
        columns.append(values.astype(bool) if role in FLAG_ROLES else values)
    return columns[0] if len(columns) == 1 else np.unique(np.stack(columns, 1), axis=0, return_inverse=True)[1]
