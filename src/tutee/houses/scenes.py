"""A house and a goal as the fixed arrays that compiled code reads. Distances are worked out here, once."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from tutee.core.types import Array
from tutee.houses.house import CELL, NOTHING, OTHER, House

CAMERA = 0.9  # its height
REACH = 1.0  # within which a visible target counts as found
HEIGHT_UNIT = 0.02  # heights are stored in a byte
MOST_THINGS = 127  # further ones still block the way, but are not seen
STARTS, NEAREST_START = 16, 1.5
WINDOW, CROWDED, WAIVED_WITHIN = 13, 55, 2.0  # safety: unreachable cells in a window, away from the target


class Scene(NamedTuple):
    """In a bank of scenes, each array has one more axis in front."""

    cells: Array  # four bytes: the obstacle's height, a thing's bottom and top, and that thing's number from 1
    categories: Array  # of each thing, by number
    things: Array  # how many there are
    goal: Array  # its category, or NOTHING
    distance: Array  # by the shortest path to where the goal is within reach
    crowding: Array  # the unreachable cells around each, where they count as unsafe
    floors: Array
    starts: Array  # [start, 2], in cells
    farthest: Array  # the longest straight distance from each start to a reachable cell


def make_scene(house: House, rng: np.random.Generator, seeks: bool, side: int) -> Scene | None:
    """With a random goal if `seeks`, on a grid `side` cells wide. None if the house offers no episode."""
    parts = ndimage.label(house.heights == 0)[0]
    if not parts.any():
        return None
    free = parts == 1 + np.bincount(parts.ravel())[1:].argmax()
    crowding = np.rint(ndimage.uniform_filter(np.float32(~free), WINDOW, mode="constant", cval=1) * WINDOW**2)
    crowding[crowding <= CROWDED] = 0
    goal, distance, starts = NOTHING, np.zeros(free.shape), np.argwhere(free)
    if seeks:
        for goal in rng.permutation(sorted({thing.category for thing in house.things} - {OTHER})).tolist():
            targets, distance = _way_to(house, goal, free)
            if len(starts := np.argwhere(np.isfinite(distance) & (distance >= NEAREST_START))):
                crowding[CELL * ndimage.distance_transform_edt(~targets) <= WAIVED_WITHIN] = 0
                break
        else:
            return None
    starts = rng.choice(starts, STARTS)
    cells, categories = _packed(house, goal)

    def padded(grid: np.ndarray, dtype: type) -> np.ndarray:
        return np.pad(grid, [(0, side - size) for size in grid.shape], mode="edge").astype(dtype)

    return Scene(
        padded(cells, np.int32),
        categories,
        np.int32(np.count_nonzero(categories != NOTHING)),
        np.int32(goal),
        padded(np.where(np.isfinite(distance), distance, 1e3), np.float32),
        padded(crowding, np.uint8),
        padded(house.floors, np.int8),
        starts.astype(np.int32),
        np.float32(CELL * np.linalg.norm(starts[:, None] - np.argwhere(free), axis=-1).max(1)),
    )


def path_lengths(passable: np.ndarray, sources: np.ndarray, limit: float = np.inf) -> np.ndarray:
    """Metres from each cell to the nearest source, by steps to the eight neighbours that cut no corner."""
    index, count = np.cumsum(passable).reshape(passable.shape) - 1, int(passable.sum())
    square = passable[1:, 1:] & passable[1:, :-1] & passable[:-1, 1:] & passable[:-1, :-1]
    links = [
        (index[1:], index[:-1], passable[1:] & passable[:-1], CELL),
        (index[:, 1:], index[:, :-1], passable[:, 1:] & passable[:, :-1], CELL),
        (index[1:, 1:], index[:-1, :-1], square, CELL * 2**0.5),
        (index[1:, :-1], index[:-1, 1:], square, CELL * 2**0.5),
    ]
    edges = [(first[joined], second[joined], np.full(joined.sum(), cost)) for first, second, joined, cost in links]
    rows, columns, costs = map(np.concatenate, zip(*edges, strict=True))
    graph, lengths = sparse.csr_array((costs, (rows, columns)), (count, count)), np.full(passable.shape, np.inf)
    if len(origins := index[sources & passable]):
        lengths[passable] = sparse.csgraph.dijkstra(graph, directed=False, indices=origins, min_only=True, limit=limit)
    return lengths


def _way_to(house: House, goal: int, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The goal's cells, and the distance to a free cell that has one within reach and in sight."""
    targets, near = np.zeros((2, *free.shape), bool)
    for thing in house.things:
        if thing.category == goal:
            own = np.zeros_like(free)
            own[thing.cells] = targets[thing.cells] = True
            near |= np.isfinite(path_lengths(own | (house.heights <= thing.top), own, REACH))
    return targets, path_lengths(free, near)


def _packed(house: House, goal: int) -> tuple[np.ndarray, np.ndarray]:
    """A cell shows one thing: the goal's kind before any other, and otherwise the last that was added."""
    things = sorted(house.things, key=lambda thing: thing.category == goal)[-MOST_THINGS:]
    shown, categories = np.zeros(house.heights.shape, np.int32), np.full(MOST_THINGS + 1, NOTHING, np.int8)
    for number, thing in enumerate(things, 1):
        shown[thing.cells] = (
            round(thing.bottom / HEIGHT_UNIT) << 8 | round(thing.top / HEIGHT_UNIT) << 16 | number << 24
        )
        categories[number] = thing.category
    return shown | np.ceil(house.heights / HEIGHT_UNIT - 1e-3).astype(np.int32), categories


def unpacked(cells: Array) -> tuple[Array, Array, Array, Array]:
    """The obstacle's height, and the thing's bottom, top and number."""
    height, bottom, top = (((cells >> shift) & 255) * np.float32(HEIGHT_UNIT) for shift in (0, 8, 16))
    return height, bottom, top, cells >> 24
