"""Monte Carlo tree search in a model, by mctx's Gumbel MuZero (Danihelka et al., 2022)."""

from dataclasses import dataclass
from typing import Annotated, Any

import jax.numpy as jnp
from msgspec import Meta

from tutee.core.types import Array
from tutee.planning.planner import Outlook

FOLLOWING = 2.0  # the log odds of the search's choice against all others, when the planner is sampled


@dataclass(frozen=True)
class TreeSearch:
    simulations: Annotated[int, Meta(ge=2, le=4096)] = 16

    def __call__(self, outlook: Outlook, observation: Array, key: Array) -> Array:
        import mctx

        options = jnp.array(outlook.planner.network.action_space.values, jnp.float32)  # type: ignore[union-attr]

        def judged(seen: Array) -> dict[str, Array]:
            return {"prior_logits": outlook.propose(seen).logits[0], "value": outlook.value(seen)}

        def expand(_: Any, key: Array, option: Array, seen: Array) -> tuple[Any, Array]:
            seen, reward, continues = outlook.imagine(seen, options[option][:, None], key)
            return mctx.RecurrentFnOutput(reward=reward, discount=outlook.discount * continues, **judged(seen)), seen

        root = mctx.RootFnOutput(embedding=observation[None], **judged(observation[None]))
        found = mctx.gumbel_muzero_policy((), key, root, expand, self.simulations, gumbel_scale=0.0)
        return (FOLLOWING + jnp.log(len(options) / 2)) * (jnp.arange(len(options)) == found.action[0])
