"""AIRL's reward on its own: a function, a file and a Gymnasium wrapper."""

import copy
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import msgspec
import numpy as np
from safetensors import SafetensorError

from tutee.core import tensors, trees
from tutee.core.errors import InputError
from tutee.core.files import refuse_existing, staged
from tutee.core.rows import check_observations, to_rows
from tutee.core.spaces import Space
from tutee.core.types import Array, Demonstrated, Tree
from tutee.imitation.discriminator import StepFeatures
from tutee.nets.layers import mlp, namespace

FORMAT, LARGEST_REWARD = 1, 4.0


def bounded_reward(reward: Tree, inputs: Array) -> Array:
    """Far from the data the network is a guess, so its answer is held within bounds."""
    raw = mlp(reward["layers"], inputs, "tanh")[:, 0] - reward["level"]
    return LARGEST_REWARD * namespace(raw).tanh(raw / LARGEST_REWARD)


class Header(msgspec.Struct, frozen=True):
    observation_space: Space
    action_space: Space
    state_only: bool
    discount: float
    format: int = FORMAT


@dataclass(frozen=True, eq=False, repr=False)
class LearnedReward:
    header: Header
    arrays: dict[str, np.ndarray]  # under reward/ and scaling/

    def __call__(self, observation: Any, action: Any = None, terminated: Any = False) -> Any:
        """For one step or a batch, from the observation in which the action was taken."""
        rows = to_rows(self.header.observation_space, observation)
        check_observations(self.header.observation_space, rows)
        if action is None and not self.header.state_only:
            raise InputError("This reward depends on the action too. Pass one for each observation.")
        actions = None if self.header.state_only else np.atleast_2d(to_rows(self.header.action_space, action))
        batch, ends = np.atleast_2d(rows), np.ravel(terminated)
        if len(ends) not in (1, len(batch)) or not (actions is None or len(actions) == len(batch)):
            raise InputError(f"There are {len(batch)} observations, and each needs its own action and terminated flag.")
        if not np.isfinite(rewards := self.of_rows(batch, actions, ends)).all():
            raise InputError("An action or a terminated flag is NaN.")
        return rewards if rows.ndim == 2 else float(rewards[0])

    def of_rows(self, observations: np.ndarray, actions: Any, terminated: np.ndarray) -> np.ndarray:
        own, tree = self.header, self._tree
        inputs = StepFeatures(own.observation_space, None if own.state_only else own.action_space)
        reward = bounded_reward(tree["reward"], inputs(tree["scaling"], Demonstrated(observations, actions), None))
        return reward + terminated * tree["reward"]["absorbing"] * own.discount / (1 - own.discount)

    def wrap(self, env: gym.Env) -> gym.Env:
        """The environment with this reward. Its own is in each step's `info`, as `original_reward`."""
        return _Rewarded(env, self)

    def save(self, file: str | os.PathLike[str]) -> None:
        refuse_existing(path := Path(file).expanduser())
        with staged(path) as draft:
            tensors.save(draft, self.arrays, self.header)

    @cached_property
    def _tree(self) -> Tree:
        return trees.nested(self.arrays)


def read_reward(path: Path) -> LearnedReward:
    try:
        arrays, header = tensors.load(path, Header)
    except (OSError, KeyError, SafetensorError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} is not a saved reward ({error}). Give a run of --algo airl, or its reward."
        ) from error
    if header.format > FORMAT:
        raise InputError(f"{path} has format {header.format}; this tutee reads up to {FORMAT}. Upgrade tutee.")
    return LearnedReward(header, arrays)


class _Rewarded(gym.Wrapper):
    def __init__(self, env: gym.Env, reward: LearnedReward) -> None:
        super().__init__(env)
        self._reward = reward

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._seen = copy.deepcopy(observation)  # an environment may write over its array
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, original, terminated, truncated, info = self.env.step(action)
        reward, self._seen = self._reward(self._seen, action, terminated), copy.deepcopy(observation)
        return observation, reward, terminated, truncated, info | {"original_reward": original}
