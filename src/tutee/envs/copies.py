"""Plain Gymnasium environments, stepped one after another."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tutee.core.errors import InputError
from tutee.core.gym_spaces import from_gymnasium
from tutee.core.rows import from_rows, to_rows
from tutee.core.seeds import derived
from tutee.core.spaces import Group, row_dtype, width
from tutee.envs.objectives import SIGNALS


class Copies:
    """Every episode is seeded by its copy and its number, so any episode can be started again.

    A list of seeds gives each copy the one that all its episodes start from.
    """

    def __init__(self, envs: Sequence[gym.Env], seed: int | list[int], objectives: int = 0) -> None:
        if len({id(env.unwrapped) for env in envs}) < len(envs):
            raise InputError("The env function returned the same environment twice. It must make a new one.")
        self.envs, self.seed, self.objectives = envs, seed, objectives
        self.observation_space = from_gymnasium(envs[0].observation_space)
        self.action_space = from_gymnasium(envs[0].action_space)
        self._dtype = row_dtype(self.observation_space)

    def reset(self, ids: np.ndarray, episodes: np.ndarray) -> np.ndarray:
        rows = self._empty_rows(len(ids))
        for slot, (index, episode) in enumerate(zip(ids.tolist(), episodes.tolist(), strict=True)):
            seed = self.seed[index] if isinstance(self.seed, list) else derived(self.seed, "episode", index, episode)
            try:
                result = self.envs[index].reset(seed=seed)
            except TypeError as error:
                raise InputError(f"The environment's reset must take seed and options as keywords: {error}.") from error
            if not isinstance(result, tuple) or len(result) != 2:
                raise InputError("The environment's reset must return (observation, info).")
            rows[slot] = self._row(result[0])
        return rows

    def step(self, ids: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        space, rows = self.action_space, self._empty_rows(len(ids))
        nested = isinstance(space, Group) and space.form != "array"
        commands = [from_rows(space, row) for row in actions] if nested else from_rows(space, actions)
        rewards = np.empty((len(ids), self.objectives + len(SIGNALS)) if self.objectives else len(ids))
        terminated, truncated = np.empty((2, len(ids)), bool)
        for slot, index in enumerate(ids.tolist()):
            result = self.envs[index].step(commands[slot])
            try:
                observation, reward, terminated[slot], truncated[slot], info = result
                if self.objectives:  # the row of `with_signals`, whose array calls cost more than a cheap step
                    reward = (*np.ravel(reward).tolist(), *map(info.get, SIGNALS, SIGNALS.values()))
                rewards[slot] = reward
            except (TypeError, ValueError) as error:
                raise InputError(
                    "The environment's step must return (observation, reward, terminated, truncated, info), "
                    f"with one number as the reward, or one for each entry of its reward_space: {error}."
                ) from error
            rows[slot] = self._row(observation)
        return rows, rewards, terminated, truncated

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _empty_rows(self, count: int) -> np.ndarray:
        return np.empty((count, width(self.observation_space)), self._dtype)

    def _row(self, observation: Any) -> np.ndarray:
        try:
            return to_rows(self.observation_space, observation).reshape(width(self.observation_space))
        except ValueError as error:
            raise InputError(f"The environment's observation does not fit its observation_space. {error}") from error
