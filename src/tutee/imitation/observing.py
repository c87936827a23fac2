"""For demonstrations without actions: guess them by an inverse model of the agent's own steps (Torabi et al., 2018).

The reward never sees the guesses. They only stand in for real actions in the cloning term.
"""

from dataclasses import dataclass
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.spaces import Box, Group, width
from tutee.core.types import Array, Batch, Demonstrated, Lesson, Metrics, Tree
from tutee.imitation.adversarial import Adversarial
from tutee.nets.distribution import Distribution
from tutee.nets.network import Network, clip_actions
from tutee.nets.optimiser import descend, merge_time, rows_at, shuffled_indices, trainable

HIDDEN, RATE, MINIBATCH, EPOCHS = (128, 128), 2e-3, 128, 1


@dataclass(frozen=True)
class Observing:
    inner: Adversarial
    change_scale: tuple[float, ...]  # of each observation column, in one demonstrated step

    @cached_property
    def network(self) -> Network:
        own = self.inner.learner.network
        seen = Group("tuple", ("now", "change"), (own.observation_space, Box((width(own.observation_space),))))
        return Network(seen, own.action_space, HIDDEN, "relu")

    def init(self, policy: Tree, rng: np.random.Generator) -> Tree:
        return self.inner.init(policy, rng) | {"inverse": trainable(self.network.init(rng))}

    def calibrated(self, state: Tree, sample: Batch) -> Tree:
        return self.inner.calibrated(state, sample)

    def update(self, state: Tree, lesson: Lesson, key: Array) -> tuple[Tree, Metrics]:
        own, rows, keys = self.inner.behaviour(state)["scaling"], merge_time(lesson.agent), jax.random.split(key)
        added = {"mean": np.zeros(len(self.change_scale)), "scale": np.array(self.change_scale)}
        scaling = own | {"observation": {name: jnp.append(own["observation"][name], added[name]) for name in added}}

        def guess(weights: Tree, steps: Batch | Demonstrated) -> Distribution:
            seen = jnp.concat([steps.observation, jnp.float32(steps.next_observation) - steps.observation], axis=1)
            return self.network({"weights": weights, "scaling": scaling}, seen)

        def loss(weights: Tree, indices: Array) -> Array:
            steps = rows_at(rows, indices)
            return -(steps.valid * guess(weights, steps).log_prob(clip_actions(own, steps.action), clipped=True)).mean()

        minibatches, inverse = shuffled_indices(keys[0], len(rows.valid), MINIBATCH, EPOCHS), state["inverse"]
        weights, moments, value = descend(loss, inverse["weights"], inverse["moments"], minibatches, RATE)
        actions = clip_actions(own, guess(weights, merge_time(lesson.expert)).best())
        expert = lesson.expert._replace(action=actions.reshape(*lesson.expert.observation.shape[:2], -1))
        state, metrics = self.inner.update(state, lesson._replace(expert=expert), keys[1])
        return state | {"inverse": {"weights": weights, "moments": moments}}, metrics | {"inverse_loss": value}

    def behaviour(self, state: Tree) -> Tree:
        return self.inner.behaviour(state)

    def policy(self, state: Tree) -> Tree:
        return self.inner.policy(state)
