"""SAC with a model beside it. The methods differ in what they use the model for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.settings import Few, Fraction
from tutee.core.types import Array, Batch, Metrics, Transitions, Tree
from tutee.planning.models import Model, Outcome
from tutee.rl.sac import SAC

Imagine = Callable[[Array, Array, Array], Outcome]  # of observations, actions and a key


class Use(Protocol):
    def learn(
        self, sac: SAC, state: Tree, steps: Transitions, imagine: Imagine, key: Array
    ) -> tuple[Tree, Metrics]: ...


@dataclass(frozen=True)
class Dyna:
    """Sutton's (1991), as in MBPO: most of a minibatch is imagined, from real states under the present policy."""

    imagined: Fraction = 0.75
    lookahead: Few = 2  # imagined steps from a real state, at most

    def learn(self, sac: SAC, state: Tree, steps: Transitions, imagine: Imagine, key: Array) -> tuple[Tree, Metrics]:
        count, (key, *keys) = (
            int(self.imagined * len(steps.reward)) // self.lookahead,
            jax.random.split(key, 1 + self.lookahead),
        )
        parts, seen = [jax.tree.map(lambda rows: rows[count * self.lookahead :], steps)], steps.observation[:count]
        for depth, own in enumerate(keys if count else (), 1):
            action_key, model_key = jax.random.split(own)
            action = sac.network(sac.behaviour(state), seen).draw(action_key)
            following, reward, continues = imagine(seen, action, model_key)
            parts.append(Transitions(seen, action, reward, following, None, continues))
            seen = (
                jnp.where(continues[:, None] > 0.5, following, steps.observation[depth * count :][:count])
                if depth < self.lookahead
                else seen
            )
        return sac.learn(state, jax.tree.map(lambda *rows: jnp.concat(rows), *parts), key)


@dataclass(frozen=True)
class Backprop:
    """The actor climbs the return of an imagined rollout that ends in Q, as in SAC-SVG (Amos et al., 2021)."""

    lookahead: Few = 3

    def learn(self, sac: SAC, state: Tree, steps: Transitions, imagine: Imagine, key: Array) -> tuple[Tree, Metrics]:
        key, *keys = jax.random.split(key, 1 + 2 * self.lookahead)

        def value(action: Array) -> Array:
            seen, total, weight = steps.observation, 0.0, 1.0
            for model_key, action_key in zip(keys[::2], keys[1::2], strict=True):
                seen, reward, continues = imagine(seen, action, model_key)
                total, weight = total + weight * reward / state["unit"], weight * continues * sac.q.settings.discount
                action = sac.network(sac.behaviour(state), seen).draw(action_key)
            return total + weight * sac.q(state["q"], state["scaling"], seen, action)

        return sac.learn(state, steps, key, value)


@dataclass(frozen=True)
class ModelBased:
    """With no `use`, the model is for a planner, and the policy's parameters carry it and the critic."""

    sac: SAC
    model: Model
    use: Use | None

    def init(self, policy: Tree, rng: np.random.Generator) -> Tree:
        return {"sac": self.sac.init(policy, rng), "model": self.model.init(rng)}

    def calibrated(self, state: Tree, sample: Batch) -> Tree:
        return {
            "sac": self.sac.calibrated(state["sac"], sample),
            "model": self.model.calibrated(state["model"], sample),
        }

    def update(self, state: Tree, batch: Batch, key: Array) -> tuple[Tree, Metrics]:
        def imagine(observation: Array, action: Array, key: Array) -> Outcome:
            return self.model.step(self.model.parameters(state["model"]), observation, action, key, noisy=True)

        model, model_metrics = self.model.update(state["model"], batch)
        if self.use:
            sac, metrics = self.use.learn(self.sac, state["sac"], batch.transitions(), imagine, key)
        else:
            sac, metrics = self.sac.update(state["sac"], batch, key)
        return {"sac": sac, "model": model}, metrics | model_metrics

    def behaviour(self, state: Tree) -> Tree:
        return self.sac.behaviour(state["sac"]) | self._for_planner(state)

    def policy(self, state: Tree) -> Tree:
        return self.sac.policy(state["sac"]) | self._for_planner(state)

    def _for_planner(self, state: Tree) -> Tree:
        own = {"q": {"target": state["sac"]["q"]["target"]}, "unit": state["sac"]["unit"]}
        return {} if self.use else {"planner": own | {"model": self.model.parameters(state["model"])}}
