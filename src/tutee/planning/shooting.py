"""Model-predictive control: improve a sequence of actions in the model, and take its first."""

from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.settings import Few, Size
from tutee.core.spaces import width
from tutee.core.types import Array
from tutee.planning.planner import Outlook

ELITE_SHARE, FIRST_SPREAD, GRADIENT_STEP, EDGE = 0.125, 0.5, 0.2, 0.9999


@dataclass(frozen=True)
class Shooting:
    """Plans are `[step, candidate, column]`, with their bounds at ±1. The first is the policy's own."""

    optimiser: Literal["cem", "gradient"] = "cem"
    lookahead: Few = 6
    candidates: Size = 32
    iterations: Few = 3
    bootstrap: bool = True  # whether the critic values the last state

    def __call__(self, outlook: Outlook, observation: Array, key: Array) -> Array:
        scaling, (key, noise_key) = outlook.parameters["scaling"]["action"], jax.random.split(key)
        keys = jax.random.split(key, self.lookahead)

        def proposal(seen: Array, key: Array) -> tuple[Array, Array]:
            action = outlook.propose(seen).best()
            return outlook.imagine(seen, action, key).observation, (action - scaling["mean"]) / scaling["scale"]

        def worth(plans: Array) -> Array:
            def step(carry: tuple[Array, ...], inputs: tuple[Array, Array]) -> tuple[tuple[Array, ...], None]:
                seen, total, weight = carry
                seen, reward, continues = outlook.imagine(
                    seen, inputs[0] * scaling["scale"] + scaling["mean"], inputs[1]
                )
                return (seen, total + weight * reward, weight * continues * outlook.discount), None

            ones = jnp.ones(plans.shape[1])
            seen, total, weight = jax.lax.scan(step, (ones[:, None] * observation, 0 * ones, ones), (plans, keys))[0]
            return total + weight * outlook.value(seen) if self.bootstrap else total

        def refit(carry: tuple[Array, Array], noise: Array) -> tuple[tuple[Array, Array], None]:
            """The cross-entropy method."""
            plans = jnp.clip(carry[0] + carry[1] * noise, -1, 1)
            elite = plans[:, jax.lax.top_k(worth(plans), int(np.ceil(ELITE_SHARE * self.candidates)))[1]]
            return (elite.mean(1, keepdims=True), elite.std(1, keepdims=True)), None

        def climb(plan: Array, size: Array) -> tuple[Array, None]:
            slope = jax.grad(lambda own: worth(own)[0])(plan)
            slope = jnp.where((jnp.abs(plan) >= 1) & (plan * slope > 0), 0, slope)
            return jnp.clip(plan + size * slope / (jnp.abs(slope).max() + 1e-12), -1, 1), None

        first = jax.lax.scan(proposal, observation[None], keys)[1]
        if self.optimiser == "cem":
            shape = self.iterations, self.lookahead, self.candidates, width(outlook.planner.network.action_space)
            noise = jax.random.normal(noise_key, shape).at[:, :, 0].set(0)
            plan = jax.lax.scan(refit, (first, jnp.full_like(first, FIRST_SPREAD)), noise)[0][0]
        else:
            plan = jax.lax.scan(climb, first, GRADIENT_STEP * (1 - jnp.arange(self.iterations) / self.iterations))[0]
        both = jnp.concat([first, plan], axis=1)
        return jnp.arctanh(jnp.clip(both[0, worth(both).argmax()], -EDGE, EDGE))
