"""Whether the rows of one space can serve as the rows of another."""

import numpy as np

from tutee.core.errors import InputError, listing
from tutee.core.names import without_stem
from tutee.core.spaces import Group, Space, array_shape, column_names, width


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
    ours, theirs = ([without_stem(name) for name in column_names(space, role)] for space in (given, wanted))
    places = {name: place for place, name in enumerate(ours)}
    if ours != theirs and len(places) == len(ours) and places.keys() == set(theirs):
        return np.array([places[name] for name in theirs])
    if (
        ours != theirs
        and isinstance(given, Group)
        and isinstance(wanted, Group)
        and given.form == wanted.form == "dict"
    ):
        raise InputError(
            f"{giver} has the {role} parts {listing(given.keys)}, but {taker} has {listing(wanted.keys)}. "
            "Give them the same names and shapes."
        )
    return None
