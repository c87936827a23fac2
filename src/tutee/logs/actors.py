"""Losses that improve a policy on a critic's values while keeping it near the log."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.settings import NonNegative
from tutee.core.spaces import Choice, width
from tutee.core.types import Array, Metrics, Tree
from tutee.nets.distribution import Distribution
from tutee.nets.estimator import action_features
from tutee.nets.network import Network
from tutee.rl.soft import boltzmann_loss, soft_loss, tuned_temperature

LARGEST_WEIGHT = 20.0
OVERREACH = 0.01  # draws back a mean beyond the bounds, where Q has no gradient
PLAIN_ADVANTAGE = 3.0  # spreads, beyond which an advantage is not the critic's noise
FIRST_TEMPERATURE, TEMPERATURE_RATE = 0.01, 3e-3
GREEDY = 0.1  # the temperature over one choice, in spreads of the advantage
PolicyLoss = Callable[[Distribution], Array]  # one value for each row


class Lesson(NamedTuple):
    """A minibatch as an actor sees it. Whatever an actor does not read is never computed."""

    network: Network
    scaling: Tree
    observation: Array
    action: Array
    weight: Array
    policy: Distribution
    value: Callable[[Array], Array]  # Q of other actions in these observations
    rough_value: Callable[[Array], Array]  # the same from one member of the ensemble
    table: Array  # Q of each option, where the action is one choice
    advantage: Array  # of the logged actions, around their mean
    spread: Array  # of those advantages
    size: Callable[[Array], Array]  # mean |Q| of some values, before they were centred
    noise: Array  # the share of the logged actions' variance that the observation does not explain
    firmness: Array
    pace: Array


class Actor(Protocol):
    def init(self, network: Network, rng: np.random.Generator) -> Tree: ...

    def act(self, policy: Distribution, key: Array) -> Array: ...

    def prepare(self, state: Tree, lesson: Lesson, key: Array) -> tuple[Tree, PolicyLoss, Metrics]:
        """Its own next state, and the loss for the policy's next step."""


@dataclass(frozen=True)
class Anchored:
    """TD3+BC's and ReBRAC's: α ‖π(s) − a‖² − Q(s, π(s)) / mean |Q|.

    α fades as the logged actions approach pure noise, which is not worth copying.
    """

    anchor: NonNegative = 0.2

    def init(self, network: Network, rng: np.random.Generator) -> Tree:
        return {}

    def act(self, policy: Distribution, key: Array) -> Array:
        return policy.best()

    def prepare(self, state: Tree, lesson: Lesson, key: Array) -> tuple[Tree, PolicyLoss, Metrics]:
        return state, self.loss(lesson), {}

    def loss(self, lesson: Lesson) -> PolicyLoss:
        def each(policy: Distribution) -> Array:
            action = policy.best()
            ours, logged = (action_features(policy.space, lesson.scaling, one) for one in (action, lesson.action))
            errors = jnp.where((jnp.abs(logged) > 1 - 1e-6) & (ours * logged > 1), 0.0, ours - logged)
            costs = self.anchor * lesson.firmness * errors**2 + OVERREACH * jax.nn.relu(jnp.abs(ours) - 1) ** 2
            value = lesson.rough_value(action)
            return costs.sum(-1) - value / jax.lax.stop_gradient(lesson.size(value))

        return each


@dataclass(frozen=True)
class Weighted:
    """IQL's: cloning with weights exp(κ A), for advantages A in units of their spread.

    With `caution`, κ shrinks with the noise in the logged actions: a steady controller shows little of
    what other actions would do, so the critic's slope there is mostly error.
    """

    greed: NonNegative = 2.0
    caution: NonNegative = 2.0

    def init(self, network: Network, rng: np.random.Generator) -> Tree:
        return {}

    def act(self, policy: Distribution, key: Array) -> Array:
        return policy.draw(key)

    def prepare(self, state: Tree, lesson: Lesson, key: Array) -> tuple[Tree, PolicyLoss, Metrics]:
        advantage = lesson.advantage / lesson.spread
        doubtful = jnp.clip(advantage, -PLAIN_ADVANTAGE, PLAIN_ADVANTAGE)
        exponent = self.greed * (lesson.noise**self.caution * doubtful + advantage - doubtful)
        weight = jnp.exp(jnp.minimum(exponent, np.log(LARGEST_WEIGHT)))
        weight /= (weight * lesson.weight).mean()
        return state, lambda policy: -weight * policy.log_prob(lesson.action, clipped=True), {}


@dataclass(frozen=True)
class Soft:
    """CQL's, which is SAC's: it trusts a conservative critic to keep the policy near the log."""

    def init(self, network: Network, rng: np.random.Generator) -> Tree:
        return {"temperature": np.float32(FIRST_TEMPERATURE)}

    def act(self, policy: Distribution, key: Array) -> Array:
        return policy.draw(key)

    def prepare(self, state: Tree, lesson: Lesson, key: Array) -> tuple[Tree, PolicyLoss, Metrics]:
        space, temperature = lesson.policy.space, state["temperature"]
        if isinstance(space, Choice):
            return state, lambda policy: boltzmann_loss(policy, lesson.table, GREEDY * lesson.spread), {}
        entropy = -(lesson.weight * lesson.policy.scored_draw(key)[1]).mean()
        state = {"temperature": tuned_temperature(temperature, entropy, -width(space), TEMPERATURE_RATE)}
        return state, lambda policy: soft_loss(policy, lesson.value, temperature, key), {"entropy": entropy}
