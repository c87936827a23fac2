"""DAgger (Ross et al., 2011): the policy acts, an expert labels what it met, and all labels are cloned."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tutee.core.errors import InputError
from tutee.core.settings import Whole
from tutee.core.spaces import bounds, width
from tutee.core.types import Batch, Env, Step, Tree
from tutee.imitation.cloning import Cloner
from tutee.imitation.experts import Expert, FunctionExpert, PersonExpert
from tutee.loops.collector import Collector
from tutee.nets.network import Network

LABELS = "labels.csv"
WIDEST_LOGGED = 4096  # observation columns


@dataclass(frozen=True)
class Handover:
    """A weak first policy fails before it meets most of the task, so the expert begins by acting too."""

    expert_steps: Whole = 4096  # over which its share of the actions falls from all to none

    def share(self, steps: int) -> float:
        return 1 - steps / self.expert_steps if steps < self.expert_steps else 0.0


@dataclass(frozen=True)
class Aggregating(Cloner):
    """A cloner for the off-policy loop, whose replay holds labels in the place of actions."""

    def calibrated(self, state: Tree, sample: Batch) -> Tree:
        return state

    def behaviour(self, state: Tree) -> Tree:
        """Its noise is that of its own errors, so it meets the states that those lead to."""
        return state["policy"]


class LabelBook:
    """The run's table of observations, the expert's labels, and the actions that were really taken."""

    def __init__(self, network: Network, folder: Callable[[], Path | None]) -> None:
        self.folder, self.size = folder, width(network.observation_space)
        self.network, self.known = network, dict[bytes, np.ndarray]()
        if (path := self._path()) and path.exists():
            text = path.read_bytes()
            os.truncate(path, len(whole := text[: text.rfind(b"\n") + 1]))  # a killed run may leave half a line
            try:
                rows = np.array([line.split(b",") for line in whole.splitlines()[1:]], np.float32)
                self.known = {row[: self.size].tobytes(): np.split(row[self.size :], 2)[0] for row in rows}
            except ValueError as error:
                raise InputError(f"{path} is damaged ({error}). Correct it, or move it away.") from error
        self._written = set(self.known)

    def add(self, observations: np.ndarray, labels: np.ndarray, executed: np.ndarray) -> None:
        """An observation that is there already is left out, so a resumed run repeats no row."""
        if (path := self._path()) is None:
            return
        fresh = {
            row[: self.size].tobytes(): row for row in np.hstack([observations, labels, executed], dtype=np.float32)
        }
        with path.open("a", encoding="utf-8") as file:
            if not file.tell():
                sizes = {"obs": self.size, "action": labels.shape[1], "executed": labels.shape[1]}
                print(",".join(f"{name}_{index}" for name, size in sizes.items() for index in range(size)), file=file)
            file.writelines(
                ",".join(f"{value:.9g}" for value in row.tolist()) + "\n"
                for key, row in fresh.items()
                if key not in self._written
            )
        self._written.update(fresh)

    def _path(self) -> Path | None:
        return folder / LABELS if (folder := self.folder()) and self.size <= WIDEST_LOGGED else None


class Labelled:
    """An `Env` that has each observation labelled before it is acted on."""

    def __init__(self, env: Env, expert: Expert, book: LabelBook) -> None:
        self.env, self.expert, self.book = env, expert, book
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.snapshot, self.restore, self.close = env.snapshot, env.restore, env.close
        self.labels: list[np.ndarray] = []
        self.expert_acts: np.ndarray | None = None  # [step, copy, 1], for the steps of those labels
        if isinstance(expert, PersonExpert):
            expert.known = book.known
        elif isinstance(expert, FunctionExpert):
            expert(env.observation[:1])  # a faulty one fails before there is a run

    @property
    def observation(self) -> np.ndarray:
        return self.env.observation

    def step(self, actions: np.ndarray, active: np.ndarray) -> Step:
        self.labels.append(labels := np.clip(self.expert(self.observation), *bounds(self.action_space)))
        if self.expert_acts is not None:
            actions = np.where(self.expert_acts[len(self.labels) - 1], labels, actions)
        self.book.add(self.observation[active], labels[active], np.clip(actions, *bounds(self.action_space))[active])
        step = self.env.step(actions, active)
        self.expert.forget(step.terminated | step.truncated)
        return step


class LabelCollector(Collector):
    env: Labelled  # type: ignore[assignment]

    def __init__(self, env: Labelled, network: Network, horizon: int, expert_share: Callable[[], float]) -> None:
        super().__init__(env, network, horizon)  # type: ignore[arg-type]
        self.expert_share = expert_share

    def collect(self, policy: Tree, rng: np.random.Generator, limit: int) -> Batch:
        self.env.labels.clear()
        share = self.expert_share()
        self.env.expert_acts = rng.random((self.horizon, self.copies, 1)) < share if share else None
        batch = super().collect(policy, rng, limit)
        batch.action[: len(self.env.labels)] = self.env.labels
        return batch
