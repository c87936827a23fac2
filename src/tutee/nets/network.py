"""The policy network: its shape here, its parameters in a plain tree.

{"weights": {"encoder", "layers", "log_std"}, "scaling": {"observation", "action"}}

A promptable one adds "codebook" and "gains" to the weights, and a recurrent one "gru".
"""

import jax
import numpy as np
from msgspec import Struct

from tutee.core.spaces import Box, Group, Space, real_columns, width
from tutee.core.types import Array, Tree
from tutee.nets.distribution import Distribution, Noise, head_size
from tutee.nets.features import feature_count, features, init_encoder
from tutee.nets.layers import Activation, activate, dense, gru_step, init_dense, init_gru, init_mlp, mlp, namespace
from tutee.nets.prompt import init_codebook, prompt, prompt_size


class Network(Struct, frozen=True):
    observation_space: Space
    action_space: Space
    hidden: tuple[int, ...]
    activation: Activation = "tanh"
    modes: int = 1
    history: int = 1
    noise: Noise = "fixed"
    objectives: int = 0  # the weights that follow each observation
    codebook: bool = False
    memory: int = 0  # the size of a recurrent state, which follows those

    @property
    def input_space(self) -> Space:
        """Of all that a row holds. The observation scaling covers this."""
        extra = self.objectives + self.memory
        return Group("tuple", ("0", "1"), (self.observation_space, Box((extra,)))) if extra else self.observation_space

    def init(self, rng: np.random.Generator, log_std: float = 0.0) -> Tree:
        """Fresh weights."""
        reals = int(real_columns(self.action_space).sum())
        inputs = self.history * feature_count(self.observation_space) + prompt_size(self.objectives, self.codebook)
        layers = init_mlp(rng, (inputs, *self.hidden, head_size(self.action_space, self.modes, self.noise)), 0.01)
        extras = {"codebook": init_codebook(rng, self.objectives)} if self.codebook else {}
        if self.objectives:
            extras["gains"] = init_dense(rng, prompt_size(self.objectives, self.codebook), self.hidden[0], 0.5)
        if self.memory:
            extras["gru"] = init_gru(rng, self.hidden[0], self.memory)
        if self.modes > 1:  # modes that start together stay together
            spread = np.linspace(-1, 1, self.modes)[:, None].repeat(reals, 1)
            layers[-1]["bias"][: self.modes * reals] = rng.permuted(spread, axis=0).ravel()
        return extras | {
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
        return self.step(policy, windows)[0]

    def step(self, policy: Tree, rows: Array) -> tuple[Distribution, Array]:
        """Also gives a recurrent network's next memory."""
        x, gains = self._inputs(policy, rows)
        if not self.memory:
            return self._head(policy, x, gains), None
        gru = policy["weights"]["gru"]
        memory = gru_step(gru, dense(gru["input"], x), rows[:, -self.memory :])
        return self._head(policy, x + dense(gru["output"], memory), gains), memory

    def unrolled(self, policy: Tree, rows: Array, span: int) -> Distribution:
        """For rows `[span × copy]`, with gradients through time. A stored memory of zeros marks an episode's start."""
        if not self.memory:
            return self(policy, rows)
        gru, (x, gains) = policy["weights"]["gru"], self._inputs(policy, rows)
        stored = rows[:, -self.memory :].reshape(span, -1, self.memory)

        def advance(memory: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
            return (memory := gru_step(gru, inputs[0], inputs[1] * memory)), memory

        gates = dense(gru["input"], x).reshape(span, stored.shape[1], -1)
        memories = jax.lax.scan(advance, stored[0], (gates, stored.any(-1, keepdims=True)))[1].reshape(len(x), -1)
        return self._head(policy, x + dense(gru["output"], memories), gains)

    def _inputs(self, policy: Tree, rows: Array) -> tuple[Array, Array]:
        """The first hidden layer, if there is one, and the gain that the objectives' weights put on each unit."""
        weights, scaling, size = policy["weights"], policy["scaling"]["observation"], width(self.observation_space)
        seen, gains = rows, None
        if self.objectives or self.memory:
            seen, scaling = rows[:, :size], {name: values[:size] for name, values in scaling.items()}
        x = features(self.observation_space, scaling, seen.reshape((-1, size)), weights["encoder"])
        x = x.reshape((-1, self.history * x.shape[1]))
        if self.objectives:
            code = prompt(weights.get("codebook"), rows[:, size : size + self.objectives])
            # Among hundreds of inputs, a few more are all but ignored. A gain is not.
            x, gains = namespace(x).concat([x, code], axis=-1), 1 + dense(weights["gains"], code)
        return (activate(dense(weights["layers"][0], x), self.activation) if self.hidden else x), gains

    def _head(self, policy: Tree, x: Array, gains: Array) -> Distribution:
        weights = policy["weights"]
        head = mlp(weights["layers"][bool(self.hidden) :], x if gains is None else x * gains, self.activation)
        return Distribution.from_head(
            self.action_space, policy["scaling"]["action"], head, weights["log_std"], self.noise
        )

    @property
    def memory_size(self) -> int:
        """The recurrent state; or the earlier rows, and a flag that is zero at the start of an episode; or nothing."""
        return self.memory or ((self.history - 1) * width(self.observation_space) + 1) * (self.history > 1)

    def respond(self, policy: Tree, rows: Array, weights: Array, memory: Array) -> tuple[Distribution, Array]:
        """To observation rows, with the objectives' weights and the memory where the network takes them."""
        if self.history > 1:
            rows, memory = self.remember(memory, rows)
            return self(policy, rows), memory
        extras = [weights] * bool(self.objectives) + [memory] * bool(self.memory)
        return self.step(policy, namespace(rows).concat([rows, *extras], axis=-1) if extras else rows)

    def remember(self, memory: Array, rows: Array) -> tuple[Array, Array]:
        """The window that ends in `rows`, and the next memory. An episode's first row pads its past."""
        xp, started = namespace(rows), memory[:, -1:]
        past = started * memory[:, :-1] + (1.0 - started) * xp.concat([rows] * (self.history - 1), axis=-1)
        windows = xp.concat([past, rows], axis=-1)
        return windows, xp.concat([windows[:, rows.shape[1] :], started * 0.0 + 1.0], axis=-1)


def clip_actions(scaling: Tree, actions: Array) -> Array:
    xp = namespace(actions)
    return xp.minimum(xp.maximum(actions, scaling["action"]["low"]), scaling["action"]["high"])
