"""The `Env` over simulators whose copies can be reset and stepped one by one."""

import numpy as np

from tutee.core.spaces import width
from tutee.core.types import Step, Tree
from tutee.envs.copies import Copies
from tutee.envs.pool import Pool


class Episodic:
    """Starts new episodes, and journals the actions of those in progress.

    A simulator's state cannot be stored without pickle, but replaying the journal rebuilds it.
    """

    def __init__(self, simulator: Copies | Pool, first_limits: np.ndarray, limit: int) -> None:
        """Different `first_limits` put the copies out of step, so that a batch sees all of an episode."""
        self.simulator, self.first_limits, self.limit = simulator, first_limits, limit
        self.observation_space, self.action_space = simulator.observation_space, simulator.action_space
        self._all = np.arange(len(first_limits), dtype=np.int32)
        self._episodes, self._ages, self._clocks = np.zeros((3, len(first_limits)), np.int64)
        self._journal, self._written = np.empty((0, len(first_limits), width(self.action_space)), np.float32), 0
        self._observation: np.ndarray | None = None

    @property
    def observation(self) -> np.ndarray:
        if self._observation is None:
            self._observation = self.simulator.reset(self._all, self._episodes)
        return self._observation

    @observation.setter
    def observation(self, rows: np.ndarray) -> None:
        self._observation = rows

    def step(self, actions: np.ndarray, active: np.ndarray) -> Step:
        rows, reward, terminated, truncated = self._step_active(actions, active)
        self._ages += active
        self._clocks += active
        self._write(actions)
        cut = active & ((self._ages >= self.limit) | (self._clocks == self.first_limits))
        truncated = (truncated | cut) & ~terminated
        self.observation = rows
        if len(ended := self._all[terminated | truncated]):
            self._episodes[ended] += 1
            self._ages[ended] = 0
            self.observation = rows.copy()
            self.observation[ended] = self.simulator.reset(ended, self._episodes[ended])
        return Step(rows, reward, terminated, truncated, active)

    def snapshot(self) -> Tree:
        """Valid as long as all copies have been active."""
        counters = {"episodes": self._episodes.copy(), "ages": self._ages.copy(), "clocks": self._clocks.copy()}
        return {**counters, "actions": self._in_progress(), "observation": self.observation}

    def restore(self, snapshot: Tree) -> bool:
        self._episodes, self._ages, self._clocks = (snapshot[key].copy() for key in ("episodes", "ages", "clocks"))
        self._journal, self._written = snapshot["actions"], len(snapshot["actions"])
        rows, intact = self.simulator.reset(self._all, self._episodes), True
        for index, actions in enumerate(self._journal):
            ids = self._all[self._ages >= self._written - index]
            rows[ids], _, terminated, truncated = self.simulator.step(ids, actions[ids])
            if not (intact := not (terminated | truncated).any()):
                break
        if intact and np.array_equal(rows, snapshot["observation"]):
            self.observation = rows
            return True
        self._episodes += 1
        self._ages[:], self._observation = 0, None
        return False

    def close(self) -> None:
        self.simulator.close()

    def _step_active(self, actions: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, ...]:
        observation, ids, count = self.observation, self._all[active], len(active)
        if len(ids) == count:
            return self.simulator.step(ids, actions)
        results = self.simulator.step(ids, actions[ids])
        columns = (
            observation.copy(),
            np.zeros((count, *results[1].shape[1:])),
            np.zeros(count, bool),
            np.zeros(count, bool),
        )
        for column, values in zip(columns, results, strict=True):
            column[ids] = values
        return columns

    def _in_progress(self) -> np.ndarray:
        return self._journal[max(0, self._written - self._ages.max()) : self._written]

    def _write(self, actions: np.ndarray) -> None:
        """No row is ever overwritten, so a snapshot can be a view."""
        if self._written == len(self._journal):
            kept = self._in_progress()
            self._journal, self._written = np.pad(kept, [(0, len(kept) + 64), (0, 0), (0, 0)]), len(kept)
        self._journal[self._written] = actions
        self._written += 1
