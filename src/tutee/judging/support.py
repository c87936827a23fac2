"""How far a policy's actions lie from the logged ones."""

from dataclasses import dataclass

import jax
import numpy as np

from tutee.core.seeds import derived
from tutee.core.spaces import real_columns
from tutee.core.types import Array, Pairs, Tree
from tutee.judging.case import Case, updates_for
from tutee.loops.fitting import fit
from tutee.nets.network import Network

HIDDEN, MODES, RATE = (64, 64), 4, 5e-3
EPOCHS, MOST_UPDATES = 10, 2000
JUDGED_ROWS = 2048
RARE, MARGIN = 0.01, 1.0  # an action is unsupported if it is e times less likely than all but 1% of the logged ones


@dataclass(frozen=True)
class _Surprise:
    network: Network

    def each(self, weights: Tree, scaling: Tree, pairs: Pairs) -> Array:
        behaviour = self.network({"weights": weights, "scaling": scaling}, pairs.observation)
        return -behaviour.log_prob(pairs.action)

    def __call__(self, weights: Tree, _: Tree, scaling: Tree, pairs: Pairs) -> Array:
        return self.each(weights, scaling, pairs).mean()


def unsupported_share(case: Case, visited: Pairs | None) -> float:
    """Of the policy's actions, where it would go or else in the log's own states, under a clone of the log."""
    data, judged = case.data, case.rows_of(case.unseen[::2])
    rows, fitted = (
        case.rng("support").choice(np.flatnonzero(judged), JUDGED_ROWS),
        np.flatnonzero(~judged | judged.all()),
    )
    modes = MODES if real_columns(data.action_space).any() else 1
    surprise = _Surprise(Network(data.observation_space, data.action_space, HIDDEN, "relu", modes))
    first, updates = surprise.network.init(case.rng("behaviour"), -0.5), updates_for(len(data), EPOCHS, MOST_UPDATES)
    seed = derived(case.seed, "behaviour")
    weights = fit(surprise, first, case.scaling, data.pairs, fitted, updates, RATE, seed)
    if visited is None:
        visited = Pairs(data.observations[rows], case.actions(rows))
    picks = case.rng("visited").integers(len(visited.action), size=JUDGED_ROWS)
    ours, logged = (
        np.asarray(_compiled(surprise, weights, case.scaling, pairs))
        for pairs in (Pairs(visited.observation[picks], visited.action[picks]), data.pairs(rows))
    )
    return float((ours > np.quantile(logged, 1 - RARE) + MARGIN).mean())


_compiled = jax.jit(_Surprise.each, static_argnums=0)


def action_error(case: Case) -> float:
    """The mean absolute difference from the logged action, in the user's units. A choice that differs counts 1."""
    rows = np.flatnonzero(case.rows_of(case.unseen))
    gaps = np.abs(case.actions(rows) - case.data.actions[rows])
    return float(np.where(real_columns(case.data.action_space), gaps, gaps > 0).mean())
