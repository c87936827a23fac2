"""The options that several commands share, each declared once as a parameter of a group."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tutee

Data = Annotated[list[str], Argument(metavar="DATA...", help="Files, folders or Minari ids.")]
Run = Annotated[Path, Argument(metavar="RUN", help="A run folder, or house for the bundled run.")]
Env = Annotated[str | None, Option(metavar="ID", help="A Gymnasium id, module:ID or module:Class.")]
EnvArgs = Annotated[list[str] | None, Option("--env-arg", metavar="KEY=VALUE", help="An option for the environment.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Episodes = Annotated[int, Option(help="How many episodes to play.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def environment(env: Env = None, env_args: EnvArgs = None, seed: Seed = 0) -> dict[str, Any]:
    from tutee.core.settings import parse_assignments

    return {"env": env, "env_args": parse_assignments(env_args or (), "--env-arg"), "seed": seed}


def _columns(what: str) -> Any:
    return Option(metavar="COLUMNS", help=f"The {what}: comma-separated names or globs.")


def selection(
    obs: Annotated[str | None, _columns("observation columns")] = None,
    action: Annotated[str | None, _columns("action columns")] = None,
    reward: Annotated[str | None, _columns("reward column, or one for each objective")] = None,
    episode: Annotated[str | None, _columns("columns that tell episodes apart")] = None,
    action_type: Annotated[str | None, Option(metavar="TYPE", help="discrete or continuous.")] = None,
    shrink: Annotated[int, Option(metavar="N", help="Keep every N-th row and column of images.")] = 1,
) -> dict[str, Any]:
    return dict(locals())


def training(
    out: Annotated[Path, Option(metavar="RUN", help="A new folder for the run.")],
    seed: Seed = 0,
    steps: Annotated[int | None, Option(help="Run exactly this many steps, with no self-stopping.")] = None,
    assignments: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Settings from a file.")] = None,
    init: Annotated[Path | None, Option(metavar="RUN", help="Start from this run's policy.")] = None,
    env_args: EnvArgs = None,
    target_return: Annotated[float | None, Option(help="Stop once 10 episodes average this.")] = None,
) -> dict[str, Any]:
    from tutee.core.settings import parse_assignments

    return {
        "out": out,
        "seed": seed,
        "steps": steps,
        "settings": parse_assignments(assignments or (), "--set"),
        "config": config,
        "init": init,
        "env_args": parse_assignments(env_args or (), "--env-arg"),
        "target_return": target_return,
    }


def team(
    coordinator: Annotated[str | None, Option(metavar="HOST:PORT", help="Where process 0 of several listens.")] = None,
    processes: Annotated[int | None, Option(help="With --coordinator: how many train this run.")] = None,
    process_id: Annotated[int | None, Option(help="With --coordinator: this one's number, from 0.")] = None,
) -> dict[str, Any]:
    given = dict(locals())
    if any(value is not None for value in given.values()):
        if None in given.values():
            raise tutee.InputError("--coordinator, --processes and --process-id go together.")
        tutee.join(**given)
    return {}


def playing(
    env: Env = None,
    env_args: EnvArgs = None,
    seed: Seed = 0,
    sample: Annotated[bool, Option("--sample", help="Draw actions, in place of the most likely ones.")] = False,
    weights: Annotated[
        str | None, Option(metavar="W", help="Priorities, like name=0.7,other=0.3, or a saved name.")
    ] = None,
) -> dict[str, Any]:
    return environment(env, env_args, seed) | {"sample": sample, "weights": weights}


def language(
    endpoint: Annotated[
        str | None, Option(metavar="URL", help="Read words by an OpenAI-compatible chat model.")
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="That endpoint's model.")] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="How long to wait for it. [default: 60]")] = None,
    entailment: Annotated[str | None, Option(metavar="MODEL", help="Another local model: an id or a folder.")] = None,
    embedding: Annotated[str | None, Option(metavar="MODEL", help="Likewise, for the sentence model.")] = None,
) -> dict[str, Any]:
    given = {name: value for name, value in locals().items() if value is not None}
    if given.keys() <= {"entailment", "embedding"}:
        return {"reader": tutee.LocalReader(**given)}
    if endpoint is None or entailment or embedding:
        raise tutee.InputError("--model and --timeout go with --endpoint; --entailment and --embedding go without it.")
    return {"reader": tutee.ChatReader(**given)}


GROUPS: dict[str, Callable[..., dict[str, Any]]] = {
    "selection": selection,
    "training": training,
    "team": team,
    "playing": playing,
    "language": language,
    "environment": environment,
}


def with_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """Replaces each parameter that is named after a group by that group's options."""
    own = inspect.signature(command).parameters
    groups = {name: inspect.signature(GROUPS[name]).parameters for name in own if name in GROUPS}

    @functools.wraps(command)
    def expanded(**given: Any) -> Any:
        gathered = {name: GROUPS[name](**{key: given.pop(key) for key in keys}) for name, keys in groups.items()}
        return command(**given, **gathered)

    parameters = [one for name in own for one in groups.get(name, {name: own[name]}).values()]
    expanded.__signature__ = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in parameters])  # type: ignore[attr-defined]
    expanded.__annotations__ = {one.name: one.annotation for one in parameters}
    return expanded
