"""Partial policy learning (Asadulaev et al., 2024): the policy as a map into the best 1/w of the log.

    min E[cost(s, π(s))]   subject to   π(a | s) ≤ w β(a | s)

A potential g ≥ 0 enforces the bound: it falls on logged actions, with weight w, and rises on the policy's.
docs/offline.md says how its loss differs from the published one, and why.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from msgspec import Meta

from tutee.core.settings import Layers, NonNegative, Positive
from tutee.core.spaces import Choice
from tutee.core.types import Array, Metrics, Tree
from tutee.logs.actors import GREEDY, Anchored, Lesson, PolicyLoss
from tutee.nets.distribution import Distribution
from tutee.nets.estimator import Estimator
from tutee.nets.features import one_hot
from tutee.nets.network import Network
from tutee.nets.optimiser import merge_time, stepped, trainable
from tutee.rl.soft import boltzmann_loss

SHARPNESS = 3.0  # of the hinge at π = w β
NEAR, FAR = 4, 2  # candidates from the policy, and from other rows of the log
TEMPERATURE = 0.5  # among candidates, in spreads of the advantage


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
    anchor: NonNegative = 0.0

    def init(self, network: Network, rng: np.random.Generator) -> Tree:
        return trainable(self._network(network).init(rng))

    def act(self, policy: Distribution, key: Array) -> Array:
        return policy.best() if self.anchor else policy.draw(key)

    def prepare(self, state: Tree, lesson: Lesson, key: Array) -> tuple[Tree, PolicyLoss, Metrics]:
        among_numbers = self._beside_anchor if self.anchor else self._among_candidates
        prepare = self._among_options if isinstance(lesson.policy.space, Choice) else among_numbers
        state, loss, on_data, on_policy = prepare(state, lesson, key)
        sizes = {"potential_on_data": on_data, "potential_on_policy": on_policy}
        return state, loss, {name: (lesson.weight * size).mean() for name, size in sizes.items()}

    def _network(self, network: Network) -> Estimator:
        return Estimator(network.input_space, network.action_space, self.potential_hidden)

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

    def _among_candidates(self, state: Tree, lesson: Lesson, key: Array) -> tuple[Tree, PolicyLoss, Array, Array]:
        """The policy follows its best reply among a few candidates. Those logged in other states let it
        jump between modes, which no gradient through a Gaussian can."""
        count = len(lesson.action)
        far = [jnp.roll(lesson.action, (1 + index) * count // (1 + FAR), axis=0) for index in range(FAR)]
        candidates = jnp.concat([jax.vmap(lesson.policy.draw)(jax.random.split(key, NEAR)), jnp.stack(far)])
        values = lesson.value(merge_time(candidates)).reshape(-1, count) / lesson.spread
        actions = jnp.concat([lesson.action[None], candidates])
        g = self._potential(state["weights"], lesson, actions)
        reply = jax.nn.softmax((values - g[1:]) / TEMPERATURE, axis=0)

        def loss(policy: Distribution) -> Array:
            return -(reply * jax.vmap(partial(policy.log_prob, clipped=True))(candidates)).sum(0)

        return self._against(state, lesson, actions, reply), loss, g[0], (reply * g[1:]).sum(0)

    def _beside_anchor(self, state: Tree, lesson: Lesson, key: Array) -> tuple[Tree, PolicyLoss, Array, Array]:
        """ReBRAC's loss, plus the potential a fixed noise away: a bare point has no density to bound."""
        noise = lesson.policy.draw(key) - lesson.policy.best()
        actions, anchored = jnp.stack([lesson.action, lesson.policy.best() + noise]), Anchored(self.anchor).loss(lesson)
        g, price = (
            self._potential(state["weights"], lesson, actions),
            lesson.spread / lesson.size(lesson.value(lesson.action)),
        )

        def loss(policy: Distribution) -> Array:
            return (
                anchored(policy) + price * self._potential(state["weights"], lesson, (policy.best() + noise)[None])[0]
            )

        return self._against(state, lesson, actions, 1.0), loss, g[0], g[1]

    def _log_ratios(self, weights: Tree, lesson: Lesson, actions: Array) -> Array:
        """log(π / w β) at actions `[set, count, width]`."""
        outputs = self._network(lesson.network)(weights, lesson.scaling, lesson.observation, merge_time(actions))
        return outputs.reshape(len(actions), -1) - np.log(self.w)

    def _potential(self, weights: Tree, lesson: Lesson, actions: Array) -> Array:
        return self.potential * jax.nn.softplus(SHARPNESS * self._log_ratios(weights, lesson, actions)) / SHARPNESS

    def _against(self, state: Tree, lesson: Lesson, actions: Array, shares: Array) -> Tree:
        """One step of the potential. The first set of actions is the log's; the others are `shares` of the policy."""

        def loss(weights: Tree) -> Array:
            ratios = self._log_ratios(weights, lesson, actions)
            return (shares * ratio_loss(ratios[0], ratios[1:], self.w)).sum(0)

        return self._fitted(state, lesson, loss)
