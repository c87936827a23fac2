"""GAIL's defaults on other people's recordings, and on scripted demonstrators of the classic tasks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from harness import Bench, table

import tutee

SEEDS = range(3)
DEMONSTRATED_EPISODES, SCORED_EPISODES = 4, 200
Script = Callable[[np.ndarray], Any]


def swing_up(seen: np.ndarray) -> np.ndarray:
    """Pump energy until near the top, then balance."""
    cosine, sine, speed = seen
    missing_energy = 15 * (1 - cosine) - 0.5 * speed**2
    torque = -10 * np.arctan2(sine, cosine) - 2 * speed if cosine > 0.85 else missing_energy * np.copysign(1, speed)
    return np.clip([torque], -2, 2).astype(np.float32)


SCRIPTS: dict[str, Script] = {
    "CartPole-v1": lambda seen: int(seen @ [0.02, 0.1, 1.0, 0.5] > 0),
    "Pendulum-v1": swing_up,
    "Acrobot-v1": lambda seen: 2 if seen[5] > 0.5 * seen[4] else 0,
    "MountainCar-v0": lambda seen: 2 if seen[1] >= 0 else 0,
}
RECORDINGS = {"Hopper-v5": "cs285_hopper.npz", "HalfCheetah-v5": "cs285_halfcheetah.npz"}


def play(name: str, script: Script | None, seeds: range) -> dict[str, np.ndarray]:
    """D4RL-keyed episodes of a script, or of random actions."""
    env, rows = gym.make(name), []
    env.action_space.seed(0)
    for seed in seeds:
        seen, ended = env.reset(seed=seed)[0], False
        while not ended:
            action = script(seen) if script else env.action_space.sample()
            following, reward, terminated, truncated, _ = env.step(action)
            rows.append((seen, action, reward, terminated, truncated))
            seen, ended = following, terminated or truncated
    keys = ("observations", "actions", "rewards", "terminals", "timeouts")
    return dict(zip(keys, map(np.array, zip(*rows, strict=True)), strict=True))


def mean_return(name: str, script: Script | None) -> float:
    return float(play(name, script, range(10_000, 10_000 + SCORED_EPISODES))["rewards"].sum() / SCORED_EPISODES)


def demonstrations(name: str, seed: int) -> Path:
    if name in RECORDINGS:
        return bench.shared / "data" / "formats" / RECORDINGS[name]
    arrays = play(name, SCRIPTS[name], range(100 * seed, 100 * seed + DEMONSTRATED_EPISODES))
    np.savez(path := bench.work / f"{name}-{seed}.npz", **{key: x for key, x in arrays.items() if key != "rewards"})
    return path


bench, rows = Bench(__doc__), []
for name in (*RECORDINGS, *SCRIPTS):
    random = bench.once(f"random-{name}", mean_return, name, None)
    if name in SCRIPTS:
        expert = bench.once(f"script-{name}", mean_return, name, SCRIPTS[name])
    else:
        expert = tutee.inspect(demonstrations(name, 0))["mean_return"]
    runs = [
        bench.once(f"other-{name}-{seed}", bench.imitate, demonstrations(name, seed), "--env", name, "--seed", seed)
        for seed in SEEDS
    ]
    scores = ", ".join(f"{(run['return'] - random) / (expert - random):.2f}" for run in runs)
    seconds = ", ".join(f"{run['process_seconds']:.0f}" for run in runs)
    rows.append([name, RECORDINGS.get(name, "script"), f"{random:.0f}", f"{expert:.0f}", scores, seconds])
table(["Task", "Demonstrations", "Random", "Demonstrator", "Normalised score, seeds 0 to 2", "Seconds"], rows)
