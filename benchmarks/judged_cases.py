"""Logs of a controller that slips, and policies of every quality to judge on them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import gymnasium as gym
import numpy as np

import tutee

Controller = Callable[[np.ndarray], np.ndarray | int]


def balance(observation: np.ndarray) -> int:
    return int(observation @ [0.02, 0.1, 1.0, 0.5] > 0)


def noisy_log(env_id: str, controller: Controller | None, slips: list[float], steps: int, seed: int) -> dict:
    """An equal share of whole episodes for each chance of a random action in place of the controller's."""
    env, rng, rows = gym.make(env_id), np.random.default_rng(seed), []
    env.action_space.seed(seed)
    for index, slip in enumerate(slips, 1):
        while len(rows) < steps * index / len(slips):
            observation, ended = env.reset(seed=int(rng.integers(2**31)))[0], False
            while not ended:
                action = controller(observation) if controller and rng.random() >= slip else env.action_space.sample()
                following, reward, terminated, truncated, _ = env.step(action)
                rows.append((observation, action, reward, following, terminated, truncated))
                observation, ended = following, terminated or truncated
    keys = ("observations", "actions", "rewards", "next_observations", "terminals", "timeouts")
    return dict(zip(keys, map(np.array, zip(*rows, strict=True)), strict=True))


def policies(log: tutee.Dataset, env_id: str, seed: int) -> Iterator[tuple[str, tutee.Policy]]:
    """Trained in full, briefly, against the reward, or as a clone; and three that never saw the log."""
    options = {"env": env_id, "seed": seed, "progress": False}
    yield "default", tutee.offline(log, **options)
    yield "brief", tutee.offline(log, steps=300, **options)
    yield "contrary", tutee.offline(replace(log, rewards=-log.rewards), steps=3000, **options)
    yield "clone", tutee.imitate(log, algo="bc", steps=2000, settings={"modes": 1, "activation": "relu"}, **options)
    for steps in (2_000, 8_000, 60_000):
        yield f"ppo {steps}", tutee.train(env_id, steps=steps, seed=seed, progress=False)
