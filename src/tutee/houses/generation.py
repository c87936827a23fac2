"""Procedural houses: a rectangle cut into rooms, joined by doors, and furnished by room type."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from tutee.houses.house import CELL, ROOM_TYPES, House, Thing

MOST_ROOMS = 6
SIDE = 64  # cells; every house fits
ROOM_AREA = (18.0, 28.0)
NARROWEST_ROOM, DOOR, DOORWAY = 9, 4, 3  # cells; a doorway is kept clear on both sides
EXTRA_DOOR_CHANCE, ATTEMPTS = 0.25, 6
Room = tuple[slice, slice]


class Piece(NamedTuple):
    kind: str
    chance: float
    length: int  # cells along the wall
    depth: int
    height: float
    holds: tuple[str, ...] = ()  # each with even chance


_BIN, _PLANT = Piece("GarbageCan", 0.4, 1, 1, 0.3), Piece("HousePlant", 0.3, 2, 2, 0.9)
FURNITURE = {
    "LivingRoom": (
        Piece("Sofa", 0.9, 8, 4, 0.8, ("Pillow",)),
        Piece("DiningTable", 0.6, 6, 4, 0.75, ("Laptop", "Bowl", "Newspaper")),
        Piece("Chair", 0.6, 2, 2, 0.85),
        Piece("ShelvingUnit", 0.6, 4, 1, 1.5, ("Vase", "Statue")),
        Piece("BasketBall", 0.2, 1, 1, 0.25),
        _PLANT._replace(chance=0.6),
    ),
    "Kitchen": (
        Piece("CounterTop", 1.0, 9, 3, 0.9, ("Apple", "Mug", "Bowl", "Pan")),
        Piece("Fridge", 0.9, 3, 3, 1.8),
        Piece("DiningTable", 0.5, 5, 4, 0.75, ("Apple", "Vase", "Plate")),
        Piece("Chair", 0.4, 2, 2, 0.85),
        _BIN._replace(chance=0.7),
    ),
    "Bedroom": (
        Piece("Bed", 1.0, 6, 8, 0.55, ("Pillow", "Book")),
        Piece("Dresser", 0.8, 4, 2, 1.1, ("AlarmClock", "KeyChain")),
        Piece("Desk", 0.6, 5, 3, 0.75, ("Laptop", "AlarmClock", "Mug")),
        Piece("BaseballBat", 0.4, 1, 1, 0.15),
        Piece("BasketBall", 0.3, 1, 1, 0.25),
        _PLANT,
    ),
    "Bathroom": (
        Piece("Toilet", 1.0, 2, 3, 0.75),
        Piece("Sink", 1.0, 4, 2, 0.85, ("SprayBottle", "SoapBottle")),
        Piece("WashingMachine", 0.5, 3, 3, 0.9, ("SprayBottle",)),
        _BIN,
    ),
}
TELEVISION_CHANCE = {"LivingRoom": 0.8, "Bedroom": 0.2}
TELEVISION_HEIGHTS, SMALL_HEIGHT = (1.6, 2.1), 0.15


def generate_house(rng: np.random.Generator, rooms: int | None = None) -> House:
    """With `rooms` rooms, or a number drawn evenly from 1 to 6."""
    boxes = _rooms(rng, rooms or int(rng.integers(1, MOST_ROOMS + 1)))
    house = House.solid((SIDE, SIDE), len(boxes))
    kinds = [*rng.permutation(len(ROOM_TYPES)), *rng.integers(len(ROOM_TYPES), size=MOST_ROOMS)]
    for box, kind in zip(boxes, kinds, strict=False):
        house.heights[box], house.floors[box] = 0, kind
    taken = ndimage.binary_dilation(_cut_doors(rng, house, boxes), iterations=DOORWAY)
    for box, kind in zip(boxes, kinds, strict=False):
        for piece in FURNITURE[ROOM_TYPES[kind]]:
            if rng.random() < piece.chance:
                _furnish(rng, house, box, piece, taken)
        if rng.random() < TELEVISION_CHANCE.get(ROOM_TYPES[kind], 0) and (cells := _by_wall(rng, box, 3, 1, taken)):
            house.add(Thing("Television", cells, *TELEVISION_HEIGHTS), blocks=False)
    return house


def _rooms(rng: np.random.Generator, count: int) -> list[Room]:
    """The largest room is cut across its longer side, by a wall one cell thick, until there are enough."""
    area, stretch = count * rng.uniform(*ROOM_AREA) / CELL**2, np.exp(rng.uniform(-0.5, 0.5))
    sides = np.clip(np.sqrt([area * stretch, area / stretch]), NARROWEST_ROOM, SIDE - 2).astype(int)
    rooms = [(slice(1, 1 + sides[0]), slice(1, 1 + sides[1]))]
    while len(rooms) < count:
        rooms.sort(key=lambda room: _length(room[0]) * _length(room[1]))
        room = rooms.pop()
        axis = int(_length(room[1]) > _length(room[0]))
        span, margin = room[axis], max(NARROWEST_ROOM, _length(room[axis]) // 3)
        cut = int(rng.integers(span.start + margin, span.stop - margin))
        for part in (slice(span.start, cut), slice(cut + 1, span.stop)):
            rooms.append((room[0], part) if axis else (part, room[1]))
    return rooms


def _length(span: slice) -> int:
    return span.stop - span.start


def _cut_doors(rng: np.random.Generator, house: House, rooms: list[Room]) -> np.ndarray:
    """Enough to join every room, and sometimes more. Gives their cells."""
    places, costs, doors = {}, np.zeros((len(rooms), len(rooms))), np.zeros(house.heights.shape, bool)
    for (i, one), (j, other) in combinations(enumerate(rooms), 2):
        for axis in (0, 1):
            wall = min(one[axis].stop, other[axis].stop)
            along = one[1 - axis], other[1 - axis]
            first, last = max(span.start for span in along), min(span.stop for span in along) - DOOR
            if wall + 1 == max(one[axis].start, other[axis].start) and first <= last:
                opening = slice(start := int(rng.integers(first, last + 1)), start + DOOR)
                places[i, j], costs[i, j] = (opening, wall) if axis else (wall, opening), 1 + rng.random()
    needed = sparse.csgraph.minimum_spanning_tree(costs).toarray()
    for (i, j), cells in places.items():
        if needed[i, j] or rng.random() < EXTRA_DOOR_CHANCE:
            doors[cells], house.heights[cells], house.floors[cells] = True, 0, house.floors[rooms[i]][0, 0]
    return doors


def _by_wall(rng: np.random.Generator, room: Room, length: int, depth: int, taken: np.ndarray) -> Room | None:
    """Cells against one of the room's walls, which are then taken along with a way round them."""
    for _ in range(ATTEMPTS):
        axis, far = rng.integers(2, size=2)
        across, along = room[axis], room[1 - axis]
        if _length(along) < length or _length(across) < depth + DOORWAY:
            continue
        start = int(rng.integers(along.start, along.stop - length + 1))
        out = slice(across.stop - depth, across.stop) if far else slice(across.start, across.start + depth)
        cells = (slice(start, start + length), out) if axis else (out, slice(start, start + length))
        if not taken[cells].any():
            pairs = zip(cells, room, strict=True)
            taken[tuple(slice(max(a.start - 2, b.start), min(a.stop + 2, b.stop)) for a, b in pairs)] = True
            return cells
    return None


def _furnish(rng: np.random.Generator, house: House, room: Room, piece: Piece, taken: np.ndarray) -> None:
    if cells := _by_wall(rng, room, piece.length, piece.depth, taken):
        house.add(Thing(piece.kind, cells, 0, piece.height), blocks=True)
        for kind in piece.holds:
            if rng.random() < 0.5:
                spot = tuple(int(rng.integers(span.start, span.stop)) for span in cells)
                house.add(Thing(kind, spot, piece.height, piece.height + SMALL_HEIGHT), blocks=False)
