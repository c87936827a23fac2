"""Two ways to value the next state of a logged step, and a penalty on actions that the log lacks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.settings import BelowOne, Few, NonNegative
from tutee.core.spaces import Choice
from tutee.core.types import Array, Metrics, Transitions, Tree
from tutee.nets.distribution import Distribution
from tutee.nets.estimator import Estimator, action_features
from tutee.nets.network import clip_actions
from tutee.nets.optimiser import stepped, trainable
from tutee.rl.action_value import ActionValue

SOFTNESS = 0.02  # of the penalty's maximum, in spreads of the return
LARGEST_TARGET_NOISE = 0.5


class Context(NamedTuple):
    scaling: Tree
    policy: Callable[[Array], Distribution]
    act: Callable[[Distribution, Array], Array]  # with a key: the action whose value the actor raises
    firmness: Array  # 1 where the logged actions follow from the observation, 0 where they are noise
    limits: Array  # of any value
    pace: Array


class Critic(Protocol):
    @property
    def q(self) -> ActionValue: ...

    @property
    def conservatism(self) -> "Conservatism": ...

    def init(self, rng: np.random.Generator) -> Tree:
        """A dict with the state of `q` under "q"."""

    def update(self, state: Tree, batch: Transitions, context: Context, key: Array) -> tuple[Tree, Metrics]: ...

    def baseline(self, state: Tree, observation: Array, context: Context) -> Array:
        """V(s), against which advantages are measured."""


@dataclass(frozen=True)
class Conservatism:
    """CQL's penalty (Kumar et al., 2020): a soft maximum of Q over all actions, less Q on the logged one."""

    conservatism: NonNegative = 0.0
    action_samples: Few = 1  # each from the uniform distribution, the policy here and the policy one step on

    def penalty(self, network: Estimator, batch: Transitions, context: Context, key: Array) -> Callable[[Tree], Array]:
        if not self.conservatism:
            return lambda _: 0.0
        scaling, discrete = context.scaling, isinstance(network.action_space, Choice)
        actions, log_density = (None, 0.0) if discrete else self._proposals(batch, context, key)

        def gap(weights: Tree) -> Array:
            values = network.table(weights, scaling, batch.observation, actions)
            if not discrete:
                values = values.reshape(network.members, -1, len(batch.action)).swapaxes(1, 2)
            highest = SOFTNESS * jax.nn.logsumexp(values / SOFTNESS - log_density, axis=-1)
            return self.conservatism * (highest - network(weights, scaling, batch.observation, batch.action)).mean()

        return gap

    def _proposals(self, batch: Transitions, context: Context, key: Array) -> tuple[Array, Array]:
        """Actions `[sample × count, width]`, and their log densities `[count, sample]`."""
        keys, (count, width) = jax.random.split(key, (3, self.action_samples)), batch.action.shape
        low, high = context.scaling["action"]["low"], context.scaling["action"]["high"]
        actions = [jax.random.uniform(keys[0, 0], (self.action_samples, count, width), minval=low, maxval=high)]
        densities = [jnp.full((self.action_samples, count), -width * np.log(2))]
        for own, observation in zip(keys[1:], (batch.observation, batch.next_observation), strict=True):
            drawn, density = jax.vmap(context.policy(observation).scored_draw)(own)
            actions.append(drawn)
            densities.append(density)
        return jnp.concat(actions).reshape(-1, width), jnp.concat(densities).T


@dataclass(frozen=True)
class Bootstrapping:
    target_noise: NonNegative = 0.0
    critic_anchor: NonNegative = 0.0


@dataclass(frozen=True)
class PolicyCritic:
    """The value of the policy being learned: V(s′) = Q(s′, a′) − α_c ‖a′ − a′_logged‖², with a′ from the policy."""

    q: ActionValue
    settings: Bootstrapping
    conservatism: Conservatism

    def init(self, rng: np.random.Generator) -> Tree:
        return {"q": self.q.init(rng)}

    def update(self, state: Tree, batch: Transitions, context: Context, key: Array) -> tuple[Tree, Metrics]:
        scaling, policy, keys = context.scaling, context.policy(batch.next_observation), jax.random.split(key, 3)
        action = context.act(policy, keys[0])
        if self.settings.target_noise:
            noise = self.settings.target_noise * jax.random.normal(keys[1], action.shape)
            half_range = (scaling["action"]["high"] - scaling["action"]["low"]) / 2
            action += half_range * jnp.clip(noise, -LARGEST_TARGET_NOISE, LARGEST_TARGET_NOISE)
        action = clip_actions(scaling, action)
        value = self.q.under(state["q"], scaling, batch.next_observation, policy, action)
        if self.settings.critic_anchor:
            ours, logged = (action_features(self.q.action_space, scaling, one) for one in (action, batch.next_action))
            weight = self.settings.critic_anchor * context.firmness * (1 - self.q.settings.discount)
            value -= weight * ((ours - logged) ** 2).sum(-1)
        penalty = self.conservatism.penalty(self.q.network, batch, context, keys[2])
        q, metrics = self.q.fit(state["q"], scaling, batch, jnp.clip(value, *context.limits), context.pace, penalty)
        return {"q": q}, metrics

    def baseline(self, state: Tree, observation: Array, context: Context) -> Array:
        policy = context.policy(observation)
        return self.q.under(state["q"], context.scaling, observation, policy, policy.best())


def expectile_loss(errors: Array, expectile: float) -> Array:
    """mean |τ − 1(u < 0)| u². At τ = 0.5 its minimum is the mean, and towards 1 the maximum."""
    return jnp.mean(jnp.where(errors > 0, expectile, 1 - expectile) * errors**2)


@dataclass(frozen=True)
class Expectile:
    expectile: BelowOne = 0.7


@dataclass(frozen=True)
class InSampleCritic:
    """IQL's (Kostrikov et al., 2022): V(s) is an expectile of Q over logged actions. At 0.5, Q is the behaviour's."""

    q: ActionValue
    settings: Expectile
    conservatism: Conservatism

    @property
    def _v(self) -> Estimator:
        network = self.q.network
        return Estimator(network.observation_space, None, network.hidden, normalised=network.normalised)

    def init(self, rng: np.random.Generator) -> Tree:
        return {"q": self.q.init(rng), "v": trainable(self._v.init(rng))}

    def update(self, state: Tree, batch: Transitions, context: Context, key: Array) -> tuple[Tree, Metrics]:
        scaling = context.scaling
        logged = self.q(state["q"], scaling, batch.observation, batch.action)

        def loss(weights: Tree) -> Array:
            return expectile_loss(logged - self._v(weights, scaling, batch.observation)[0], self.settings.expectile)

        v = stepped(state["v"], loss, self.q.settings.critic_rate * context.pace)[0]
        following = jnp.clip(self.baseline(state, batch.next_observation, context), *context.limits)
        penalty = self.conservatism.penalty(self.q.network, batch, context, key)
        q, metrics = self.q.fit(state["q"], scaling, batch, following, context.pace, penalty)
        return {"q": q, "v": v}, metrics

    def baseline(self, state: Tree, observation: Array, context: Context) -> Array:
        return self._v(state["v"]["weights"], context.scaling, observation)[0]
