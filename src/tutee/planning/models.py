"""Models of one step: an ensemble that is learned from experience, or the task's own JAX function."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from msgspec import Meta

from tutee.core.settings import Layers, Positive
from tutee.core.spaces import bounds, real_columns
from tutee.core.types import Array, Batch, Metrics, Tree
from tutee.envs.functional import Functions
from tutee.nets.optimiser import stepped, trainable
from tutee.rl.dynamics import Dynamics

SLOWDOWN = 2000  # updates after which the model's step size has halved
LEAST_PACE = 0.1


@dataclass(frozen=True)
class Modelling:
    model: Literal["learned", "given"] = "learned"
    models: Annotated[int, Meta(ge=1, le=16)] = 2
    model_hidden: Layers = (64, 64)
    model_rate: Positive = 5e-3


class Outcome(NamedTuple):
    observation: Array
    reward: Array
    continues: Array  # the chance that the episode goes on


class Model(Protocol):
    def init(self, rng: np.random.Generator) -> Tree: ...

    def calibrated(self, state: Tree, sample: Batch) -> Tree: ...

    def update(self, state: Tree, batch: Batch) -> tuple[Tree, Metrics]: ...

    def parameters(self, state: Tree) -> Tree:
        """What `step` needs of the state."""

    def step(self, parameters: Tree, observation: Array, action: Array, key: Array, noisy: bool) -> Outcome: ...


@dataclass(frozen=True)
class Ensemble:
    dynamics: Dynamics
    settings: Modelling

    def init(self, rng: np.random.Generator) -> Tree:
        """Its scaling has no meaning until it is calibrated."""
        network = self.dynamics.network
        sizes = {"observation": network.observation_space, "action": network.action_space}
        scaling = {name: dict.fromkeys(("mean", "scale"), np.ones_like(bounds(one)[0])) for name, one in sizes.items()}
        members = [network.init(rng) for _ in range(self.settings.models)]
        return trainable(members) | {"scaling": scaling, "rewards": np.zeros(2, np.float32)}

    def calibrated(self, state: Tree, sample: Batch) -> Tree:
        rewards = np.array([sample.reward.min(), sample.reward.max()], np.float32)
        return state | {"scaling": self.dynamics.scaling(sample.transitions()), "rewards": rewards}

    def update(self, state: Tree, batch: Batch) -> tuple[Tree, Metrics]:
        """Each member learns from its own part of the minibatch."""
        parts = zip(*map(self._parts, batch), strict=True)
        steps = [Batch(*part).transitions() for part in parts]

        def loss(members: Tree) -> Array:
            each = zip(members, steps, strict=True)
            return sum(self.dynamics.loss(own, None, state["scaling"], part) for own, part in each) / len(steps)

        pace = jnp.maximum(1 / (1 + state["moments"]["count"] / SLOWDOWN), LEAST_PACE)
        state, value = stepped(state, loss, self.settings.model_rate * pace)
        return state, {"model_loss": value}

    def parameters(self, state: Tree) -> Tree:
        return {name: state[name] for name in ("weights", "scaling", "rewards")}

    def step(self, parameters: Tree, observation: Array, action: Array, key: Array, noisy: bool) -> Outcome:
        """`noisy` draws each row from one member. Otherwise it is the mean of all."""
        members, space = parameters["weights"], self.dynamics.observation_space
        inputs = (
            map(self._parts, (observation, action))
            if noisy
            else ([one] * len(members) for one in (observation, action))
        )
        effects = []
        for weights, seen, taken, own in zip(members, *inputs, jax.random.split(key, len(members)), strict=True):
            outcome = self.dynamics.outcome({"weights": weights, "scaling": parameters["scaling"]}, seen, taken)
            change = (outcome.draw(own) if noisy else outcome.best())[:, :-2]
            effects.append((change, outcome.best()[:, -2], jax.nn.softmax(outcome.logits[-1])[:, 0]))
        change, reward, continues = (
            jnp.concat(each) if noisy else sum(each) / len(each) for each in zip(*effects, strict=True)
        )
        real = real_columns(space)
        following = jnp.where(real, observation + change, change if noisy else effects[0][0])
        return Outcome(jnp.clip(following, *bounds(space)), jnp.clip(reward, *parameters["rewards"]), continues)

    def _parts(self, rows: Array) -> list[Array]:
        return jnp.array_split(rows, self.settings.models)


@dataclass(frozen=True)
class Given:
    functions: Functions

    def init(self, rng: np.random.Generator) -> Tree:
        return {}

    def calibrated(self, state: Tree, sample: Batch) -> Tree:
        return state

    def update(self, state: Tree, batch: Batch) -> tuple[Tree, Metrics]:
        return state, {}

    def parameters(self, state: Tree) -> Tree:
        return state

    def step(self, parameters: Tree, observation: Array, action: Array, key: Array, noisy: bool) -> Outcome:
        following, reward, terminated = self.functions.transition(observation, action, key)
        return Outcome(following, reward, 1.0 - terminated)
