"""What d3rlpy's TD3+BC and IQL score after 30,000 updates on the logs of offline_quality.py."""

from pathlib import Path

from harness import Bench, normalised, run, table

UPDATES = 30_000
TASKS, KINDS, METHODS = ("Hopper", "HalfCheetah", "Walker2d"), ("mixed", "medium-expert"), ("td3bc", "iql")

bench = Bench(__doc__, "d3rlpy")


def last_return(task: str, log: Path, method: str) -> float:
    output = run(
        bench.options.d3rlpy, bench.shared / "peers" / "d3rlpy_offline.py", task, log, method, UPDATES, 1
    ).output
    return float(output.split("return ")[-1].split()[0])


scores = {
    (task, kind): [
        bench.once(f"d3rlpy-{task}-{kind}-{method}", last_return, task, bench.dataset(task, kind, 0), method)
        for method in METHODS
    ]
    for kind in KINDS
    for task in TASKS
}
rows = ([f"{task} {kind}", *(f"{normalised(task, one):.2f}" for one in own)] for (task, kind), own in scores.items())
table(["Log", *METHODS], rows)
