"""The house tasks for Gymnasium, with a vector reward as in MO-Gymnasium."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import gymnasium as gym
import jax
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from msgspec import Meta

from tutee.core.errors import InputError
from tutee.core.seeds import generator
from tutee.core.settings import checked
from tutee.core.trees import on_host
from tutee.core.types import Array
from tutee.houses import navigation, pictures
from tutee.houses.generation import MOST_ROOMS, SIDE, generate_house
from tutee.houses.house import OTHER, TARGETS
from tutee.houses.navigation import ACTIONS, OBJECTIVES, RINGS, SCALES, TURNS, Outcome, State
from tutee.houses.procthor import HouseFolder
from tutee.houses.scenes import STARTS, Scene, make_scene
from tutee.houses.sight import RAYS

HOUSES_IN_A_SPLIT, ATTEMPTS = 1 << 20, 50


class Houses:
    """Where scenes come from: a split of the procedural houses, or a folder of ProcTHOR's."""

    def __init__(
        self, task: str, split: str = "train", rooms: int | None = None, houses: str | os.PathLike[str] | None = None
    ) -> None:
        self.seeks, self.split = task == "ObjectNav", checked("split", split, Literal["train", "unseen"])
        self.rooms = checked("rooms", rooms, Annotated[int, Meta(ge=1, le=MOST_ROOMS)] | None)
        self.folder = None if houses is None else HouseFolder(Path(houses).expanduser())

    def draw(self, rng: np.random.Generator) -> Scene:
        for _ in range(ATTEMPTS):
            if self.folder:
                house = self.folder.read(self.folder.paths[rng.integers(len(self.folder.paths))])
            else:
                house = generate_house(generator(int(rng.integers(HOUSES_IN_A_SPLIT)), self.split), self.rooms)
            # Whole multiples of one side keep the number of compiled shapes small.
            if scene := make_scene(house, rng, self.seeks, SIDE * -(-max(house.heights.shape) // SIDE)):
                return scene
        raise InputError(f"None of {ATTEMPTS} houses had a target that can be reached. Use houses with more objects.")


def _bank(scenes: list[Scene]) -> Scene:
    def stacked(*arrays: np.ndarray) -> Array:
        shape = np.max([array.shape for array in arrays], axis=0)
        fitted = (
            one if (one.shape == shape).all() else np.pad(one, [(0, gap) for gap in shape - one.shape], "edge")
            for one in arrays
        )
        return jax.device_put(np.stack(list(fitted)))

    return jax.tree.map(stacked, *scenes)


def _observation_space(task: str) -> spaces.Dict:
    parts: dict[str, spaces.Space] = {
        "body": spaces.Box(-1, 1, (3,)),
        "category": spaces.MultiDiscrete([OTHER + 1] * RAYS),
        "depth": spaces.Box(0, 1, (RAYS,)),
        "landmark": spaces.Box(-5, 5, (3,)),
        "last_action": spaces.Discrete(len(ACTIONS) + 1),
        "target": spaces.Box(0, 1, (RAYS,)),
        "visited": spaces.Box(0, 1, (TURNS * len(RINGS),)),
    }
    return spaces.Dict(parts | ({"goal": spaces.Discrete(len(TARGETS))} if task == "ObjectNav" else {}))


@partial(jax.jit, static_argnums=0, donate_argnums=2)
def _advance(
    task: str, scenes: Scene, states: State, actions: Array, ended: Array, beginnings: Array
) -> tuple[State, Outcome]:
    """Copies that have `ended` begin again, and ignore their action."""

    def one(state: State, action: Array, restart: Array, beginning: Array) -> tuple[State, Outcome]:
        fresh = navigation.begin(scenes, *beginning)
        return navigation.step(task, scenes, jax.tree.map(partial(jax.lax.select, restart), fresh, state), action)

    return jax.vmap(one)(states, actions, ended, beginnings)


class HouseVectorEnv(gym.vector.VectorEnv):
    """Copies that step in one compiled call. They share `scenes` scenes, which a seeded reset draws anew."""

    metadata: dict[str, Any] = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, task: str, num_envs: int = 1, scenes: int = 512, **options: Any) -> None:
        self.task, self.num_envs, self.houses = task, num_envs, Houses(task, **options)
        self._count = checked("scenes", scenes, Annotated[int, Meta(ge=1, le=16_384)])
        self.objectives, self.reward_space = OBJECTIVES[task], spaces.Box(-np.inf, np.inf, (len(OBJECTIVES[task]),))
        self.objective_scales = [SCALES[name] for name in self.objectives]
        self.single_observation_space, self.single_action_space = (
            _observation_space(task),
            spaces.Discrete(len(ACTIONS)),
        )
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.scenes: Any = None

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """With a list of seeds, each copy starts as a single environment does with its own."""
        if isinstance(seed, list):
            super().reset(seed=seed[0])
            distinct, scenes = np.unique(seed, return_inverse=True)
            rngs = list(map(np.random.default_rng, distinct))
            self.scenes = _bank([self.houses.draw(rng) for rng in rngs])
            beginnings = np.column_stack([scenes, np.take([rng.integers([STARTS, TURNS]) for rng in rngs], scenes, 0)])
        else:
            super().reset(seed=seed)
            if seed is not None or self.scenes is None:
                self.scenes = _bank([self.houses.draw(self.np_random) for _ in range(self._count)])
            beginnings = self._beginnings()
        shapes = jax.eval_shape(navigation.begin, self.scenes, *np.zeros(3, np.int32))
        self.states = jax.tree.map(lambda one: jax.device_put(np.zeros((self.num_envs, *one.shape), one.dtype)), shapes)
        self._ended = np.ones(self.num_envs, bool)
        return self._step(np.zeros(self.num_envs, int), beginnings)[0], {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if not self.action_space.contains(actions := np.asarray(actions)):
            raise InputError(f"An action is a whole number from 0 to {len(ACTIONS) - 1}, one for each copy.")
        return self._step(actions, self._beginnings())

    def _beginnings(self) -> np.ndarray:
        """A scene, a start and a heading for each copy, in case it needs them."""
        return self.np_random.integers([len(self.scenes.goal), STARTS, TURNS], size=(self.num_envs, 3))

    def _step(self, actions: np.ndarray, beginnings: np.ndarray) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        inputs = np.int32(actions), self._ended, np.int32(beginnings)
        self.states, outcome = _advance(self.task, self.scenes, self.states, *inputs)
        observation, objectives, task_reward, terminated, truncated, success, spl = on_host(outcome)
        self._ended = terminated | truncated
        parts: Any = self.single_observation_space
        observation = {key: np.array(value, parts[key].dtype) for key, value in observation.items()}
        return (
            observation,
            objectives,
            terminated,
            truncated,
            {"task_reward": task_reward, "success": success, "spl": spl},
        )


class HouseEnv(gym.Env):
    """One agent, in a new house for each episode."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, task: str, render_mode: str | None = None, view: str = "above", **options: Any) -> None:
        self.render_mode, self.view = render_mode, checked("view", view, Literal["above", "first-person"])
        self._copy = copy = HouseVectorEnv(task, 1, **options | {"scenes": 1})
        self.observation_space, self.action_space = copy.single_observation_space, copy.single_action_space
        self.objectives, self.reward_space, self.reward_dim = copy.objectives, copy.reward_space, len(copy.objectives)
        self.objective_scales = copy.objective_scales

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observation = self._copy.reset(seed=[int(self.np_random.integers(2**62)) if seed is None else seed])[0]
        self.path = [np.array(self._copy.states.place)[0]]
        return _first(observation), {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, objectives, terminated, truncated, info = self._copy.step([action])
        self.path.append(np.array(self._copy.states.place)[0])
        return _first(observation), objectives[0].copy(), bool(terminated[0]), bool(truncated[0]), _first(info)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        *place, angle, pitch = self.pose
        if self.view == "above":
            return pictures.from_above(self.scene, np.array(self.path), angle)
        return pictures.first_person(self.scene, np.array(place), angle, int(pitch))

    def get_action_meanings(self) -> list[str]:
        return list(ACTIONS)

    @property
    def scene(self) -> Scene:
        return _first(on_host(self._copy.scenes))

    @property
    def pose(self) -> list[float]:
        """x and z in metres, the heading in radians, and the camera's tilt in notches."""
        heading, pitch = (int(np.array(one)[0]) for one in (self._copy.states.heading, self._copy.states.pitch))
        return [*self.path[-1].tolist(), 2 * np.pi * heading / TURNS, pitch]


def _first(tree: Any) -> Any:
    return jax.tree.map(lambda batch: batch[0], tree)
