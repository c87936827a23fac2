"""`sweep`: every combination of some settings, with several seeds each."""

import logging
import math
import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Unpack

import msgspec
import numpy as np
from scipy import stats

from tutee.core.errors import InputError, TuteeError
from tutee.core.files import refuse_existing, staged
from tutee.core.settings import Count, NonNegative, Positive, Whole, checked, plain
from tutee.data.reading import read
from tutee.envs.source import EnvLike
from tutee.runs.board import Board
from tutee.runs.experts import is_person
from tutee.runs.planning import TrainingOptions, plan_run, read_config
from tutee.runs.policy import as_policy, load
from tutee.runs.report import sweep_report
from tutee.runs.rewards import load_reward
from tutee.runs.run import Run, locked
from tutee.runs.training import try_assembling, usual_algorithm
from tutee.sweeps.cluster import connected
from tutee.sweeps.scheduling import finished_runs
from tutee.sweeps.worker import Order

RECORD, MOST_RUNS = "sweep.json", 10_000
Command = Literal["train", "imitate", "offline"]
log = logging.getLogger("tutee")


class _Record(msgspec.Struct):
    plans: list[Any]  # one for each combination: a sweep continues only if they are the same
    results: dict[str, dict[str, Any]] = {}
    format: int = 1


def sweep(
    command: Command,
    data: Any = None,
    env: EnvLike | None = None,
    algo: str | None = None,
    *,
    seeds: int | Iterable[int] = 3,
    grid: Mapping[str, Any] | None = None,
    episodes: int = 20,
    address: str | None = None,
    cpus: float = 1,
    gpus: float = 0,
    **options: Unpack[TrainingOptions],
) -> dict[str, Any]:
    """Train and score each run on Ray, into folders under `out`. The same call again continues the sweep.

    `seeds` is their number, or a list. `grid` holds the values of each setting to vary, and of "algo".
    """
    command, episodes = checked("command", command, Command), checked("episodes", episodes, Count)
    cpus, gpus = checked("cpus", cpus, Positive), checked("gpus", gpus, NonNegative)
    if (given := options.pop("out", None)) is None or (data is None) != (command == "train"):
        raise InputError("A sweep needs --out, and data for imitate and offline but not for train.")
    out, first = Path(given).expanduser(), options.pop("seed", 0)
    seeds = _seeds(seeds, checked("seed", first, Whole))
    cases = _combinations(grid or {}, len(seeds))
    data, shared = None if data is None else read(data), _portable(options)
    usual = algo or usual_algorithm(command, env, options)
    each = [
        Order(command, str(case.get("algo", usual)), env, _with(shared, case), episodes, math.ceil(cpus))
        for case in cases
    ]
    plans, tried, content = [], set(), _digest(data and data.arrays(), "reward" in shared and shared["reward"].arrays)
    for order in each:
        run, task = plan_run(command, order.algo, data, env, order.options)  # type: ignore[arg-type]
        plans.append(_described(run, episodes, content))
        if (kind := (order.algo, run.plan.settings.get("model"))) not in tried:
            tried.add(kind)
            try_assembling(run, task, shared.get("expert"))
    if command == "imitate" and env is None and "steps" in shared:
        raise InputError("With --steps, a clone is never checked, so it has no score. Leave that out, or give --env.")
    names = [[f"case-{index}-seed-{seed}" for seed in seeds] for index in range(len(cases))]
    with ExitStack() as cleanup:
        record = _opened(out, plans, cleanup)
        orders = {
            name: order._replace(options=order.options | {"seed": seed})
            for order, own in zip(each, names, strict=True)
            for name, seed in zip(own, seeds, strict=True)
            if "score" not in record.results.get(name, {})
        }
        ray = cleanup.enter_context(connected(address)) if orders else None
        runs = finished_runs(ray, orders, data, out, cpus, gpus, not address) if orders else ()
        for done, (name, result) in enumerate(runs, 1):
            record.results[name] = result
            _save(record, out)
            if "score" in result:
                Board().write(load(out / name).run.checkpoint.metrics, out / name)
            log.info(f"{done} of {len(orders)}: {name}: {result.get('error') or format(result['score'], '.5g')}")
    return _summary(cases, names, record.results, out)


def _seeds(seeds: Any, first: int) -> list[int]:
    if isinstance(seeds, Iterable):
        return list(
            dict.fromkeys(checked("seeds", list(map(plain, seeds)), Annotated[list[Whole], msgspec.Meta(min_length=1)]))
        )
    return list(range(first, first + checked("seeds", seeds, Annotated[int, msgspec.Meta(ge=1, le=MOST_RUNS)])))


def _combinations(grid: Mapping[str, Any], seeds: int) -> list[dict[str, Any]]:
    axes = {
        name: checked(name, values, Annotated[list[Any], msgspec.Meta(min_length=1)]) for name, values in grid.items()
    }
    if (runs := seeds * math.prod(map(len, axes.values()))) > MOST_RUNS:
        raise InputError(f"That is {runs:,} runs, and a sweep takes up to {MOST_RUNS:,}. Use fewer values or seeds.")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _portable(options: TrainingOptions) -> dict[str, Any]:
    """With all that the options name on this disk read in."""
    own: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    own["settings"] = read_config(own.pop("config", None)) | dict(own.get("settings", {}))
    if is_person(expert := own.get("expert")):
        raise InputError("A sweep has no prompt. Give a run or a function as the expert.")
    readers = {"init": as_policy, "reward": load_reward}
    readers |= (
        {"expert": as_policy} if isinstance(expert, str | os.PathLike) and Path(expert).expanduser().is_dir() else {}
    )
    return own | {name: reader(own[name]) for name, reader in readers.items() if name in own}  # type: ignore[operator]


def _with(options: dict[str, Any], case: dict[str, Any]) -> dict[str, Any]:
    return options | {"settings": options["settings"] | {name: case[name] for name in case.keys() - {"algo"}}}


def _digest(*sources: Any) -> int:
    total = 0
    for array in (array for arrays in sources if arrays for array in arrays.values()):
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total


def _described(run: Run, episodes: int, content: int) -> dict[str, Any]:
    fields = "algorithm", "env", "env_args", "columns", "init", "expert", "target_return"
    named = {name: getattr(run.plan, name) for name in fields}
    lengths = {"steps": run.checkpoint.progress.budget, "episodes": episodes, "content": content}
    return msgspec.json.decode(msgspec.json.encode(run.plan.settings | named | lengths))


def _opened(out: Path, plans: list[Any], cleanup: ExitStack) -> _Record:
    remedy = "Choose another folder. To continue a sweep, repeat its command."
    if not (out / RECORD).exists():
        refuse_existing(out, remedy)
        _save(_Record(plans), out)
    cleanup.enter_context(locked(out, "running the sweep in"))
    try:
        record = msgspec.json.decode((out / RECORD).read_bytes(), type=_Record)
    except msgspec.DecodeError as error:
        raise InputError(f"{out / RECORD} is damaged ({error}). {remedy}") from error
    pairs = zip(record.plans, plans, strict=False)  # a later version may know more settings
    if len(record.plans) != len(plans) or any(old[name] != new.get(name) for old, new in pairs for name in old):
        raise InputError(f"{out} holds a sweep with other settings. {remedy}")
    return record


def _save(record: _Record, out: Path) -> None:
    with staged(out / RECORD) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(record)))


def _interquartile_mean(values: Any, axis: int = 0) -> Any:
    """Of the middle half (Agarwal et al., 2021). Of fewer than four values, their mean."""
    return stats.trim_mean(values, 0.25, axis)


def _interval(values: list[float]) -> list[float]:
    found = stats.bootstrap((values,), _interquartile_mean, method="percentile", rng=0)
    return list(map(float, found.confidence_interval))


def _summary(cases: list[dict[str, Any]], names: list[list[str]], results: dict[str, Any], out: Path) -> dict[str, Any]:
    rows: list[dict[str, Any]] = []
    for case, own in zip(cases, names, strict=True):
        scores = {name: results[name]["score"] for name in own if "score" in results[name]}
        values = list(scores.values())
        rows.append(
            {
                "settings": case,
                "iqm": float(_interquartile_mean(values)) if scores else None,
                "interval": _interval(values) if len(scores) > 1 else None,
                "scores": scores,
                "failed": {name: results[name]["error"] for name in own if name not in scores},
            }
        )
    if not (scored := [name for row in rows for name in row["scores"]]):
        raise TuteeError(f"Every run failed. {names[0][0]}: {results[names[0][0]]['error']}")
    result = {"measure": results[scored[0]]["measure"], "table": rows}
    return result | {"report": str(sweep_report(result, out))}
