"""A trained ObjectNav run under each priority, beside two scripts; and the simulator's speed. Draws docs/houses.png."""

import io
import time
from collections.abc import Callable
from pathlib import Path

import gymnasium as gym
import numpy as np
from harness import Bench, table
from PIL import Image, ImageDraw

import tutee
from tutee.houses.navigation import DONE, DOWN, LEFT, MOVE, RIGHT, UP
from tutee.houses.sight import RAYS
from tutee.runs.replay import last_frame

EPISODES, SEED, TASK = 500, 2000, "tutee/ObjectNav-v0"
STEERED_EPISODES, PICTURE_SEED = 2000, 3

bench, rng, policy = Bench(__doc__), np.random.default_rng(0), tutee.load("house")
PRIORITIES = {"uniform": [1] * 5} | {
    name: 0.125 + 0.375 * row for name, row in zip(policy.objectives, np.eye(5), strict=True)
}


def random_walk(seen: dict) -> np.ndarray:
    return rng.integers(DONE + 1, size=len(seen["goal"]))


def guided_walk(seen: dict) -> np.ndarray:
    """It stops only when it happens to see the target within reach."""
    return np.where(seen["target"].max(1) >= 0.9, DONE, rng.integers(DONE, size=len(seen["goal"])))


def explorer(seen: dict) -> np.ndarray:
    """Heads for the target once it has been seen, and until then for open floor where it has not been."""
    (ahead, left, known), (pitch, bumped, _), last = seen["landmark"].T, seen["body"].T, seen["last_action"]
    room = seen["depth"].reshape(-1, 3, RAYS // 3)
    appeal = (
        room.mean(2)
        - seen["visited"].reshape(-1, 12, 3)[:, [1, 0, -1], :2].mean(2)
        + rng.normal(0, 0.05, room.shape[:2])
    )
    action = np.choose((appeal + [0, 0.1, 0]).argmax(1), [LEFT, MOVE, RIGHT])  # noqa: RUF005
    bearing = np.arctan2(left, ahead)
    homing = np.where(np.abs(bearing) < 0.3, MOVE, np.where(bearing > 0, LEFT, RIGHT))
    action = np.where((known > 0) & (rng.random(len(known)) < 0.8), homing, action)
    action = np.where(
        (action == MOVE) & ((bumped > 0) | (room[:, 1, 3:5].min(1) < 0.05)),
        np.where(last == RIGHT, RIGHT, LEFT),
        action,
    )
    lost_up_close = (known > 0) & (np.hypot(ahead, left) < 0.22) & (homing == MOVE) & ~seen["target"].any(1)
    action = np.where(lost_up_close, np.where((pitch < 0) | ((pitch == 0) & (last == UP)), UP, DOWN), action)
    return np.where(seen["target"].max(1) >= 0.9, DONE, action)


def scripted(controller: Callable[[dict], np.ndarray]) -> dict[str, float]:
    env = gym.make_vec(TASK, EPISODES, scenes=EPISODES, split="unseen")
    seen, going, totals = env.reset(seed=SEED)[0], np.ones(EPISODES, bool), np.zeros(3)
    shortest = float(env.unwrapped.states.record.mean())
    while going.any():
        seen, _, terminated, truncated, info = env.step(controller(seen))
        totals += np.array([info["success"], info["spl"], going]) @ going / EPISODES
        going &= ~(terminated | truncated)
    return dict(zip(("success", "spl", "mean_length"), totals, strict=True)) | {"shortest": shortest}


def scored(weights: list[float], episodes: int, env_args: dict | None = None) -> dict:
    result = tutee.evaluate(policy, episodes=episodes, seed=SEED, weights=weights, env_args=env_args)
    return result | {"returns": None}


def steps_a_second() -> float:
    env, actions = gym.make_vec(TASK, 256, scenes=256), rng.integers(DONE, size=(2000, 256))
    env.reset(seed=0)
    began = time.perf_counter()
    for row in actions:
        env.step(row)
    return actions.size / (time.perf_counter() - began)


def cell(result: dict, name: str, divisor: float = 1) -> str:
    low, high = np.divide(result["intervals"][name], divisor)
    return f"{(low + high) / 2:.3g} ± {(high - low) / 2:.2g}"


steered = {name: bench.once(f"house-{name}", scored, weights, STEERED_EPISODES) for name, weights in PRIORITIES.items()}
agents = {
    "Random walk": bench.once("house-random", scripted, random_walk),
    "Random walk, told when to stop": bench.once("house-guided", scripted, guided_walk),
    "Scripted explorer": bench.once("house-explorer", scripted, explorer),
    "`house`": bench.once("house-unseen", scored, [1] * 5, EPISODES),
    "`house` in two ProcTHOR houses": bench.once(
        "house-procthor", scored, [1] * 5, EPISODES, {"houses": bench.shared / "data" / "houses"}
    ),
}
table(
    ["Agent", "Success", "SPL", "Steps"],
    ([name, f"{one['success']:.2f}", f"{one['spl']:.2f}", f"{one['mean_length']:.0f}"] for name, one in agents.items()),
)
table(
    ["Priority", "Time", "SPL", "House", "Objects", "Safety a step", "Success"],
    (
        [
            name,
            *(cell(one, key) for key in ("time_efficiency", "spl", "house_exploration", "object_exploration")),
            cell(one, "safety", one["mean_length"]),
            f"{one['success']:.2f}",
        ]
        for name, one in steered.items()
    ),
)
print(f"Mean shortest path: {agents['Random walk']['shortest']:.1f} m")
print(f"Simulator: {bench.once('house-speed', steps_a_second):,.0f} steps a second")

sheet, task = Image.new("RGB", (3 * 360, 2 * 380), "white"), policy.task().for_testing()
for index, (name, weights) in enumerate(PRIORITIES.items()):
    left, top = 360 * (index % 3), 380 * (index // 3)
    sheet.paste(Image.open(io.BytesIO(last_frame(task, policy.steer(weights).actor(), PICTURE_SEED))), (left, top + 20))
    ImageDraw.Draw(sheet).text((left + 4, top + 2), name, "black", font_size=15)
sheet.quantize(32).save(Path(__file__).parents[1] / "docs" / "houses.png", optimize=True)
