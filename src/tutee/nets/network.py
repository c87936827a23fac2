"""The policy network: its shape here, its parameters in a plain tree.

{"weights": {"encoder", "layers", "log_std"}, "scaling": {"observation", "action"}}
"""

import numpy as np
from msgspec import Struct

from tutee.core.spaces import Space, real_columns, width
from tutee.core.types import Array, Tree
from tutee.nets.distribution import Distribution, Noise, head_size
from tutee.nets.features import feature_count, features, init_encoder
from tutee.nets.layers import Activation, init_mlp, mlp, namespace


class Network(Struct, frozen=True):
    observation_space: Space
    action_space: Space
    hidden: tuple[int, ...]
    activation: Activation = "tanh"
    modes: int = 1
    history: int = 1
    noise: Noise = "fixed"

    def init(self, rng: np.random.Generator, log_std: float = 0.0) -> Tree:
        """Fresh weights."""
        reals = int(real_columns(self.action_space).sum())
        inputs = self.history * feature_count(self.observation_space)
        layers = init_mlp(rng, (inputs, *self.hidden, head_size(self.action_space, self.modes, self.noise)), 0.01)
        if self.modes > 1:  # modes that start together stay together
            spread = np.linspace(-1, 1, self.modes)[:, None].repeat(reals, 1)
            layers[-1]["bias"][: self.modes * reals] = rng.permuted(spread, axis=0).ravel()
        return {
            "encoder": init_encoder(rng, self.observation_space),
            "layers": layers,
            "log_std": np.full((self.modes, reals), log_std, np.float32),
        }

    def blank(self) -> Tree:
        """Parameters of the right structure, for stored arrays to fill."""
        scaling = {
            "observation": dict.fromkeys(["mean", "scale"], 0),
            "action": dict.fromkeys(["mean", "scale", "low", "high"], 0),
        }
        return {"weights": self.init(np.random.default_rng(0)), "scaling": scaling}

    def __call__(self, policy: Tree, windows: Array) -> Distribution:
        """`windows` holds `history` observation rows side by side, oldest first."""
        weights, scaling = policy["weights"], policy["scaling"]
        rows = windows.reshape((-1, width(self.observation_space)))
        x = features(self.observation_space, scaling["observation"], rows, weights["encoder"])
        head = mlp(weights["layers"], x.reshape((-1, self.history * x.shape[1])), self.activation)
        return Distribution.from_head(self.action_space, scaling["action"], head, weights["log_std"], self.noise)

    @property
    def memory_size(self) -> int:
        """The earlier rows, and a flag that is zero at the start of an episode."""
        return (self.history - 1) * width(self.observation_space) + 1

    def remember(self, memory: Array, rows: Array) -> tuple[Array, Array]:
        """The window that ends in `rows`, and the next memory. An episode's first row pads its past."""
        xp, started = namespace(rows), memory[:, -1:]
        past = started * memory[:, :-1] + (1.0 - started) * xp.concat([rows] * (self.history - 1), axis=-1)
        windows = xp.concat([past, rows], axis=-1)
        return windows, xp.concat([windows[:, rows.shape[1] :], started * 0.0 + 1.0], axis=-1)


def clip_actions(scaling: Tree, actions: Array) -> Array:
    xp = namespace(actions)
    return xp.minimum(xp.maximum(actions, scaling["action"]["low"]), scaling["action"]["high"])
