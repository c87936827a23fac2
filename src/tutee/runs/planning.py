"""From what the user asked for to a run that is ready to train. Bad input stops here."""

import logging
import os
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypedDict

import msgspec
import numpy as np

from tutee.core.errors import InputError, listing
from tutee.core.settings import Whole, checked, flat, override
from tutee.core.weights import matched_order, named_objectives
from tutee.data.conform import conform
from tutee.data.dataset import Dataset, objective_fields
from tutee.data.reading import read
from tutee.data.states import tabular_view
from tutee.envs.source import EnvLike, EnvSource
from tutee.envs.task import Task
from tutee.envs.viewed import View
from tutee.logs.endings import settled
from tutee.logs.log import require_rewards
from tutee.loops.driver import Checkpoint, Progress
from tutee.nets.pretrained import PretrainedEncoder, model_name
from tutee.planning.models import Modelling
from tutee.runs.architecture import Architecture, Prompting, first_policy, inherited_settings
from tutee.runs.experts import ExpertLike, is_person, stored_name
from tutee.runs.policy import Policy, RunLike, as_policy
from tutee.runs.recipes import find_recipe
from tutee.runs.recipes.imitation import FOR_A_PERSON
from tutee.runs.rewards import RewardLike, load_reward
from tutee.runs.run import Plan, Run, library_versions

Steps = Annotated[int, msgspec.Meta(ge=1)] | None
log = logging.getLogger("tutee")


class TrainingOptions(TypedDict, total=False):
    """What every training function takes. docs/api.md explains each."""

    out: str | os.PathLike[str] | None
    seed: int
    steps: int | None
    settings: Mapping[str, Any] | None
    config: str | os.PathLike[str] | None
    init: RunLike | None
    env_args: Mapping[str, Any] | None
    target_return: float | None
    progress: bool
    expert: ExpertLike | None
    reward: RewardLike | None


def plan_run(
    command: str, algo: str, source: Any, env: EnvLike | None, options: TrainingOptions
) -> tuple[Run, Task | None]:
    if unknown := options.keys() - TrainingOptions.__annotations__.keys():
        raise TypeError(
            f"{command}() has no argument {min(unknown)!r}. "
            "Columns are named in tutee.read, and settings go in settings={...}."
        )
    algo, init, env_args = algo.strip().lower(), options.get("init"), dict(options.get("env_args") or {})
    recipe, parent = find_recipe(algo, command), None if init is None else as_policy(init)
    changes = read_config(options.get("config")) | dict(options.get("settings") or {})
    parts = override(recipe.defaults, changes)
    if parent and "planner" in parent.run.checkpoint.policy:
        log.warning("--init takes a planner's network alone, without its model, critic and settings. resume keeps all.")
    if parent:
        changes |= inherited_settings(parent.run.plan, flat(parts.values()), changes)
        parts = override(recipe.defaults, changes)
    seed, steps = (
        checked("seed", options.get("seed", 0), Whole),
        checked("steps", options.get("steps"), Steps),
    )
    target = checked("target_return", options.get("target_return"), float | None)
    if env is None and (recipe.online or target is not None or env_args):
        needs = algo if recipe.online else "--env-arg" if env_args else "--target-return"
        raise InputError(f"{needs} needs an environment. Name one with --env.")

    task = None if env is None else Task(EnvSource(env, env_args))
    if task and (target is not None or (recipe.online and command == "imitate")) and task.objectives:
        raise InputError(
            f"{'--target-return' if target is not None else algo} needs a task whose reward is one number."
        )
    if task and parent:
        task = task.seen_by(parent.observation_space, parent.action_space)
    data = None if command == "train" else fitted(read(source), task, parent, "use_actions" in flat(parts.values()))
    if command == "offline" and data is not None:
        require_rewards(data, "Offline learning")
        data = settled(data, flat(parts.values()).get("discount") == 0, task.time_limit if task else None)
    adapted = recipe.suit(task) if task else {}
    adapted |= dict(recipe.inherited) if parent else {}
    adapted |= {} if data is None else recipe.adapt(data, flat(parts.values()) | adapted)
    if options.get("reward") is not None:  # it is flat far from the demonstrations, so the first gain takes longer
        adapted["patience"] = 4 * (flat(parts.values()) | adapted).get("patience", 0)
    adapted |= FOR_A_PERSON if is_person(expert := options.get("expert")) else {}
    if expert is not None and algo != "dagger":
        raise InputError("Only dagger takes an expert. Add --algo dagger.")
    if data is not None and not data.has_actions and changes.get("use_actions"):
        data.require_actions()
    free = (adapted.keys() & flat(parts.values()).keys()) - changes.keys()
    parts = override(tuple(parts.values()), {name: adapted[name] for name in free})
    _warn_of_warm_up(flat(parts.values()), steps, command)
    owner: Any = task if data is None else data
    observation_space = features = owner.observation_space
    encoder = model_name(parts[Architecture].encoder) if parts[Architecture].encoder else None
    if encoder:
        pretrained = PretrainedEncoder(encoder, observation_space)
        features = pretrained.feature_space()
        data = None if data is None else encoded_data(data, pretrained)
    objectives = _objectives(command, parts, task, data, parent)
    if parent:
        network = parent.run.plan.network
        policy = {name: parent.run.checkpoint.policy[name] for name in ("weights", "scaling")}
    else:
        features = tabular_view(features, data) if objectives else features
        action_space = (owner if data is None or data.has_actions else task).action_space  # type: ignore[union-attr]
        network, policy = first_policy(parts, (features, action_space), data, seed, recipe.noise, len(objectives))

    storable = isinstance(env, str) and _survives_json(env_args)
    plan = Plan(
        algorithm=algo,
        seed=seed,
        settings=flat(parts.values()),
        env=str(env) if storable else None,
        env_args=env_args if storable else {},
        data=None if data is None else data.name,
        columns={} if data is None else _named_columns(data),
        init=parent.name if parent else None,
        target_return=target,
        expert=stored_name(expert),
        versions=library_versions(),
        encoder=encoder,
        objectives=objectives,
        observation_space=parent.observation_space if parent else observation_space,
        network=network,
    )
    reward = None if options.get("reward") is None else load_reward(options["reward"])  # type: ignore[arg-type]
    if reward and (
        command != "train" or objectives or target is not None or parts.get(Modelling, Modelling()).model == "given"
    ):
        raise InputError("A learned reward is for train, without promptable, --target-return or model=given.")
    return Run(plan, Checkpoint(policy, {}, Progress(budget=steps), ()), data=data, reward=reward), task


def training_task(task: Task, run: Run) -> Task:
    """The task as the learner sees it."""
    plan = run.plan
    if run.reward:
        own = run.reward.header
        if task.seen_by(own.observation_space, task.action_space if own.state_only else own.action_space) is not task:
            raise InputError(f"The reward's columns are in another order than those of {task.name}.")
        task = task.through(View(task.observation_space, task.action_space, np.asarray, np.asarray, run.reward.of_rows))
        task.solved_return = None
    if not plan.encoder:
        return task
    encoder = PretrainedEncoder(plan.encoder, plan.observation_space)
    return task.through(View(plan.network.observation_space, task.action_space, encoder, lambda actions: actions))


def encoded_data(data: Dataset, encoder: PretrainedEncoder) -> Dataset:
    features = encoder.cached(data.observations)
    return replace(data, observations=features, next_observations=None, observation_space=encoder.feature_space())


def fitted(data: Dataset, task: Task | None, parent: Policy | None, may_lack_actions: bool = False) -> Dataset:
    data = data if may_lack_actions else data.require_actions()
    if owner := parent or task:
        data = conform(data, owner.observation_space, owner.action_space, owner.name, task.time_limit if task else None)
        if data.objective_rewards is not None:
            order = matched_order(
                data.objectives, owner.declared_objectives if isinstance(owner, Task) else owner.objectives
            )
            data = replace(
                data, **objective_fields(np.take(data.objectives, order).tolist(), data.objective_rewards[:, order])
            )
    for warning in data.warnings:
        log.warning(warning)
    return data


def _named_columns(data: Dataset) -> dict[str, list[str]]:
    roles = {"obs": "observation", "action": "action", "reward": "reward", "episode": "episode"}
    named = {option: [name for name, own in data.columns.items() if own == role] for option, role in roles.items()}
    return {option: names for option, names in named.items() if names}


def _objectives(
    command: str, parts: dict[type, Any], task: Task | None, data: Dataset | None, parent: Policy | None
) -> dict[str, str]:
    """Those of the policy to be trained. A task and an algorithm must agree on whether there are several."""
    offered = task.objectives if task and data is None else dict.fromkeys(data.objectives if data else (), "")
    if Prompting not in parts:
        if offered and (data is None or command == "offline"):
            remedy = "Use --algo promptable." if data is None else "Use iql, or name one with --reward."
            raise InputError(f"The reward has several parts ({listing(offered)}). {remedy}")
        return {}
    if not offered and data is None:
        raise InputError("promptable needs a reward that is a vector, with a reward_space as in MO-Gymnasium. Use ppo.")
    if task and len(task.declared_objectives) == len(offered) and all(one.startswith("objective_") for one in offered):
        offered = task.declared_objectives
    if parent and len(parent.objectives) != len(offered):
        raise InputError(f"The --init policy has {len(parent.objectives)} objectives, but this run has {len(offered)}.")
    return named_objectives(parts[Prompting].objectives or (parent.objectives if parent else offered), len(offered))


def _warn_of_warm_up(settings: dict[str, Any], steps: int | None, command: str) -> None:
    if command == "offline" and (steps or settings["max_steps"]) <= settings.get("warm_up", 0):
        log.warning(
            f"The first {settings['warm_up']:,} steps are a warm-up, in which the policy is not yet improved. "
            "Ask for more steps, or shorten it with --set warm_up=N."
        )


def read_config(path: str | os.PathLike[str] | None) -> dict[str, Any]:
    try:
        return {} if path is None else tomllib.loads(Path(path).expanduser().read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Could not read {path}: {error}. It takes TOML lines such as: rate = 0.001") from error


def _survives_json(value: Any) -> bool:
    try:
        msgspec.json.encode(value)
    except TypeError:
        return False
    return True
