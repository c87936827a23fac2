"""A table as a Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from scipy import sparse

from tutee.core.settings import Count, checked
from tutee.tabular.linear import Matrix, index
from tutee.tabular.mdp import MDP
from tutee.tabular.pomdp import POMDP


class TabularEnv(gym.Env):
    """It pays each pair's expected reward, and truncates at the `horizon`. `info` holds the true state.

    Where emissions depend on the action, the first observation is one more, which says nothing.
    """

    def __init__(self, model: MDP | POMDP, horizon: int = 200) -> None:
        self.pomdp = model if isinstance(model, POMDP) else None
        self.mdp = model.mdp if isinstance(model, POMDP) else model
        self.horizon = checked("horizon", horizon, Count)
        seen = self.pomdp.observations + self.pomdp.by_action if self.pomdp else self.mdp.states
        self.observation_space, self.action_space = gym.spaces.Discrete(seen), gym.spaces.Discrete(self.mdp.actions)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, int]]:
        super().reset(seed=seed)
        self.state, self.age = self._draw(self.mdp.start[None], 0), 0
        blank = self.pomdp.observations if self.pomdp and self.pomdp.by_action else None
        return blank or self._observe(0), {"state": self.state}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, int]]:
        pair, self.age = (self.state, index(np.asarray(action)[()], "action", self.mdp.actions)), self.age + 1
        if not (ended := bool(self.np_random.random() < self.mdp.ends[pair])):
            self.state = self._draw(self.mdp.transitions, pair[0] * self.mdp.actions + pair[1])
        truncated = not ended and self.age >= self.horizon
        return self._observe(pair[1]), float(self.mdp.rewards[pair]), ended, truncated, {"state": self.state}

    def _observe(self, action: int) -> int:
        if self.pomdp is None:
            return self.state
        return self._draw(self.pomdp.emissions, self.state + self.mdp.states * action * self.pomdp.by_action)

    def _draw(self, table: Matrix, row: int) -> int:
        own = slice(table.indptr[row], table.indptr[row + 1]) if sparse.issparse(table) else None
        totals = np.cumsum(table.data[own] if own else table[row])
        pick = totals.searchsorted(self.np_random.random() * totals[-1], "right")
        return int(table.indices[own][pick] if own else pick)
