"""Endings that nothing foretells, such as a person stopping a recording."""

from dataclasses import dataclass, replace

import numpy as np
import optax

from tutee.core.seeds import derived
from tutee.core.types import Array, Pairs, Tree
from tutee.judging.case import Case
from tutee.logs.endings import pays_at_the_end, with_finished
from tutee.loops.fitting import fit
from tutee.nets.estimator import Estimator

HIDDEN, RATE, UPDATES = (32,), 1e-2, 300
FEWEST_ENDINGS, JUDGED_ROWS = 20, 2048
FORETOLD_ABOVE = 0.75  # the chance that an ending ranks above another step


@dataclass(frozen=True)
class _Foretelling:
    network: Estimator

    def __call__(self, weights: Tree, _: Tree, scaling: Tree, batch: tuple[Pairs, Array]) -> Array:
        return optax.sigmoid_binary_cross_entropy(self.network(weights, scaling, *batch[0])[0], batch[1]).mean()


def with_chance_endings_cut(case: Case) -> Case:
    """A model would spread such endings over all steps, and so cut every episode short."""
    data, rng = case.data, case.rng("endings")
    finished, going = data.terminated[data.ends], np.flatnonzero(~data.terminated)
    if case.is_clocked or finished.sum() < FEWEST_ENDINGS or not len(going) or pays_at_the_end(data, finished):
        return case
    fitted, judged = (rng.choice(half, JUDGED_ROWS) for half in np.array_split(rng.permutation(data.ends[finished]), 2))
    objective = _Foretelling(network := Estimator(data.observation_space, data.action_space, HIDDEN))
    rows = np.concatenate([fitted, rng.choice(going, JUDGED_ROWS)])

    def gather(some: np.ndarray) -> Tree:
        return data.pairs(some), data.terminated[some]

    weights = fit(
        objective, network.init(rng), case.scaling, gather, rows, UPDATES, RATE, derived(case.seed, "endings")
    )
    endings, others = (
        network(weights, case.scaling, *data.pairs(some)) for some in (judged, rng.choice(going, JUDGED_ROWS))
    )
    if np.mean(endings > others) > FORETOLD_ABOVE:
        return case
    return replace(case, data=with_finished(data, np.zeros(data.episodes, bool)))
