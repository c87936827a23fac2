"""Behavioural cloning: maximum likelihood of the demonstrated actions."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from tutee.core.seeds import generator
from tutee.core.settings import BelowOne, Positive, Size
from tutee.core.types import Array, Metrics, Pairs, Tree
from tutee.data.dataset import Dataset
from tutee.data.split import held_out_rows
from tutee.loops.offline import OfflineLoop
from tutee.loops.stopping import Verdict
from tutee.nets.network import Network
from tutee.nets.optimiser import averaged, descend_once, init_optimiser

MOST_JUDGED_CELLS = 1 << 22
MOST_JUDGED_ROWS = 8192


@dataclass(frozen=True)
class Fitting:
    rate: Positive = 2e-3
    slowdown: Positive = 5000
    averaging: BelowOne = 0.98


@dataclass(frozen=True)
class Cloning(Fitting):
    minibatch: Size = 256
    held_out: BelowOne = 0.1


def cloning_loss(network: Network, policy: Tree, pairs: Pairs) -> Array:
    """−mean log π(a | s)."""
    return -network(policy, pairs.observation).log_prob(pairs.action, clipped=True).mean()


@dataclass(frozen=True)
class Cloner:
    network: Network
    settings: Fitting

    def init(self, policy: Tree, rng: np.random.Generator) -> Tree:
        return {"policy": policy, "average": policy["weights"], "moments": init_optimiser(policy["weights"])}

    def update(self, state: Tree, batch: Pairs, key: Array) -> tuple[Tree, Metrics]:
        policy, count = state["policy"], state["moments"]["count"]

        def loss(weights: Tree, pairs: Pairs) -> Array:
            return cloning_loss(self.network, policy | {"weights": weights}, pairs)

        rate = self.settings.rate / (1 + count / self.settings.slowdown)
        weights, moments, value = descend_once(loss, policy["weights"], state["moments"], batch, rate)
        average = averaged(weights, state["average"], self.settings.averaging, count)
        return {"policy": policy | {"weights": weights}, "average": average, "moments": moments}, {"loss": value}

    def policy(self, state: Tree) -> Tree:
        return state["policy"] | {"weights": state["average"]}


_compiled_loss = jax.jit(cloning_loss, static_argnums=0)


class Split:
    """A dataset's rows as training and held-out ones."""

    def __init__(self, data: Dataset, network: Network, settings: Cloning, seed: int, wanted: Any = True) -> None:
        """`wanted` says which rows to use at all."""
        self.data, self.network, self.minibatch = data, network, settings.minibatch
        rng = generator(seed, "split")
        held = held_out_rows(data, settings.held_out, rng)
        self.training, self.held_out = np.flatnonzero(~held & wanted), np.flatnonzero(held & wanted)
        judged = self.held_out if len(self.held_out) else self.training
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
    return policy | {"weights": loop.run(updates)["weights"] | {"log_std": policy["weights"]["log_std"]}}
