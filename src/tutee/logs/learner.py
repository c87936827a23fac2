"""Every offline method: a critic, an actor, and a survey that picks the actor's rows."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.settings import BelowOne, Few, Positive, Size, Whole
from tutee.core.spaces import Choice
from tutee.core.types import Array, Metrics, Tree
from tutee.logs.actors import Actor, Lesson
from tutee.logs.critics import Context, Critic
from tutee.logs.log import Minibatch
from tutee.logs.survey import Survey
from tutee.maths.moments import masked_moments
from tutee.nets.network import Network
from tutee.nets.optimiser import averaged, stepped, trainable, when

SMALLEST_SPREAD = 1e-3  # of the advantages, in spreads of the return


@dataclass(frozen=True)
class Updates:
    rate: Positive = 2e-3
    minibatch: Size = 256
    slowdown: Positive = 5000
    averaging: BelowOne = 0.998
    held_out: BelowOne = 0.1
    policy_every: Few = 1
    warm_up: Whole = 0  # updates in which the policy only clones, while the critic learns


@dataclass(frozen=True)
class OfflineLearner:
    network: Network
    critic: Critic
    actor: Actor
    settings: Updates
    freezes_critic: bool  # once the warm-up is over
    inherited: bool  # the policy is worth keeping, so the warm-up leaves it alone

    @property
    def _survey(self) -> Survey:
        return Survey(self.network.input_space, self.network.action_space)

    def init(self, policy: Tree, rng: np.random.Generator) -> Tree:
        return {
            "scaling": policy["scaling"],
            "policy": trainable(policy["weights"]) | {"average": policy["weights"]},
            "critic": self.critic.init(rng),
            "actor": self.actor.init(self.network, rng),
            "survey": self._survey.init(rng),
            "updates": np.zeros((), np.int32),
        }

    def update(self, state: Tree, batch: Minibatch, key: Array) -> tuple[Tree, Metrics]:
        count, own, (critic_key, actor_key) = state["updates"], self.settings, jax.random.split(key)
        context = Context(
            state["scaling"],
            partial(self.network, {"weights": state["policy"]["weights"], "scaling": state["scaling"]}),
            self.actor.act,
            (1 - state["survey"]["noise"]) ** 2,
            batch.limits,
            1 / (1 + count / own.slowdown),
        )
        warming = own.warm_up > 0 and count < own.warm_up
        critic, metrics = when(
            warming if self.freezes_critic else True,
            lambda critic: self.critic.update(critic, batch.steps, context, critic_key),
            state["critic"],
        )
        improved, actor_metrics = when(
            own.policy_every == 1 or count % own.policy_every == 0,
            lambda parts: self._improve(parts, state["critic"], batch, context, warming, actor_key),
            {name: state[name] for name in ("policy", "actor", "survey")},
        )
        metrics |= {name: own.policy_every * value for name, value in actor_metrics.items()}
        return state | improved | {"critic": critic, "updates": count + 1}, metrics

    def policy(self, state: Tree) -> Tree:
        return {"weights": state["policy"]["average"], "scaling": state["scaling"]}

    def _improve(
        self, state: Tree, critic: Tree, batch: Minibatch, context: Context, warming: Array, key: Array
    ) -> tuple[Tree, Metrics]:
        scaling, ((observation, action), _) = context.scaling, self._survey.rows(batch)
        value = partial(self.critic.q, critic["q"], scaling, observation)
        advantage = value(action) - self.critic.baseline(critic, observation, context)
        # A conservative critic's advantages show where the policy has strayed, and not which episodes were lucky.
        unbiased = advantage * (not self.critic.conservatism.conservatism)
        survey, weight = self._survey.update(state["survey"], scaling, batch, unbiased, context.pace)
        mean, variance = masked_moments(advantage, weight)
        discrete = isinstance(self.network.action_space, Choice)
        lesson = Lesson(
            network=self.network,
            scaling=scaling,
            observation=observation,
            action=action,
            weight=weight,
            policy=context.policy(observation),
            value=value,
            rough_value=partial(self.critic.q.first, critic["q"], scaling, observation),
            table=self.critic.q.table(critic["q"], scaling, observation) if discrete else None,
            advantage=advantage - mean,
            spread=jnp.sqrt(variance + SMALLEST_SPREAD**2),
            size=lambda values: jnp.abs(values + batch.offset).mean() + SMALLEST_SPREAD,
            noise=survey["noise"],
            firmness=context.firmness,
            pace=context.pace,
        )
        actor, actor_loss, metrics = self.actor.prepare(state["actor"], lesson, key)

        def loss(weights: Tree) -> Array:
            policy = self.network({"weights": weights, "scaling": scaling}, observation)
            losses = actor_loss(policy)
            if self.settings.warm_up:
                losses = jnp.where(warming, -policy.log_prob(action, clipped=True), losses)
            return (weight * losses).mean()

        rate = self.settings.rate * context.pace * (1 - warming * self.inherited)
        policy, metrics["policy_loss"] = stepped(state["policy"], loss, rate)
        policy["average"] = averaged(
            policy["weights"], policy["average"], self.settings.averaging, policy["moments"]["count"]
        )
        return {"policy": policy, "actor": actor, "survey": survey}, metrics | {"noise": survey["noise"]}
