"""A run in memory and as a folder. docs/runs.md describes the format."""

import importlib.metadata
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import msgspec
import numpy as np
from safetensors import SafetensorError

from tutee.core import tensors, trees
from tutee.core.errors import InputError, TuteeError
from tutee.core.files import STAGING_PREFIX, refuse_existing, staged
from tutee.core.spaces import Space
from tutee.data.dataset import Dataset
from tutee.data.stored import load_dataset, save_dataset
from tutee.imitation.dagger import LABELS
from tutee.imitation.learned_reward import LearnedReward, read_reward
from tutee.loops.driver import Checkpoint, Progress, Row
from tutee.nets.network import Network
from tutee.runs.board import Board

FORMAT = 1
PLAN, CHECKPOINT, METRICS, DATA = "run.json", "checkpoint.safetensors", "metrics.jsonl", "data.safetensors"
PREFERENCES, REWARD = "preferences", "reward.safetensors"
LIBRARIES = ("tutee", "jax", "jaxlib", "optax", "numpy", "gymnasium", "envpool", "mujoco")


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """All that is fixed when a run starts."""

    format: int = FORMAT
    algorithm: str
    seed: int
    settings: dict[str, Any]
    env: str | None = None  # None also where a function made it
    env_args: dict[str, Any] = {}
    data: str | None = None
    columns: dict[str, list[str]] = {}  # of that data, by the option of `read` that names them
    init: str | None = None
    target_return: float | None = None
    expert: str | None = None  # a run, module:function or "human"
    versions: dict[str, str] = {}
    encoder: str | None = None  # a hub id or a folder
    objectives: dict[str, str] = {}  # a promptable policy's, each with its description
    observation_space: Space  # the user's; the network's differs behind a pretrained encoder
    network: Network


class _Version(msgspec.Struct):
    format: int


def library_versions() -> dict[str, str]:
    found = {name: next(iter(importlib.metadata.distributions(name=name)), None) for name in LIBRARIES}
    return {"python": platform.python_version()} | {name: one.version for name, one in found.items() if one}


@dataclass
class Run:
    plan: Plan
    checkpoint: Checkpoint
    folder: Path | None = None
    data: Dataset | None = None  # a stored run reads it only when asked
    preferences: Path | None = None  # the folder of those that were saved for it
    reward: LearnedReward | None = None  # that takes the place of the environment's
    board: Board = field(default_factory=Board)

    def dataset(self) -> Dataset | None:
        if self.data is None and self.plan.data is not None and self.folder is not None:
            with _reading(self.folder):
                self.data = load_dataset(self.folder / DATA)
        return self.data

    def create(self, folder: Path) -> None:
        """The folder appears whole, or not at all."""
        refuse_existing_run(folder)
        with _writing(folder), staged(folder) as draft:
            draft.mkdir()
            (draft / PLAN).write_bytes(_plan_text(self.plan))
            if self.data is not None:
                save_dataset(self.data, draft / DATA)
            elif self.folder is not None and (self.folder / DATA).exists():
                shutil.copyfile(self.folder / DATA, draft / DATA)
            if self.reward:
                tensors.save(draft / REWARD, self.reward.arrays, self.reward.header)
            if self.folder is not None and (self.folder / LABELS).exists():
                shutil.copyfile(self.folder / LABELS, draft / LABELS)
            if self.preferences is not None and self.preferences.is_dir():
                shutil.copytree(self.preferences, draft / PREFERENCES)
            _write_checkpoint(self.checkpoint, draft)
            self.board = Board()
            self.board.write(self.checkpoint.metrics, draft)
        self.folder, self.preferences = folder.resolve(), folder.resolve() / PREFERENCES

    def replan(self, plan: Plan) -> None:
        self.plan = plan
        if self.folder is not None:
            with _writing(self.folder), staged(self.folder / PLAN) as draft:
                draft.write_bytes(_plan_text(plan))

    def commit(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        if self.folder is not None:
            with _writing(self.folder):
                _write_checkpoint(checkpoint, self.folder)
                self.board.write(checkpoint.metrics, self.folder)


def refuse_existing_run(folder: Path) -> None:
    refuse_existing(folder, f"Choose another folder, or continue a run there with: tutee resume {folder}")


def open_run(folder: Path) -> Run:
    _require_run(folder)
    with _reading(folder):
        text = (folder / PLAN).read_bytes()
        if (version := msgspec.json.decode(text, type=_Version).format) > FORMAT:
            raise InputError(f"{folder} has run format {version}; this tutee reads up to {FORMAT}. Upgrade tutee.")
        plan = msgspec.json.decode(text, type=Plan)
        arrays, progress = tensors.load(folder / CHECKPOINT, Progress)
        policy = trees.filled({"policy": plan.network.blank()}, arrays)["policy"]
        policy |= {"planner": extra} if (extra := _under("policy/planner/", arrays)) else {}
        state = _under("state/", arrays)
        log = (folder / METRICS).read_bytes() if (folder / METRICS).exists() else b""
        rows = tuple(row for row in msgspec.json.Decoder(Row).decode_lines(log) if row["steps"] <= progress.steps)
        reward = read_reward(folder / REWARD) if (folder / REWARD).exists() else None
    folder = folder.resolve()
    return Run(plan, Checkpoint(policy, state, progress, rows), folder, None, folder / PREFERENCES, reward)


@contextmanager
def locked(folder: Path, work: str) -> Iterator[None]:
    """Keeps a second process from the same `work`. The system frees the lock if this one dies."""
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another process is {work} {folder}. Wait for it, or stop it.") from None
    with lock:
        yield


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """For training a run. What a killed process left half-written is cleared."""
    _require_run(folder)
    with locked(folder, "training"):
        for leftover in folder.glob(f"{STAGING_PREFIX}*"):
            shutil.rmtree(leftover)
        yield


def _plan_text(plan: Plan) -> bytes:
    return msgspec.json.format(msgspec.json.encode(plan))


def _under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _require_run(folder: Path) -> None:
    if not (folder / PLAN).is_file():
        raise InputError(f"{folder} is not a run: it has no {PLAN}. Give the folder that --out made.")


def _write_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    """The metrics go first: rows beyond the checkpoint are ignored when it is opened."""
    with staged(folder / METRICS) as draft:
        draft.write_bytes(msgspec.json.Encoder().encode_lines(checkpoint.metrics))
    arrays: dict[str, np.ndarray] = trees.named({"policy": checkpoint.policy, "state": checkpoint.state})
    with staged(folder / CHECKPOINT) as draft:
        tensors.save(draft, arrays, checkpoint.progress)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        kept = f" The last checkpoint is intact; fix this and run: tutee resume {folder}"
        raise TuteeError(f"Could not write to {folder}: {error}.{kept if (folder / PLAN).exists() else ''}") from error


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, SafetensorError, msgspec.DecodeError) as error:
        raise InputError(f"The run {folder} is damaged ({error}). Restore it from a copy, or train again.") from error
