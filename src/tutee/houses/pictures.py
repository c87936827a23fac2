"""A scene as an RGB image, from above or through the agent's camera."""

import colorsys

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from tutee.houses.house import CELL, OTHER, OUTSIDE, TARGETS, WALL
from tutee.houses.scenes import CAMERA, Scene, unpacked
from tutee.houses.sight import FIELD, HALF_HEIGHT, RANGE, TILT

MAP_PIXELS, CAMERA_PIXELS, CAMERA_STRIDE = 360, 128, 0.05
FLOORS = np.array(
    [(238, 226, 205), (226, 234, 222), (226, 224, 240), (216, 234, 240), (255, 255, 255)]
)  # last: outside
WALLS, CEILING, AGENT, GOAL = np.array([96, 102, 116]), np.array([244, 244, 240]), (24, 90, 200), (220, 40, 60)
THINGS = np.array(
    [np.multiply(255, colorsys.hsv_to_rgb(7 * i % 16 / 16, 0.65, 0.9 - 0.25 * (i % 2))) for i in range(len(TARGETS))]
    + [(170, 160, 150)] * 2
)


def floor_plan(scene: Scene) -> np.ndarray:
    """One pixel for each cell, `[z, x]`, with the goal in red."""
    height, _, _, number = unpacked(scene.cells)
    category, walls = scene.categories[number], height >= WALL - 0.05
    colours = np.where((height > 0)[..., None] | (number > 0)[..., None], THINGS[OTHER], FLOORS[scene.floors])
    colours[walls & ndimage.binary_dilation(scene.floors != OUTSIDE, np.ones((3, 3)))] = WALLS
    colours[walls & (colours != WALLS).any(-1)] = FLOORS[OUTSIDE]
    colours[(category == scene.goal) & (number > 0)] = GOAL
    side = 2 + np.argwhere(scene.floors != OUTSIDE).max()
    return colours[:side, :side].swapaxes(0, 1).astype(np.uint8)


def from_above(scene: Scene, path: np.ndarray, angle: float) -> np.ndarray:
    """With the agent at the end of its `path`."""
    zoom = MAP_PIXELS / len(plan := floor_plan(scene))
    picture = Image.fromarray(plan).resize((MAP_PIXELS, MAP_PIXELS), Image.Resampling.NEAREST)
    pen, points = ImageDraw.Draw(picture), path * zoom / CELL
    pen.line(points.ravel().tolist(), AGENT, 2)
    corners = angle + np.array([0, 2.5, -2.5])
    pen.polygon((points[-1] + zoom * np.stack([np.cos(corners), np.sin(corners)], 1)).ravel().tolist(), AGENT)
    return np.asarray(picture)[::-1].copy()


def first_person(scene: Scene, place: np.ndarray, angle: float, pitch: int) -> np.ndarray:
    """Each category has one colour. Slabs are painted from the farthest to the nearest."""
    bearings = angle + np.linspace(FIELD / 2, -FIELD / 2, CAMERA_PIXELS)
    slopes = np.tan(pitch * TILT + np.linspace(HALF_HEIGHT, -HALF_HEIGHT, CAMERA_PIXELS))[:, None]
    picture = np.tile(CEILING, (CAMERA_PIXELS, CAMERA_PIXELS, 1)).astype(np.uint8)
    for distance in np.arange(RANGE, 0, -CAMERA_STRIDE):
        points = place[:, None] + distance * np.stack([np.cos(bearings), np.sin(bearings)])
        cells = tuple(np.clip(points / CELL, 0, len(scene.cells) - 1).astype(int))
        (height, bottom, top, number), level = unpacked(scene.cells[cells]), CAMERA + slopes * distance
        solid = np.where((height >= WALL - 0.05)[:, None], 1.9 * WALLS, THINGS[OTHER])
        for covered, colours in (
            (level <= height, np.where((height > 0)[:, None], solid, FLOORS[scene.floors[cells]])),
            ((number > 0) & (bottom <= level) & (level <= top), THINGS[scene.categories[number]]),
        ):
            np.copyto(picture, (colours * (1 - 0.5 * distance / RANGE)).astype(np.uint8), where=covered[..., None])
    return picture
