"""ObjectNav and FleeNav (Hwang et al., 2024) for one agent, as pure functions over a bank of scenes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.types import Array
from tutee.houses.house import CELL, NOTHING
from tutee.houses.scenes import MOST_THINGS, REACH, Scene
from tutee.houses.sight import BEARINGS, RANGE, View, look

ACTIONS = ("MoveAhead", "RotateLeft", "RotateRight", "LookUp", "LookDown", "Done")
MOVE, LEFT, RIGHT, UP, DOWN, DONE = range(len(ACTIONS))
STEP, TURNS, LONGEST_EPISODE = 0.25, 12, 500
SUCCESS_REWARD, TIME_COST, CELL_REWARD, THINGS_REWARD, CROWDING_COST = 10.0, 0.01, 0.1, 4.0, 0.005
# Times the SPL. Without it a direct and a wandering success earn the same; a charge for each metre pays for giving up.
DIRECTNESS_REWARD = 4.0
PATCH, FAMILIAR = 1.0, 8  # the agent's own map: squares of this side, and the steps after which one is fully known
RINGS = np.array([1, 2, 3], np.float32)
_TIME = "Finish quickly, in as little time as possible."
_EXPLORATION = "Explore the house, covering as much of its rooms and floor as possible."
_SAFETY = "Be careful and quiet near walls and furniture, so that nothing is hit or broken and no sleeper is woken."
OBJECTIVES = {
    "ObjectNav": {
        "time_efficiency": _TIME,
        "path_efficiency": "Reach the target by the shortest route, without detours.",
        "house_exploration": _EXPLORATION,
        "object_exploration": "See as many of the objects in the house as possible.",
        "safety": _SAFETY,
    },
    "FleeNav": {
        "distance": "Get as far from the start as possible.",
        "time_efficiency": _TIME,
        "house_exploration": _EXPLORATION,
        "safety": _SAFETY,
    },
}

# What one unit of each objective is. These are set against the reward for success, which no weight changes.
SCALES = {
    "time_efficiency": 0.021,
    "path_efficiency": 0.1,
    "distance": 0.1,
    "house_exploration": 0.24,
    "object_exploration": 0.021,
    "safety": 0.038,
}


class State(NamedTuple):
    scene: Array
    start: Array
    place: Array
    heading: Array  # in turns of 30°, anticlockwise from the x axis
    pitch: Array
    age: Array
    travelled: Array
    record: Array  # the least distance to the goal so far, or in FleeNav minus the greatest from the start
    landmark: Array  # where the target was last seen, or in FleeNav the start
    sighted: Array
    trodden: Array  # [x, z] cells
    patches: Array  # [x, z]: the steps spent in each
    seen: Array  # by a thing's number


class Outcome(NamedTuple):
    observation: dict[str, Array]
    objectives: Array
    task_reward: Array  # lies outside the weights
    terminated: Array
    truncated: Array
    success: Array
    spl: Array  # success, times the shortest path over the one taken


def begin(scenes: Scene, scene: Array, start: Array, heading: Array) -> State:
    """A state that has not yet looked around: `step` it with no action."""
    side = scenes.cells.shape[1]
    cell, squares = scenes.starts[scene, start], int(np.ceil(side * CELL / PATCH))
    return State(
        scene=scene,
        start=start,
        place=CELL * (cell + jnp.float32(0.5)),
        heading=heading,
        pitch=jnp.int32(0),
        age=jnp.int32(-1),
        travelled=jnp.float32(0),
        record=scenes.distance[scene, *cell],
        landmark=CELL * (cell + jnp.float32(0.5)),
        sighted=scenes.goal[scene] == NOTHING,
        trodden=jnp.zeros((side, side), bool),
        patches=jnp.zeros((squares, squares), jnp.uint8),
        seen=jnp.zeros(MOST_THINGS + 1, bool),
    )


def step(task: str, scenes: Scene, state: State, action: Array) -> tuple[State, Outcome]:
    """A state fresh from `begin` ignores the action, and earns nothing."""
    fresh, scene = state.age < 0, state.scene
    action, goal, categories = jnp.where(fresh, len(ACTIONS), action), scenes.goal[scene], scenes.categories[scene]

    def cells_at(x: Array, z: Array) -> Array:
        return _read(scenes.cells, x, z, CELL, scene)

    ahead = state.place + STEP * np.array([[0.5], [1]], np.float32) * _direction(state.heading)
    moves = (action == MOVE) & (cells_at(*ahead.T) & 255 == 0).all()
    state = state._replace(
        place=jnp.where(moves, ahead[1], state.place),
        heading=(state.heading + (action == LEFT) - (action == RIGHT)) % TURNS,
        pitch=jnp.clip(state.pitch + (action == UP) - (action == DOWN), -1, 1),
        age=state.age + 1,
        travelled=state.travelled + STEP * moves,
    )
    first_target = 1 + scenes.things[scene] - (categories == goal).sum() * (goal != NOTHING)
    view = look(cells_at, state.place, _angle(state.heading), state.pitch, first_target)
    cell, start = (state.place / CELL).astype(int), scenes.starts[scene, state.start]
    if task == "ObjectNav":
        distance, shortest = scenes.distance[scene, *cell], scenes.distance[scene, *start]
        achieved = (view.target.min() <= REACH + 1e-3).astype(jnp.float32)
    else:
        shortest = jnp.linalg.norm(state.place - state.landmark)
        distance, achieved = -shortest, jnp.minimum(shortest / scenes.farthest[scene, state.start], 1)
    new_things = (view.thing[:, None] == np.arange(MOST_THINGS + 1)).any(0).at[0].set(False) & ~state.seen
    gain = jax.nn.relu(state.record - distance)
    done, success = action == DONE, (action == DONE) * achieved
    spl = success * shortest / jnp.maximum(jnp.maximum(shortest, state.travelled), 1e-6)
    rewards = {
        "time_efficiency": -TIME_COST,
        "path_efficiency": gain + DIRECTNESS_REWARD * spl,
        "distance": gain,
        "house_exploration": CELL_REWARD * ~state.trodden[*cell],
        "object_exploration": THINGS_REWARD * new_things.sum() / jnp.maximum(scenes.things[scene], 1),
        "safety": -CROWDING_COST * scenes.crowding[scene, *cell],
    }
    state = _remember(state._replace(record=state.record - gain, seen=state.seen | new_things), cell, view)
    return state, Outcome(
        observation=_observe(state, view, categories, action, (action == MOVE) & ~moves)
        | ({"goal": goal} if task == "ObjectNav" else {}),
        objectives=jnp.where(fresh, 0, jnp.array([rewards[name] for name in OBJECTIVES[task]])),
        task_reward=SUCCESS_REWARD * success,
        terminated=done,
        truncated=~done & (state.age >= LONGEST_EPISODE),
        success=success,
        spl=spl,
    )


def _angle(heading: Array) -> Array:
    return heading * np.float32(2 * np.pi / TURNS)


def _direction(heading: Array) -> Array:
    return jnp.stack([jnp.cos(_angle(heading)), jnp.sin(_angle(heading))])


def _read(grid: Array, x: Array, z: Array, size: float, *leading: Array) -> Array:
    """The grid's squares at points in metres. Beyond its edge lies more of the edge."""
    last = grid.shape[-1] - 1
    index = (*leading, *(jnp.clip(one / size, 0, last).astype(int) for one in (x, z)))
    return grid.ravel().at[jnp.ravel_multi_index(index, grid.shape, mode="clip")].get(mode="promise_in_bounds")


def _remember(state: State, cell: Array, view: View) -> State:
    ray, patch = view.target.argmin(), (state.place / PATCH).astype(int)
    bearing, visible = _angle(state.heading) + jnp.asarray(BEARINGS)[ray], jnp.isfinite(view.target[ray])
    spot = state.place + jnp.minimum(view.target[ray], RANGE) * jnp.stack([jnp.cos(bearing), jnp.sin(bearing)])
    return state._replace(
        trodden=state.trodden.at[*cell].set(True),
        patches=state.patches.at[*patch].set(jnp.minimum(state.patches[*patch] + 1, FAMILIAR)),
        landmark=jnp.where(visible, spot, state.landmark),
        sighted=state.sighted | visible,
    )


def _observe(state: State, view: View, categories: Array, action: Array, bumped: Array) -> dict[str, Array]:
    """Only what the camera shows, and what the agent could have noted on its way."""
    around = state.place[:, None, None] + _direction(state.heading + np.arange(TURNS))[..., None] * RINGS
    (x, z), (forward, left) = state.landmark - state.place, _direction(state.heading)
    offset = state.sighted * jnp.stack([x * forward + z * left, z * forward - x * left]) / RANGE
    return {
        "depth": view.depth / RANGE,
        "category": categories[view.thing].astype(int),
        "target": jnp.where(jnp.isfinite(view.target), 1 - view.target / (2 * RANGE), 0),
        "visited": _read(state.patches, *around, PATCH).ravel() / FAMILIAR,
        "landmark": jnp.append(offset / jnp.maximum(jnp.linalg.norm(offset) / 4, 1), state.sighted),
        "body": jnp.stack([state.pitch, bumped, state.age / LONGEST_EPISODE]),
        "last_action": action,
    }
