"""An `Env` as a policy expects it: columns in its order, images already encoded, or another reward."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tutee.core.spaces import Space
from tutee.core.types import Env, Step, Tree

Convert = Callable[[np.ndarray], np.ndarray]


class View(NamedTuple):
    observation_space: Space
    action_space: Space
    observe: Convert  # the environment's observation rows to the view's
    command: Convert  # the view's action rows to the environment's
    pay: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None  # for observation, action, ending


class Viewed:
    def __init__(self, env: Env, view: View) -> None:
        self.env, self.view = env, view
        self.observation_space, self.action_space = view.observation_space, view.action_space
        self.observation = view.observe(env.observation)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Step:
        step = self.env.step(self.view.command(actions), active)
        if self.view.pay:
            step = step._replace(reward=step.valid * self.view.pay(self.observation, actions, step.terminated))
        following = self.view.observe(step.next_observation)
        self.observation = following.copy()
        if (fresh := (self.env.observation != step.next_observation).any(1)).any():
            self.observation[fresh] = self.view.observe(self.env.observation[fresh])
        return step._replace(next_observation=following)

    def snapshot(self) -> Tree:
        return self.env.snapshot()

    def restore(self, snapshot: Tree) -> bool:
        continued = self.env.restore(snapshot)
        self.observation = self.view.observe(self.env.observation)
        return continued

    def close(self) -> None:
        self.env.close()
