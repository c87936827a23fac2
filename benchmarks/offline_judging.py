"""`evaluate --data` against true returns, for policies of every quality. Each seed makes its own log and policies."""

import numpy as np
from harness import EVALUATION_SEED, Bench, table
from judged_cases import balance, noisy_log, policies
from scipy.stats import spearmanr

import tutee

SEEDS = range(2)
RANGES = {"Pendulum-v1": (-1230, -150), "CartPole-v1": (22, 500), "Hopper-v5": (15, 3336)}  # random and expert
CLEARLY = 0.2  # of that range above the logged return

bench = Bench(__doc__)


def judged(env_id: str, seed: int) -> list[dict]:
    log = tutee.read(
        bench.dataset("Hopper", "mixed", seed)
        if env_id == "Hopper-v5"
        else noisy_log(env_id, balance, [1, 0.8, 0.6], 50_000, seed)
        if env_id == "CartPole-v1"
        else noisy_log(env_id, None, [1], 100_000, seed)
    )
    episodes = 20 if env_id == "Hopper-v5" else 200
    return [
        tutee.evaluate(policy, data=log, seed=seed)
        | {"name": name, "truth": tutee.evaluate(policy, episodes=episodes, seed=EVALUATION_SEED)["mean_return"]}
        for name, policy in policies(log, env_id, seed)
    ]


def row(env_id: str, seed: int) -> list:
    results, (random, expert) = bench.once(f"judged-{env_id}-{seed}", judged, env_id, seed), RANGES[env_id]
    truth, estimate, logged = (
        np.array([one[key] for one in results]) for key in ("truth", "estimate", "logged_return")
    )
    low, high = np.transpose([one["interval"] for one in results])
    called, bad, good = (
        np.array([one["verdict"] == "better" for one in results]),
        truth <= logged,
        truth > logged + CLEARLY * (expert - random),
    )
    return [
        f"{env_id}, {seed}",
        f"{spearmanr(truth, estimate).statistic:.2f}",
        f"{((low <= truth) & (truth <= high)).sum()} of {len(truth)}",
        f"{np.median(high - low) / (expert - random):.0%}",
        f"{called[bad].sum()} of {bad.sum()}",
        f"{called[good].sum()} of {good.sum()}",
    ]


header = [
    "Task, seed",
    "Rank correlation",
    "Covered",
    "Median width",
    "Bad, called better",
    "Clearly better, called so",
]
table(header, [row(env_id, seed) for seed in SEEDS for env_id in RANGES])


def both_estimators() -> list[list[str]]:
    log = tutee.read(noisy_log("Pendulum-v1", None, [1], 100_000, 0))
    policy = tutee.offline(log, "Pendulum-v1", progress=False)
    results = [tutee.evaluate(policy, data=log, method=method) for method in ("model", "fitted-q")]
    return [[one["method"], "{:.0f} ({:.0f} to {:.0f})".format(one["estimate"], *one["interval"])] for one in results]


table(["The default's policy on Pendulum, seed 0", "Estimate"], bench.once("estimators", both_estimators))
