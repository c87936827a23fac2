"""The policy that GAIL leaves when it ends by itself, from 200 demonstrated steps, at its defaults."""

from statistics import median

from harness import TARGETS, Bench, each, env_options, table

SEEDS = range(5)

bench, rows = Bench(__doc__), []
for task, target in TARGETS.items():
    runs = [
        bench.once(
            f"quality-{task}-{seed}",
            bench.imitate,
            bench.dataset(task, "sparse", seed),
            *env_options(task),
            "--seed",
            seed,
        )
        for seed in SEEDS
    ]
    passed = f"{sum(run['return'] >= target for run in runs)} of {len(runs)}"
    steps, memory = median(run["steps"] for run in runs), max(run["megabytes"] for run in runs)
    rows.append(
        [
            task,
            target,
            each(runs, "return"),
            passed,
            each(runs, "process_seconds"),
            f"{steps / 1e6:.2f}M",
            f"{memory:.0f}",
        ]
    )
table(["Task", "Target", "Return, seeds 0 to 4", "Passed", "Seconds", "Median steps", "Peak MB"], rows)
