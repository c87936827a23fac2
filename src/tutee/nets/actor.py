"""A network acting on the host."""

import numpy as np

from tutee.core.trees import on_host
from tutee.core.types import Tree
from tutee.nets.network import Network, clip_actions
from tutee.nets.pretrained import PretrainedEncoder


class Actor:
    """Observation rows to action rows within their bounds, with one memory for each row of the batch."""

    def __init__(self, network: Network, policy: Tree, encoder: PretrainedEncoder | None = None) -> None:
        self.network, self.policy, self.encoder = network, on_host(policy), encoder
        self.memory: np.ndarray | None = None

    def __call__(self, rows: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The most likely actions, or with `rng` sampled ones."""
        if self.encoder:
            rows = self.encoder(rows)
        if self.network.history > 1:
            if self.memory is None:
                self.memory = np.zeros((len(rows), self.network.memory_size), np.float32)
            rows, self.memory = self.network.remember(self.memory, rows)
        distribution = self.network(self.policy, rows)
        return clip_actions(self.policy["scaling"], distribution.best() if rng is None else distribution.sample(rng))

    def forget(self, ended: np.ndarray) -> None:
        if self.memory is not None:
            self.memory[ended] = 0
