"""Every offline method on logs of mixed quality. Seed n learns from the log that seed n made.

A score is (return − random) / (expert − random) over 20 fresh episodes of the run's last policy.
"""

import numpy as np
from harness import EVALUATION_SEED, REFERENCE, Bench, each, normalised, table
from judged_cases import noisy_log

import tutee

SEEDS = range(3)
METHODS = ("iql", "best-bc", "ppl", "ppl-r", "ppl-cql", "rebrac", "td3bc", "cql")
LOGS = [(task, kind) for kind in ("mixed", "medium-expert") for task in REFERENCE]
MEDIUM = [(task, "medium") for task in REFERENCE]

bench = Bench(__doc__)


def locomotion(task: str, kind: str, method: str, seed: int) -> dict[str, float]:
    log = tutee.read(bench.dataset(task, kind, seed))
    policy = tutee.offline(log, algo=method, seed=seed, progress=False)
    returned = tutee.evaluate(policy, f"{task}-v5", seed=EVALUATION_SEED)["mean_return"]
    return {"score": normalised(task, returned), "logged": normalised(task, log.returns.mean())}


def pendulum(method: str, seed: int) -> dict[str, float | str | None]:
    log = tutee.read(noisy_log("Pendulum-v1", None, [1], 100_000, seed))
    policy = tutee.offline(log, algo=method, seed=seed, progress=False)
    verdict = tutee.evaluate(policy, data=log)["verdict"] if method in ("iql", "ppl-r") else None
    return {
        "score": tutee.evaluate(policy, "Pendulum-v1", episodes=100, seed=EVALUATION_SEED)["mean_return"],
        "verdict": verdict,
    }


def runs(task: str, kind: str, method: str) -> list[dict]:
    return [bench.once(f"{method}-{task}-{kind}-{seed}", locomotion, task, kind, method, seed) for seed in SEEDS]


medium = [(task, runs(task, kind, "iql")) for task, kind in MEDIUM]
rows, verdicts = [], {}
for method in METHODS:
    random = [bench.once(f"{method}-Pendulum-{seed}", pendulum, method, seed) for seed in SEEDS]
    results = [runs(*log, method) for log in LOGS]
    mean = np.mean([one["score"] for seeds in results for one in seeds])
    rows.append(
        [f"`{method}`", *(each(seeds, "score", ".2f") for seeds in results), f"{mean:.2f}", each(random, "score")]
    )
    verdicts[method] = [one["verdict"] for one in random]
table(["Method", *map(" ".join, LOGS), "Mean", "Pendulum random (return)"], rows)
table(
    ["`medium` log", "Logged", "`iql`"],
    ([task, each(own, "logged", ".2f"), each(own, "score", ".2f")] for task, own in medium),
)
print("Verdicts on Pendulum:", {method: verdicts[method] for method in ("iql", "ppl-r")})
