"""An MDP whose state is seen only through emissions."""

from typing import Any

import numpy as np

from tutee.core.errors import InputError
from tutee.tabular.control import policy_iteration
from tutee.tabular.linear import Matrix, chances, distribution, index
from tutee.tabular.mdp import MDP


class POMDP:
    """`emissions` is `[state, observation]`, or `[action, next state, observation]` where the action matters."""

    def __init__(self, mdp: MDP, emissions: Any) -> None:
        self.mdp, self.emissions = mdp, chances(emissions, "emissions")
        self.observations, self.by_action = self.emissions.shape[1], np.ndim(emissions) == 3
        if np.shape(emissions)[:-1] != (mdp.actions, mdp.states)[not self.by_action :]:
            raise InputError(
                f"emissions must be [state, observation] or [action, state, observation], not {np.shape(emissions)}."
            )

    def emissions_after(self, action: int) -> Matrix:
        first = self.mdp.states * index(action, "action", self.mdp.actions) * self.by_action
        return self.emissions[first : first + self.mdp.states]

    def first_belief(self, observation: int) -> np.ndarray:
        """Emissions that depend on an action say nothing before the first one."""
        return self.mdp.start if self.by_action else self._given(self.mdp.start, 0, observation)

    def update(self, belief: Any, action: int, observation: int) -> np.ndarray:
        """b′(t) ∝ O(o | a, t) Σₛ b(s) P(t | s, a)."""
        rows = self.mdp.transitions[index(action, "action", self.mdp.actions) :: self.mdp.actions]
        return self._given(distribution(belief, "belief", self.mdp.states) @ rows, action, observation)

    def _given(self, prior: np.ndarray, action: int, observation: int) -> np.ndarray:
        seen = distribution(index(observation, "observation", self.observations), "", self.observations)
        joint = prior * (self.emissions_after(action) @ seen)
        if not joint.any():
            raise InputError(f"The observation {observation} is impossible under this belief and action.")
        return joint / joint.sum()


class QMDP:
    """Acts as if the state would be known from the next step on (Littman et al., 1995)."""

    def __init__(self, pomdp: POMDP) -> None:
        self.pomdp, self.q = pomdp, policy_iteration(pomdp.mdp).q
        self.reset()

    def reset(self) -> None:
        self.belief: np.ndarray | None = None
        self._action = 0

    def choose(self, belief: Any) -> int:
        return int((distribution(belief, "belief", len(self.q)) @ self.q).argmax())

    def act(self, observation: int) -> int:
        """It keeps the belief between calls."""
        if self.belief is None:
            self.belief = self.pomdp.first_belief(observation)
        else:
            self.belief = self.pomdp.update(self.belief, self._action, observation)
        self._action = self.choose(self.belief)
        return self._action
