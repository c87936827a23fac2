"""A learned model of one step: the change in the observation, the reward, and whether the episode ends."""

from dataclasses import dataclass, replace
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.spaces import Box, Choice, Group, Space, real_columns
from tutee.core.types import Array, Transitions, Tree
from tutee.nets.distribution import Distribution
from tutee.nets.features import scaling_from_rows
from tutee.nets.layers import namespace
from tutee.nets.network import Network

REWARD_LOG_STD = -1.0


@dataclass(frozen=True)
class Dynamics:
    """It is a policy network whose "observation" is a state and an action, and whose "action" is their outcome."""

    observation_space: Space
    action_space: Space
    hidden: tuple[int, ...] = (128, 128, 128)

    @cached_property
    def network(self) -> Network:
        cause = Group("tuple", ("observation", "action"), (self.observation_space, self.action_space))
        effect = Group("tuple", ("change", "reward", "ends"), (self.observation_space, Box((1,)), Choice((0, 1))))
        return Network(cause, effect, self.hidden, "silu", noise="varying")

    def examples(self, steps: Transitions) -> tuple[Array, Array]:
        xp = namespace(steps.reward)
        change = steps.next_observation - real_columns(self.observation_space) * steps.observation
        effect = xp.concat([change, steps.reward[..., None], 1 - steps.continues[..., None]], axis=-1)
        return xp.concat([steps.observation, steps.action], axis=-1), effect

    def scaling(self, steps: Transitions) -> Tree:
        cause, effect = self.examples(steps)
        return {
            "observation": scaling_from_rows(self.network.observation_space, cause),
            "action": scaling_from_rows(self.network.action_space, effect),
        }

    def loss(self, weights: Tree, _: Tree, scaling: Tree, steps: Transitions) -> Array:
        """A Gaussian's, with errors weighted by 1/σ and not 1/σ², so that hard steps are not given up on."""
        cause, effect = self.examples(steps)
        outcome, fixed = self.network({"weights": weights, "scaling": scaling}, cause), jax.lax.stop_gradient
        goes_on, is_change = (
            steps.continues[:, None] > 0,
            np.arange(outcome.means.shape[-1]) < outcome.means.shape[-1] - 1,
        )
        # What follows the end of an episode is never used, and is often not logged.
        outcome.means, outcome.log_std = (
            jnp.where((goes_on | ~is_change)[:, None], one, fixed(one)) for one in (outcome.means, outcome.log_std)
        )
        outcome.logits[:-1] = [jnp.where(goes_on, logits, fixed(logits)) for logits in outcome.logits[:-1]]
        # Only the reward's mean is used, and a rare reward must not pass for an outlier.
        outcome.log_std = jnp.where(is_change, outcome.log_std, REWARD_LOG_STD)
        means = replace(outcome, log_std=fixed(outcome.log_std) / 2).log_prob(effect)
        spreads = replace(outcome, means=fixed(outcome.means)).log_prob(effect)
        return -(means + 0.1 * spreads).mean()

    def outcome(self, model: Tree, observation: Array, action: Array) -> Distribution:
        """Its rows hold the change (for a choice, the new value), the reward and the end flag."""
        return self.network(model, namespace(observation).concat([observation, action], axis=-1))
