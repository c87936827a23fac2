"""From one thinned demonstration to 95% of the expert: our whole process against `imitation`'s, and its training."""

import json
import os
from pathlib import Path
from statistics import median

from harness import TARGETS, Bench, each, env_options, normalised, run, table

TASKS, SEEDS, PEER_CAP_SECONDS, HERE = ("Hopper", "Walker2d"), range(3), 150, Path(__file__).resolve().parent

bench, rows = Bench(__doc__, "imitation"), []


def variables(task: str) -> dict[str, str]:
    folders = HERE, (bench.shared / "tools").resolve(), *filter(None, [os.environ.get("PYTHONPATH")])
    return {"EXPERT": task, "PYTHONPATH": os.pathsep.join(map(str, folders))}


def ours(task: str, seed: int, *options: object) -> dict:
    data = bench.dataset(task, "sparse", seed, 1)
    return bench.imitate(data, *env_options(task), "--seed", seed, *options, **variables(task))


def peer(task: str, seed: int) -> dict:
    line = HERE / "dagger_peer.py", task, bench.dataset(task, "sparse", seed, 1), TARGETS[task], PEER_CAP_SECONDS, seed
    finished = run(bench.options.imitation, *line, **variables(task))
    return json.loads(finished.output.splitlines()[-1]) | {"process_seconds": finished.seconds}


for task in bench.chosen(TASKS):
    dagger, seconds = ("--algo", "dagger", "--expert", "published:expert"), {}
    for name, (measure, *options) in {
        "bc": (ours, "--algo", "bc"),
        "dagger": (ours, *dagger),
        "dagger, to the target": (ours, *dagger, "--target-return", TARGETS[task]),
        "imitation, to the target": (peer,),
    }.items():
        runs = [bench.once(f"dagger-{task}-{name}-{seed}", measure, task, seed, *options) for seed in SEEDS]
        scores = ", ".join(f"{normalised(task, one['return']):.2f}" for one in runs)
        clocks = {name: "process_seconds"} | ({"its training alone": "seconds"} if measure is peer else {})
        for label, clock in clocks.items():
            seconds[label] = median(one[clock] for one in runs)
            ratio = f"{seconds[label] / seconds['dagger, to the target']:.1f}×" if measure is peer else ""
            rows.append([task, label, scores, each(runs, clock, ".1f"), ratio])
table(["Task", "Method", "Score, from seed 0", "Seconds", "Ratio of medians"], rows)
