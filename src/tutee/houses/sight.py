"""What the camera sees: a fan of rays across the floor, each with a vertical field of view."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.types import Array
from tutee.houses.house import WALL
from tutee.houses.scenes import CAMERA, unpacked

RAYS, FIELD = 24, np.radians(90)
HALF_HEIGHT, TILT = np.radians(30), np.radians(30)
STRIDE, SAMPLES = 0.2, 25  # shorter than a cell, so that no ray passes through a wall
RANGE = STRIDE * SAMPLES
BEARINGS = np.linspace(FIELD / 2, -FIELD / 2, RAYS, dtype=np.float32)  # from left to right


class View(NamedTuple):
    """One entry for each ray."""

    depth: Array  # to the first obstacle, at most RANGE
    thing: Array  # the number of the first thing in sight, or 0
    target: Array  # the distance to the first target in sight, or infinity


def look(
    cells_at: Callable[[Array, Array], Array], place: Array, angle: Array, pitch: Array, first_target: Array
) -> View:
    """`pitch` is −1, 0 or 1. Things numbered from `first_target` on are targets.

    A thing is in sight if part of it lies within the field of view, and above the line over all nearer obstacles.
    """
    across, along = jnp.cos(angle + BEARINGS), jnp.sin(angle + BEARINGS)
    lowest, highest = jnp.tan(pitch * TILT - HALF_HEIGHT), jnp.tan(pitch * TILT + HALF_HEIGHT)

    def advance(carry: tuple[View, Array], distance: Array) -> tuple[tuple[View, Array], None]:
        view, horizon = carry
        height, bottom, top, number = unpacked(cells_at(place[0] + distance * across, place[1] + distance * along))
        seen = (number > 0) & (top - CAMERA >= horizon * distance) & (bottom - CAMERA <= highest * distance)
        seen &= horizon <= highest
        view = View(
            jnp.where(height > 0, jnp.minimum(view.depth, distance), view.depth),
            jnp.where(seen & (view.thing == 0), number, view.thing),
            jnp.where(seen & (number >= first_target), jnp.minimum(view.target, distance), view.target),
        )
        slope = jnp.where(height >= WALL - 0.05, jnp.inf, (height - CAMERA) / distance)
        return (view, jnp.maximum(horizon, slope)), None

    first = View(jnp.full(RAYS, RANGE), jnp.zeros(RAYS, int), jnp.full(RAYS, jnp.inf))
    distances = STRIDE * np.arange(1, SAMPLES + 1, dtype=np.float32)
    return jax.lax.scan(advance, (first, jnp.full(RAYS, lowest)), distances)[0][0]
