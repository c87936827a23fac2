"""EnvPool's threaded C++ versions of Gymnasium's MuJoCo and classic control tasks."""

import importlib.util
import os
import warnings
from typing import Any

import gymnasium as gym
import numpy as np

from tutee.core.gym_spaces import from_gymnasium
from tutee.core.spaces import bounds
from tutee.envs.source import EnvSource

THREADS = "TUTEE_THREADS"  # a sweep sets it, so that its runs do not each take every core
# These families draw random numbers only when they reset, which `Pool.reset` relies on.
FAMILIES = ("gymnasium.envs.mujoco.", "gymnasium.envs.classic_control.")
# Options that are tested to mean the same in both libraries. Any other sends the task to Gymnasium.
OPTIONS = {
    "include_cfrc_ext_in_observation": "use_contact_force",
    "max_episode_steps": "max_episode_steps",
    "reset_noise_scale": "reset_noise_scale",
    "terminate_when_unhealthy": "terminate_when_unhealthy",
}


class Pool:
    def __init__(self, pool: Any, reference: gym.Env) -> None:
        self.pool = pool
        self.observation_space = from_gymnasium(reference.observation_space)
        self.action_space = from_gymnasium(reference.action_space)
        self._action_dtype = pool.action_space.dtype if pool.action_space.shape else np.int32
        self._low, self._high = bounds(self.action_space)
        self._started = np.zeros(len(pool), int)
        self._first_rows = np.empty((len(pool), *pool.observation_space.shape), np.float32)

    def reset(self, ids: np.ndarray, episodes: np.ndarray) -> np.ndarray:
        """EnvPool takes no seed here, so a later episode is reached by resetting that many times."""
        while len(behind := ids[self._started[ids] <= episodes]):
            observation, info = self.pool.reset(behind)
            self._first_rows[info["env_id"]] = observation
            self._started[behind] += 1
        return self._first_rows[ids]

    def step(self, ids: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        clipped = np.minimum(np.maximum(actions, self._low), self._high)
        commands = clipped.astype(self._action_dtype, copy=False).reshape(-1, *self.action_space.shape)
        observation, reward, terminated, truncated, _ = self.pool.step(commands, ids)
        return observation.astype(np.float32), reward, terminated, truncated

    def close(self) -> None:
        self.pool.close()


def open_pool(source: EnvSource, reference: gym.Env, count: int, seed: int) -> Pool | None:
    """The pool for a task, or None unless EnvPool is installed and has that very task."""
    spec = reference.spec
    stock = spec is not None and isinstance(source.target, str) and str(spec.entry_point).startswith(FAMILIES)
    if spec is None or not stock or not source.options.keys() <= OPTIONS.keys():
        return None
    if spec.kwargs.keys() - source.options.keys() or not importlib.util.find_spec("envpool"):
        return None
    import envpool

    if spec.id not in envpool.list_all_envs():
        return None
    options = {OPTIONS[name]: value for name, value in source.options.items()}
    options["max_episode_steps"] = spec.max_episode_steps
    if not options.keys() <= set(envpool.make_spec(spec.id).config._fields):
        return None
    # Classic tasks step faster than a second thread wakes.
    threads = min(count, _cores()) if "mujoco" in str(spec.entry_point) else 1
    if threads == os.cpu_count():  # unpinned, two of them often wake on one core and leave another idle
        options["thread_affinity_offset"] = 0
    with warnings.catch_warnings(action="ignore"):  # about the precision of its own bounds
        pool = envpool.make(spec.id, "gymnasium", num_envs=count, num_threads=threads, seed=seed, **options)
        return Pool(pool, reference) if pool.observation_space.shape == reference.observation_space.shape else None


def _cores() -> int:
    if limit := os.environ.get(THREADS):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
