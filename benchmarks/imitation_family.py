"""GAIL's relatives at their defaults, and AIRL's transfer to a heavier pendulum."""

import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
from harness import EVALUATION_SEED, Bench, each, env_options, normalised, table

import tutee

SEEDS, HEAVIER, SHOWN = range(3), 1.5, 20
CASES = {
    **{f"{algo} on Hopper": ("Hopper", "sparse", "--algo", algo) for algo in ("gail-trpo", "fem", "gtal")},
    "dac on Hopper": ("Hopper", "sparse", "--algo", "dac"),
    "dac on HalfCheetah": ("HalfCheetah", "sparse", "--algo", "dac"),
    "gail without actions on Hopper": ("Hopper", "full"),
    "gail without actions on HalfCheetah": ("HalfCheetah", "full"),
}


def imitated(seed: int, task: str, kind: str, *options: str) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        arrays, path = dict(np.load(bench.dataset(task, kind, seed))), Path(folder) / "demos.npz"
        np.savez(path, **{key: array for key, array in arrays.items() if key != "actions" or kind == "sparse"})
        run = bench.imitate(path, *env_options(task), "--seed", seed, *options)
    return run | {"score": normalised(task, run["return"])}


def heavier() -> gym.Env:
    env = gym.make("Pendulum-v1")
    env.unwrapped.m = HEAVIER
    return env


def transferred(seed: int) -> dict[str, float]:
    """Returns on the heavier pendulum, by its own reward."""
    options = {"seed": seed, "progress": False}
    shown = tutee.record(tutee.train("Pendulum-v1", "sac", **options), episodes=SHOWN, seed=seed, sample=True)
    original = tutee.imitate(shown, "Pendulum-v1", "airl", settings={"state_only": True}, **options)
    policies = {
        "random": tutee.train(heavier, "sac", steps=1, **options),
        "expert": tutee.train(heavier, "sac", **options),
        "original": original,
        "afresh": tutee.train(heavier, "sac", reward=original, **options),
    }
    return {
        name: tutee.evaluate(one, heavier, episodes=50, seed=EVALUATION_SEED, sample=name == "random")["mean_return"]
        for name, one in policies.items()
    }


bench, rows = Bench(__doc__), []
for name in bench.chosen(CASES):
    runs = [
        bench.once(f"family-{name}-{seed}", imitated, seed, *CASES[name]) for seed in SEEDS[: 3 if "dac" in name else 1]
    ]
    rows.append([name, each(runs, "score", ".2f"), each(runs, "steps", ",")])
table(["Method", "Score, from seed 0", "Steps"], rows)
if bench.chosen(["airl"]):
    runs = [bench.once(f"family-airl-{seed}", transferred, seed) for seed in SEEDS]
    scores = [{name: (run[name] - run["random"]) / (run["expert"] - run["random"]) for name in run} for run in runs]
    table(["Policy", "Return", "Score"], ([name, each(runs, name), each(scores, name, ".2f")] for name in runs[0]))
