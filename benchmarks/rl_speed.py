"""Steps a second at equal settings against Stable Baselines3 and SBX; SAC's time on Pendulum; a million states."""

import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import Bench, each, run, table, trained_and_scored
from rl_cases import CASES, SOLVED

SEEDS, HERE = range(3), Path(__file__).parent
MILLION_STATES = """
import numpy as np
from scipy import sparse
from tutee import tabular
states, actions, rng = 1_000_000, 4, np.random.default_rng(0)
rows = np.arange(states * actions).repeat(3)
table = sparse.csr_array((np.full(len(rows), 1 / 3), (rows, rng.integers(states, size=len(rows)))))
getattr(tabular, "{}")(tabular.MDP(table, rng.normal(size=(states, actions)), discount=0.99))
"""

bench, rows = Bench(__doc__, "sb3"), []


def measured(library: str, *case: object) -> float:
    python = sys.executable if library == "tutee" else bench.options.sb3
    return float(run(python, HERE / "rl_cases.py", library, *case).output.splitlines()[-1])


def solved(seed: int) -> dict[str, dict]:
    line = "train", "--env", "Pendulum-v1", "--algo", "sac", "--seed", seed, "--target-return", SOLVED
    with tempfile.TemporaryDirectory() as cache:
        return {kind: trained_and_scored(*line, TUTEE_CACHE=cache) for kind in ("cold", "warm")}


for name in bench.chosen(CASES):
    peers = ["sb3_contrib"] if "TRPO" in name else ["stable_baselines3", "sbx"]
    *theirs, ours = (bench.once(f"rate-{name}-{one}", measured, one, name) for one in (*peers, "tutee"))
    rows.append([name, *[*map("{:,.0f}".format, theirs), "–"][:2], f"{ours:,.0f}", f"{ours / max(theirs):.1f}×"])
table(["Steps a second", "SB3", "SBX", "tutee", "Ratio"], rows)
if bench.chosen(["Pendulum"]):
    libraries = {"stable_baselines3": SEEDS[:1], "sbx": SEEDS}
    peers = {
        one: [bench.once(f"solve-{one}-{n}", measured, one, "Pendulum", n) for n in own]
        for one, own in libraries.items()
    }
    rows = [[name, ", ".join(map("{:.1f}".format, seconds)), "", ""] for name, seconds in peers.items()]
    for kind in ("cold", "warm"):
        runs = [bench.once(f"solve-tutee-{seed}", solved, seed)[kind] for seed in SEEDS]
        ratio = min(map(median, peers.values())) / median(one["process_seconds"] for one in runs)
        rows.append([f"tutee, {kind}", each(runs, "process_seconds", ".1f"), f"{ratio:.1f}×", each(runs, "return")])
    table(["SAC to −200", "Seconds, from seed 0", "Ratio of medians", "Return on 50 other episodes"], rows)
for solver in bench.chosen(["value_iteration", "policy_iteration"]):
    seconds, megabytes = bench.once(
        solver, lambda one: run(sys.executable, "-c", MILLION_STATES.format(one))[1:], solver
    )
    print(f"{solver} on a million states: {seconds:.0f} s, {megabytes:.0f} MB")
