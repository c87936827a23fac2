"""Gymnasium's spaces as tutee's, and back."""

from typing import Any

import gymnasium as gym
import numpy as np

from tutee.core.errors import InputError
from tutee.core.spaces import Choice, Group, Space, box, choices

MOST_OPTIONS = 100_000


def from_gymnasium(space: Any) -> Space:
    match space:
        case gym.spaces.Box():
            return box(space.shape, space.low, space.high, str(space.dtype))
        case gym.spaces.Discrete():
            return _run_of(space.start, space.n)
        case gym.spaces.MultiDiscrete():
            options = [_run_of(*pair) for pair in zip(space.start.flat, space.nvec.flat, strict=True)]
            return choices(options, space.shape, str(space.dtype))
        case gym.spaces.MultiBinary():
            return choices([Choice((0, 1))] * int(np.prod(space.shape)), space.shape, "int8")
        case gym.spaces.Dict():
            return Group("dict", tuple(space.keys()), tuple(map(from_gymnasium, space.values())))
        case gym.spaces.Tuple():
            return Group("tuple", tuple(map(str, range(len(space)))), tuple(map(from_gymnasium, space)))
    raise InputError(
        f"tutee cannot use the space {space}. Wrap the environment so that it has Box, Discrete, "
        "MultiDiscrete or MultiBinary spaces, or a Dict or Tuple of those."
    )


def _run_of(start: Any, count: Any) -> Choice:
    if count > MOST_OPTIONS:
        raise InputError(f"A discrete space has {count:,} options; the limit is {MOST_OPTIONS:,}. Use a Box.")
    return Choice(tuple(range(int(start), int(start + count))))
