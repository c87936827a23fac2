"""A house as a grid of cells. Lengths are in metres, and arrays are indexed `[x, z]` across the floor."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

CELL = 0.25
WALL = 3.0  # the height of walls, and of all that lies outside
ROOM_TYPES = ("LivingRoom", "Kitchen", "Bedroom", "Bathroom")
OUTSIDE = -1
TARGETS = (
    *("AlarmClock", "Apple", "BaseballBat", "BasketBall", "Bed", "Bowl", "Chair", "GarbageCan"),
    *("HousePlant", "Laptop", "Mug", "Sofa", "SprayBottle", "Television", "Toilet", "Vase"),
)
NOTHING, OTHER = len(TARGETS), len(TARGETS) + 1  # categories beside the targets


class Thing(NamedTuple):
    kind: str
    cells: Any  # an index into the grid
    bottom: float
    top: float

    @property
    def category(self) -> int:
        return TARGETS.index(self.kind) if self.kind in TARGETS else OTHER


@dataclass
class House:
    heights: np.ndarray  # of whatever blocks each cell; 0 where the floor is free
    floors: np.ndarray  # an index into ROOM_TYPES, or OUTSIDE
    rooms: int
    things: list[Thing] = field(default_factory=list)

    @classmethod
    def solid(cls, shape: tuple[int, int], rooms: int) -> "House":
        return cls(np.full(shape, WALL, np.float32), np.full(shape, OUTSIDE, np.int8), rooms)

    def add(self, thing: Thing, blocks: bool) -> None:
        self.things.append(thing)
        if blocks:
            self.heights[thing.cells] = np.maximum(self.heights[thing.cells], thing.top)
