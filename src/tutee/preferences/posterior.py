"""One posterior over a person's weights, which every kind of evidence updates."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any

import numpy as np
import scipy

from tutee.core.seeds import generator
from tutee.preferences.evidence import Evidence, Numbers, People, Setting, people

FEWEST_EFFECTIVE = 40  # a posterior that rests on fewer draws is widened, since they cannot show its spread
COVERAGE = 0.9
UNSURE_BETWEEN, WIDE_GAP = (0.15, 0.85), 0.15


@lru_cache(maxsize=512)
def _log_likelihood(evidence: Evidence, objectives: int) -> np.ndarray:
    return evidence.log_likelihood(people(objectives)).astype(np.float32)


def chances(log_likelihood: np.ndarray, fewest: float = FEWEST_EFFECTIVE) -> np.ndarray:
    while 1 / ((shares := scipy.special.softmax(log_likelihood.astype(float))) ** 2).sum() < fewest:
        log_likelihood = 0.8 * log_likelihood
    return shares


@dataclass(frozen=True)
class Preference:
    objectives: tuple[str, ...]
    evidence: tuple[Evidence, ...] = ()
    saved: Numbers = ()  # the weights as they were stored

    def after(self, *evidence: Evidence) -> "Preference":
        return Preference(self.objectives, self.evidence + evidence) if evidence else self

    def undone(self) -> "Preference":
        return Preference(self.objectives, self.evidence[:-1])

    @property
    def current(self) -> tuple[Evidence, ...]:
        """The evidence that no setting has replaced."""
        last = max((index for index, one in enumerate(self.evidence) if isinstance(one, Setting)), default=0)
        return tuple(one for one in self.evidence[last:] if one != Setting())

    @cached_property
    def weights(self) -> np.ndarray:
        """The posterior mean."""
        if self.saved or self._given:
            return np.array(self.saved or self._given)
        if not self.current:
            return np.ones(len(self.objectives)) / len(self.objectives)
        return (mean := self._chances @ self._weights) / mean.sum()

    def draw(self, count: int) -> People:
        """People who might have given this evidence."""
        chosen = generator(0, "posterior", len(self.evidence)).choice(len(self._chances), count, p=self._chances)
        return People(*(column[chosen] for column in people(len(self.objectives))))

    def summary(self) -> dict[str, Any]:
        """The weights, their 90% intervals, and the pairs of objectives whose order is still open."""
        drawn = self.weights[None] if self._given else self.draw(4096).weights
        intervals = np.quantile(drawn, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], axis=0).T
        gaps = {(a, b): drawn[:, a] - drawn[:, b] for a, b in combinations(range(len(self.objectives)), 2)}
        open_pairs = [
            pair
            for pair, gap in sorted(gaps.items(), key=lambda item: -item[1].std())
            if UNSURE_BETWEEN[0] < (gap > 0).mean() < UNSURE_BETWEEN[1] and gap.std() > WIDE_GAP
        ]
        return {
            "weights": dict(zip(self.objectives, self.weights.tolist(), strict=True)),
            "intervals": dict(zip(self.objectives, intervals.tolist(), strict=True)),
            "inseparable": [[self.objectives[index] for index in pair] for pair in open_pairs],
            "evidence": list(map(str, self.current)),
        }

    @property
    def _given(self) -> Numbers:
        return last.weights if self.evidence and isinstance(last := self.evidence[-1], Setting) else ()

    @property
    def _weights(self) -> np.ndarray:
        return people(len(self.objectives)).weights

    @cached_property
    def _chances(self) -> np.ndarray:
        each = (_log_likelihood(one, len(self.objectives)) for one in self.current)
        return chances(sum(each, np.zeros(len(self._weights))))
