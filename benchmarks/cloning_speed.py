"""Cloning's updates a second against d3rlpy's, and one `act` call against Stable Baselines3's `predict`."""

import json
import sys
from pathlib import Path
from statistics import median

from harness import Bench, run, table

REPEATS = 5
CASES = Path(__file__).with_name("speed_cases.py")

bench = Bench(__doc__, "d3rlpy", "sb3")
PYTHONS = {
    "d3rlpy_updates": bench.options.d3rlpy,
    "tutee_updates": sys.executable,
    "sb3_predict": bench.options.sb3,
    "tutee_act": sys.executable,
}


def measure() -> dict[str, float]:
    return {case: json.loads(run(python, CASES, case).output.splitlines()[-1]) for case, python in PYTHONS.items()}


rounds = [bench.once(f"cloning-{repeat}", measure) for repeat in range(REPEATS)]
theirs, ours, predict, act = (median(one[case] for one in rounds) for case in PYTHONS)
rows = [
    ["Updates a second (d3rlpy)", f"{theirs:.0f}", f"{ours:.0f}", f"{ours / theirs:.1f}×"],
    ["Microseconds for one action (Stable Baselines3)", f"{predict:.1f}", f"{act:.1f}", f"{predict / act:.1f}×"],
]
table(["", "Peer", "tutee", "Ratio"], rows)
