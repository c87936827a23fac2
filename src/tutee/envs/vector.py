"""The `Env` over a user's own Gymnasium vector environment, in any autoreset mode."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from tutee.core.gym_spaces import from_gymnasium
from tutee.core.rows import from_rows, to_rows
from tutee.core.seeds import derived
from tutee.core.spaces import row_dtype
from tutee.core.types import Step, Tree
from tutee.envs.objectives import with_signals


class Vector:
    """Its copies cannot rest, so an inactive copy steps and is marked as not valid."""

    def __init__(self, env: gym.vector.VectorEnv, seed: int | list[int]) -> None:
        self.env, self.seed = env, seed
        self.observation_space = from_gymnasium(env.single_observation_space)
        self.action_space = from_gymnasium(env.single_action_space)
        self.mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._resetting: np.ndarray
        self._start(0)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(from_rows(self.action_space, actions))
        terminated, truncated = np.array(terminated, bool), np.array(truncated, bool)
        ended, valid = terminated | truncated, active & ~self._resetting
        self.observation = self._rows(observation)
        final = self.observation.copy()
        self._clock += 1
        if self.mode == AutoresetMode.NEXT_STEP:
            self._resetting = ended
        elif self.mode == AutoresetMode.SAME_STEP:
            for index in np.flatnonzero(ended):
                final[index] = self._rows(info["final_obs"][index])
        elif ended.any():
            self.observation = self._rows(self.env.reset(options={"reset_mask": ended})[0])
        reward = np.where(valid, (with_signals(reward, info) if np.ndim(reward) > 1 else np.asarray(reward)).T, 0.0).T
        return Step(final, reward, terminated & valid, truncated & ~terminated & valid, valid)

    def snapshot(self) -> Tree:
        return {"clock": np.array(self._clock)}

    def restore(self, snapshot: Tree) -> bool:
        self._start(int(snapshot["clock"]))
        return self._clock == 0

    def close(self) -> None:
        self.env.close()

    def _start(self, clock: int) -> None:
        self._clock, self._resetting = clock, np.zeros(self.env.num_envs, bool)
        seed: Any = self.seed if isinstance(self.seed, list) else derived(self.seed, "vector", clock)
        self.observation = self._rows(self.env.reset(seed=seed)[0])

    def _rows(self, observation: Any) -> np.ndarray:
        """Always a copy: a vector environment may reuse its buffers."""
        return to_rows(self.observation_space, observation).astype(row_dtype(self.observation_space))
