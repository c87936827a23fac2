"""What a person has shown, picked or said, each as a likelihood over the people that they might be."""

import math
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import scipy
from msgspec import Struct

from tutee.core.seeds import generator

PEOPLE = 1 << 15
CONCENTRATIONS = (0.4, 1.0)  # some people care about one thing, and some about several
SHARPNESS, SLIPS = (8.0, 80.0), (0.02, 0.2)
WORDS_STRENGTH, SETTING_STRENGTH = 4.0, 20.0  # as pseudo-counts
Numbers = tuple[float, ...]
Pick = Literal["a", "b", "cannot tell"]


class People(NamedTuple):
    """Draws from the prior."""

    weights: np.ndarray  # [person, objective]
    sharpness: np.ndarray  # how small a difference they notice
    slips: np.ndarray  # the share of their answers that are wrong

    def prefer(self, difference: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Bradley-Terry: σ(β (w · Δ + offset)), `[question, person]`, for Δ `[question, objective]`."""
        return scipy.special.expit(self.sharpness * (difference @ self.weights.T + offset[:, None]))

    def pick(self, preferred: np.ndarray) -> np.ndarray:
        return self.slips + (1 - 2 * self.slips) * preferred


@cache
def people(objectives: int) -> People:
    rng = generator(0, "people", objectives)
    shares = rng.gamma(rng.choice(CONCENTRATIONS, (PEOPLE, 1)), size=(PEOPLE, objectives)) + 1e-9
    drawn = (
        shares / shares.sum(1, keepdims=True),
        np.exp(rng.uniform(math.log(SHARPNESS[0]), math.log(SHARPNESS[1]), PEOPLE)),
    )
    return People(*map(np.float32, (*drawn, rng.uniform(*SLIPS, PEOPLE))))  # type: ignore[arg-type]


class Answer(Struct, frozen=True, tag="answer"):
    difference: Numbers  # option a's scaled returns less option b's
    offset: float  # the same for the task's own reward
    pick: Pick

    def log_likelihood(self, people: People) -> np.ndarray:
        preferred = people.prefer(np.float32([self.difference]), np.float32([self.offset]))[0]  # type: ignore[arg-type]
        if self.pick == "cannot tell":  # a near tie, or only a question that was hard to follow
            return np.log(0.25 + 4 * preferred * (1 - preferred))
        return np.log(people.pick(preferred if self.pick == "a" else 1 - preferred))

    def __str__(self) -> str:
        return "Could not tell" if self.pick == "cannot tell" else f"Picked {self.pick.upper()}"


class Shown(Struct, frozen=True, tag="demonstration"):
    """The actions' log-likelihood at some weights. Elsewhere it is interpolated, which needs no policy."""

    steps: int
    points: tuple[Numbers, ...]
    values: Numbers

    def log_likelihood(self, people: People) -> np.ndarray:
        depths = np.sqrt(max(self.values) - np.array(self.values) + 4)  # a parabola becomes a cone
        fitted = scipy.interpolate.RBFInterpolator(np.array(self.points)[:, 1:], depths, kernel="cubic", smoothing=1e-5)
        return -(np.maximum(fitted(people.weights[:, 1:]), 0.9 * depths.min()) ** 2)

    def __str__(self) -> str:
        return f"Showed {self.steps:,} steps"


class Words(Struct, frozen=True, tag="words"):
    text: str
    wanted: Numbers
    dismissed: Numbers

    def log_likelihood(self, people: People) -> np.ndarray:
        rest = np.maximum(1 - people.weights, 1e-9)
        waived = np.log(rest) @ self.dismissed * len(self.dismissed) / 2
        return WORDS_STRENGTH * (np.log(people.weights) @ self.wanted + waived)

    def __str__(self) -> str:
        return f"Said “{self.text}”"


class Setting(Struct, frozen=True, tag="setting"):
    """Weights given outright, or none to start again. Either replaces all earlier evidence."""

    weights: Numbers = ()

    def log_likelihood(self, people: People) -> np.ndarray:
        return SETTING_STRENGTH * np.log(people.weights) @ (self.weights or np.zeros(people.weights.shape[1]))

    def __str__(self) -> str:
        return "Set the weights" if self.weights else "Started again"


Evidence = Answer | Shown | Words | Setting
