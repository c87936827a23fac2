"""Partial policy learning (Asadulaev et al., 2024): the policy as a map into the best 1/w of the log.

    min E[cost(s, π(s))]   subject to   π(a | s) ≤ w β(a | s)

A potential g ≥ 0 enforces the bound: it falls on logged actions, with weight w, and rises on the policy's.
docs/offline.md says how its loss differs from the published one, and why.
"""

from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from msgspec import Meta

from tutee.core.settings import Layers, NonNegative, Positive
from tutee.core.spaces import Choice
from tutee.core.types import Array, Metrics, Tree
from tutee.logs.actors import GREEDY, Lesson, PolicyLoss, anchor_cost, overreach
from tutee.nets.distribution import Distribution
from tutee.nets.estimator import Estimator
from tutee.nets.features import one_hot
from tutee.nets.network import Network
from tutee.nets.optimiser import stepped, trainable
from tutee.rl.soft import boltzmann_loss

SHARPNESS = 3.0  # of the hinge at π = w β


def dual_loss(values: Array, potential: Array, logged: Array, w: float, temperature: float) -> Array:
    """w g(s, a_logged) + τ log Σ exp((Q − g) / τ), `[count]`, from tables `[count, option]`.

    Its gradient is that of w E_β g − E_π g with the policy at its best reply, and it is convex in g.
    """
    return w * (logged * potential).sum(-1) + temperature * jax.nn.logsumexp((values - potential) / temperature, -1)


def ratio_loss(on_data: Array, on_policy: Array, w: float) -> Array:
    """w softplus(f(s, a_logged)) + softplus(−f(s, π(s))), `[count]`, which is least at f = log(π / w β)."""
    return w * jax.nn.softplus(on_data) + jax.nn.softplus(-on_policy)


@dataclass(frozen=True)
class Transport:
    """Costs are in spreads of the advantage, so that no setting depends on the scale of the rewards."""

    w: Annotated[float, Meta(ge=1, le=1000)] = 8.0
    potential: NonNegative = 10.0
    potential_hidden: Layers = (64, 64)
    potential_rate: Positive = 3e-3
    entropy: NonNegative = 0.5
    anchor: NonNegative = 0.0
    ramp: Positive = 2000

    def init(self, network: Network, rng: np.random.Generator) -> Tree:
        return trainable(self._network(network).init(rng))

    def act(self, policy: Distribution, key: Array) -> Array:
        return policy.draw(key)

    def prepare(self, state: Tree, lesson: Lesson, key: Array) -> tuple[Tree, PolicyLoss, Metrics]:
        prepare = self._among_options if isinstance(lesson.policy.space, Choice) else self._among_numbers
        state, loss, on_data, on_policy = prepare(state, lesson, key)
        sizes = {"potential_on_data": on_data, "potential_on_policy": on_policy}
        return state, loss, {name: (lesson.weight * size).mean() for name, size in sizes.items()}

    def _network(self, network: Network) -> Estimator:
        return Estimator(network.observation_space, network.action_space, self.potential_hidden)

    def _fitted(self, state: Tree, lesson: Lesson, loss: PolicyLoss) -> Tree:
        return stepped(
            state, lambda weights: (lesson.weight * loss(weights)).mean(), self.potential_rate * lesson.pace
        )[0]

    def _among_options(self, state: Tree, lesson: Lesson, key: Array) -> tuple[Tree, PolicyLoss, Array, Array]:
        network, values = self._network(lesson.network), lesson.table / lesson.spread
        logged = one_hot(lesson.policy.space, lesson.action)  # type: ignore[arg-type]

        def potential(weights: Tree) -> Array:
            return bool(self.potential) * jnp.abs(network.table(weights, lesson.scaling, lesson.observation)[0])

        state = self._fitted(
            state, lesson, lambda weights: dual_loss(values, potential(weights), logged, self.w, GREEDY)
        )
        g = potential(state["weights"])
        sizes = ((shares * g).sum(-1) for shares in (logged, jax.nn.softmax(lesson.policy.logits[0])))
        return state, lambda policy: boltzmann_loss(policy, values - g, GREEDY), *sizes  # type: ignore[return-value]

    def _among_numbers(self, state: Tree, lesson: Lesson, key: Array) -> tuple[Tree, PolicyLoss, Array, Array]:
        network, drawn = self._network(lesson.network), lesson.policy.draw(key)
        # A Gaussian cannot cross from one logged mode to another against the full potential, so Q goes first.
        strength = self.potential * jnp.clip(lesson.age / self.ramp, 0, 1)

        def log_ratio(weights: Tree, action: Array) -> Array:
            return network(weights, lesson.scaling, lesson.observation, action)[0] - np.log(self.w)

        def potential(weights: Tree, action: Array) -> Array:
            return strength * jax.nn.softplus(SHARPNESS * log_ratio(weights, action)) / SHARPNESS

        sizes = potential(state["weights"], lesson.action), potential(state["weights"], drawn)
        state = self._fitted(
            state,
            lesson,
            lambda weights: ratio_loss(log_ratio(weights, lesson.action), log_ratio(weights, drawn), self.w),
        )

        def loss(policy: Distribution) -> Array:
            action = policy.draw(key)
            value = lesson.value(action)
            cost = -value
            if self.anchor:
                cost += self.anchor * jax.lax.stop_gradient(lesson.size(value)) * anchor_cost(lesson, policy)
            regular = overreach(lesson, policy) - self.entropy * policy.entropy()
            return cost / lesson.spread + potential(state["weights"], action) + regular

        return state, loss, *sizes
