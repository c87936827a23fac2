"""Seconds to a target return: our whole process against the training seconds of `imitation`'s GAIL."""

import tempfile
from statistics import median

from harness import TARGETS, Bench, each, env_options, run, table

TASKS, SEEDS = ("Hopper", "HalfCheetah"), range(3)
PEER_CAP_SECONDS = 900

bench, rows = Bench(__doc__, "imitation"), []


def peer(task: str, seed: int) -> dict[str, float]:
    script = bench.shared / "peers" / "imitation_gail.py"
    last = run(
        bench.options.imitation,
        script,
        task,
        bench.dataset(task, "sparse", seed),
        TARGETS[task],
        PEER_CAP_SECONDS,
        seed,
    )
    words = last.output.splitlines()[-1].split()
    return dict(zip(words[::2], map(float, words[1::2]), strict=True))


def ours(task: str, seed: int) -> dict[str, dict[str, float]]:
    """First with no compiled code on disk, then again with what the first run left there."""
    options = *env_options(task), "--seed", seed, "--target-return", TARGETS[task]
    with tempfile.TemporaryDirectory() as cache:
        return {
            kind: bench.imitate(bench.dataset(task, "sparse", seed), *options, TUTEE_CACHE=cache)
            for kind in ("cold", "warm")
        }


peers = {task: [bench.once(f"peer-{task}-{seed}", peer, task, seed) for seed in SEEDS] for task in TASKS}
for task, theirs in peers.items():
    rows.append([task, "imitation", each(theirs, "seconds"), each(theirs, "steps", ",.0f"), "", ""])
    for kind in ("cold", "warm"):
        runs = [bench.once(f"speed-{task}-{seed}", ours, task, seed)[kind] for seed in SEEDS]
        ratio = median(one["seconds"] for one in theirs) / median(one["process_seconds"] for one in runs)
        rows.append(
            [
                task,
                f"tutee, {kind}",
                each(runs, "process_seconds", ".1f"),
                each(runs, "steps", ","),
                f"{ratio:.0f}×",
                each(runs, "return"),
            ]
        )
table(["Task", "", "Seconds, seeds 0 to 2", "Steps", "Ratio of medians", "Return on 50 other episodes"], rows)
