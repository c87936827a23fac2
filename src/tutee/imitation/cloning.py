"""Behavioural cloning: maximum likelihood of the demonstrated actions."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax

from tutee.core.seeds import generator
from tutee.core.settings import BelowOne, Positive, Size
from tutee.core.types import Array, Metrics, Pairs, Tree
from tutee.data.dataset import Dataset
from tutee.loops.offline import OfflineLoop
from tutee.loops.stopping import Verdict
from tutee.nets.network import Network
from tutee.nets.optimiser import descend_once, init_optimiser

FEWEST_ROWS_TO_SPLIT = 50
FEWEST_EPISODES_TO_SPLIT = 3
BLOCKS = 20  # data with too few episodes is split into this many runs of neighbouring rows
MOST_JUDGED_CELLS = 1 << 22
MOST_JUDGED_ROWS = 8192


@dataclass(frozen=True)
class Cloning:
    rate: Positive = 2e-3
    minibatch: Size = 256
    slowdown: Positive = 5000
    averaging: BelowOne = 0.98
    held_out: BelowOne = 0.1


def cloning_loss(network: Network, policy: Tree, pairs: Pairs) -> Array:
    """−mean log π(a | s)."""
    return -network(policy, pairs.observation).log_prob(pairs.action, clipped=True).mean()


@dataclass(frozen=True)
class Cloner:
    network: Network
    settings: Cloning

    def init(self, policy: Tree, rng: np.random.Generator) -> Tree:
        return {"policy": policy, "average": policy["weights"], "moments": init_optimiser(policy["weights"])}

    def update(self, state: Tree, batch: Pairs, key: Array) -> tuple[Tree, Metrics]:
        policy, count = state["policy"], state["moments"]["count"]

        def loss(weights: Tree, pairs: Pairs) -> Array:
            return cloning_loss(self.network, policy | {"weights": weights}, pairs)

        rate = self.settings.rate / (1 + count / self.settings.slowdown)
        weights, moments, value = descend_once(loss, policy["weights"], state["moments"], batch, rate)
        average = optax.incremental_update(
            weights, state["average"], jnp.maximum(1 - self.settings.averaging, 4 / (4 + count))
        )
        return {"policy": policy | {"weights": weights}, "average": average, "moments": moments}, {"loss": value}

    def policy(self, state: Tree) -> Tree:
        return state["policy"] | {"weights": state["average"]}


_compiled_loss = jax.jit(cloning_loss, static_argnums=0)


class Split:
    """A dataset's rows as training and held-out ones. Neighbouring rows are alike, so they stay together."""

    def __init__(self, data: Dataset, network: Network, settings: Cloning, seed: int) -> None:
        self.data, self.network, self.minibatch = data, network, settings.minibatch
        rng, held = generator(seed, "split"), np.zeros(len(data), bool)
        if settings.held_out and len(data) >= FEWEST_ROWS_TO_SPLIT:
            by_episode = data.episodes >= FEWEST_EPISODES_TO_SPLIT and data.lengths.max() <= len(data) / 2
            sizes = data.lengths if by_episode else np.diff(np.linspace(0, len(data), BLOCKS + 1).astype(int))
            count = np.clip(round(settings.held_out * len(sizes)), 1, len(sizes) - 1)
            held = np.repeat(rng.permutation(len(sizes)) < count, sizes)
        self.training, self.held_out = np.flatnonzero(~held), np.flatnonzero(held)
        judged = self.held_out if held.any() else self.training
        most = min(MOST_JUDGED_ROWS, max(256, MOST_JUDGED_CELLS // (network.history * data.observations.shape[1])))
        self._judged = data.pairs(rng.choice(judged, min(len(judged), most), replace=False), network.history)

    def draw(self, rng: np.random.Generator, count: int) -> Pairs:
        rows = self.training[rng.integers(len(self.training), size=(count, self.minibatch))]
        return self.data.pairs(rows, self.network.history)

    def judge(self, policy: Tree, check: int) -> Verdict:
        loss = float(_compiled_loss(self.network, policy, self._judged))
        return Verdict(loss, {"held_out_loss": loss})


def quick_clone(data: Dataset, network: Network, policy: Tree, updates: int, seed: int) -> Tree:
    """A short fit to all the data, which leaves the policy's exploration noise as it was."""
    settings = Cloning(rate=3e-3, minibatch=128, held_out=0)
    loop = OfflineLoop(Cloner(network, settings), policy, seed, Split(data, network, settings, seed).draw)
    while loop.steps < updates:
        loop.advance(updates - loop.steps)
    return policy | {"weights": loop.policy()["weights"] | {"log_std": policy["weights"]["log_std"]}}
