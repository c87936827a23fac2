"""The trained policy, as users hold it."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from tutee.core.errors import InputError, listing
from tutee.core.rows import check_observations, from_rows, to_rows
from tutee.core.weights import Weights, as_weights
from tutee.data.conform import LARGEST_ACTION, conform, overshoot
from tutee.data.dataset import Dataset
from tutee.data.reading import read
from tutee.envs.source import EnvLike, EnvSource
from tutee.envs.task import Task
from tutee.language.reading import Reader
from tutee.loops.compilation import cache_compiled_code
from tutee.nets.actor import Actor
from tutee.nets.pretrained import PretrainedEncoder
from tutee.preferences.demonstrations import shown, shown_rows
from tutee.preferences.evidence import Setting, Shown
from tutee.preferences.posterior import Preference
from tutee.preferences.store import Shelf, is_name
from tutee.preferences.words import heard
from tutee.runs.recipes import RECIPES, planner_of
from tutee.runs.run import PLAN, Run, open_run

HOUSE = Path(__file__).parents[1] / "samples" / "house"
log = logging.getLogger("tutee")


class Policy:
    """Observations to actions, in the user's units. It carries its whole run, so a saved one can resume."""

    def __init__(self, run: Run, task: Task | None = None, preference: Preference | None = None) -> None:
        self.run, self._task, self.objectives = run, task, run.plan.objectives
        self.preference = preference or Preference(tuple(self.objectives))
        self.observation_space, self.action_space = run.plan.observation_space, run.plan.network.action_space
        self.encoder = PretrainedEncoder(run.plan.encoder, self.observation_space) if run.plan.encoder else None
        self._rng = np.random.default_rng()

    def __repr__(self) -> str:
        return f"Policy({self.run.plan.algorithm}, {self.steps:,} steps)"

    def act(self, observation: Any, deterministic: bool = True) -> Any:
        """The action for one observation, or the actions for a batch.

        Takes an array, the dict or tuple of a composite space, or named columns: a dict, a
        DataFrame or one of its rows.
        """
        rows = to_rows(self.observation_space, observation)
        check_observations(self.observation_space, rows)
        batch, memory = rows.reshape(-1, rows.shape[-1]).astype(np.float32, copy=False), self._actor.memory
        if memory is not None and len(memory) != len(batch):
            raise InputError(f"The policy remembers {len(memory)} episodes but got {len(batch)}. Call reset() first.")
        actions = self._actor(batch, None if deterministic else self._rng)
        return from_rows(self.action_space, actions if rows.ndim == 2 else actions[0])

    def reset(self, seed: int | None = None) -> None:
        """Forget earlier observations, as at the start of an episode. `seed` fixes sampled actions."""
        self._actor.memory = None
        if seed is not None:
            self._rng = np.random.default_rng(seed)

    def steer(
        self,
        weights: Weights | None = None,
        *,
        say: str | Sequence[str] | None = None,
        demos: Any = None,
        reader: Reader | None = None,
    ) -> "Policy":
        """The same policy with other priorities.

        `weights` sets them: a dict by objective, a sequence, text like "a=0.7,b=0.3", or a saved name. What a
        person would `say`, and their `demos` (anything that `read` takes), add to what the policy already knows.
        """
        if not self.objectives:
            raise InputError(f"The run {self.name} takes no weights. Train one with --algo promptable.")
        preference = self.preference
        if isinstance(weights, str) and is_name(weights) and self.run.preferences:
            preference = self.shelf().load(weights)
        elif weights is not None:
            given = Setting(tuple(as_weights(weights, self.objectives).tolist()))
            preference = Preference(preference.objectives, (given,))
        if demos is not None:
            preference = preference.after(self._shown(read(demos)))
        for text in () if say is None else say if isinstance(say, list | tuple) else [say]:
            if words := heard(text, self.objectives, reader):  # type: ignore[arg-type]
                preference = preference.after(words)
            else:
                log.warning(f"{text!r} bears on no objective ({listing(self.objectives)}), so it changed nothing.")
        return self.preferring(preference)

    def preferring(self, preference: Preference) -> "Policy":
        return Policy(self.run, self._task, preference)

    def shelf(self) -> Shelf:
        """The run's saved preferences."""
        if self.run.preferences is None:
            raise InputError("Preferences are kept with their run, and this one has no folder. Save the policy first.")
        return Shelf(self.run.preferences, tuple(self.objectives))

    def _shown(self, data: Dataset) -> Shown:
        data = conform(data.require_actions(), self.observation_space, self.action_space, f"the run {self.name}", None)
        for warning in data.warnings:
            if not warning.startswith("Constant"):  # that matters only for training
                log.warning(warning)
        if len(rows := shown_rows(data)) < len(data):
            log.info(f"Reading {len(rows):,} of the {len(data):,} steps, from the start of each episode.")
        seen = self.encoder(data.observations[rows]) if self.encoder else data.observations[rows]
        cache_compiled_code()
        return shown(self.run.plan.network, self.run.checkpoint.policy, seen, data.actions[rows], data.ages[rows] == 0)

    @property
    def weights(self) -> dict[str, float]:
        """Of each objective, summing to 1. They are equal until the policy is steered."""
        return dict(zip(self.objectives, self.preference.weights.tolist(), strict=True))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the run to a new folder."""
        path = Path(folder).expanduser()
        if path.resolve() != self.run.folder or not path.exists():
            self.run.create(path)

    @property
    def steps(self) -> int:
        """Environment steps, or updates for a method that has no environment."""
        return self.run.checkpoint.progress.steps

    @property
    def seconds(self) -> float:
        return self.run.checkpoint.progress.seconds

    @property
    def metrics(self) -> list[dict[str, float | None]]:
        return list(self.run.checkpoint.metrics)

    @property
    def name(self) -> str:
        return self.run.folder.name if self.run.folder else self.run.plan.algorithm

    @property
    def command(self) -> str:
        """The one that trained it."""
        return RECIPES[self.run.plan.algorithm].command

    @property
    def has_environment(self) -> bool:
        return bool(self._task or self.run.plan.env)

    def actor(self, task: Task | None = None, encoded: bool = False) -> Actor:
        """A planner that has no environment of its own looks ahead in `task`.

        With `encoded`, it takes rows that have been through the pretrained encoder.
        """
        plan, parameters = self.run.plan, self.run.checkpoint.policy
        planner = planner_of(plan, lambda: self.task() if self.has_environment else task or self.task())
        parameters = planner.restored(parameters) if planner else parameters
        return Actor(plan.network, parameters, None if encoded else self.encoder, self.preference.weights, planner)

    @cached_property
    def _actor(self) -> Actor:
        """Made on first use, since a planner with a given model imports its environment."""
        return self.actor()

    def task(self, env: EnvLike | None = None, env_args: Mapping[str, Any] | None = None) -> Task:
        """The run's own environment, or another that fits the policy."""
        plan = self.run.plan
        own = self._task.source if self._task else EnvSource(plan.env, plan.env_args) if plan.env else None
        if own is not None and (env is None or env == own.target):
            source = EnvSource(own.target, {**own.options, **(env_args or {})})
        elif env is not None:
            source = EnvSource(env, dict(env_args or {}))
        else:
            raise InputError(f"The run {self.name} names no environment. Give one with --env, or env= in Python.")
        task = Task(source).seen_by(self.observation_space, self.action_space)
        if self.objectives and (offered := len(task.declared_objectives)) != len(self.objectives):
            raise InputError(f"The policy has {len(self.objectives)} objectives, but {task.name} has {offered}.")
        scaling = self.run.checkpoint.policy["scaling"]["action"]
        low, high = extremes = np.stack([scaling["low"], scaling["high"]])
        if not task.views and overshoot(task.action_space, extremes).max() > LARGEST_ACTION:
            raise InputError(
                f"The policy's actions range from {low.min():.4g} to {high.max():.4g}, far beyond those of "
                f"{task.name}, {task.gym_spaces[1]}. Convert the data to the environment's units, and train again."
            )
        return task


RunLike = Policy | str | os.PathLike[str]


def load(run: str | os.PathLike[str], env: EnvLike | None = None) -> Policy:
    """Open a run folder, or the bundled run "house". It holds arrays and JSON only: nothing in it is executed.

    `env` takes the place of a class or function that the run could not store.
    """
    if env is not None:
        return Policy((policy := load(run)).run, policy.task(env))
    folder = Path(run).expanduser()
    if str(run) == "house" and not (folder / PLAN).exists():
        kept = platformdirs.user_data_path("tutee") / "house"  # so that nothing is written into the package
        return Policy(replace(open_run(HOUSE), folder=None, preferences=kept))
    return Policy(open_run(folder))


def as_policy(run: RunLike, weights: Weights | None = None) -> Policy:
    policy = run if isinstance(run, Policy) else load(run)
    return policy if weights is None else policy.steer(weights=weights)
