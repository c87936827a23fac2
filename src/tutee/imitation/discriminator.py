"""GAIL's reward: how much a classifier takes a step for a demonstrated one."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.settings import Few, Layers, NonNegative, Positive, Size
from tutee.core.spaces import Space
from tutee.core.types import Array, Batch, Metrics, Pairs, Tree
from tutee.nets.features import feature_count, features, init_encoder
from tutee.nets.layers import init_mlp, mlp
from tutee.nets.network import clip_actions
from tutee.nets.optimiser import descend, init_optimiser, merge_time, rows_at

ENDING_MEMORY = 0.8
LARGEST_ENDING_ODDS = 10.0


@dataclass(frozen=True)
class Discrimination:
    discriminator_hidden: Layers = (64,)
    discriminator_rate: Positive = 2e-3
    discriminator_steps: Few = 8
    discriminator_minibatch: Size = 128
    gradient_penalty: NonNegative = 0.3


def classifier_loss(expert_logits: Array, agent_logits: Array) -> Array:
    """−mean log σ(h_expert) − mean log(1 − σ(h_agent)). Its minimum is at h = log ρ_expert / ρ_agent."""
    return jax.nn.softplus(-expert_logits).mean() + jax.nn.softplus(agent_logits).mean()


def absorbing_reward(expert_rate: Array, agent_rate: Array) -> Array:
    """softplus(h) for the state that terminated episodes stay in.

    That state is a single point, so the best logit is known: the log ratio of how often each side
    enters it. An agent that ends too often finds it worthless; one that ends too rarely, rich.
    """
    return jnp.log1p(jnp.minimum(expert_rate / jnp.maximum(agent_rate, 1e-9), LARGEST_ENDING_ODDS))


@dataclass(frozen=True)
class Discriminator:
    observation_space: Space
    action_space: Space
    settings: Discrimination
    discount: float

    def init(self, scaling: Tree, rng: np.random.Generator) -> Tree:
        inputs = feature_count(self.observation_space) + feature_count(self.action_space)
        layers = init_mlp(rng, (inputs, *self.settings.discriminator_hidden, 1), 0.1)
        weights = {"encoder": init_encoder(rng, self.observation_space), "layers": layers}
        rates = np.zeros(2, np.float32)
        return {
            "weights": weights,
            "moments": init_optimiser(weights),
            "scaling": scaling,
            "ending_rates": rates,
        }

    def update(
        self, state: Tree, agent: Batch, expert: Pairs, expert_ending_rate: Array, key: Array
    ) -> tuple[Tree, Metrics]:
        """`expert` holds one minibatch for each step, `[step, row]`."""
        rows, (pick_key, mix_key) = merge_time(agent), jax.random.split(key)
        picks = jax.random.choice(pick_key, len(rows.valid), expert.action.shape[:2], p=rows.valid * 1.0)
        minibatches = (
            expert,
            rows_at(Pairs(rows.observation, rows.action), picks),
            jax.random.uniform(mix_key, picks.shape),
        )

        def loss(weights: Tree, minibatch: tuple[Pairs, Pairs, Array]) -> Array:
            real, fake = (self._features(weights, state["scaling"], pairs) for pairs in minibatch[:2])
            between = real + minibatch[2][:, None] * (fake - real)
            slopes = jax.grad(lambda x: _logits(weights, x).sum())(between)
            penalty = self.settings.gradient_penalty * (slopes**2).sum(1).mean()
            return classifier_loss(*jnp.split(_logits(weights, jnp.concatenate([real, fake])), 2)) + penalty

        weights, moments, value = descend(
            loss, state["weights"], state["moments"], minibatches, self.settings.discriminator_rate
        )
        # Both rates start at zero and share their memory, so their ratio needs no bias correction.
        seen = jnp.stack([expert_ending_rate * rows.valid.sum(), (rows.terminated & rows.valid).sum()]) / len(
            rows.valid
        )
        rates = ENDING_MEMORY * state["ending_rates"] + (1 - ENDING_MEMORY) * seen
        return state | {"weights": weights, "moments": moments, "ending_rates": rates}, {"discriminator_loss": value}

    def score(self, state: Tree, batch: Batch) -> Array:
        """softplus(h), and on termination also all that the absorbing state will pay."""
        pairs = merge_time(Pairs(batch.observation, batch.action))
        logits = _logits(state["weights"], self._features(state["weights"], state["scaling"], pairs))
        afterwards = absorbing_reward(*state["ending_rates"]) * self.discount / (1 - self.discount)
        return jax.nn.softplus(logits).reshape(batch.valid.shape) + batch.terminated * afterwards

    def _features(self, weights: Tree, scaling: Tree, pairs: Pairs) -> Array:
        observation = features(self.observation_space, scaling["observation"], pairs.observation, weights["encoder"])
        action = features(self.action_space, scaling["action"], clip_actions(scaling, pairs.action), None)
        return jnp.concatenate([observation, action], axis=1)


def _logits(weights: Tree, inputs: Array) -> Array:
    return mlp(weights["layers"], inputs, "tanh")[:, 0]
