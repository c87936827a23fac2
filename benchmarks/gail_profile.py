"""Where GAIL's steady state goes: the share of the clock that is spent inside EnvPool's `step`."""

import time
from statistics import median
from typing import Any

from envpool.python.envpool import EnvPoolMixin
from harness import TARGETS, Bench, table

import tutee

STEPS, REPEATS = 204_800, 3
calls: list[tuple[float, float]] = []
untimed_step = EnvPoolMixin.step


def timed_step(*arguments: Any) -> Any:
    began, result = time.perf_counter(), untimed_step(*arguments)
    calls.append((began, time.perf_counter()))
    return result


def profile(task: str) -> dict[str, float]:
    calls.clear()
    options = {"include_cfrc_ext_in_observation": False} if task == "Ant" else {}
    tutee.imitate(bench.dataset(task, "sparse", 0), f"{task}-v5", env_args=options, steps=STEPS)
    steady = calls[len(calls) // 5 :]  # past compilation
    clock = steady[-1][1] - steady[0][0]
    return {"share": sum(end - start for start, end in steady) / clock, "rate": 0.8 * STEPS / clock}


EnvPoolMixin.step = timed_step
bench, rows = Bench(__doc__), []
for task in TARGETS:
    runs = [bench.once(f"profile-{task}-{repeat}", profile, task) for repeat in range(REPEATS)]
    rows.append([task, ", ".join(f"{run['share']:.1%}" for run in runs), f"{median(run['rate'] for run in runs):,.0f}"])
table(["Task", "Physics, three runs", "Steps a second"], rows)
