"""The GAIL paper's experiment (Ho and Ermon, 2016) on a twentieth of its steps, or a fifth on the classic tasks.

Every method runs at its defaults, with `max_steps` set to that budget. To keep the whole to a few hours,
Humanoid gets less, and FEM and GTAL get 300,000 steps, or a third of that on Humanoid. Draws docs/paper.png.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import harness
import matplotlib.pyplot as plt
import numpy as np
from harness import EVALUATION_SEED, Bench, each, table

import tutee


class Task(NamedTuple):
    env: str
    sizes: tuple[int, int]
    stride: int
    budget: int
    expert: tuple[object, ...] = ()  # options of `tutee train`, where no published policy is at hand


METHODS, GAIL_SEEDS, BATCH, NAN = ("bc", "fem", "gtal", "gail"), range(3), 2048, float("nan")
CLASSIC, LINEAR_BUDGET, FEW = 300_000, 300_000, (1, 10)
TASKS = {
    "CartPole": Task("CartPole-v1", FEW, 10, CLASSIC, ("--algo", "ppo")),
    "Acrobot": Task("Acrobot-v1", FEW, 5, CLASSIC, ("--algo", "ppo")),
    "MountainCar": Task("MountainCar-v0", FEW, 5, CLASSIC, ("--algo", "dqn")),
    "Reacher": Task("Reacher-v5", (4, 18), 1, 500_000),
    **{name: Task(f"{name}-v5", (4, 25), 20, 1_250_000) for name in ("HalfCheetah", "Hopper", "Walker2d", "Ant")},
    "Humanoid": Task("Humanoid-v5", (80, 240), 20, 500_000, ("--algo", "ppo", "--steps", 2_000_000)),
}
PAPER = {  # returns: random, expert, then each method at the two sizes
    "CartPole": (18.6, 200, 72, 177, 200, 200, 200, 200, 200, 200),
    "Acrobot": (-200, -75.3, -131, -95, -133, -77, -81, -94, -77, -79),
    "MountainCar": (-200, -98.8, -137, -123, -101, -101, -116, -120, -102, -101),
    "Reacher": (-43.2, -4.09, -11.0, -4.8, NAN, NAN, NAN, NAN, -67.2, -8.3),
    "HalfCheetah": (-282, 4463, -494, 3719, 734, 502, 1008, 870, 4516, 4840),
    "Hopper": (14, 3571, 51, 3384, 3572, 3331, 3065, 3459, 3614, 3561),
    "Walker2d": (0.6, 6717, 32, 1599, 3648, 4368, 4946, 4688, 4878, 6832),
    "Ant": (-70, 4228, 1612, 3236, -2053, -5122, -5744, -3271, 3187, 4133),
    "Humanoid": (123, 9575, 1397, 5661, 5093, 5192, 5096, 5146, 10201, 10362),
}
# Ant's demonstrator never saw contact forces. Humanoid's sees positions and velocities alone.
UNSEEN = {"Ant": ["cfrc_ext"], "Humanoid": ["cfrc_ext", "cinert", "cvel", "qfrc_actuator"]}

bench = Bench(__doc__)
sys.path.append(str(bench.shared / "tools"))
import make_dataset as published  # noqa: E402


def env_options(name: str) -> list[str]:
    hidden = (f"--env-arg=include_{part}_in_observation=false" for part in UNSEEN.get(name, ()))
    return ["--env", TASKS[name].env, *hidden]


def expert(name: str, rng: np.random.Generator) -> tuple[object, Callable]:
    """Its environment, and its way to act."""
    if not TASKS[name].expert:
        return published.make_env(name), published.load_actor(name, "expert", rng)
    if (folder := bench.work / f"paper-expert-{name}").exists():
        policy = tutee.resume(folder, progress=False)
    else:
        harness.tutee("train", *env_options(name), *TASKS[name].expert, "--out", folder)
        policy = tutee.load(folder)
    return policy.task().source.make(), policy.act


def references(name: str) -> list[float]:
    env, act = expert(name, rng := np.random.default_rng(EVALUATION_SEED))
    env.action_space.seed(0)
    actors = lambda _: env.action_space.sample(), act
    return [float(np.mean([published.episode(env, one, rng)["rewards"].sum() for _ in range(50)])) for one in actors]


def demonstrations(name: str, count: int, seed: int) -> Path:
    """Thinned from a random offset, as in the paper, so an episode's last row is usually lost."""
    if not (path := bench.work / f"paper-{name}-{count}-{seed}.npz").exists():
        (env, act), stride, kept = expert(name, rng := np.random.default_rng(seed)), TASKS[name].stride, []
        for _ in range(count):
            steps, offset = published.episode(env, act, rng), rng.integers(stride)
            kept.append({key: column[offset::stride] for key, column in steps.items() if key != "rewards"})
            kept[-1]["timeouts"][-1] = not kept[-1]["terminals"][-1]
        np.savez(path, **{key: np.concatenate([one[key] for one in kept]) for key in kept[0]})
    return path


def learned(name: str, method: str, count: int, seed: int) -> dict:
    steps = TASKS[name].budget if method == "gail" else LINEAR_BUDGET // (3 if name == "Humanoid" else 1)
    budget = () if method == "bc" else ("--set", f"max_steps={steps // BATCH * BATCH}")
    options = *env_options(name), "--algo", method, "--seed", seed, *budget
    return bench.imitate(demonstrations(name, count, seed), *options)


def runs_of(name: str, method: str, count: int) -> list[dict]:
    random, best = bench.once(f"paper-{name}", references, name)
    seeds = GAIL_SEEDS if (method, count) == ("gail", TASKS[name].sizes[0]) else [0]
    runs = bench.for_seeds(f"paper-{name}-{method}-{count}", seeds, learned, name, method, count)
    return [run | {"score": (run["return"] - random) / (best - random)} for run in runs]


rows, costs, (figure, axes) = [], [], plt.subplots(3, 3, figsize=(10, 7), sharey=True, layout="constrained")
for name, axis in zip(bench.chosen(TASKS), axes.flat, strict=False):
    task, (lowest, highest, *published_returns) = TASKS[name], PAPER[name]
    paper = (np.reshape(published_returns, (4, 2)) - lowest) / (highest - lowest)
    found = {method: [runs_of(name, method, count) for count in task.sizes] for method in reversed(METHODS)}
    for size, count in enumerate(task.sizes):
        pairs = zip(METHODS, paper[:, size], strict=True)
        cells = (
            f"{each(found[one][size], 'score', '.2f')} ({theirs:.2f})".replace(" (nan)", "") for one, theirs in pairs
        )
        rows.append([name, count, *cells])
    returns, first = bench.once(f"paper-{name}", references, name), found["gail"][0]
    costs.append(
        [
            name,
            *(f"{one:.4g}" for one in returns),
            f"{task.budget:,}",
            each(first, "steps", ","),
        ]
    )
    for index, method in enumerate(METHODS):
        places, means = (
            index + np.array([-0.2, 0.2]),
            [np.mean([run["score"] for run in runs] or NAN) for runs in found[method]],
        )
        bars = axis.bar(places, means, 0.38, color=["#2563eb", "#93c5fd"])
        (marks,) = axis.plot(places, np.clip(paper[index], -0.2, None), "k_", markersize=14, markeredgewidth=2)
    axis.set(title=name, xticks=range(4), xticklabels=[one.upper() for one in METHODS], ylim=(-0.25, 1.3))
table(["Task", "Episodes", *(f"{one.upper()} (paper)" for one in METHODS)], rows)
table(["Task", "Random", "Expert", "Budget", "GAIL's steps"], costs)
labels = "fewest demonstrations", "most demonstrations", "the paper, cut at −0.2"
figure.legend([*bars, marks], labels, loc="outside lower center", ncols=3, frameon=False)
figure.supylabel("Score: random is 0, the expert 1")
if not bench.options.only:
    figure.savefig(Path(__file__).parents[1] / "docs" / "paper.png", dpi=80)
