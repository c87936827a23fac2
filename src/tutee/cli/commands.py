"""The commands."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import tutee
from tutee.cli import options
from tutee.cli.asking import ask_in_terminal
from tutee.cli.console import Outcome, reporting
from tutee.cli.options import Data, Env, Episodes, Run, Seed, with_groups
from tutee.cli.texts import dataset_text, judgement_text, objectives_text, preference_text, score_text, sweep_text

Options = dict[str, Any]
Expert = Annotated[str | None, Option(metavar="WHO", help="For dagger: a run, module:function, or human.")]
IMITATION_ALGORITHMS = "bc (the default without --env), gail (with), gail-trpo, dac, airl, fem, gtal or dagger."
TRAINING_ALGORITHMS = "ppo, trpo, reinforce, a2c, dqn, sac, dyna, backprop, mpc, mcts; promptable for a vector reward."
app = Typer(
    help="Teach an agent without a hand-written reward.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def command(function: Callable[..., Outcome]) -> Callable[..., None]:
    return app.command()(reporting(with_groups(function)))


def _trained(policy: "tutee.Policy") -> Outcome:
    run, ended = str(policy.run.folder or "the folder of process 0"), policy.run.checkpoint.progress.ended
    result = {
        "run": run,
        "algorithm": policy.run.plan.algorithm,
        "steps": policy.steps,
        "seconds": policy.seconds,
        "ended": ended,
    }
    return (
        result,
        f"{result['algorithm']}: {policy.steps:,} steps in {policy.seconds:.1f} s, ended by {ended}. Saved in {run}",
    )


@command
def demo(
    out: Annotated[Path | None, Option(metavar="RUN", help="Keep the run here.")] = None, seed: Seed = 0
) -> Outcome:
    """Imitate the bundled demonstrations, and compare scores."""
    result = tutee.demo(out, seed=seed)
    return result, (
        f"Learned {result['env']} from {result['demonstrated_steps']} demonstrated steps in {result['seconds']:.0f} s, "
        f"without its reward.\n  tutee         {score_text(result)}\n"
        f"  demonstrator  {result['demonstrator_return']:.1f}"
    )


@command
def inspect(data: Data, selection: Options) -> Outcome:
    """Read and check a dataset, and say how each column was read."""
    summary = tutee.inspect(data, **selection)
    return summary, dataset_text(summary)


@command
def imitate(
    data: Data,
    *,
    env: Env = None,
    algo: Annotated[str | None, Option(help=IMITATION_ALGORITHMS)] = None,
    expert: Expert = None,
    training: Options,
    selection: Options,
    team: Options,
) -> Outcome:
    """Learn a policy from demonstrations."""
    return _trained(tutee.imitate(tutee.read(data, **selection), env, algo, expert=expert, **training))


@command
def offline(
    data: Data,
    *,
    env: Env = None,
    algo: Annotated[str, Option(help="iql, ppl, ppl-cql, ppl-r, rebrac, td3bc, cql or best-bc.")] = "iql",
    training: Options,
    selection: Options,
) -> Outcome:
    """Learn from a log with rewards a policy that is better than the logged one."""
    result, text = _trained(tutee.offline(tutee.read(data, **selection), env, algo, **training))
    judge = shlex.join(["tutee", "evaluate", result["run"]])
    return result, f"{text}\nTo see how far to trust it, run: {judge}"


@command
def train(
    *,
    env: Annotated[str, Option(metavar="ID", help="A Gymnasium id, module:ID or module:Class.")],
    algo: Annotated[str, Option(help=TRAINING_ALGORITHMS)] = "ppo",
    reward: Annotated[Path | None, Option(metavar="RUN", help="Use the reward that this airl run learned.")] = None,
    training: Options,
    team: Options,
) -> Outcome:
    """Learn a policy from an environment's reward."""
    return _trained(tutee.train(env, algo, reward=reward, **training))


@command
def resume(
    run: Run,
    *,
    steps: Annotated[int | None, Option(help="Go on to this many in total.")] = None,
    env: Env = None,
    expert: Expert = None,
    team: Options,
) -> Outcome:
    """Continue a run from its last checkpoint."""
    return _trained(tutee.resume(run, steps, env=env, expert=expert))


@command
def sweep(
    job: Annotated[str, Argument(metavar="COMMAND", help="train, imitate or offline.")],
    data: Annotated[list[str] | None, Argument(metavar="[DATA]...", help="For imitate and offline.")] = None,
    *,
    env: Env = None,
    algo: Annotated[str | None, Option(help="As in that command. Several go in --grid algo=a,b.")] = None,
    seeds: Annotated[str, Option(metavar="N", help="How many, from --seed on; or a list such as 3,5,8.")] = "3",
    grid: Annotated[list[str] | None, Option(metavar="KEY=A,B", help="A setting's values to try.")] = None,
    episodes: Episodes = 20,
    address: Annotated[str | None, Option(help="Of a Ray cluster. Without it, this machine is used.")] = None,
    cpus: Annotated[float, Option(help="For each run.")] = 1,
    gpus: Annotated[float, Option(help="For each run; it may be a fraction.")] = 0,
    expert: Expert = None,
    training: Options,
    selection: Options,
) -> Outcome:
    """Run seeds and settings in parallel, and compare them."""
    from tutee.core.settings import parse_lists

    source: Any = tutee.read(data, **selection) if data else None
    listed = parse_lists([f"seeds={seeds}"], "--seeds")["seeds"]
    named: Any = {"seeds": listed if "," in seeds or "[" in seeds or not listed else listed[0], "episodes": episodes}
    named |= {"grid": parse_lists(grid or (), "--grid"), "expert": expert}
    result = tutee.sweep(job, source, env, algo, address=address, cpus=cpus, gpus=gpus, **named, **training)  # type: ignore[arg-type]
    return result, sweep_text(result)


@command
def evaluate(
    run: Run,
    *,
    episodes: Episodes = 20,
    playing: Options,
    data: Annotated[
        list[str] | None, Option("--data", metavar="DATA", help="Judge it on this log, with no simulator.")
    ] = None,
    method: Annotated[str | None, Option(help="With --data: fitted-q, doubly-robust or model.")] = None,
    horizon: Annotated[int | None, Option(help="With --data: the steps in an episode at most.")] = None,
    selection: Options,
) -> Outcome:
    """Score a policy on fresh episodes, or estimate its score from a log."""
    named = selection != options.selection()
    if named and not data:
        raise tutee.InputError("The column options say how to read a log. Name one with --data.")
    log = tutee.read(data, **selection) if named else data or None
    result = tutee.evaluate(run, episodes=episodes, data=log, method=method, horizon=horizon, **playing)
    if "verdict" in result:
        return result, judgement_text(result)
    summary = f"Return {score_text(result)} over {episodes} episodes of mean length {result['mean_length']:.1f}"
    return result, f"{summary}\n{objectives_text(result)}" if "objectives" in result else summary


@command
def record(
    run: Run,
    *,
    out: Annotated[Path, Option(metavar="DATA", help=".npz, .hdf5, .parquet, .csv, or a Minari folder like name-v0.")],
    episodes: Episodes = 10,
    playing: Options,
) -> Outcome:
    """Save a policy's episodes as a dataset."""
    data = tutee.record(run, out, episodes=episodes, **playing)
    summary = tutee.inspect(data)
    result = {"path": str(out)} | {key: summary[key] for key in ("episodes", "steps", "mean_return")}
    return (
        result,
        f"Saved {data.episodes} episodes ({len(data):,} steps, mean return {result['mean_return']:.1f}) in {out}",
    )


@command
def steer(
    run: Run,
    *,
    say: Annotated[list[str] | None, Option(metavar="TEXT", help="An instruction in plain words.")] = None,
    demos: Annotated[list[str] | None, Option(metavar="DATA", help="Episodes that show what you want.")] = None,
    ask: Annotated[bool, Option("--ask", help="Pick between pairs of episodes, here in the terminal.")] = False,
    weights: Annotated[str | None, Option(metavar="W", help="Start from these, or from a saved name.")] = None,
    save: Annotated[str | None, Option(metavar="NAME", help="Keep the result, for --weights NAME.")] = None,
    questions: Annotated[int, Option(help="With --ask: how many.")] = 12,
    group: Annotated[int, Option(help="With --ask: the episodes on each side.")] = 1,
    environment: Options,
    language: Options,
    selection: Options,
) -> Outcome:
    """Infer a person's weights from what they say, show or pick."""
    evidence: Any = {
        "say": say,
        "demos": demos and tutee.read(demos, **selection),
        "ask": ask_in_terminal if ask else None,
    }
    policy = tutee.steer(run, weights, save=save, questions=questions, group=group, **evidence | environment | language)
    result = policy.preference.summary()
    result["unrelated"] = [text for text in say or () if f"Said “{text.strip()}”" not in result["evidence"]]
    if not result["evidence"]:
        return result, "Nothing was learned about the weights, so they are equal."
    kept = f"\nSaved. Use it with: --weights {shlex.quote(save)}" if save else ""
    return result, preference_text(result) + kept


@command
def serve(
    run: Run,
    *,
    port: Annotated[int, Option(help="On this machine only. 0 takes a free one.")] = 8765,
    environment: Options,
    language: Options,
) -> Outcome:
    """Open a local web page for steering a policy."""
    tutee.serve(run, port=port, **environment | language)
    return {}, "Stopped. Your answers are kept."


@command
def export(run: Run, file: Annotated[Path, Argument(metavar="FILE.onnx")]) -> Outcome:
    """Write a policy as one verified ONNX file."""
    result = tutee.export(run, file)
    return (
        result,
        f"Saved {file}. Under ONNX Runtime it matches the policy to {result['largest_difference']:.1g}.",
    )


@command
def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders.")],
    *,
    out: Annotated[Path | None, Option(metavar="FILE.html", help="[default: report.html in the first run]")] = None,
    episodes: Episodes = 20,
    playing: Options,
) -> Outcome:
    """Write one offline HTML page with curves, scores and a replay."""
    path = tutee.report(*runs, out=out, episodes=episodes, **playing)
    return {"path": str(path)}, f"Saved {path}"
