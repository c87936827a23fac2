"""Updates a second against d3rlpy's at equal networks, and the time of a whole default run. Needs a quiet machine."""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import Bench, run, table, tutee

ROUNDS, PEER_UPDATES = range(3), 30_000
CASES = Path(__file__).with_name("speed_cases.py")

bench = Bench(__doc__, "d3rlpy")


def rates(method: str) -> list[float]:
    cases = (bench.options.d3rlpy, CASES, "d3rlpy_updates"), (sys.executable, CASES, "tutee_updates")
    return [json.loads(run(*case, method).output.splitlines()[-1]) for case in cases]


def whole_run(task: str) -> list[float]:
    """Seconds with an empty and a filled cache of compiled code."""
    with tempfile.TemporaryDirectory() as folder:
        log, cache = bench.dataset(task, "mixed", 0), Path(folder, "cache")
        return [
            tutee("offline", log, "--out", Path(folder, name), TUTEE_CACHE=cache)["process_seconds"] for name in "ab"
        ]


rounds = {
    method: [bench.once(f"rate-{method}-{n}", rates, method) for n in ROUNDS] for method in ("td3bc", "iql", "cql")
}
table(
    ["Updates a second", "d3rlpy", "tutee", "Ratio in each round"],
    (
        [
            method,
            *(f"{median(side):.0f}" for side in zip(*pairs, strict=True)),
            ", ".join(f"{b / a:.1f}×" for a, b in pairs),
        ]
        for method, pairs in rounds.items()
    ),
)
peer_seconds = PEER_UPDATES / median(theirs for theirs, _ in rounds["td3bc"])
times = {task: bench.once(f"whole-{task}", whole_run, task) for task in ("Hopper", "HalfCheetah", "Walker2d")}
table(
    ["Default run", "Cold", "Warm", f"Against d3rlpy's TD3+BC, {peer_seconds:.0f} s"],
    (
        [task, f"{cold:.1f} s", f"{warm:.1f} s", f"{peer_seconds / cold:.0f}×, {peer_seconds / warm:.0f}×"]
        for task, (cold, warm) in times.items()
    ),
)
