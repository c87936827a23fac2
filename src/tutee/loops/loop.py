"""What all loops share: a learner's state, advanced one compiled chunk at a time."""

from abc import ABC, abstractmethod
from typing import Any

import jax
import numpy as np

from tutee.core.errors import DivergedError
from tutee.core.seeds import generator
from tutee.core.trees import all_finite, on_host
from tutee.core.types import Array, Learner, Metrics, Tree


def as_key(bits: Array) -> Array:
    """This generator compiles several times faster than JAX's default."""
    return jax.random.wrap_key_data(bits, impl="unsafe_rbg")


class Loop(ABC):
    chunk: int  # steps in a whole chunk

    def __init__(self, learner: Learner, policy: Tree, seed: int) -> None:
        self.learner, self.seed = learner, seed
        self.state = learner.init(policy, generator(seed, "learner"))
        self.steps = self.chunks = 0

    def advance(self, limit: int) -> dict[str, float]:
        """Run one chunk, cut short to `limit` steps."""
        rng = generator(self.seed, "chunk", self.chunks)
        state, metrics, steps = self._run_chunk(
            min(limit, self.chunk), rng, rng.integers(2**32, size=4, dtype=np.uint32)
        )
        if not all_finite((self.learner.policy(state), metrics)):
            raise DivergedError(
                f"Training diverged after {self.steps:,} steps: a weight or a loss is no longer finite. Start a new "
                "run with a lower learning rate (--set rate=...), and check any rewards for NaN or huge values."
            )
        self.state, self.steps, self.chunks = state, self.steps + steps, self.chunks + 1
        return {name: float(value) for name, value in metrics.items()}

    def run(self, steps: int) -> Tree:
        """The policy after that many steps in total, with no checks between."""
        while self.steps < steps:
            self.advance(steps - self.steps)
        return self.policy()

    def policy(self) -> Tree:
        return on_host(self.learner.policy(self.state))

    def snapshot(self) -> Tree:
        return {"learner": self.state, "steps": np.array(self.steps), "chunks": np.array(self.chunks)}

    def restore(self, snapshot: Tree) -> None:
        self.state, self.steps, self.chunks = (
            snapshot["learner"],
            int(snapshot["steps"]),
            int(snapshot["chunks"]),
        )

    @abstractmethod
    def _run_chunk(self, limit: int, rng: np.random.Generator, key_bits: Any) -> tuple[Tree, Metrics, int]:
        """The new state, its metrics and the number of steps taken."""
