"""Recorded steps as flat rows, whatever file they came from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tutee.core.errors import InputError
from tutee.core.spaces import Space, array_shape
from tutee.core.types import Batch, Pairs

ARRAYS = (
    "observations",
    "actions",
    "rewards",
    "next_observations",
    "terminated",
    "truncated",
    "propensities",
    "objective_rewards",
)


class Source(NamedTuple):
    """A file or object that a dataset's rows came from, starting at row `first`."""

    name: str
    first: int = 0
    rows: np.ndarray | None = None  # each step's row number there, where they are not simply 0, 1, 2, ...
    first_line: int | None = None  # the line of row 0, in a text file

    def place(self, index: int, episode: int | None = None) -> str:
        row = index if self.rows is None else self.rows[index]
        line = "" if self.first_line is None else f" (line {row + self.first_line})"
        return f"{self.name}, {'' if episode is None else f'episode {episode}, '}row {row}{line}"


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Episodes lie one after another; each one's last row is `terminated` or `truncated`, never both."""

    observations: np.ndarray  # [steps, width]
    actions: np.ndarray  # [steps, width]
    terminated: np.ndarray
    truncated: np.ndarray
    observation_space: Space
    action_space: Space
    rewards: np.ndarray | None = None
    next_observations: np.ndarray | None = None
    propensities: np.ndarray | None = None  # the chance, or density, with which each action was taken
    objectives: tuple[str, ...] = ()  # where there are several rewards; `rewards` is then their mean
    objective_rewards: np.ndarray | None = None  # [steps, objective]
    format: str = "arrays"
    sources: tuple[Source, ...] = (Source("the data"),)
    columns: dict[str, str] = field(default_factory=dict)  # how each column or key was read
    marks_terminations: bool = True  # false if the file could not say why an episode ended
    marks_timeouts: bool = True  # false if the file could not show where one was cut
    flags_timeouts: bool = False  # true if the file itself calls some episode cut
    warnings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return (
            f"Dataset({self.episodes:,} episodes, {len(self):,} steps, "
            f"observations {self.observation_shape}, actions {self.action_shape})"
        )

    @property
    def has_actions(self) -> bool:
        return self.actions.shape[1] > 0

    def require_actions(self) -> "Dataset":
        if not self.has_actions:
            raise InputError(
                f"{self.name} has no actions. Name their columns with --action, or learn from the observations "
                "alone with: tutee imitate --env ID --algo gail"
            )
        return self

    @property
    def name(self) -> str:
        others = f" and {len(self.sources) - 1} more" if len(self.sources) > 1 else ""
        return self.sources[0].name + others

    @cached_property
    def ends(self) -> np.ndarray:
        """Each episode's last row."""
        return np.flatnonzero(self.terminated | self.truncated)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.concatenate([[0], self.ends[:-1] + 1])

    @property
    def episodes(self) -> int:
        return len(self.ends)

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts + 1

    @cached_property
    def ages(self) -> np.ndarray:
        """Each row's step in its episode, from 0."""
        return np.arange(len(self)) - np.repeat(self.starts, self.lengths)

    @property
    def returns(self) -> np.ndarray | None:
        return None if self.rewards is None else np.add.reduceat(self.rewards, self.starts, dtype=float)

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return array_shape(self.observation_space)

    @property
    def action_shape(self) -> tuple[int, ...]:
        return array_shape(self.action_space)

    def arrays(self) -> dict[str, np.ndarray]:
        """Those of `ARRAYS` that the data has."""
        return {name: array for name in ARRAYS if (array := getattr(self, name)) is not None}

    def episode_of(self, rows: Any) -> Any:
        return np.searchsorted(self.ends, rows)

    def place(self, row: int) -> str:
        """Where a row is, in the terms of its own file."""
        source = next(source for source in reversed(self.sources) if source.first <= row)
        return source.place(row - source.first, self.episode_of(row) - self.episode_of(source.first))

    def pairs(self, rows: np.ndarray, history: int = 1) -> Pairs:
        """Observations, each after the `history − 1` before it in its episode, and their actions."""
        if history == 1:
            return Pairs(self.observations.take(rows, 0), self.actions.take(rows, 0))
        window = np.maximum(rows[..., None] + np.arange(1 - history, 1), self.starts[self.episode_of(rows), None])
        return Pairs(self.observations.take(window, 0).reshape(*rows.shape, -1), self.actions.take(rows, 0))

    def transitions(self) -> Batch:
        """The steps whose outcome is known: without stored next observations, not the truncated ones."""
        stored = self.next_observations
        rows = np.arange(len(self)) if stored is not None else np.flatnonzero(~self.truncated)
        following = self.observations[rows + ~self.terminated[rows]] if stored is None else stored
        rewards = np.full(len(self), np.nan, np.float32) if self.rewards is None else self.rewards
        columns = rewards[rows], self.terminated[rows], self.truncated[rows], np.ones(len(rows), bool)
        return Batch(*self.pairs(rows), following, *columns)


def objective_fields(names: Iterable[str], rewards: np.ndarray) -> dict[str, Any]:
    """What a dataset holds of rewards `[steps, objective]`."""
    return {"objectives": tuple(names), "objective_rewards": rewards, "rewards": rewards.mean(1)}
