"""`evaluate` and `record`: a policy's episodes in Gymnasium itself, never in EnvPool."""

import logging
import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from tutee.core.errors import InputError
from tutee.core.gym_spaces import from_gymnasium
from tutee.core.memory import require_memory
from tutee.core.rows import from_rows, to_rows
from tutee.core.seeds import derived, generator
from tutee.core.settings import Count, Whole, checked
from tutee.core.spaces import row_dtype, width
from tutee.core.types import Env
from tutee.core.weights import Weights, matched_order
from tutee.data.conform import with_spaces
from tutee.data.dataset import Dataset, Source, objective_fields
from tutee.data.writing import writer_for
from tutee.envs.objectives import SIGNALS, utility
from tutee.envs.source import EnvLike
from tutee.envs.task import LONGEST_EPISODE, USUAL_EPISODE, Task
from tutee.loops import episodes as episode_loop
from tutee.maths.intervals import mean_interval
from tutee.runs.estimation import evaluate_on_data
from tutee.runs.policy import Policy, RunLike, as_policy


def evaluate(
    run: RunLike,
    env: EnvLike | None = None,
    *,
    episodes: int = 20,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    sample: bool = False,
    weights: Weights | None = None,
    data: Any = None,
    method: str | None = None,
    horizon: int | None = None,
) -> dict[str, Any]:
    """The mean return and length of fresh episodes, and a 95% interval for that mean return.

    With `data`, anything that `read` takes, no episode is played: the return is estimated from that log.
    An offline run that has no environment is judged on its own log.
    """
    policy, episodes, seed = (
        as_policy(run, weights),
        checked("episodes", episodes, Count),
        checked("seed", seed, Whole),
    )
    if data is None and env is None and not policy.has_environment and policy.command == "offline":
        data = policy.run.dataset()
    if data is not None:
        if sample:
            raise InputError("--data judges the policy's most likely actions, as act gives them. Leave --sample out.")
        return evaluate_on_data(policy, data, env, env_args, method, horizon, seed)
    if method is not None or horizon is not None:
        raise InputError("--method and --horizon belong to an estimate from a log. Name one with --data.")
    if env is None and not policy.has_environment:
        raise InputError(f"The run {policy.name} names no environment. Give one with --env, or a log with --data.")
    task = policy.task(env, env_args).for_testing()
    with closing(_open(task, episodes, seed)) as copies:
        outcomes = episode_loop.play(
            copies, policy.actor(task), episodes, generator(seed, "actions") if sample else None
        )
    _warn_if_cut(task, outcomes.lengths)
    returns, details = _scored(outcomes.returns, policy, task)
    if not np.isfinite(returns).all():
        raise InputError("The environment gave a reward that is NaN or infinite, so there is no return to report.")
    return {
        "episodes": episodes,
        "mean_return": float(returns.mean()),
        "interval": list(mean_interval(returns)),
        "mean_length": float(outcomes.lengths.mean()),
        "returns": returns.tolist(),
    } | details


def _names(policy: Policy, task: Task) -> list[str]:
    """The objectives in the task's order, under the policy's names for them."""
    own = list(policy.objectives or task.objectives)
    return [own[index] for index in matched_order(own, task.objectives)]


def _scored(returns: np.ndarray, policy: Policy, task: Task) -> tuple[np.ndarray, dict[str, Any]]:
    """Each episode's return, and what else there is to say where the reward is a vector."""
    if not task.objectives:
        return returns, {}
    weights = {name: policy.weights.get(name, 1 / len(task.objectives)) for name in _names(policy, task)}
    columns = dict(zip([*weights, *SIGNALS], returns.T, strict=True))
    measures = {name: columns[name] for name in ("success", "spl") if np.isfinite(columns[name]).all()}
    each = dict(zip(weights, returns.T, strict=False))
    return utility(returns, np.array(list(weights.values()))), {
        "weights": weights,
        "objectives": {name: float(values.mean()) for name, values in each.items()},
        **{name: float(values.mean()) for name, values in measures.items()},
        "intervals": {name: list(mean_interval(values)) for name, values in (each | measures).items()},
    }


def record(
    run: RunLike,
    out: str | os.PathLike[str] | None = None,
    env: EnvLike | None = None,
    *,
    episodes: int = 10,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    sample: bool = False,
    weights: Weights | None = None,
) -> Dataset:
    """Fresh episodes as a dataset, written to `out` in the format that its name implies.

    A promptable policy always samples its actions, so that they show how strongly it preferred each.
    """
    policy, episodes, seed = (
        as_policy(run, weights),
        checked("episodes", episodes, Count),
        checked("seed", seed, Whole),
    )
    task = policy.task(env, env_args).for_testing()
    space, drawn = task.observation_space, sample or policy.objectives
    write = None if out is None else writer_for(Path(out).expanduser(), space, len(task.objectives))
    row_bytes = width(space) * row_dtype(space).itemsize
    require_memory(
        4 * episodes * (task.time_limit or USUAL_EPISODE) * row_bytes,
        "That recording",
        "Record fewer episodes.",
    )
    with closing(_open(task, episodes, seed)) as copies:
        steps = episode_loop.record(copies, policy.actor(task), episodes, generator(seed, "actions") if drawn else None)
    rewards, names = steps.reward.astype(np.float32), _names(policy, task)
    data = Dataset(
        observations=steps.observation,
        actions=to_rows(task.action_space, from_rows(task.action_space, steps.action)).astype(np.float32),
        terminated=steps.terminated,
        truncated=steps.truncated,
        observation_space=space,
        action_space=task.action_space,
        **objective_fields(names, rewards[:, : len(names)]) if names else {"rewards": rewards},
        next_observations=steps.next_observation,
        sources=(Source(f"a recording of {policy.name}"),),
    )
    _warn_if_cut(task, data.lengths)
    if write:
        spec = task.reference.spec if isinstance(task.source.target, str) else None
        spec = spec if spec and isinstance(spec.entry_point, str) else None  # Minari stores it as JSON
        seen, sent = task.gym_spaces
        write(with_spaces(data, from_gymnasium(seen), from_gymnasium(sent), task.name), (seen, sent, spec))
    return data


def _open(task: Task, episodes: int, seed: int) -> Env:
    return task.open(min(episodes, task.most_copies), derived(seed, "evaluation"), tuned=False)


def _warn_if_cut(task: Task, lengths: np.ndarray) -> None:
    if task.time_limit is None and lengths.max() == LONGEST_EPISODE:
        logging.getLogger("tutee").warning(
            f"{task.name} declares no step limit, so episodes were cut at {LONGEST_EPISODE:,} steps. "
            "Set another with --env-arg max_episode_steps=N."
        )
