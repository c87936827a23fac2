"""Soft actor-critic (Haarnoja et al., 2018), for bounded numbers or for one choice."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.settings import BelowOne, Few, Positive, Whole
from tutee.core.spaces import Choice, width
from tutee.core.types import Array, Batch, Metrics, Transitions, Tree
from tutee.nets.network import Network
from tutee.nets.optimiser import averaged, merge_time, stepped, trainable, when
from tutee.rl.action_value import ActionValue
from tutee.rl.soft import boltzmann_loss, soft_loss, tuned_temperature
from tutee.rl.units import first_units, in_units_of

FIRST_TEMPERATURE, LOWEST_TEMPERATURE, TEMPERATURE_RATE = 0.02, 1e-6, 3e-3
CHOICE_ENTROPY = 0.5  # of the largest possible
Value = Callable[[Array], Array]


@dataclass(frozen=True)
class SoftPolicy:
    rate: Positive = 2e-3
    slowdown: Positive = 20_000
    averaging: BelowOne = 0.99
    policy_every: Few = 1
    warm_up: Whole = 0  # updates in which only the critic learns


@dataclass(frozen=True)
class SAC:
    network: Network
    q: ActionValue
    settings: SoftPolicy
    track_observations: bool

    def init(self, policy: Tree, rng: np.random.Generator) -> Tree:
        actor = {"average": policy["weights"], "temperature": np.float32(FIRST_TEMPERATURE)}
        return first_units(policy) | {"actor": trainable(policy["weights"]) | actor, "q": self.q.init(rng)}

    def calibrated(self, state: Tree, sample: Batch) -> Tree:
        return in_units_of(state, sample, self.network.input_space if self.track_observations else None)

    def update(
        self, state: Tree, batch: Batch, key: Array, penalty: Callable[[Tree, Array], Array] = lambda *_: 0.0
    ) -> tuple[Tree, Metrics]:
        rows = batch if batch.valid.ndim == 1 else merge_time(batch)
        return self.learn(state, rows.transitions(), key, penalty=penalty)

    def learn(
        self,
        state: Tree,
        steps: Transitions,
        key: Array,
        value: Value | None = None,
        penalty: Callable[[Tree, Array], Array] = lambda *_: 0.0,
    ) -> tuple[Tree, Metrics]:
        """The actor climbs Q, or another `value` of actions in these steps' observations."""
        own, count, scaling, keys = self.settings, state["updates"], state["scaling"], jax.random.split(key)
        pace, ahead = 1 / (1 + count / own.slowdown), self.soft_value(state, steps.next_observation, keys[0])
        q, metrics = self.q.fit(state["q"], scaling, steps._replace(reward=steps.reward / state["unit"]), ahead, pace)

        def improve(actor: Tree) -> tuple[Tree, Metrics]:
            def loss(weights: Tree) -> Array:
                policy = self.network({"weights": weights, "scaling": scaling}, steps.observation)
                if self._discrete:
                    each = boltzmann_loss(policy, self.q.table(q, scaling, steps.observation), actor["temperature"])
                else:
                    climbed = value or partial(self.q, q, scaling, steps.observation)
                    each = soft_loss(policy, climbed, actor["temperature"], keys[1])
                return each.mean() + penalty(weights, actor["moments"]["count"])

            before = self.network(self.behaviour(state), steps.observation)
            entropy = (before.entropy() if self._discrete else -before.scored_draw(keys[1])[1]).mean()
            actor, policy_loss = stepped(actor, loss, own.rate * pace)
            temperature = tuned_temperature(actor["temperature"], entropy, self._wanted_entropy, TEMPERATURE_RATE)
            return actor | {
                "average": averaged(actor["weights"], actor["average"], own.averaging, actor["moments"]["count"]),
                "temperature": jnp.maximum(temperature, LOWEST_TEMPERATURE),
            }, {"policy_loss": own.policy_every * policy_loss, "entropy": own.policy_every * entropy}

        due = (own.policy_every, own.warm_up) == (1, 0) or (count % own.policy_every == 0) & (count >= own.warm_up)
        actor, actor_metrics = when(due, improve, state["actor"])
        metrics["value"] *= state["unit"]
        return state | {"q": q, "actor": actor, "updates": count + 1}, metrics | actor_metrics

    def soft_value(self, state: Tree, observation: Array, key: Array) -> Array:
        """E Q(s, a) + α (H − the wanted H). Without that last term, entropy would pay for ending or going on."""
        policy = self.network(self.behaviour(state), observation)
        action, log_prob = (None, -policy.entropy()) if self._discrete else policy.scored_draw(key)
        value = self.q.under(state["q"], state["scaling"], observation, policy, action)
        return value - state["actor"]["temperature"] * (log_prob + self._wanted_entropy)

    def behaviour(self, state: Tree) -> Tree:
        return {"weights": state["actor"]["weights"], "scaling": state["scaling"]}

    def policy(self, state: Tree) -> Tree:
        return {"weights": state["actor"]["average"], "scaling": state["scaling"]}

    @property
    def _discrete(self) -> bool:
        return isinstance(self.network.action_space, Choice)

    @property
    def _wanted_entropy(self) -> float:
        space = self.network.action_space
        return CHOICE_ENTROPY * float(np.log(len(space.values))) if isinstance(space, Choice) else -width(space)
