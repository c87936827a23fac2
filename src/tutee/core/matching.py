"""Whether the rows of one space can serve as the rows of another."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np

from tutee.core.errors import InputError, listing
from tutee.core.names import simplified, without_stem
from tutee.core.spaces import Group, Space, array_shape, column_names, leaves, width


def column_order(given: Space, wanted: Space, role: str, giver: str, taker: str) -> np.ndarray | None:
    """The columns of `given` in the order of `wanted`, or None if they are in it already.

    Columns match by name where both sides have the same names, and otherwise by position.
    """
    shapes = array_shape(given), array_shape(wanted)
    if width(given) != width(wanted) or (min(map(len, shapes)) > 1 and shapes[0] != shapes[1]):
        raise InputError(
            f"{giver} has {role}s of shape {shapes[0]}, but {taker} has shape {shapes[1]}. Check that they belong "
            "together; --env-arg sets an environment's options, and --obs and --action choose columns."
        )
    if given == wanted or not any(isinstance(space, Group) or getattr(space, "names", ()) for space in (given, wanted)):
        return None
    ours, theirs = _names(given, wanted, role), _names(wanted, given, role)
    places = {name: place for place, name in enumerate(ours)}
    if ours == theirs:
        return None
    if len(places) == len(ours) and places.keys() == set(theirs):
        return np.array([places[name] for name in theirs])
    is_named = [not all(name.isdigit() for name in names) for names in (ours, theirs)]
    if all(is_named) and any(_is_dict(space) and len(leaves(space)) > 1 for space in (given, wanted)):
        raise InputError(
            f"{giver} has the {role}s {listing(ours)}, but {taker} has {listing(theirs)}. Start each column's "
            "name with its part's name, or number the columns in that order."
        )
    return None


def _is_dict(space: Space) -> bool:
    return isinstance(space, Group) and space.form == "dict"


def _part_name(key: str) -> str:
    return without_stem(key) or simplified(key)  # a part may be called just `state`


def _names(space: Space, other: Space, role: str) -> list[str]:
    """Names to match by. Against a dict, `pos_x` and `pos_y` are the entries 0 and 1 of its part `pos`."""
    if _is_dict(space):
        sized = [(_part_name(name), width(part)) for name, part, _ in leaves(space)]
    else:
        sized = [(without_stem(name), 1) for name in column_names(space, role)]
    parts = sorted((_part_name(leaf.name) for leaf in leaves(other) if _is_dict(other)), key=len, reverse=True)
    counters: dict[str, Iterator[int]] = defaultdict(count)
    names = []
    for name, size in sized:
        part = next((part for part in parts if re.match(rf"{part}(_|\d|$)", name)), name if _is_dict(space) else None)
        names += [name if part is None else f"{part}_{next(counters[part])}" for _ in range(size)]
    return names
