"""GAIL (Ho and Ermon, 2016): a reinforcement learner on a reward that is learned beside it."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from msgspec import Meta

from tutee.core.settings import NonNegative, Whole
from tutee.core.types import Array, Batch, Metrics, Pairs, Reward, Tree
from tutee.imitation.cloning import cloning_loss
from tutee.maths.moments import masked_mean
from tutee.nets.optimiser import rows_at
from tutee.rl.actor_critic import ActorCritic

CLONING_PARTS = 2  # each of the discriminator's minibatches serves this many cloning terms


@dataclass(frozen=True)
class Guidance:
    """How cloning helps: it gives the first policy, and then holds the policy near the demonstrations."""

    warm_start: Whole = 200
    cloning_weight: NonNegative = 0.3
    stride: Annotated[float, Meta(ge=0)] = 0  # steps between kept rows; 0 estimates it


class Lesson(NamedTuple):
    agent: Batch
    expert: Pairs  # [minibatch, row]
    expert_ending_rate: Array  # terminations for each demonstrated step


@dataclass(frozen=True)
class Adversarial:
    learner: ActorCritic
    reward: Reward
    guidance: Guidance

    def init(self, policy: Tree, rng: np.random.Generator) -> Tree:
        return {"learner": self.learner.init(policy, rng), "reward": self.reward.init(policy["scaling"], rng)}

    def update(self, state: Tree, batch: Lesson, key: Array) -> tuple[Tree, Metrics]:
        reward_key, learner_key = jax.random.split(key)
        reward, reward_metrics = self.reward.update(state["reward"], *batch, reward_key)
        agent = batch.agent._replace(reward=self.reward.score(reward, batch.agent))
        policy = self.behaviour(state)
        parts = math.gcd(batch.expert.action.shape[1], CLONING_PARTS)
        few = jax.tree.map(lambda rows: rows.reshape(parts * len(rows), -1, rows.shape[2]), batch.expert)

        def cloning(weights: Tree, step: Array) -> Array:
            # With the noise held at 1, this term moves the means only and leaves exploration alone.
            unit_noise = weights | {"log_std": jnp.zeros_like(weights["log_std"])}
            pairs = rows_at(few, jnp.asarray(step) % len(few.action))
            loss = cloning_loss(self.learner.network, policy | {"weights": unit_noise}, pairs)
            return self.guidance.cloning_weight * loss

        learner, metrics = self.learner.update(state["learner"], agent, learner_key, cloning)
        metrics["imitation_reward"] = masked_mean(agent.reward.ravel(), agent.valid.ravel())
        return {"learner": learner, "reward": reward}, metrics | reward_metrics

    def behaviour(self, state: Tree) -> Tree:
        return self.learner.behaviour(state["learner"])

    def policy(self, state: Tree) -> Tree:
        return self.learner.policy(state["learner"])
