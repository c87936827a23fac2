"""The contracts between layers."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from tutee.core.spaces import Space

Array = Any  # a NumPy array, a JAX array or a traced value
Tree = Any  # arrays nested in dicts, lists and named tuples
Metrics = dict[str, Array]


class Step(NamedTuple):
    """What each copy of an environment did. `next_observation` is the one before any reset."""

    next_observation: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    valid: np.ndarray  # false where the copy rested or only reset


class Batch(NamedTuple):
    """Transitions as rows; from a collector the leading axes are `[time, copy]`."""

    observation: Array
    action: Array  # as sampled, before clipping
    next_observation: Array
    reward: Array
    terminated: Array
    truncated: Array
    valid: Array

    def transitions(self) -> "Transitions":
        return Transitions(
            self.observation, self.action, self.reward, self.next_observation, None, 1.0 - self.terminated
        )


class Pairs(NamedTuple):
    """Observation rows and the action rows that were taken in them."""

    observation: Array
    action: Array


class Demonstrated(NamedTuple):
    observation: Array
    action: Array
    next_observation: Array = None


class Lesson(NamedTuple):
    """What a learned reward is updated on."""

    agent: Batch
    expert: Demonstrated  # [minibatch, row]
    expert_ending_rate: Array  # terminations for each demonstrated step


class Transitions(NamedTuple):
    """What a critic learns from, in any order."""

    observation: Array
    action: Array
    reward: Array
    next_observation: Array
    next_action: Array  # the one that was logged
    continues: Array  # 0 where the episode terminated, else 1


class Env(Protocol):
    """Copies of one environment that step together and start new episodes by themselves."""

    observation_space: Space
    action_space: Space
    observation: np.ndarray  # [copy, width]: what the next actions answer

    def step(self, actions: np.ndarray, active: np.ndarray) -> Step: ...

    def snapshot(self) -> Tree: ...

    def restore(self, snapshot: Tree) -> bool:
        """Go back to a snapshot, on a new instance. Says whether the episodes in progress survived."""

    def close(self) -> None: ...


class Agent(Protocol):
    """What acts from a policy's parameters: a network, or something that is built around one."""

    @property
    def memory(self) -> int: ...

    def step(self, policy: Tree, rows: Array) -> tuple[Any, Array]:
        """A `Distribution`, and the next memory."""


class Learner(Protocol):
    """Frozen settings. All that changes is in the state, and `update` is pure."""

    def init(self, policy: Tree, rng: np.random.Generator) -> Tree: ...

    def update(self, state: Tree, batch: Any, key: Array) -> tuple[Tree, Metrics]: ...

    def policy(self, state: Tree) -> Tree:
        """The parameters to hand to the user."""


class OnlineLearner(Learner, Protocol):
    def behaviour(self, state: Tree) -> Tree:
        """The parameters to collect with."""


class OffPolicyLearner(OnlineLearner, Protocol):
    def calibrated(self, state: Tree, sample: Batch) -> Tree:
        """The state with its scales fitted to some of the replay. This runs on the host, now and then."""


class Reward(Protocol):
    """A learned reward: what turns a reinforcement learner into an imitator."""

    def init(self, scaling: Tree, rng: np.random.Generator) -> Tree: ...

    def update(self, state: Tree, lesson: Lesson, policy: Tree, key: Array) -> tuple[Tree, Metrics]: ...

    def score(self, state: Tree, batch: Batch) -> Array: ...
