"""`evaluate` with `data`: from a run and a log to the case that `tutee.judging` decides."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from threadpoolctl import threadpool_limits

from tutee.core.settings import checked
from tutee.data.dataset import Dataset
from tutee.data.reading import read
from tutee.data.split import block_sizes, matching_rows, training_rows
from tutee.envs.source import EnvLike
from tutee.envs.task import Task
from tutee.judging.case import Case
from tutee.judging.verdict import FEWEST_EPISODES, Method, judge
from tutee.logs.log import settled
from tutee.loops.compilation import cache_compiled_code
from tutee.runs.planning import encoded_data, fitted
from tutee.runs.policy import Policy

LONGEST_HORIZON = 100_000
Horizon = Annotated[int, Meta(ge=1, le=LONGEST_HORIZON)] | None


def evaluate_on_data(
    policy: Policy,
    source: Any,
    env: EnvLike | None,
    env_args: Mapping[str, Any] | None,
    method: str | None,
    horizon: int | None,
    seed: int,
) -> dict[str, Any]:
    plan, chosen = policy.run.plan, checked("method", method and method.strip().lower(), Method | None)
    task = policy.task(env, env_args) if env is not None or policy.has_environment else None
    horizon = checked("horizon", horizon, Horizon)
    stored = policy.command == "offline" and source is policy.run.data
    data = _in_blocks(source if stored else _prepared(source, policy, task))
    limit = task.time_limit if task and data.lengths.max() > 1 else None
    horizon = horizon or min(limit or int(data.lengths.max()), LONGEST_HORIZON)
    unseen = _unseen_episodes(policy, data)
    if not (held_out := len(unseen) >= FEWEST_EPISODES):
        logging.getLogger("tutee").warning(f"{policy.name} learned from nearly all of {data.name}, which flatters it.")
        unseen = np.arange(data.episodes)
    cache_compiled_code()
    with threadpool_limits(1, "blas"):
        return judge(Case(data, unseen, horizon, plan.network, policy.run.checkpoint.policy, seed), chosen, held_out)


def _prepared(source: Any, policy: Policy, task: Task | None) -> Dataset:
    """As `offline` would have stored it."""
    data = fitted(read(source), task, policy)
    if data.rewards is not None:
        data = settled(data, policy.run.plan.settings.get("discount") == 0, task.time_limit if task else None)
    return encoded_data(data, policy.encoder) if policy.encoder else data


def _in_blocks(data: Dataset) -> Dataset:
    """A log of one or two long episodes is judged as several shorter ones."""
    cut = data.truncated.copy()
    cut[np.cumsum(block_sizes(data)) - 1] = True
    return replace(data, truncated=cut & ~data.terminated)


def _unseen_episodes(policy: Policy, data: Dataset) -> np.ndarray:
    plan, stored = policy.run.plan, policy.run.dataset()
    if stored is None:
        return np.arange(data.episodes)
    places = matching_rows(data, stored)
    learned = (places >= 0) & training_rows(stored, plan.settings.get("held_out", 0), plan.seed)[places]
    return np.flatnonzero(~np.logical_or.reduceat(learned, data.starts))
