"""Q(s, a) by temporal differences, as TD3, SAC and their offline relatives learn it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
import optax
from msgspec import Meta

from tutee.core.settings import BelowOne, Layers, Positive, Share
from tutee.core.spaces import Choice, Space
from tutee.core.types import Array, Metrics, Transitions, Tree
from tutee.nets.distribution import Distribution
from tutee.nets.estimator import Estimator
from tutee.nets.optimiser import stepped, trainable


@dataclass(frozen=True)
class Values:
    discount: BelowOne = 0.99
    critic_hidden: Layers = (64, 64)
    critics: Annotated[int, Meta(ge=1, le=16)] = 2
    layer_norm: bool = True
    critic_rate: Positive = 1e-3
    target_rate: Share = 0.05


@dataclass(frozen=True)
class ActionValue:
    """An ensemble, and a slow copy of it for targets. Its answer is the lowest of its members'."""

    observation_space: Space
    action_space: Space
    settings: Values

    @property
    def network(self) -> Estimator:
        own = self.settings
        return Estimator(self.observation_space, self.action_space, own.critic_hidden, own.critics, own.layer_norm)

    def init(self, rng: np.random.Generator) -> Tree:
        weights = self.network.init(rng)
        return trainable(weights) | {"target": weights}

    def __call__(self, state: Tree, scaling: Tree, observation: Array, action: Array) -> Array:
        return self.network(state["target"], scaling, observation, action).min(0)

    def first(self, state: Tree, scaling: Tree, observation: Array, action: Array) -> Array:
        """One member's answer, which is all that TD3's actor climbs."""
        return self.network(
            state["target"] | {"members": state["target"]["members"][:1]}, scaling, observation, action
        )[0]

    def table(self, state: Tree, scaling: Tree, observation: Array) -> Array:
        """`[count, option]`, where the action is one choice."""
        return self.network.table(state["target"], scaling, observation).min(0)

    def under(self, state: Tree, scaling: Tree, observation: Array, policy: Distribution, action: Array) -> Array:
        """The policy's value: its exact expectation over one choice, and otherwise that of its `action`."""
        if isinstance(self.action_space, Choice):
            return (jax.nn.softmax(policy.logits[0]) * self.table(state, scaling, observation)).sum(-1)
        return self(state, scaling, observation, action)

    def fit(
        self,
        state: Tree,
        scaling: Tree,
        batch: Transitions,
        next_value: Array,
        pace: Array,
        penalty: Callable[[Tree], Array] = lambda _: 0.0,
    ) -> tuple[Tree, Metrics]:
        """One step on mean (Q(s, a) − r − γ V(s′))², plus a `penalty` of the weights."""
        target = batch.reward + self.settings.discount * batch.continues * next_value

        def loss(weights: Tree) -> Array:
            errors = self.network(weights, scaling, batch.observation, batch.action) - target
            return jnp.mean(errors**2) + penalty(weights)

        state, error = stepped(state, loss, self.settings.critic_rate * pace)
        slow = optax.incremental_update(state["weights"], state["target"], self.settings.target_rate)
        return state | {"target": slow}, {"value_error": error, "value": target.mean()}
