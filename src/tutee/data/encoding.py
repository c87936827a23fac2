"""Columns as a space and its flat rows."""

import re
from collections import Counter

import numpy as np

from tutee.core.errors import InputError
from tutee.core.names import ACTION_STEM, OBSERVATION_STEM, folded
from tutee.core.spaces import Box, Choice, Group, Space, choices
from tutee.data.table import Text, Values

MOST_CATEGORIES = 1000
MOST_INFERRED_OPTIONS = 100  # whole-number actions with more distinct values are quantities
FEWEST_ROWS_FOR_IDS = 100
BLOCK_ROWS = 4096


def categories(name: str, pieces: list[Text]) -> tuple[Choice, list[np.ndarray]]:
    """One set of labels for all pieces, sorted, each in its commonest spelling; and each piece's codes."""
    counts: Counter[str] = Counter()
    for codes, labels in pieces:
        counts.update(dict(zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True)))
    spellings = {folded(label): label for label, _ in reversed(counts.most_common())}
    if len(spellings) > MOST_CATEGORIES or len(spellings) == counts.total() >= FEWEST_ROWS_FOR_IDS:
        raise InputError(
            f"The column {name} holds {len(spellings):,} different texts, such as {next(iter(counts))[:60]!r}. "
            f"Categories must repeat, and number at most {MOST_CATEGORIES:,}. Leave it out, or make it a number."
        )
    order = {key: code for code, key in enumerate(sorted(spellings))}
    coded = [np.array([order[folded(label)] for label in labels], np.int32)[codes] for codes, labels in pieces]
    return Choice(tuple(range(len(order))), tuple(spellings[key] for key in order)), coded


def column_space(values: np.ndarray, action_type: str | None) -> Space:
    """Whole-number and boolean actions are choices among the values seen; all else is a quantity."""
    shape = values.shape[1:]
    if action_type == "discrete" or (action_type is None and values.dtype.kind in "biu"):
        seen = [np.unique(column) for column in values.reshape(len(values), -1).T]
        whole = all((options == np.round(options.astype(np.float32))).all() for options in seen)
        if whole and max(map(len, seen)) <= (MOST_CATEGORIES if action_type else MOST_INFERRED_OPTIONS):
            options = [Choice(tuple(map(int, column))) for column in seen]
            return options[0] if shape in ((), (1,)) else choices(options, shape)
        if action_type:
            raise InputError(
                f"Discrete actions must be text, or at most {MOST_CATEGORIES:,} different whole numbers below "
                "16 million. Leave --action-type out."
            )
    return Box(shape, (0.0,), (255.0,), "uint8") if values.dtype == np.uint8 and len(shape) > 1 else Box(shape)


def joint_space(parts: dict[str, Space], is_action: bool, element_names: dict[str, tuple[str, ...]]) -> Space:
    """Plain columns make one array with named entries; columns that hold arrays make a dict or a tuple."""
    names, spaces = tuple(parts), tuple(parts.values())
    first = spaces[0]
    if len(parts) == 1 and isinstance(first, Box) and first.shape:
        return Box(first.shape, first.low, first.high, first.dtype, element_names.get(names[0], ()), names[0])
    if len(parts) == 1 and (first.shape or (is_action and isinstance(first, Choice))):
        return first
    if any(space.shape for space in spaces):
        keys = tuple(re.sub(rf"^({OBSERVATION_STEM}|{ACTION_STEM})\.", "", name) for name in names)
        return Group("tuple" if keys == tuple(map(str, range(len(keys)))) else "dict", keys, spaces)
    options = [space for space in spaces if isinstance(space, Choice)]
    if not options:
        return Box((len(names),), names=names)
    dtype = (
        "object" if any(option.labels for option in options) else "int64" if len(options) == len(names) else "float32"
    )
    return Group("array", names, spaces, (len(names),), dtype)


def joined(name: str, pieces: list[Values]) -> np.ndarray:
    """One column of numbers from several files."""
    arrays = [piece for piece in pieces if not isinstance(piece, Text)]
    if len(arrays) < len(pieces) or len({array.shape[1:] for array in arrays}) > 1:
        kinds = {"text" if isinstance(piece, Text) else f"numbers of shape {piece.shape[1:]}" for piece in pieces}
        raise InputError(f"The column {name} differs between files: {' and '.join(sorted(kinds))}. Read them apart.")
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def as_rows(columns: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """Side by side. Going block by block keeps the strided writes in the cache."""
    flat = [column.reshape(len(column), -1) for column in columns]
    shape = len(flat[0]), sum(column.shape[1] for column in flat)
    if len(flat) == 1:
        return np.ascontiguousarray(flat[0], dtype)
    rows = np.empty(shape, dtype)
    for start in range(0, len(rows), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        np.concatenate([column[block] for column in flat], axis=1, out=rows[block], casting="unsafe")
    return rows
