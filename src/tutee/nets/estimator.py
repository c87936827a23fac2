"""Networks that give a number for an observation, or for an observation and an action."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from tutee.core.spaces import Choice, Space
from tutee.core.types import Array, Tree
from tutee.nets.features import feature_count, features, init_encoder, one_hot
from tutee.nets.layers import init_mlp, mlp


def action_features(space: Space, scaling: Tree, actions: Array) -> Array:
    """Numbers with their bounds at ±1 but not clipped to them, and one-hot choices."""
    low, high = scaling["action"]["low"], scaling["action"]["high"]
    half = jnp.where(high > low, (high - low) / 2, 1.0)
    return features(space, {"mean": (low + high) / 2, "scale": half}, actions, None)


@dataclass(frozen=True)
class Estimator:
    """Several networks of one shape, which share only an image encoder. `scaling` is a policy's."""

    observation_space: Space
    action_space: Space | None  # None for a function of the observation alone
    hidden: tuple[int, ...]
    members: int = 1
    normalised: bool = False
    outputs: int = 1

    def init(self, rng: np.random.Generator) -> Tree:
        inputs, outputs = feature_count(self.observation_space), self.outputs
        if isinstance(self.action_space, Choice):
            outputs *= len(self.action_space.values)
        elif self.action_space is not None:
            inputs += feature_count(self.action_space)
        members = [init_mlp(rng, (inputs, *self.hidden, outputs), 0.1) for _ in range(self.members)]
        return {"encoder": init_encoder(rng, self.observation_space), "members": members}

    def __call__(self, weights: Tree, scaling: Tree, observation: Array, action: Array = None) -> Array:
        """`[member, count]`. Actions of shape `[n × count, width]` are n sets for the same observations."""
        return self.outputs_at(weights, scaling, observation, action)[..., 0]

    def outputs_at(self, weights: Tree, scaling: Tree, observation: Array, action: Array) -> Array:
        """`[member, count, output]`."""
        if not isinstance(self.action_space, Choice):
            return self.table(weights, scaling, observation, action)
        table = self.table(weights, scaling, observation).reshape(self.members, len(action), self.outputs, -1)
        return (table * one_hot(self.action_space, action)[:, None]).sum(-1)

    def table(self, weights: Tree, scaling: Tree, observation: Array, action: Array = None) -> Array:
        """`[member, count, output]`. Where the action is one choice, each option has an output."""
        x = features(self.observation_space, scaling["observation"], observation, weights["encoder"])
        if action is not None:
            taken = jnp.clip(action_features(self.action_space, scaling, action), -1, 1)  # type: ignore[arg-type]
            x = jnp.concat([jnp.tile(x, (len(taken) // len(x), 1)), taken], axis=1)
        return jnp.stack([mlp(member, x, "relu", self.normalised) for member in weights["members"]])
