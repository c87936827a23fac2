"""A network acting on the host."""

import numpy as np

from tutee.core.trees import on_host
from tutee.core.types import Array, Tree
from tutee.nets.network import Network, clip_actions
from tutee.nets.pretrained import PretrainedEncoder


class Actor:
    """Observation rows to action rows within their bounds, with one memory for each row of the batch."""

    def __init__(
        self, network: Network, policy: Tree, encoder: PretrainedEncoder | None = None, weights: Array = None
    ) -> None:
        """`weights` are a promptable network's, and are equal by default."""
        self.network, self.policy, self.encoder = network, on_host(policy), encoder
        self.weights = np.full(network.objectives, 1 / (network.objectives or 1)) if weights is None else weights
        self.memory: np.ndarray | None = None

    def __call__(self, rows: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The most likely actions, or with `rng` sampled ones."""
        if self.encoder:
            rows = self.encoder(rows)
        if self.memory is None and self.network.memory_size:
            self.memory = np.zeros((len(rows), self.network.memory_size), np.float32)
        weights = np.tile(np.float32(self.weights), (len(rows), 1)) if self.network.objectives else None
        distribution, self.memory = self.network.respond(self.policy, rows, weights, self.memory)
        return clip_actions(self.policy["scaling"], distribution.best() if rng is None else distribution.sample(rng))

    def forget(self, ended: np.ndarray) -> None:
        if self.memory is not None:
            self.memory[ended] = 0
