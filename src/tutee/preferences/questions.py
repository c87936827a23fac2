"""Which comparison to ask for: the one whose answer says most about the weights (Bıyık et al., 2019)."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from tutee.core.seeds import generator
from tutee.preferences.evidence import Answer, Numbers, People, Pick
from tutee.preferences.options import Option
from tutee.preferences.posterior import Preference

DRAWS, CANDIDATES = 512, 3000
SMALLEST_DIFFERENCE = 0.05  # of the usual one


class Question(NamedTuple):
    """Option `a[i]` and option `b[i]` start from the same state."""

    a: list[Option]
    b: list[Option]
    difference: Numbers
    offset: float

    def answered(self, pick: Pick) -> Answer:
        return Answer(self.difference, self.offset, pick)


def information_gain(people: People, difference: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """H(E p) − E H(p) of the answer to each question, over `people`."""
    chance = people.pick(people.prefer(difference, offset))
    mean = chance.mean(1)
    return entr(mean) + entr(1 - mean) + (chance * np.log(chance) + (1 - chance) * np.log1p(-chance)).mean(1)


class Questions:
    def __init__(self, options: list[Option], values: np.ndarray, seed: int) -> None:
        """`values` holds each option's scaled returns, and last the task's own reward."""
        starts = np.array([option.start for option in options])
        pairs = np.argwhere(np.triu(starts[:, None] == starts, 1))
        gaps = values[pairs[:, 0]] - values[pairs[:, 1]]
        sizes = np.linalg.norm(gaps[:, :-1], axis=1)
        if sizes.any():
            usual = np.median(sizes[sizes > 0])
            # A success beside a failure says little about the weights.
            fair = (sizes > SMALLEST_DIFFERENCE * usual) & (
                np.abs(gaps[:, -1]) <= np.median(np.abs(gaps[sizes > 0, -1]))
            )
            pairs, gaps = pairs[fair], gaps[fair] / usual
        distinct: Any = np.unique(gaps, axis=0, return_index=True)[1] if sizes.any() else []
        self.options, self.seed, self.pairs, self.gaps = (
            options,
            seed,
            pairs[distinct],
            gaps[distinct].astype(np.float32),
        )

    def next(self, preference: Preference, group: int = 1, at_random: bool = False) -> Question | None:
        """`group` episodes on each side. None once there is nothing new to ask."""
        if len(self.pairs) < group:
            return None
        rng, people = generator(self.seed, "question", len(preference.evidence)), preference.draw(DRAWS)
        members, signs = self._candidates(people, group, rng)
        gaps = (signs[..., None] * self.gaps[members]).mean(1)
        gains = rng.random(len(gaps)) if at_random else information_gain(people, gaps[:, :-1], gaps[:, -1])
        for asked in (np.array(one.difference, np.float32) for one in preference.current if isinstance(one, Answer)):
            gains[(gaps[:, :-1] == asked).all(1) | (gaps[:, :-1] == -asked).all(1)] = -np.inf
        if gains[best := gains.argmax()] == -np.inf:
            return None
        ordered = np.where(signs[best, :, None] > 0, self.pairs[members[best]], self.pairs[members[best], ::-1])
        a, b = ([self.options[index] for index in side] for side in ordered.T)
        return Question(a, b, tuple(gaps[best, :-1].tolist()), float(gaps[best, -1]))

    def _candidates(self, people: People, group: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Pairs `[candidate, group]`, each turned so that its first option lies on one side of a cut."""
        firsts = rng.permutation(len(self.pairs))[:CANDIDATES, None]
        members = rng.permutation(len(self.pairs))[(firsts + np.arange(group)) % len(self.pairs)]
        cuts = np.subtract(*people.weights[rng.integers(DRAWS, size=(2, len(members)))])
        return members, np.where((self.gaps[members, :-1] * cuts[:, None]).sum(-1) < 0, np.float32(-1), np.float32(1))
