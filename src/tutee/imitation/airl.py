"""AIRL (Fu et al., 2018): a discriminator whose logit is g(s) + γ h(s′) − h(s) − log π(a | s).

The shaping term h takes what belongs to the dynamics, which leaves in g a reward that can be used again.
"""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax

from tutee.core.spaces import width
from tutee.core.types import Array, Batch, Demonstrated, Lesson, Metrics, Tree
from tutee.imitation.absorbing import ending_odds, ending_rates, with_afterlife
from tutee.imitation.discriminator import Discrimination, StepFeatures, classifier_loss, steepness, valid_picks
from tutee.imitation.learned_reward import LARGEST_REWARD, bounded_reward
from tutee.nets.layers import init_mlp, mlp
from tutee.nets.network import Network, clip_actions
from tutee.nets.optimiser import descend, merge_time, rows_at, trainable

KEPT_ROWS = 4096
LOWEST_LOG_PROB = -4.0  # for each action column; an old policy's action must not swamp the loss
AVERAGING = 0.95
# Against steps that are displaced by this many deviations, g learns to fall smoothly away from the demonstrations.
STRAY, PRIOR_WEIGHT = 2.0, 0.3


@dataclass(frozen=True)
class Transferable:
    state_only: bool = True


@dataclass(frozen=True)
class AIRL:
    """Half of the negatives are from all earlier policies. Against the last alone, g would fade to a constant."""

    network: Network
    inputs: StepFeatures
    settings: Discrimination
    discount: float

    def init(self, scaling: Tree, rng: np.random.Generator) -> Tree:
        hidden, seen = self.settings.discriminator_hidden, self.network.observation_space
        sizes = {"g": self.inputs.count, "h": StepFeatures(seen, None).count}
        weights = {name: init_mlp(rng, (size, *hidden, 1), 0.1) for name, size in sizes.items()}
        kept = (np.zeros((KEPT_ROWS, width(one)), np.float32) for one in (seen, self.network.action_space, seen))
        return trainable(weights) | {
            "scaling": scaling,
            "kept": Demonstrated(*kept),
            "ending_rates": np.zeros(2, np.float32),
            "past_ending_rates": np.zeros(2, np.float32),
            "reward": {"layers": weights["g"], "level": np.float32(0), "absorbing": np.float32(0)},
        }

    def update(self, state: Tree, lesson: Lesson, policy: Tree, key: Array) -> tuple[Tree, Metrics]:
        rows, keys, own, scaling = merge_time(lesson.agent), jax.random.split(key, 6), self.settings, state["scaling"]
        steps, shape = Demonstrated(rows.observation, rows.action, rows.next_observation), lesson.expert.action.shape
        share = 1 / (1 + state["moments"]["count"] / own.discriminator_steps)

        def mixed(chance: Array, key: Array, new: Demonstrated, old: Demonstrated) -> Demonstrated:
            takes = jax.random.uniform(key, (*new.action.shape[:-1], 1)) < chance
            return jax.tree.map(lambda a, b: jnp.where(takes, a, b), new, old)

        kept = mixed(share, keys[0], rows_at(steps, valid_picks(rows, (KEPT_ROWS,), keys[1])), state["kept"])
        earlier = rows_at(kept, jax.random.randint(keys[2], shape[:2], 0, KEPT_ROWS))
        negatives = mixed(0.5, keys[3], rows_at(steps, valid_picks(rows, shape[:2], keys[4])), earlier)

        def loss(weights: Tree, minibatch: tuple[Demonstrated, Demonstrated, Array]) -> Array:
            (*pair, noise), g = minibatch, partial(mlp, weights["g"], activation="tanh")
            real, fake = (self.inputs(scaling, side, None) for side in pair)
            stray, shares = fake + noise, jnp.linspace(0, 1, len(real))
            contest = classifier_loss(*(self._logits(weights, scaling, policy, side) for side in pair))
            prior = classifier_loss(g(real), g(stray)) + steepness(g, real, stray, shares)
            return contest + own.gradient_penalty * steepness(g, real, fake, shares) + PRIOR_WEIGHT * prior

        sides, noise = (lesson.expert, negatives), STRAY * jax.random.normal(keys[5], (*shape[:2], self.inputs.count))
        weights, moments, value = descend(
            loss, state["weights"], state["moments"], (*sides, noise), own.discriminator_rate
        )
        rates = ending_rates(state["ending_rates"], rows, lesson.expert_ending_rate)
        past = optax.incremental_update(rates, state["past_ending_rates"], share)
        layers = optax.incremental_update(weights["g"], state["reward"]["layers"], jnp.maximum(1 - AVERAGING, share))
        # The classifier fixes g only up to a constant, which matters where episodes end.
        level = sum(mlp(layers, self.inputs(scaling, merge_time(side), None), "tanh").mean() for side in sides) / 2
        absorbing = jnp.maximum(jnp.log(ending_odds(*(rates + past))), -LARGEST_REWARD)
        reward = {"layers": layers, "level": level, "absorbing": absorbing}
        changed = {"kept": kept, "ending_rates": rates, "past_ending_rates": past, "reward": reward}
        return state | changed | {"weights": weights, "moments": moments}, {"discriminator_loss": value}

    def score(self, state: Tree, batch: Batch) -> Array:
        reward = bounded_reward(state["reward"], self.inputs(state["scaling"], merge_time(batch), None))
        return with_afterlife(reward, batch, state["reward"]["absorbing"], self.discount)

    def _logits(self, weights: Tree, scaling: Tree, policy: Tree, steps: Demonstrated) -> Array:
        def shaping(observation: Array) -> Array:
            seen = StepFeatures(self.network.observation_space, None)
            return mlp(weights["h"], seen(scaling, steps._replace(observation=observation), None), "tanh")[:, 0]

        log_prob = self.network(policy, steps.observation).log_prob(clip_actions(scaling, steps.action), clipped=True)
        reward = mlp(weights["g"], self.inputs(scaling, steps, None), "tanh")[:, 0]
        shaped = reward + self.discount * shaping(steps.next_observation) - shaping(steps.observation)
        return shaped - jnp.maximum(log_prob, LOWEST_LOG_PROB * steps.action.shape[1])
