"""From what `--expert` names to someone who gives labels."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tutee.core.errors import InputError
from tutee.core.spaces import real_columns
from tutee.envs.task import Task
from tutee.imitation.experts import PERSON, Expert, FunctionExpert, PersonExpert, named_function
from tutee.runs.policy import Policy, as_policy

ExpertLike = Policy | Callable[[Any], Any] | str | os.PathLike[str]


def is_person(expert: Any) -> bool:
    return isinstance(expert, str) and expert.strip().lower() in (PERSON, "person", "ask", "prompt")


def stored_name(expert: ExpertLike | None) -> str | None:
    """What a resumed run can find it by, if anything."""
    if isinstance(expert, Policy):
        return str(expert.run.folder) if expert.run.folder else None
    if expert is None or callable(expert):
        return None
    return (
        PERSON if is_person(expert) else str(path.resolve() if (path := Path(expert).expanduser()).is_dir() else expert)
    )


def open_expert(expert: ExpertLike | None, stored: str | None, task: Task) -> Expert:
    source, spaces = stored if expert is None else expert, (task.observation_space, task.action_space)
    if source is None:
        raise InputError("dagger needs --expert: a run, module:function, or human to answer at a prompt.")
    if is_person(source):
        return PersonExpert(*spaces)
    if isinstance(source, str | os.PathLike) and ":" in str(source) and not Path(source).expanduser().is_dir():
        source = named_function(str(source), trusted=expert is not None)
    if callable(source):
        return FunctionExpert(source, *spaces)
    policy = as_policy(source)
    if task.seen_by(policy.observation_space, policy.action_space) is not task:
        raise InputError(f"The columns of {policy.name} are in another order than the task's. Train it with --env.")
    if not np.array_equal(real_columns(policy.action_space), real_columns(task.action_space)):
        raise InputError(f"The actions of {policy.name} are of another kind than the task's. Train it with --env.")
    return policy.actor(task)
