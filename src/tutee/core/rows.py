"""Between values as the user has them and flat rows of numbers."""

from typing import Any

import numpy as np

from tutee.core.errors import InputError, listing
from tutee.core.names import folded, without_stem
from tutee.core.spaces import (
    UNBOUNDED,
    Box,
    Choice,
    Group,
    Space,
    array_shape,
    choice_leaves,
    column_names,
    width,
)

_NUMBER = Box(())


def to_rows(space: Space, value: Any, name: str = "") -> np.ndarray:
    """One value as `[width]`, or a batch as `[count, width]`."""
    if hasattr(value, "keys"):
        return _by_name(space, value)
    if isinstance(space, Group) and space.form == "tuple" and isinstance(value, tuple):
        if len(value) != len(space.parts):
            raise InputError(f"Expected a tuple of {len(space.parts)} parts, but got {len(value)}.")
        return _joined([to_rows(part, item) for part, item in zip(space.parts, value, strict=True)])
    shape = array_shape(space)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"Expected an array of shape {shape}. Of what reset returns, pass the first part.") from error
    if shape == (1,) and array.ndim < 2 and array.shape != shape:
        array = array[..., None]
    lead = array.ndim - len(shape)
    if lead not in (0, 1) or array.shape[lead:] != shape:
        raise InputError(f"Expected shape {shape}, or a batch of those, but got shape {array.shape}.")
    rows = array.reshape(*array.shape[:lead], width(space))
    is_text = rows.dtype.kind in "OUT" or (name and isinstance(space, Choice) and space.labels)
    return _coded(space, rows, name) if is_text else rows


def from_rows(space: Space, rows: np.ndarray, clip: bool = True) -> Any:
    """The inverse of `to_rows`. With `clip` the result belongs to the space, whatever the row held."""
    lead = rows.shape[:-1]
    if isinstance(space, Box):
        value = np.rint(rows) if np.dtype(space.dtype).kind != "f" else rows
        return (
            (np.minimum(np.maximum(value, space.low), space.high) if clip else value)
            .astype(space.dtype)
            .reshape(lead + space.shape)
        )
    if isinstance(space, Choice):
        codes = rows[..., 0].astype(np.int64)
        return np.array(space.labels, object)[codes] if space.labels else codes[()]
    if space.form == "array":
        table = rows.astype(space.dtype)
        for _, part, span in choice_leaves(space) if space.dtype == "object" else ():
            table[..., span.start] = from_rows(part, rows[..., span])
        return table.reshape(lead + space.shape)
    pieces = np.split(rows, np.cumsum([width(part) for part in space.parts[:-1]], dtype=int), axis=-1)
    values = [from_rows(part, piece, clip) for part, piece in zip(space.parts, pieces, strict=True)]
    return dict(zip(space.keys, values, strict=True)) if space.form == "dict" else tuple(values)


def _by_name(space: Space, value: Any) -> np.ndarray:
    """A dict, DataFrame or DataFrame row, whose other entries are ignored."""
    if isinstance(space, Box) and space.key in value:
        return to_rows(space, _stacked(value[space.key], space))
    if isinstance(space, Group):
        wanted = dict(zip(space.keys, space.parts, strict=True))
    elif isinstance(space, Box) and space.names:
        wanted = dict.fromkeys(space.names, _NUMBER)
    elif hasattr(value, "to_numpy"):
        return to_rows(space, value.to_numpy())
    else:
        raise InputError(f"The columns have no names here. Pass an array of shape {space.shape}.")
    given = {name: name for name in wanted if name in value}
    if len(given) < len(wanted):
        spelled = {without_stem(str(key)): key for key in value.keys()}  # noqa: SIM118 (a Series iterates values)
        given = {name: spelled[without_stem(name)] for name in wanted if without_stem(name) in spelled} | given
    spread = [name for name, part in wanted.items() if name not in given and isinstance(part, Box) and part.names]
    if missing := [name for name in wanted if name not in given and name not in spread]:
        raise InputError(f"Missing {listing(missing)}. Expected these names: {listing(wanted)}.")
    items = [_stacked(value[given[name]], part) if name in given else value for name, part in wanted.items()]
    if isinstance(space, Box) and all(isinstance(item, int | float) for item in items):
        return np.array(items)  # a control loop's usual call, several times faster than the general way
    return _joined([to_rows(part, item, name) for (name, part), item in zip(wanted.items(), items, strict=True)])


def _stacked(item: Any, space: Space) -> Any:
    """A DataFrame column as an array, also where each of its cells holds an array."""
    if not hasattr(item, "to_numpy"):
        return item
    cells = item.to_numpy()
    if not space.shape:
        return cells
    return np.stack(cells) if cells.dtype == object else cells[:, None]


def _joined(pieces: list[np.ndarray]) -> np.ndarray:
    if len({piece.shape[:-1] for piece in pieces}) > 1:
        raise InputError("The parts differ in batch size. Pass one value for each, or equally many.")
    return np.concatenate(pieces, axis=-1)


def _coded(space: Space, cells: np.ndarray, name: str) -> np.ndarray:
    """Rows that hold text, with each label replaced by its number."""
    cells = cells.astype(object)
    for column, part, span in choice_leaves(space, name):
        if part.labels:
            codes = {folded(label): code for code, label in enumerate(part.labels)}
            texts = [str(cell).strip() for cell in cells[..., span].flat]
            if unknown := [text for text in texts if folded(text) not in codes]:
                raise InputError(
                    f"{unknown[0]!r} is not a known {column or 'category'}. Use one of: {listing(part.labels)}."
                )
            cells[..., span] = np.reshape([codes[folded(text)] for text in texts], cells[..., span].shape)
    try:
        return cells.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected numbers: {error}.") from error


def check_observations(space: Space, rows: np.ndarray) -> None:
    """Refuses rows that a policy has no safe action for."""
    usable = np.abs(rows) <= UNBOUNDED
    for _, part, span in choice_leaves(space):
        usable[..., span] = (rows[..., span] == part.values).any(-1, keepdims=True)
    if not usable.all():
        cell = tuple(np.argwhere(~usable)[0])
        name = column_names(space, "observation")[cell[-1]]
        raise InputError(f"{name} is {rows[cell]}, which is not a usable value for it. Check where it comes from.")
