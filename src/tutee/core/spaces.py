"""What observations and actions look like, as values that hash and serialise.

Inside tutee every value is one flat *row* of numbers; `tutee.core.rows` converts.
"""

import math
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

UNBOUNDED = float(np.finfo(np.float32).max)  # JSON has no infinity
SMALLEST_IMAGE_SIDE = 8


class Box(Struct, frozen=True, tag="box", cache_hash=True):
    """Real numbers. A bound has one entry for each element, or one for all of them."""

    shape: tuple[int, ...]
    low: tuple[float, ...] = (-UNBOUNDED,)
    high: tuple[float, ...] = (UNBOUNDED,)
    dtype: str = "float32"
    names: tuple[str, ...] = ()  # of its entries
    key: str = ""  # of the one column that held them all

    @property
    def channel_axis(self) -> int:
        return 0 if len(self.shape) == 3 and self.shape[0] <= 4 < self.shape[2] else 2

    @property
    def is_image(self) -> bool:
        sides = [size for axis, size in enumerate(self.shape) if axis != self.channel_axis]
        pictorial = len(self.shape) == 3 or (len(self.shape) == 2 and self.dtype == "uint8")
        return pictorial and min(sides) >= SMALLEST_IMAGE_SIDE


class Choice(Struct, frozen=True, tag="choice", cache_hash=True):
    """One of several options. A row holds its entry in `values`; `labels` are their texts, if any."""

    values: tuple[int, ...]
    labels: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return ()


class Group(Struct, frozen=True, tag="group", cache_hash=True):
    """Several spaces side by side, which the user sees as a dict, a tuple or one array."""

    form: Literal["dict", "tuple", "array"]
    keys: tuple[str, ...]
    parts: tuple["Box | Choice | Group", ...]
    shape: tuple[int, ...] = ()
    dtype: str = "float32"


Space = Box | Choice | Group


class Leaf(NamedTuple):
    """A box or a choice, with its dotted name and its place in the row."""

    name: str
    space: Box | Choice
    span: slice


@cache
def width(space: Space) -> int:
    return sum(map(width, space.parts)) if isinstance(space, Group) else math.prod(space.shape)


@cache
def leaves(space: Space, name: str = "", start: int = 0) -> tuple[Leaf, ...]:
    if not isinstance(space, Group):
        return (Leaf(name, space, slice(start, start + width(space))),)
    found: list[Leaf] = []
    for key, part in zip(space.keys, space.parts, strict=True):
        found += leaves(part, f"{name}.{key}" if name else key, start)
        start += width(part)
    return tuple(found)


@cache
def choice_leaves(space: Space, name: str = "") -> tuple[tuple[str, Choice, slice], ...]:
    return tuple((path, part, span) for path, part, span in leaves(space, name) if isinstance(part, Choice))


def is_image(space: Space) -> bool:
    return isinstance(space, Box) and space.is_image


def holds_image(space: Space) -> bool:
    return any(is_image(leaf.space) for leaf in leaves(space))


def array_shape(space: Space) -> tuple[int, ...]:
    """The shape of one value given as a single array."""
    return (width(space),) if isinstance(space, Group) and space.form != "array" else space.shape


def row_dtype(space: Space) -> np.dtype:
    """Bytes if the space holds nothing else, which makes images four times smaller."""
    only_bytes = all(isinstance(leaf.space, Box) and leaf.space.dtype == "uint8" for leaf in leaves(space))
    return np.dtype(np.uint8 if only_bytes else np.float32)


@cache
def column_names(space: Space, role: str) -> tuple[str, ...]:
    """A name for each entry of a row; `role` names the entries that have none of their own."""
    names: list[str] = []
    for name, part, _ in leaves(space):
        if isinstance(part, Box) and part.names:
            names += part.names
        elif part.shape:
            names += (f"{name or role}_{index}" for index in range(width(part)))
        else:
            names.append(name or role)
    return tuple(names)


@cache
def bounds(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest row."""
    low, high = np.empty((2, width(space)), np.float32)
    for _, part, span in leaves(space):
        low[span], high[span] = (part.low, part.high) if isinstance(part, Box) else (min(part.values), max(part.values))
    return low, high


def real_columns(space: Space) -> np.ndarray:
    """Which entries of a row belong to a box."""
    parts = [leaf.space for leaf in leaves(space)]
    return np.repeat([isinstance(part, Box) for part in parts], [width(part) for part in parts])


def box(shape: tuple[int, ...], low: np.ndarray, high: np.ndarray, dtype: str = "float32") -> Box:
    """A box from arrays of bounds, which may be infinite."""

    def compact(bound: np.ndarray) -> tuple[float, ...]:
        flat = np.clip(np.ravel(bound).astype(float), -UNBOUNDED, UNBOUNDED)
        return tuple((flat[:1] if (flat == flat[0]).all() else flat).tolist())

    return Box(shape, compact(low), compact(high), dtype)


def choices(options: list[Choice], shape: tuple[int, ...], dtype: str = "int64") -> Group:
    """An array of choices, like Gymnasium's MultiDiscrete."""
    return Group("array", tuple(map(str, range(len(options)))), tuple(options), shape, dtype)
