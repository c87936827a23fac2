"""Rewards that are linear in fixed features: FEM (Abbeel and Ng, 2004) and GTAL (Syed and Schapire, 2007)."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.types import Array, Batch, Demonstrated, Lesson, Metrics, Tree
from tutee.imitation.absorbing import absorbing_reward, ending_rates, with_afterlife
from tutee.imitation.discriminator import StepFeatures
from tutee.maths.moments import masked_moments
from tutee.nets.optimiser import merge_time

SQUARE_SCALE = 0.01  # as in Ho and Ermon's baselines


def along_the_gap(gap: Array) -> Array:
    """FEM's weights: the point of the unit ball at which the expert's lead is largest."""
    return gap / (jnp.linalg.norm(gap) + 1e-12)


def largest_gap(gap: Array) -> Array:
    """GTAL's: the same on the simplex over each feature and its negative."""
    return jnp.sign(gap) * jax.nn.one_hot(jnp.abs(gap).argmax(), len(gap))


@dataclass(frozen=True)
class LinearReward:
    inputs: StepFeatures
    best_weights: Callable[[Array], Array]
    discount: float

    def init(self, scaling: Tree, rng: np.random.Generator) -> Tree:
        gap = np.zeros(2 * self.inputs.count, np.float32)
        return {"scaling": scaling, "gap": gap, "ending_rates": np.zeros(2, np.float32)}

    def update(self, state: Tree, lesson: Lesson, policy: Tree, key: Array) -> tuple[Tree, Metrics]:
        rows = merge_time(lesson.agent)
        ours = masked_moments(self._features(state, rows), rows.valid)[0]
        gap = self._features(state, merge_time(lesson.expert)).mean(0) - ours
        rates = ending_rates(state["ending_rates"], rows, lesson.expert_ending_rate)
        return state | {"gap": gap, "ending_rates": rates}, {"feature_gap": gap @ self.best_weights(gap)}

    def score(self, state: Tree, batch: Batch) -> Array:
        """Shifted to be positive, and scaled to the mean of GAIL's at its optimum, so that endings weigh the same."""
        rows = merge_time(batch)
        reward = self._features(state, rows) @ self.best_weights(state["gap"])
        reward -= jnp.min(reward, where=rows.valid, initial=reward.max()) - 1e-6
        reward *= np.log(2) / masked_moments(reward, rows.valid)[0]
        return with_afterlife(reward, batch, absorbing_reward(*state["ending_rates"]), self.discount)

    def _features(self, state: Tree, steps: Batch | Demonstrated) -> Array:
        plain = self.inputs(state["scaling"], steps, None)
        return jnp.concatenate([plain, (SQUARE_SCALE * plain) ** 2], axis=1)
