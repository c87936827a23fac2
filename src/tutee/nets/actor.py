"""A network acting on the host."""

import numpy as np

from tutee.core.trees import on_host
from tutee.core.types import Agent, Array, Tree
from tutee.nets.network import Network, clip_actions
from tutee.nets.pretrained import PretrainedEncoder


class Actor:
    """Observation rows to action rows within their bounds, with one memory for each row of the batch."""

    def __init__(
        self,
        network: Network,
        policy: Tree,
        encoder: PretrainedEncoder | None = None,
        weights: Array = None,
        planner: Agent | None = None,
    ) -> None:
        """`weights` are a promptable network's, for all rows or for each. They are equal by default."""
        self.network, self.policy, self.encoder, self.planner = network, on_host(policy), encoder, planner
        self.weights = np.full(network.objectives, 1 / (network.objectives or 1)) if weights is None else weights
        self.memory: np.ndarray | None = None

    def __call__(self, rows: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The most likely actions, or with `rng` sampled ones."""
        if self.encoder:
            rows = self.encoder(rows)
        if self.memory is None and self.network.memory_size:
            self.memory = np.zeros((len(rows), self.network.memory_size), np.float32)
        weights = np.ones((len(rows), 1), np.float32) * np.float32(self.weights) if self.network.objectives else None
        if self.planner:
            distribution = self.planner.step(self.policy, rows)[0]
        else:
            distribution, self.memory = self.network.respond(self.policy, rows, weights, self.memory)
        return clip_actions(self.policy["scaling"], distribution.best() if rng is None else distribution.sample(rng))

    def forget(self, ended: np.ndarray) -> None:
        if self.memory is not None:
            self.memory[ended] = 0
