"""Markov chains."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from tutee.core.errors import InputError, listing
from tutee.core.settings import Whole, checked
from tutee.tabular.linear import accumulated, chances, distribution


class Chain:
    """`transitions[s, t]` is the chance of a step from s to t."""

    def __init__(self, transitions: Any) -> None:
        self.transitions = chances(transitions, "transitions")
        self.states = self.transitions.shape[1]
        if np.shape(transitions) != (self.states, self.states):
            raise InputError(f"transitions must be square, not {np.shape(transitions)}.")

    def propagate(self, start: Any, steps: int = 1) -> np.ndarray:
        """The distribution after that many steps from a state or a distribution."""
        now = distribution(start, "start", self.states)
        for _ in range(checked("steps", steps, Whole)):
            now = now @ self.transitions
        return now

    @property
    def recurrent_classes(self) -> list[np.ndarray]:
        """The sets of states that are never left."""
        order = self._recurrent[np.argsort(self._class[self._recurrent], kind="stable")]
        return sorted(np.split(order, np.flatnonzero(np.diff(self._class[order])) + 1), key=lambda own: own[0])

    @property
    def irreducible(self) -> bool:
        return not self._class.any()

    @property
    def period(self) -> int:
        """Above 1, `propagate` can cycle for ever, and only its average over time converges."""
        depth = csgraph.dijkstra(self._graph, indices=self._anchors, unweighted=True, min_only=True)
        inside = np.isfinite(depth[self._graph.row])
        sources, targets, periods = self._graph.row[inside], self._graph.col[inside], np.zeros(self.states, int)
        np.gcd.at(periods, self._class[sources], (depth[sources] + 1 - depth[targets]).astype(int))
        return int(np.lcm.reduce(periods[periods > 0]))

    def stationary(self, start: Any = None) -> np.ndarray:
        """The long-run share of time in each state. It needs a `start` only where it depends on one."""
        if start is None and len(self._anchors) > 1:
            raise InputError(
                f"The chain is reducible: it has {len(self._anchors)} recurrent classes (those of the states "
                f"{listing(np.sort(self._anchors), 5)}), each with its own stationary distribution. Give a start."
            )
        if start is None:
            return self._within_classes
        first = distribution(start, "start", self.states)
        caught = accumulated(self._until_anchor.T, first)[self._anchors]
        return self._within_classes * np.bincount(self._class[self._anchors], caught, self.states)[self._class]

    def gain_and_bias(self, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From each state: the long-run reward for a step, g, and the total excess over it, h = r − g + P h."""
        gain = self._long_run(rewards)
        excess = accumulated(self._until_anchor, (rewards - gain) * self._loose)
        return gain, excess - self._long_run(excess)

    def _long_run(self, values: np.ndarray) -> np.ndarray:
        means = np.bincount(self._class, self._within_classes * values)[self._class]
        if len(self._anchors) == 1:
            return np.full(self.states, means[self._anchors[0]])
        return accumulated(self._until_anchor, means * ~self._loose)

    @cached_property
    def _graph(self) -> Any:
        return sparse.coo_array(self.transitions > 0)

    @cached_property
    def _class(self) -> np.ndarray:
        return csgraph.connected_components(self._graph, connection="strong")[1]

    @cached_property
    def _recurrent(self) -> np.ndarray:
        sources, targets = self._class[self._graph.row], self._class[self._graph.col]
        return np.flatnonzero(~np.isin(self._class, sources[sources != targets]))

    @cached_property
    def _anchors(self) -> np.ndarray:
        """A state of each recurrent class. A much-visited one keeps the systems well conditioned."""
        crowding = self.propagate(np.full(self.states, 1 / self.states), 50)
        order = self._recurrent[np.argsort(-crowding[self._recurrent], kind="stable")]
        return order[np.unique(self._class[order], return_index=True)[1]]

    @cached_property
    def _loose(self) -> np.ndarray:
        return ~np.isin(np.arange(self.states), self._anchors)

    @cached_property
    def _until_anchor(self) -> Any:
        """The chain that ends at an anchor, which every path does."""
        return sparse.diags_array(1.0 * self._loose) @ self.transitions

    @cached_property
    def _within_classes(self) -> np.ndarray:
        """Each class's stationary distribution: the visits between two returns to its anchor."""
        visits = accumulated(self._until_anchor.T, (1.0 * ~self._loose) @ self.transitions)
        visits = np.maximum(visits, 0) * np.isin(np.arange(self.states), self._recurrent)
        return visits / np.maximum(np.bincount(self._class, visits)[self._class], 1e-300)
