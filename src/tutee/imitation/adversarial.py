"""GAIL (Ho and Ermon, 2016): a reinforcement learner on a reward that is learned beside it."""

import math
from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from msgspec import Meta

from tutee.core.settings import NonNegative, Whole
from tutee.core.types import Array, Batch, Lesson, Metrics, Pairs, Reward, Tree
from tutee.imitation.cloning import cloning_loss
from tutee.imitation.goals import doubted
from tutee.maths.moments import masked_mean
from tutee.nets.optimiser import rows_at
from tutee.rl.actor_critic import ActorCritic
from tutee.rl.sac import SAC

CLONING_PARTS = 2  # each of the discriminator's minibatches serves this many cloning terms


@dataclass(frozen=True)
class Guidance:
    """How cloning helps: it gives the first policy, and then holds the policy near the demonstrations."""

    warm_start: Whole = 200
    cloning_weight: NonNegative = 0.3
    use_actions: bool = True
    stride: Annotated[float, Meta(ge=0)] = 0  # steps between kept rows; 0 estimates it
    new_goals: bool = True  # where each episode has its own goal, expect others


@dataclass(frozen=True)
class Adversarial:
    learner: ActorCritic | SAC
    reward: Reward
    guidance: Guidance
    doubt: tuple[float, ...] = ()

    def init(self, policy: Tree, rng: np.random.Generator) -> Tree:
        scaling = doubted(policy["scaling"], self.doubt)
        return {"learner": self.learner.init(policy, rng), "reward": self.reward.init(scaling, rng)}

    def calibrated(self, state: Tree, sample: Batch) -> Tree:
        """The environment's reward is replaced by one of the learned reward's size."""
        usual = sample._replace(reward=np.full(1, np.log(2)))
        return state | {"learner": self.learner.calibrated(state["learner"], usual)}  # type: ignore[union-attr]

    def update(self, state: Tree, batch: Lesson, key: Array) -> tuple[Tree, Metrics]:
        (reward_key, learner_key), policy = jax.random.split(key), self.behaviour(state)
        reward, reward_metrics = self.reward.update(state["reward"], batch, policy, reward_key)
        agent = batch.agent._replace(reward=self.reward.score(reward, batch.agent))
        parts = math.gcd(batch.expert.action.shape[1], CLONING_PARTS)
        few = Pairs(*(rows.reshape(parts * len(rows), -1, rows.shape[2]) for rows in batch.expert[:2]))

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
