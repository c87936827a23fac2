"""Promptable policies at their defaults against MO-Gymnasium's exact fronts, and against morl-baselines' clock."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

import harness
import numpy as np
from fronts import DISCOUNTS, share_of_exact
from harness import Bench, each, table
from judged_cases import noisy_log

import tutee

SEEDS, RANDOM_STEPS = range(3), 30_000
BUDGETS = [2**power for power in range(15, 22)]
PEERS, PEER_SECONDS, CLOSE_ENOUGH = ("GPI-LS", "PCN"), 600, 0.005


def share(policy: tutee.Policy, env_id: str) -> float:
    def actor_for(weights: np.ndarray) -> Callable:
        steered = policy.steer(weights)
        return lambda observation, _: steered.act(observation)

    return share_of_exact(actor_for, env_id)


def online(env_id: str, seed: int, *options: object) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        trained = harness.tutee(
            "train", "--env", env_id, "--algo", "promptable", "--seed", seed, "--out", out, *options
        )
        return {
            "share": share(tutee.load(out), env_id),
            "seconds": trained["process_seconds"],
            "steps": trained["steps"],
        }


def offline(env_id: str, seed: int) -> dict[str, float]:
    policy = tutee.offline(noisy_log(env_id, None, [1], RANDOM_STEPS, seed), env_id, seed=seed, progress=False)
    return {"share": share(policy, env_id), "seconds": policy.seconds, "steps": policy.steps}


def peer(env_id: str, method: str) -> list[dict[str, float]]:
    script = Path(__file__).with_name("fronts_peer.py")
    return json.loads(harness.run(bench.options.morl, script, env_id, method).output)


def first_to_reach(level: float, env_id: str, seed: int) -> dict[str, float]:
    """The shortest of some fresh runs, each twice as long as the last, that gets there."""
    runs = (bench.once(f"front-{env_id}-{seed}-{steps}", online, env_id, seed, "--steps", steps) for steps in BUDGETS)
    return next((run for run in runs if run["share"] >= level), {"seconds": float("inf")})


if __name__ == "__main__":
    bench, rows, races = Bench(__doc__, "morl"), [], []
    cases = {f"{one}, online": (online, one) for one in DISCOUNTS} | {
        "fruit-tree-v0, offline": (offline, "fruit-tree-v0")
    }
    for name in bench.chosen(cases):
        runs = [
            bench.once(f"front-{name}-{seed}", *cases[name], seed) for seed in SEEDS[: 1 if "minecart" in name else 3]
        ]
        rows.append([name, each(runs, "share", ".1%"), each(runs, "steps", ","), each(runs, "seconds")])
    table(["Task", "Of the exact expected utility", "Steps", "Seconds"], rows)
    for name in bench.chosen(f"{one}, peer" for one in DISCOUNTS):
        env_id = name.partition(",")[0]
        curves = {one: bench.once(f"front-peer-{env_id}-{one}", peer, env_id, one) for one in PEERS}
        tops = {one: max(point["share"] for point in curve) for one, curve in curves.items()}
        level = max(tops.values()) - CLOSE_ENOUGH
        seconds = min(point["seconds"] for curve in curves.values() for point in curve if point["share"] >= level)
        runs = [first_to_reach(level, env_id, seed) for seed in SEEDS]
        ours = median(run["seconds"] for run in runs)
        ratios = (f"{theirs / ours:.1f}×" for theirs in (seconds, PEER_SECONDS))
        races.append(
            [env_id, *(f"{top:.1%}" for top in tops.values()), f"{seconds:.0f}", each(runs, "seconds"), *ratios]
        )
    table(["Task", *PEERS, "Peer's seconds", "tutee's", "Ratio", "Against ten minutes"], races)
