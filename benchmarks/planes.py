"""Two toy tasks on a plane, in which a good policy has to join pieces of different logged episodes."""

from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

STEP, REACH, EDGE, ACTION_NOISE = 0.05, 0.1, 1.2, 0.15
Point = tuple[float, float]
Wall = tuple[float, float, float, float]  # left, right, bottom, top


class Plane(gym.Env):
    """A point that moves STEP in the direction of its action, unless a wall is there. Only the goal pays."""

    observation_space = gym.spaces.Box(-EDGE, EDGE, (2,))
    action_space = gym.spaces.Box(-1, 1, (2,))

    def __init__(self, start: Point, goal: Point, walls: tuple[Wall, ...] = (), limit: int = 150) -> None:
        self.start, self.goal, self.walls, self.limit = start, goal, walls, limit

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.place, self.age = (options or {}).get("start", self.start) + self.np_random.normal(0, 0.02, 2), 0
        return self.place.astype(np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        x, y = moved = self.place + STEP * action / max(np.linalg.norm(action), 1e-6)
        if np.abs(moved).max() < EDGE and not any(a < x < b and c < y < d for a, b, c, d in self.walls):
            self.place = moved
        self.age += 1
        arrived = bool(np.linalg.norm(self.place - self.goal) < REACH)
        return self.place.astype(np.float32), float(arrived), arrived, self.age == self.limit, {}


class Toy(NamedTuple):
    env: partial[Plane]
    routes: list[list[Point]]

    def log(self, seed: int, episodes: int) -> dict[str, np.ndarray]:
        """A noisy controller follows each route in turn. An episode is cut where its route ends."""
        env, rng, rows = self.env(), np.random.default_rng(seed), []
        for episode in range(episodes):
            start, *ahead = self.routes[episode % len(self.routes)]
            place, ended = env.reset(seed=int(rng.integers(2**31)), options={"start": start})[0], False
            while not ended:
                heading = (ahead[0] - place) / np.linalg.norm(ahead[0] - place)
                action = np.clip(0.9 * heading + rng.normal(0, ACTION_NOISE, 2), -1, 1).astype(np.float32)
                following, reward, arrived, cut, _ = env.step(action)
                ahead = ahead[1:] if np.linalg.norm(ahead[0] - following) < STEP else ahead
                ended = arrived or cut or not ahead
                rows.append((place, action, reward, following, arrived, ended and not arrived))
                place = following
        keys = ("observations", "actions", "rewards", "next_observations", "terminals", "timeouts")
        return dict(zip(keys, map(np.array, zip(*rows, strict=True)), strict=True))


_BLOCKS = (-0.8, -0.2), (0.2, 0.8)
TOYS = {
    # Each path is straight for one third, and makes a detour in the other two.
    "three": Toy(
        partial(Plane, (-1, 0), (1, 0)),
        [
            [(-1, 0), (-1 / 3, 0), (0, 0.7), (1 / 3, 0), (2 / 3, 0.7), (1, 0)],
            [(-1, 0), (-2 / 3, -0.7), (-1 / 3, 0), (1 / 3, 0), (2 / 3, -0.7), (1, 0)],
            [(-1, 0), (-2 / 3, 0.7), (-1 / 3, 0), (0, -0.7), (1 / 3, 0), (1, 0)],
        ],
    ),
    # Most traffic goes round the blocks. The way from the start to the goal lies on three routes.
    "maze": Toy(
        partial(Plane, (-1, -1), (1, 1), tuple((*across, *up) for across in _BLOCKS for up in _BLOCKS)),
        [
            [(-1, -1), (0, -1), (0, 0), (-1, 0), (-1, -1)],
            [(-1, -1), (0, -1), (0, 0), (-1, 0), (-1, 1)],
            [(-1, 0), (-1, 1), (0, 1), (0, 0), (-1, 0)],
            [(0, -1), (0, 0), (1, 0), (1, -1), (0, -1)],
            [(0, 0), (1, 0), (1, -1), (0, -1), (0, 0)],
            [(1, 0), (1, 1)],
        ],
    ),
}
