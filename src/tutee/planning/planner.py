"""An agent that looks ahead in a model. The policy network proposes, and the critic values what lies beyond."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import jax
import numpy as np

from tutee.core import trees
from tutee.core.errors import InputError
from tutee.core.types import Array, Tree
from tutee.loops.loop import as_key
from tutee.nets.distribution import Distribution
from tutee.nets.network import Network
from tutee.planning.models import Model, Outcome
from tutee.rl.action_value import ActionValue

LARGEST_BATCH = 64


@dataclass(frozen=True)
class Outlook:
    """What a search can ask. Rewards and values are in the critic's units."""

    planner: "Planner"
    parameters: Tree

    @property
    def discount(self) -> float:
        return self.planner.q.settings.discount

    def propose(self, observation: Array) -> Distribution:
        return self.planner.network(self.parameters, observation)

    def imagine(self, observation: Array, action: Array, key: Array) -> Outcome:
        own = self.parameters["planner"]
        outcome = self.planner.model.step(own["model"], observation, action, key, noisy=False)
        return outcome._replace(reward=outcome.reward / own["unit"])

    def value(self, observation: Array) -> Array:
        policy, q = self.propose(observation), self.parameters["planner"]["q"]
        return self.planner.q.under(q, self.parameters["scaling"], observation, policy, policy.best())


class Search(Protocol):
    def __call__(self, outlook: Outlook, observation: Array, key: Array) -> Array:
        """For one observation: the action, before tanh, or the logits of its options."""


@dataclass(frozen=True)
class Planner:
    network: Network
    q: ActionValue
    model: Model
    search: Search
    memory = 0

    def step(self, policy: Tree, rows: Array) -> tuple[Distribution, None]:
        """The network's distribution, moved to the plan's first action. Each row's plan depends on it alone."""
        found = self._plans(policy, rows) if isinstance(rows, np.ndarray) else _plan(self, policy, rows)
        distribution = self.network(policy, rows)
        if distribution.logits:
            distribution.logits = [found]
        else:
            distribution.means = found[:, None]
        return distribution, None

    def restored(self, policy: Tree) -> Tree:
        """A stored policy holds the planner's arrays by their names."""
        rng = np.random.default_rng(0)
        blank = {
            "q": {"target": self.q.network.init(rng)},
            "unit": 0,
            "model": self.model.parameters(self.model.init(rng)),
        }
        return policy | {"planner": trees.filled(blank, trees.named(policy["planner"]))}

    def _plans(self, policy: Tree, rows: np.ndarray) -> np.ndarray:
        """Batches are padded to a power of two, so that few sizes are compiled."""
        if not len(rows):
            raise InputError("A planner needs at least one observation.")
        size = min(1 << (len(rows) - 1).bit_length(), LARGEST_BATCH)
        padded = np.pad(rows.astype(np.float32), [(0, -len(rows) % size), (0, 0)], "edge")
        return np.concatenate([_plan(self, policy, one) for one in padded.reshape(-1, size, rows.shape[1])])[
            : len(rows)
        ]


@partial(jax.jit, static_argnums=0)
def _plan(planner: Planner, policy: Tree, rows: Array) -> Any:
    key = as_key(np.arange(4, dtype=np.uint32))
    return jax.vmap(lambda row: planner.search(Outlook(planner, policy), row, key))(rows)
