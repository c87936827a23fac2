"""`imitate`, `offline`, `train` and `resume`."""

import logging
import os
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any, Unpack

import msgspec
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from tutee.core import trees
from tutee.core.errors import InputError
from tutee.core.settings import checked
from tutee.envs.source import EnvLike
from tutee.envs.task import Task
from tutee.imitation.experts import PERSON
from tutee.loops import team
from tutee.loops.compilation import cache_compiled_code
from tutee.loops.driver import Driver, first_checkpoint
from tutee.loops.loop import Loop
from tutee.loops.stopping import FixedLength, Rules, Stopping
from tutee.loops.team import Sharing
from tutee.runs.experts import ExpertLike, open_expert, stored_name
from tutee.runs.planning import Steps, TrainingOptions, plan_run, training_task
from tutee.runs.policy import Policy
from tutee.runs.progress import progress_bar
from tutee.runs.recipes import RECIPES, parts_of, planner_of
from tutee.runs.recipes.job import Job
from tutee.runs.run import Run, exclusive, open_run, refuse_existing_run

log = logging.getLogger("tutee")


def imitate(
    data: Any, env: EnvLike | None = None, algo: str | None = None, **options: Unpack[TrainingOptions]
) -> Policy:
    """Learn from demonstrations: by GAIL if there is an environment, else by cloning.

    `data` is anything that `read` takes. The environment's reward is logged, and has no other use
    unless `target_return` is given.
    """
    return start("imitate", algo or usual_algorithm("imitate", env, options), data, env, options)


def offline(data: Any, env: EnvLike | None = None, algo: str = "iql", **options: Unpack[TrainingOptions]) -> Policy:
    """Learn from a log with rewards a policy that is better than the logged one.

    `env` supplies the spaces and the step limit. It is never stepped, unless `target_return` is given.
    """
    return start("offline", algo, data, env, options)


def train(env: EnvLike, algo: str = "ppo", **options: Unpack[TrainingOptions]) -> Policy:
    """Learn from the environment's own reward."""
    return start("train", algo, None, env, options)


def resume(
    run: str | os.PathLike[str],
    steps: int | None = None,
    *,
    env: EnvLike | None = None,
    expert: ExpertLike | None = None,
    progress: bool = True,
) -> Policy:
    """Continue a stored run to its own end, or to `steps` in total. `env` and `expert` replace functions."""
    folder, steps = Path(run).expanduser(), checked("steps", steps, Steps)
    with exclusive(folder) if team.leads() else nullcontext(), ExitStack() as cleanup:
        policy = Policy(stored := open_run(folder))
        done = stored.checkpoint.progress
        if not stored.checkpoint.state:
            raise InputError(
                f"{folder} holds a policy without its training state. Start a new run from it with --init."
            )
        if steps is not None and steps < done.steps:
            raise InputError(f"{folder} has already run {done.steps:,} steps. --steps is the total, so ask for more.")
        if steps == done.steps or (steps is None and done.ended and not done.paused):
            log.info(f"{folder} has already run {done.steps:,} steps. To go on, give a larger total with --steps.")
            return policy
        task = (
            policy.task(env) if RECIPES[stored.plan.algorithm].online or stored.plan.target_return is not None else None
        )
        loop, rules = _assemble(stored, task, expert, cleanup)
        stored.folder = stored.folder if team.leads() else None
        if stored.plan.expert and (name := stored_name(expert)) not in (None, stored.plan.expert):
            stored.replan(replace(stored.plan, expert=name))
        state = trees.filled(first_checkpoint(loop, done).state, stored.checkpoint.state)
        loop.restore(state["loop"])
        stored.checkpoint = stored.checkpoint._replace(
            state=state, progress=replace(done, ended=None, paused=False, budget=steps or done.budget)
        )
        _drive(stored, loop, rules, progress)
    return Policy(stored, task)


def usual_algorithm(command: str, env: EnvLike | None, options: TrainingOptions) -> str:
    imitation = "dagger" if options.get("expert") is not None else "bc" if env is None else "gail"
    return {"imitate": imitation, "offline": "iql", "train": "ppo"}[command]


def start(command: str, algo: str, data: Any, env: EnvLike | None, options: TrainingOptions) -> Policy:
    began, out = time.perf_counter(), options.get("out")
    folder = None if out is None or not team.leads() else Path(out).expanduser()
    if folder is not None:
        refuse_existing_run(folder)
    run, task = plan_run(command, algo, data, env, options)
    with ExitStack() as cleanup:
        loop, rules = _assemble(run, task, options.get("expert"), cleanup)
        run.checkpoint = first_checkpoint(loop, replace(run.checkpoint.progress, seconds=time.perf_counter() - began))
        if folder is not None:
            run.create(folder)
            cleanup.enter_context(exclusive(folder))
        _drive(run, loop, rules, options.get("progress", True))
    return Policy(run, task)


def try_assembling(run: Run, task: Task | None, expert: ExpertLike | None) -> None:
    """Raises what starting this run would."""
    with ExitStack() as cleanup:
        _assemble(run, task, expert, cleanup)


def _assemble(run: Run, task: Task | None, expert: ExpertLike | None, cleanup: ExitStack) -> tuple[Loop, Rules]:
    """A run is built from its plan alone, so a resumed run is built as the first was."""
    cache_compiled_code()
    plan, recipe = run.plan, RECIPES[run.plan.algorithm]
    parts, task = parts_of(plan), task and training_task(task, run)
    if team.process_count() > 1 and Sharing not in parts:
        raise InputError(f"{plan.algorithm} runs in one process. The on-policy methods can use several.")
    sizes = run.checkpoint.progress.steps, run.checkpoint.progress.budget, (data := run.dataset()) and len(data)
    team.require_agreement(msgspec.json.encode((replace(plan, data=None, init=None), sizes)))
    job = Job(
        parts,
        plan.network,
        {name: run.checkpoint.policy[name] for name in ("weights", "scaling")},
        plan.init is not None,
        plan.seed,
        data,
        task,
        cleanup,
        planner_of(plan, lambda: task),  # type: ignore[arg-type, return-value]
        lambda: open_expert(expert, plan.expert, task),  # type: ignore[arg-type]
        lambda: run.folder,
    )
    loop, judge = recipe.build(job)
    stopping = parts[Stopping] if Stopping in parts else parts[FixedLength].as_stopping()
    watches = plan.target_return is not None
    judge = judge if plan.target_return is None else job.trials.by_target(plan.target_return)
    return loop, Rules(stopping, team.judged_by_leader(judge), stopwatch=watches or FixedLength in parts)


def _drive(run: Run, loop: Loop, rules: Rules, visible: bool) -> None:
    # BLAS threads spin after each small product, on the cores that the simulator needs.
    with (
        progress_bar(run.plan.algorithm, loop.steps, visible and run.plan.expert != PERSON) as show,
        threadpool_limits(1, "blas"),
    ):
        Driver(loop, *rules, run.commit, show).run(run.checkpoint)
