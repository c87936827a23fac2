"""What the benchmarks share: timed commands, and results that survive an interruption."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

TARGETS = {"Hopper": 3170, "HalfCheetah": 3410, "Walker2d": 4320, "Ant": 3830}
REFERENCE = {"Hopper": (15, 3336), "HalfCheetah": (-295, 3608), "Walker2d": (0, 4544)}  # random and expert returns
EVALUATION_SEED = 1000


class Finished(NamedTuple):
    output: str
    seconds: float
    megabytes: float


def run(*line: Any, **variables: Any) -> Finished:
    """A whole process: start-up, compilation and exit are inside its time and its peak memory."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began, environment = time.perf_counter(), os.environ | {key: str(value) for key, value in variables.items()}
        process = subprocess.Popen(list(map(str, line)), stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(errors.read())
        return Finished(output.read(), seconds, usage.ru_maxrss * 1024 / 1e6)


def tutee(*arguments: Any, **variables: Any) -> dict[str, Any]:
    finished = run(sys.executable, "-m", "tutee", *arguments, "--json", **variables)
    return json.loads(finished.output) | {"process_seconds": finished.seconds, "megabytes": finished.megabytes}


def normalised(task: str, value: float) -> float:
    random, expert = REFERENCE[task]
    return (value - random) / (expert - random)


def env_options(task: str) -> list[str]:
    """Ant's demonstrator never saw contact forces."""
    return ["--env", f"{task}-v5", *["--env-arg", "include_cfrc_ext_in_observation=false"] * (task == "Ant")]


class Bench:
    def __init__(self, description: str | None, *peers: str) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("work", type=Path, help="a folder for data and results; finished cases are not run again")
        parser.add_argument("--shared", type=Path, default=Path("../shared"), help="experts, datasets and peer scripts")
        parser.add_argument("--only", nargs="+", help="run only the cases whose names hold one of these words")
        parser.add_argument("--finished", action="store_true", help="in tables of seeds, measure nothing new")
        for peer in peers:
            parser.add_argument(f"--{peer}", type=Path, required=True, help=f"the Python of a venv that has {peer}")
        self.options = parser.parse_args()
        self.work, self.shared = self.options.work, self.options.shared
        self.work.mkdir(parents=True, exist_ok=True)

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if any(word in name for word in self.options.only or [""])]

    def once(self, name: str, measure: Callable[..., Any], *arguments: Any) -> Any:
        path = self.work / f"{name}.json"
        if not path.exists():
            path.write_text(json.dumps(measure(*arguments)))
            print(name, path.read_text()[:200], file=sys.stderr)
        return json.loads(path.read_text())

    def for_seeds(self, name: str, seeds: Iterable[int], measure: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`measure` takes the seed last."""
        due = (seed for seed in seeds if not self.options.finished or (self.work / f"{name}-{seed}.json").exists())
        return [self.once(f"{name}-{seed}", measure, *arguments, seed) for seed in due]

    def dataset(self, task: str, kind: str, seed: int, episodes: int = 4) -> Path:
        path, tool = self.work / f"{task}-{kind}-{episodes}-{seed}.npz", self.shared / "tools" / "make_dataset.py"
        if not path.exists():
            run(sys.executable, tool, task, kind, path, "--seed", seed, "--episodes", episodes)
        return path

    def imitate(self, data: Path, *options: Any, **variables: Any) -> dict[str, Any]:
        return trained_and_scored("imitate", data, *options, **variables)


def trained_and_scored(*line: Any, **variables: Any) -> dict[str, Any]:
    """Train, then score the stored policy on 50 episodes that played no part in the run."""
    with tempfile.TemporaryDirectory() as folder:
        trained = tutee(*line, "--out", folder, **variables)
        score = tutee("evaluate", folder, "--episodes", 50, "--seed", EVALUATION_SEED)
    kept = {key: trained[key] for key in ("steps", "ended", "process_seconds", "megabytes")}
    return kept | {"return": score["mean_return"]}


def each(results: Iterable[dict[str, Any]], key: str, form: str = ".0f") -> str:
    return ", ".join(format(result[key], form) for result in results) or "not run"


def table(header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
