"""GAIL's reward: how much a classifier takes a step for a demonstrated one."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.settings import Few, Layers, NonNegative, Positive, Size
from tutee.core.spaces import Space
from tutee.core.types import Array, Batch, Demonstrated, Lesson, Metrics, Tree
from tutee.imitation.absorbing import absorbing_reward, ending_rates, with_afterlife
from tutee.nets.features import feature_count, features, init_encoder
from tutee.nets.layers import init_mlp, mlp, namespace
from tutee.nets.network import clip_actions
from tutee.nets.optimiser import descend, merge_time, rows_at, trainable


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


def steepness(logits: Callable[[Array], Array], real: Array, fake: Array, shares: Array) -> Array:
    """The zero-centred gradient penalty, between the two sides' inputs."""
    return (jax.grad(lambda x: logits(x).sum())(real + shares[:, None] * (fake - real)) ** 2).sum(1).mean()


def valid_picks(rows: Batch, shape: tuple[int, ...], key: Array) -> Array:
    return jax.random.choice(key, len(rows.valid), shape, p=rows.valid * 1.0)


@dataclass(frozen=True)
class StepFeatures:
    """A step as a learned reward sees it. With no `action_space`, that is its observation alone."""

    observation_space: Space
    action_space: Space | None

    @property
    def count(self) -> int:
        return feature_count(self.observation_space) + (feature_count(self.action_space) if self.action_space else 0)

    def __call__(self, scaling: Tree, steps: Batch | Demonstrated, encoder: Tree | None) -> Array:
        observation = features(self.observation_space, scaling["observation"], steps.observation, encoder)
        if self.action_space is None:
            return observation
        action = features(self.action_space, scaling["action"], clip_actions(scaling, steps.action), None)
        return namespace(observation).concat([observation, action], axis=1)


@dataclass(frozen=True)
class Discriminator:
    inputs: StepFeatures
    settings: Discrimination
    discount: float

    def init(self, scaling: Tree, rng: np.random.Generator) -> Tree:
        layers = init_mlp(rng, (self.inputs.count, *self.settings.discriminator_hidden, 1), 0.1)
        weights = {"encoder": init_encoder(rng, self.inputs.observation_space), "layers": layers}
        return trainable(weights) | {"scaling": scaling, "ending_rates": np.zeros(2, np.float32)}

    def update(self, state: Tree, lesson: Lesson, policy: Tree, key: Array) -> tuple[Tree, Metrics]:
        rows, (pick_key, mix_key), own = merge_time(lesson.agent), jax.random.split(key), self.settings
        picks = valid_picks(rows, lesson.expert.observation.shape[:2], pick_key)
        minibatches = lesson.expert, rows_at(rows, picks), jax.random.uniform(mix_key, picks.shape)

        def loss(weights: Tree, minibatch: tuple[Demonstrated, Batch, Array]) -> Array:
            real, fake = (self.inputs(state["scaling"], steps, weights["encoder"]) for steps in minibatch[:2])
            penalty = own.gradient_penalty * steepness(lambda x: _logits(weights, x), real, fake, minibatch[2])
            return classifier_loss(*jnp.split(_logits(weights, jnp.concatenate([real, fake])), 2)) + penalty

        weights, moments, value = descend(loss, state["weights"], state["moments"], minibatches, own.discriminator_rate)
        rates = ending_rates(state["ending_rates"], rows, lesson.expert_ending_rate)
        return state | {"weights": weights, "moments": moments, "ending_rates": rates}, {"discriminator_loss": value}

    def score(self, state: Tree, batch: Batch) -> Array:
        """softplus(h). Of observations alone, the one that a step leads to is judged."""
        rows, weights = merge_time(batch), state["weights"]
        rows = rows if self.inputs.action_space else rows._replace(observation=rows.next_observation)
        logits = _logits(weights, self.inputs(state["scaling"], rows, weights["encoder"]))
        return with_afterlife(jax.nn.softplus(logits), batch, absorbing_reward(*state["ending_rates"]), self.discount)


def _logits(weights: Tree, inputs: Array) -> Array:
    return mlp(weights["layers"], inputs, "tanh")[:, 0]
