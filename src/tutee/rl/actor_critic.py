"""The on-policy learner: a critic's advantages, and one policy step along them."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax

from tutee.core.settings import BelowOne, NonNegative, Positive, Whole
from tutee.core.types import Array, Batch, Metrics, Tree
from tutee.maths.moments import blend, masked_mean, masked_moments
from tutee.nets.distribution import Distribution
from tutee.nets.features import standardiser
from tutee.nets.network import Network
from tutee.nets.optimiser import merge_time
from tutee.rl.critic import Critic
from tutee.rl.surrogate import PolicyStep, Samples, Surrogate


@dataclass(frozen=True)
class Schedule:
    """Nothing here depends on a run's length, so a resumed run matches an uninterrupted one."""

    entropy: NonNegative = 0.0
    cooling: Whole = 0  # updates after which the entropy's weight has halved; 0 keeps it
    slowdown: Positive = 500  # updates after which the step size has halved
    averaging: BelowOne = 0.8  # memory of the running average that is handed to the user
    warm_up: Whole = 0  # batches in which only the critic learns
    leash: NonNegative = 0.0  # the largest KL divergence of one update; 0 sets none


# A trained policy is ruined by a fresh critic's advantages, and by steps that suit an untrained one.
INHERITED_SCHEDULE = {"warm_up": 8, "leash": 0.01}


@dataclass(frozen=True)
class ActorCritic:
    network: Network
    critic: Critic
    step: PolicyStep
    schedule: Schedule
    track_observations: bool  # whether the observation scaling follows what the agent sees

    def init(self, policy: Tree, rng: np.random.Generator) -> Tree:
        scaling = policy["scaling"]["observation"]
        return {
            "policy": policy,
            "average": policy["weights"],
            "step": self.step.init(policy["weights"]),
            "critic": self.critic.init(self.network.input_space, rng),
            "seen": [scaling["mean"], scaling["scale"] ** 2],
            "updates": np.zeros((), np.int32),
        }

    def update(
        self, state: Tree, batch: Batch, key: Array, penalty: Callable[[Tree, Array], Array] = lambda *_: 0.0
    ) -> tuple[Tree, Metrics]:
        space, policy, rows = self.network.input_space, state["policy"], merge_time(batch)
        critic_key, step_key = jax.random.split(key)
        log_prob = self.network(policy, rows.observation).log_prob(rows.action)
        scaling, seen = policy["scaling"], state["seen"]
        if self.track_observations:
            recent = masked_moments(rows.observation.astype(jnp.float32), rows.valid)
            seen = list(blend(seen, recent, 1 / (1 + state["updates"])))
            scaling = scaling | {"observation": standardiser(space, seen[0], jnp.sqrt(seen[1]))}

        critic, advantage, critic_metrics = self.critic.update(
            state["critic"], space, scaling["observation"], batch, critic_key
        )
        mean, variance = masked_moments(advantage, rows.valid)
        advantage = rows.valid * (advantage - mean) / jnp.sqrt(variance + 1e-8 * critic["variance"])

        span = len(batch.valid) if self.network.memory else 1

        def distribution(weights: Tree, observation: Array) -> Distribution:
            return self.network.unrolled({"weights": weights, "scaling": scaling}, observation, span)

        samples = Samples(rows.observation, rows.action, log_prob, advantage, rows.valid)
        pace = 1 / (1 + state["updates"] / self.schedule.slowdown)
        entropy = self.schedule.entropy / (1 + state["updates"] / (self.schedule.cooling or np.inf))
        surrogate = Surrogate(distribution, samples, penalty, entropy if self.schedule.entropy else None, pace, span)
        weights, step, step_metrics = self.step.improve(policy["weights"], state["step"], surrogate, step_key)
        if self.schedule.leash or self.schedule.warm_up:
            weights = self._held_back(policy["weights"], weights, surrogate, state["updates"])
        share = jnp.maximum(1 - self.schedule.averaging, 2 / (2 + state["updates"]))
        return {
            "policy": {"weights": weights, "scaling": scaling},
            "average": optax.incremental_update(weights, state["average"], share),
            "step": step,
            "critic": critic,
            "seen": seen,
            "updates": state["updates"] + 1,
        }, critic_metrics | step_metrics

    def _held_back(self, old: Tree, new: Tree, surrogate: Surrogate, updates: Array) -> Tree:
        """Part of the way to the new weights. The divergence grows as the square of a small step."""
        before, after = (surrogate.distribution(one, surrogate.samples.observation) for one in (old, new))
        divergence = masked_mean(before.kl(after), surrogate.samples.valid)
        share = jnp.sqrt(jnp.minimum((self.schedule.leash or jnp.inf) / jnp.maximum(divergence, 1e-12), 1))
        return optax.incremental_update(new, old, share * (updates >= self.schedule.warm_up))

    def behaviour(self, state: Tree) -> Tree:
        return state["policy"]

    def policy(self, state: Tree) -> Tree:
        return state["policy"] | {"weights": state["average"]}
