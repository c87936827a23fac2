"""What every reader gives: named columns of equal length, loaded only if they are used."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tutee.core.errors import InputError, listing
from tutee.core.spaces import Space
from tutee.data.dataset import Source


class Text(NamedTuple):
    """A text column, as indices into its distinct values."""

    codes: np.ndarray
    labels: list[str]


Values = np.ndarray | Text


class CellError(Exception):
    """A reader's complaint about one cell. Whoever knows the row's place and the column's name reports it."""

    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


class Column(NamedTuple):
    size: int  # bytes once loaded
    load: Callable[[], Values]


@dataclass
class Table:
    source: Source
    format: str
    columns: dict[str, Column]
    spaces: tuple[Space, Space] | None = None  # of observations and actions, where the file declares them
    element_names: dict[str, tuple[str, ...]] = field(default_factory=dict)  # inside vector columns
    optional: frozenset[str] = frozenset()  # columns that are used only when named
    repeats_flags: bool = False  # the format sets end flags inside episodes, where they mean nothing
    warnings: list[str] = field(default_factory=list)


def loaded_size(shape: Sequence[int], dtype: Any) -> int:
    return math.prod(shape) * (1 if dtype == np.uint8 else max(4, np.dtype(dtype).itemsize))


def array_column(array: Any) -> Column:
    """Of a NumPy array, or of anything with its `shape`, `dtype` and slicing."""
    return Column(loaded_size(array.shape, array.dtype), lambda: array[:])


def flattened(nested: Any, name: str = "") -> dict[str, Any]:
    """The leaves of nested mappings and tuples, by dotted name."""
    if not isinstance(nested, Mapping | tuple):
        return {name: nested}
    leaves: dict[str, Any] = {}
    for key, item in nested.items() if isinstance(nested, Mapping) else enumerate(nested):
        leaves |= flattened(item, f"{name}.{key}" if name else str(key))
    return leaves


def episode_columns(name: str, episodes: Mapping[str, Mapping[str, Any]], final_row: bool) -> dict[str, Column]:
    """Columns from a file that stores each episode's arrays apart, under `observations`, `actions`, ...

    With `final_row`, each episode also holds the observation after its last action.
    """
    if not episodes:
        raise InputError(f"{name} has no episodes. Check that the recording was saved.")
    keys, lengths = list(next(iter(episodes.values()))), []
    for label, episode in episodes.items():
        if missing := [key for key in keys if key not in episode]:
            raise InputError(f"{name}, {label} lacks {listing(missing)}. Record it again or remove it.")
        lengths.append(next((len(episode[key]) for key in keys if key.startswith("action")), 0))
        for key in keys:
            wanted = lengths[-1] + (final_row and key.startswith("observations"))
            if len(episode[key]) != wanted:
                raise InputError(
                    f"{name}, {label} has {lengths[-1]} actions and {len(episode[key])} {key}, but needs "
                    f"{wanted}. Record it again or remove it."
                )

    def join(key: str, rows: slice) -> np.ndarray:
        return np.concatenate([episode[key][rows] for episode in episodes.values()])

    ends = np.zeros(sum(lengths), bool)
    ends[np.cumsum([length for length in lengths if length], dtype=int) - 1] = True
    columns = {"is_last": array_column(ends)}
    for key in keys:
        size = sum(loaded_size(episode[key].shape, episode[key].dtype) for episode in episodes.values())
        shifted = final_row and key.startswith("observations")
        columns[key] = Column(size, partial(join, key, slice(None, -1 if shifted else None)))
        if shifted:
            columns[f"next_{key}"] = Column(size, partial(join, key, slice(1, None)))
    return columns
