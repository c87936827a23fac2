"""Double DQN (van Hasselt et al., 2016). The policy network's logits are the action values."""

from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
import optax

from tutee.core.settings import BelowOne, Count, Fraction, Positive, Share
from tutee.core.types import Agent, Array, Batch, Metrics, Tree
from tutee.nets.distribution import Distribution
from tutee.nets.features import one_hot
from tutee.nets.layers import namespace
from tutee.nets.network import Network
from tutee.nets.optimiser import averaged, stepped, trainable
from tutee.rl.units import first_units, in_units_of

SHARPNESS = 128.0  # of the policy that is handed over, so that sampling it gives nearly the best action


@dataclass(frozen=True)
class QLearning:
    discount: BelowOne = 0.99
    rate: Positive = 1e-3
    target_rate: Share = 0.05
    averaging: BelowOne = 0.998
    epsilon: Fraction = 0.05
    exploration: Count = 2000  # updates over which the share of random actions falls from 1 to epsilon


@dataclass(frozen=True)
class EpsilonGreedy:
    """Takes the parameters of another agent, and their `epsilon`."""

    agent: Agent
    memory = 0

    def step(self, policy: Tree, rows: Array) -> tuple[Distribution, None]:
        distribution = self.agent.step(policy, rows)[0]
        (logits,), xp, epsilon = distribution.logits, namespace(rows), policy["epsilon"]
        best = xp.argmax(logits, axis=1)[:, None] == np.arange(logits.shape[1])
        return replace(distribution, logits=[xp.log((1 - epsilon) * best + epsilon / logits.shape[1] + 1e-12)]), None


@dataclass(frozen=True)
class DQN:
    network: Network
    settings: QLearning
    inherited: bool

    def init(self, policy: Tree, rng: np.random.Generator) -> Tree:
        weights = _scaled(policy["weights"], 1 / SHARPNESS) if self.inherited else policy["weights"]
        return first_units(policy) | {"q": trainable(weights), "target": weights, "average": weights}

    def calibrated(self, state: Tree, sample: Batch) -> Tree:
        return in_units_of(state, sample, None if self.inherited else self.network.input_space)

    def update(self, state: Tree, batch: Batch, key: Array) -> tuple[Tree, Metrics]:
        """One step on the Huber loss of Q(s, a) − r − γ Q_slow(s′, argmax Q(s′, ·))."""
        own = self.settings

        def table(weights: Tree, observation: Array) -> Array:
            return self.network({"weights": weights, "scaling": state["scaling"]}, observation).logits[0]

        best = table(state["q"]["weights"], batch.next_observation).argmax(1, keepdims=True)
        ahead = jnp.take_along_axis(table(state["target"], batch.next_observation), best, 1)[:, 0]
        target = batch.reward / state["unit"] + own.discount * ~batch.terminated * ahead

        def loss(weights: Tree) -> Array:
            taken = (table(weights, batch.observation) * one_hot(self.network.action_space, batch.action)).sum(1)  # type: ignore[arg-type]
            return optax.huber_loss(taken, target, delta=10.0).mean()

        q, error = stepped(state["q"], loss, own.rate)
        return state | {
            "q": q,
            "target": optax.incremental_update(q["weights"], state["target"], own.target_rate),
            "average": averaged(q["weights"], state["average"], own.averaging, state["updates"]),
            "updates": state["updates"] + 1,
        }, {"value_error": error, "value": state["unit"] * target.mean()}

    def behaviour(self, state: Tree) -> Tree:
        epsilon = max(self.settings.epsilon, 1 - int(state["updates"]) / self.settings.exploration)
        return {"weights": state["q"]["weights"], "scaling": state["scaling"], "epsilon": np.float32(epsilon)}

    def policy(self, state: Tree) -> Tree:
        return {"weights": _scaled(state["average"], SHARPNESS), "scaling": state["scaling"]}


def _scaled(weights: Tree, factor: float) -> Tree:
    *body, last = weights["layers"]
    return weights | {"layers": [*body, {name: factor * np.asarray(array) for name, array in last.items()}]}
