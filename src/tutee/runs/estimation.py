"""`evaluate` with `data`: from a run and a log to the case that `tutee.judging` decides."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from threadpoolctl import threadpool_limits

from tutee.core.errors import InputError, listing
from tutee.core.settings import checked
from tutee.data.dataset import Dataset
from tutee.data.reading import read
from tutee.data.split import block_sizes, matching_rows, training_rows
from tutee.envs.source import EnvLike
from tutee.envs.task import Task
from tutee.judging.case import Case
from tutee.judging.verdict import ESTIMATORS, FEWEST_EPISODES, judge
from tutee.logs.endings import settled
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
    horizon, chosen = checked("horizon", horizon, Horizon), method and str(method).strip().lower()
    if chosen not in (None, *ESTIMATORS):
        raise InputError(f"method cannot be {method!r}. Choose from: {listing(ESTIMATORS)}.")
    task = policy.task(env, env_args) if env is not None or policy.has_environment else None
    stored = policy.command == "offline" and source is policy.run.data
    data: Dataset = source if stored else _prepared(source, policy, task)
    limit = task.time_limit if task and data.lengths.max() > 1 else None
    data, counted = _within(data, horizon or limit)
    horizon = min(horizon or limit or int(data.lengths.max()), LONGEST_HORIZON)
    unseen = np.intersect1d(_unseen_episodes(policy, data), counted)
    if not (held_out := len(unseen) >= min(FEWEST_EPISODES, len(counted))):
        logging.getLogger("tutee").warning(f"{policy.name} learned from nearly all of {data.name}, which flatters it.")
        unseen = counted
    if policy.objectives:
        data = _weighted(data, policy.weights)
    case = Case(data, counted, unseen, horizon, partial(policy.actor, task, encoded=True), seed)
    cache_compiled_code()
    with threadpool_limits(1, "blas"):
        return judge(case, chosen, held_out)


def _prepared(source: Any, policy: Policy, task: Task | None) -> Dataset:
    """As `offline` would have stored it."""
    data = fitted(source if isinstance(source, Dataset) else _read_like(source, policy.run.plan.columns), task, policy)
    if data.rewards is not None:
        data = settled(data, policy.run.plan.settings.get("discount") == 0, task.time_limit if task else None)
    return encoded_data(data, policy.encoder) if policy.encoder else data


def _read_like(source: Any, columns: dict[str, Any]) -> Dataset:
    """By the columns of the run's own data, or failing that by conventional names."""
    try:
        return read(source, **columns)
    except InputError:
        with suppress(InputError):
            return read(source)
        raise


def _weighted(data: Dataset, weights: dict[str, float]) -> Dataset:
    if data.objective_rewards is None or len(data.objectives) != len(weights):
        raise InputError(f"{data.name} needs a reward column for each of: {listing(weights)}. Name them with --reward.")
    rewards = data.objective_rewards @ np.array(list(weights.values()), np.float32)
    return replace(data, rewards=rewards, objectives=(), objective_rewards=None)


def _within(data: Dataset, horizon: int | None) -> tuple[Dataset, np.ndarray]:
    """The log with no episode longer than the horizon, and the episodes whose returns count.

    The rest of a longer episode only informs the fit. In a log of one or two, every piece counts.
    """
    sizes = block_sizes(data)
    is_stream, cut = len(sizes) != data.episodes, data.truncated.copy()
    if horizon:
        cut |= (data.ages + 1) % horizon == 0
    if is_stream and (not horizon or horizon > sizes.max()):
        cut[np.cumsum(sizes) - 1] = True
    pieces = replace(data, truncated=cut & ~data.terminated)
    return pieces, np.arange(pieces.episodes) if is_stream else pieces.episode_of(data.starts)


def _unseen_episodes(policy: Policy, data: Dataset) -> np.ndarray:
    plan, stored = policy.run.plan, policy.run.dataset()
    if stored is None:
        return np.arange(data.episodes)
    places = matching_rows(data, stored)
    held_out = 0 if plan.init else plan.settings.get("held_out", 0)  # the run before it may have seen them
    learned = (places >= 0) & training_rows(stored, held_out, plan.seed)[places]
    return np.flatnonzero(~np.logical_or.reduceat(learned, data.starts))
