"""ProcTHOR's house files (schema 1.0.0) as grids. The floor is their x–z plane, and y points up."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from msgspec import Struct
from PIL import Image, ImageDraw

from tutee.core.errors import InputError
from tutee.core.names import natural_key
from tutee.houses.house import CELL, ROOM_TYPES, WALL, House, Thing

ASSETS = "asset-database.json"
WIDEST_HOUSE, KEPT_HOUSES = 60.0, 256
OVERHEAD = 1.0  # whatever starts higher than this hangs on a wall, and blocks no floor
BORDER = 2  # cells around the house
T = TypeVar("T")


class _Point(Struct):
    x: float = 0
    y: float = 0
    z: float = 0


class _Room(Struct, rename="camel"):
    room_type: str
    floor_polygon: list[_Point]


class _Wall(Struct):
    id: str
    polygon: list[_Point]
    empty: bool = False


class _Span(Struct):
    min: _Point
    max: _Point


class _Door(Struct, rename="camel"):
    room0: str
    wall0: str
    room1: str = ""
    hole_polygon: list[_Point] = []
    bounding_box: _Span | None = None  # in older files


class _Object(Struct, rename="camel"):
    asset_id: str
    position: _Point
    rotation: _Point = msgspec.field(default_factory=_Point)
    children: list["_Object"] = []


class _File(Struct):
    rooms: list[_Room]
    walls: list[_Wall]
    doors: list[_Door] = []
    objects: list[_Object] = []


class _Asset(Struct, rename="camel"):
    asset_id: str
    object_type: str
    bounding_box: _Point


class HouseFolder:
    """A folder of house files, with the database of their objects' sizes. A house is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self.paths = sorted(
            (
                path
                for path in folder.glob(
                    "[!.]*.json",
                )
                if path.name != ASSETS
            ),
            key=lambda path: natural_key(path.name),
        )
        if not self.paths or not (folder / ASSETS).is_file():
            raise InputError(
                f"houses needs a folder of ProcTHOR .json files with {ASSETS} beside them; {folder} is not."
            )
        kinds = _decoded(folder / ASSETS, dict[str, list[_Asset]])
        self._assets = {asset.asset_id: asset for assets in kinds.values() for asset in assets}
        self.read = lru_cache(KEPT_HOUSES)(self._read)

    def _read(self, path: Path) -> House:
        plan = _decoded(path, _File)
        corners = np.array([(point.x, point.z) for room in plan.rooms for point in room.floor_polygon]).reshape(-1, 2)
        if len(corners) < 3 or np.ptp(corners, axis=0).max() > WIDEST_HOUSE:
            raise InputError(f"{path} must have rooms, in metres, and be at most {WIDEST_HOUSE:.0f} m across.")
        grid = _Grid(corners)
        house = House.solid(grid.shape, len(plan.rooms))
        for room in plan.rooms:
            inside = grid.inside(room.floor_polygon)
            house.heights[inside] = 0
            house.floors[inside] = ROOM_TYPES.index(room.room_type) if room.room_type in ROOM_TYPES else 0
        try:
            _build_walls(house, grid, plan)
            for item, stands in _all_objects(plan.objects, True):
                _place(house, grid, item, self._assets[item.asset_id], stands)
        except (KeyError, IndexError) as error:
            raise InputError(
                f"{path} names a wall, a hole or an asset that is missing: {error}. Check {ASSETS}."
            ) from error
        return house


def _decoded(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=kind)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not one of ProcTHOR's files: {error}. Correct it, or move it away.") from error


class _Grid:
    def __init__(self, corners: np.ndarray) -> None:
        self.origin = corners.min(0) - BORDER * CELL
        across, along = (np.ceil(np.ptp(corners, axis=0) / CELL).astype(int) + 2 * BORDER).tolist()
        self.shape = across, along
        self.centres = self.origin + CELL * (np.moveaxis(np.indices(self.shape), 0, -1) + 0.5)

    def cell(self, x: float, z: float) -> tuple[int, ...]:
        return tuple(
            np.clip((np.array([x, z]) - self.origin) // CELL, 0, np.array(self.shape) - 1).astype(int).tolist()
        )

    def inside(self, polygon: list[_Point]) -> np.ndarray:
        picture = Image.new("1", self.shape)
        ImageDraw.Draw(picture).polygon([self.cell(point.x, point.z) for point in polygon], fill=1)
        return np.array(picture).T

    def beside(self, wall: _Wall, start: float = -CELL / 2, stop: float | None = None) -> np.ndarray:
        """The cells that a wall passes through, between two distances from its first point."""
        first, second = (np.array([point.x, point.z]) for point in (wall.polygon[0], wall.polygon[1]))
        length = max(float(np.linalg.norm(second - first)), 1e-6)
        (x, z), offsets = (second - first) / length, self.centres - first
        along, across = offsets @ [x, z], np.abs(offsets @ [-z, x])
        within = (along >= start) & (along <= (length + CELL / 2 if stop is None else stop))
        return within & (across <= (abs(x) + abs(z)) * CELL / 2 + 1e-6)


def _build_walls(house: House, grid: _Grid, plan: _File) -> None:
    walls = {wall.id: wall for wall in plan.walls}
    for wall in plan.walls:
        if not wall.empty:
            house.heights[grid.beside(wall)] = WALL
    for door in plan.doors:
        if door.room0 != door.room1 and "exterior" not in door.wall0 + door.room1:
            span = door.bounding_box
            ends = door.hole_polygon or ([span.min, span.max] if span else [])
            house.heights[grid.beside(walls[door.wall0], *sorted([ends[0].x, ends[1].x])) & (house.floors >= 0)] = 0


def _all_objects(items: list[_Object], stands: bool) -> Iterator[tuple[_Object, bool]]:
    """Each with whether it stands by itself, and not on another."""
    for item in items:
        yield item, stands
        yield from _all_objects(item.children, False)


def _place(house: House, grid: _Grid, item: _Object, asset: _Asset, stands: bool) -> None:
    size, at, angle = asset.bounding_box, item.position, np.radians(item.rotation.y)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])  # Unity turns clockwise
    cells = (np.abs((grid.centres - [at.x, at.z]) @ turn) <= np.array([size.x, size.z]) / 2).all(-1)
    cells[grid.cell(at.x, at.z)] = True
    if not (cells & (house.heights < WALL)).any():  # it hangs so near a wall that it shares the wall's cells
        gaps = np.linalg.norm(grid.centres - [at.x, at.z], axis=-1) + 1e3 * (house.heights >= WALL)
        cells = gaps == gaps.min()
    bottom, top = np.clip([at.y - size.y / 2, at.y + size.y / 2], 0, WALL - 0.1).tolist()
    thing = Thing(asset.object_type, np.nonzero(cells & (house.heights < WALL)), bottom, max(top, bottom + 0.05))
    house.add(thing, blocks=stands and bottom < OVERHEAD)
