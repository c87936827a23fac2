"""`report`: runs as one HTML page that needs no network and no script."""

import base64
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from tutee.core.errors import InputError
from tutee.core.files import refuse_existing, staged
from tutee.core.spaces import column_names, holds_image
from tutee.core.types import Pairs
from tutee.core.weights import Weights
from tutee.data.dataset import Dataset
from tutee.envs.source import EnvLike
from tutee.envs.task import Task
from tutee.maths.intervals import mean_interval
from tutee.nets.network import clip_actions
from tutee.runs import charts
from tutee.runs.evaluation import evaluate, record
from tutee.runs.policy import Policy, RunLike, as_policy, load
from tutee.runs.replay import last_frame, replay

CURVES = {
    "check_return": "Return at each check",
    "episode_return": "Return while exploring",
    "episode_length": "Episode length while exploring",
    "utility": "Weighted return, in each objective's scale",
    "success": "Success while exploring",
    "distance": "Distance from the demonstrations",
    "discriminator_loss": "Discriminator loss (1.39 is chance)",
    "loss": "Training loss",
    "held_out_loss": "Held-out loss",
    "value": "Mean value (offline, in spreads of the logged return)",
    "model_loss": "Model's loss",
    "value_error": "Critic's loss",
    "potential_on_data": "Potential on logged actions",
    "potential_on_policy": "Potential on the policy's actions",
}
AGENT, DEMONSTRATOR = 0, -1  # colours
MOST_COLUMNS, MOST_ROWS = 6, 2000
SIGNATURE = '<meta name="generator" content="tutee">'


def report(
    *runs: RunLike,
    out: str | os.PathLike[str] | None = None,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    episodes: int = 20,
    seed: int = 0,
    sample: bool = False,
    weights: Weights | None = None,
) -> Path:
    """Write the page, by default as report.html in the first run. It replaces only an earlier report."""
    if not runs:
        raise InputError("report needs at least one run.")
    policies = [as_policy(run, weights) for run in runs]
    path = Path(out).expanduser() if out else (policies[0].run.folder or Path()) / "report.html"
    if not _is_report(path):
        refuse_existing(path)
    sections = []
    for policy in policies:
        agent, animation, priorities = None, None, []
        if env is not None or policy.has_environment:
            playing: dict[str, Any] = {
                "env": env,
                "env_args": env_args,
                "episodes": episodes,
                "seed": seed,
                "sample": sample,
            }
            task = policy.task(env, env_args).for_testing()
            animation = replay(task, policy.actor(task), seed)
            if policy.objectives:
                priorities = _priorities(policy, task, playing)
            else:
                agent = record(policy, **playing)
        sections.append(_section(policy, agent, animation) | {"priorities": priorities})
    scores = [score for section in sections for score in section["scores"]]
    return _write(path, [score["interval"] for score in scores], runs=sections, curves=_curves(enumerate(policies)))


def sweep_report(result: dict[str, Any], folder: Path) -> Path:
    """Each combination's score, and every seed's curves in its colour."""
    rows = result["table"]
    policies = [(index, load(folder / name)) for index, row in enumerate(rows) for name in row["scores"]]
    spans = [list(row["scores"].values()) for row in rows]
    return _write(folder / "report.html", spans, runs=[], curves=_curves(policies), sweep=result)


def _write(path: Path, spans: list[Any], **content: Any) -> Path:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tutee.runs"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    axis = charts.Axis([value for span in spans for value in span] or [0], 8, 292)
    with staged(path) as draft:
        draft.write_text(templates.get_template("report.html").render(axis=axis, layout=charts, **content), "utf-8")
    return path


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return SIGNATURE.encode() in file.read(1000)


def _section(policy: Policy, agent: Dataset | None, animation: bytes | None) -> dict[str, Any]:
    shown, source = policy.run.dataset(), "log" if policy.command == "offline" else "demonstrator"
    scores = [
        {
            "who": who,
            "mean": data.returns.mean(),
            "interval": mean_interval(data.returns),
            "episodes": data.episodes,
            "length": data.lengths.mean(),
        }
        for who, data in (("agent", agent), (source, shown))
        if data is not None and data.returns is not None and np.isfinite(data.returns).all()
    ]
    return {
        "name": policy.name,
        "plan": policy.run.plan,
        "progress": policy.run.checkpoint.progress,
        "scores": scores,
        "source": source,
        "played": agent is not None,
        "comparisons": [] if shown is None or policy.objectives else _comparisons(policy, shown, agent),
        "replay": animation and base64.b64encode(animation).decode(),
    }


def _priorities(policy: Policy, task: Task, playing: dict[str, Any]) -> list[dict[str, Any]]:
    """The policy's own weights, and then half of the weight on each objective in turn, from the same starts."""
    rest = 0.5 / (len(policy.objectives) - 1) if len(policy.objectives) > 2 else 0.1
    favouring = {name: dict.fromkeys(policy.objectives, rest) | {name: 0.5} for name in policy.objectives}
    found = []
    for name, weights in ({"as given": policy.weights} | favouring).items():
        picture = last_frame(task, (steered := policy.steer(weights=weights)).actor(), playing["seed"])
        found.append(
            evaluate(steered, **playing) | {"name": name, "picture": picture and base64.b64encode(picture).decode()}
        )
    return found


def _curves(policies: Iterable[tuple[int, Policy]]) -> list[dict[str, Any]]:
    """Each policy comes with its colour."""
    found, logs = [], [(colour, policy.metrics) for colour, policy in policies]
    for key, title in CURVES.items():
        points = (
            (colour, [(row["steps"], row[key]) for row in log if row.get(key) is not None]) for colour, log in logs
        )
        lines = ((colour, np.array(line, float).reshape(-1, 2)) for colour, line in points)
        if drawn := [(colour, kept) for colour, line in lines if len(kept := line[np.isfinite(line[:, 1])])]:
            found.append(charts.line_chart(title, drawn))
    return found


def _comparisons(policy: Policy, shown: Dataset, agent: Dataset | None) -> list[dict[str, Any]]:
    """The columns that differ most. With no environment, the agent answers the demonstrated observations."""
    network, parameters = policy.run.plan.network, policy.run.checkpoint.policy
    rows = np.arange(0, len(shown), 1 + len(shown) // MOST_ROWS)
    theirs = shown.pairs(rows)
    if agent is None:
        answers = network(parameters, shown.pairs(rows, network.history).observation).best()
        ours = Pairs(None, clip_actions(parameters["scaling"], answers))
    else:
        ours = agent.pairs(np.arange(len(agent)))
    groups = [("action", shown.action_space, ours.action, theirs.action)] if shown.has_actions else []
    if agent is not None and not holds_image(policy.observation_space):
        groups.append(("observation", shown.observation_space, ours.observation, theirs.observation))
    found = []
    for role, space, mine, other in groups:
        gaps = (np.abs(mine.mean(0) - other.mean(0)) + np.abs(mine.std(0) - other.std(0))) / (other.std(0) + 1e-9)
        for column in sorted(np.argsort(-gaps)[:MOST_COLUMNS]):
            samples = {DEMONSTRATOR: other[:, column], AGENT: mine[:, column]}
            found.append(charts.histogram_chart(column_names(space, role)[column], samples))
    return found
