"""Short runs in the houses: the codebook against raw weights and against one priority alone; FleeNav; and RGB."""

from typing import Any

import gymnasium as gym
import numpy as np
from harness import Bench, table

import tutee

STEPS, EPISODES, SEED, TASK = 2_500_000, 500, 2000, "tutee/ObjectNav-v0"
PRIORITY, ENCODER, SHOWN, RGB_EPISODES, RGB_LIMIT = "house_exploration", "facebook/dinov2-small", 30, 20, 60


def favouring(name: str, objectives: dict[str, str]) -> np.ndarray:
    return np.array([0.5 if one == name else 0.5 / (len(objectives) - 1) for one in objectives])


class OnePriority(gym.vector.VectorWrapper):
    def step(self, actions: Any) -> tuple:
        observation, rewards, *ends, info = self.env.step(actions)
        weights = favouring(PRIORITY, self.unwrapped.objectives) / self.unwrapped.objective_scales
        return observation, rewards @ weights + info["task_reward"], *ends, info


class Camera(gym.ObservationWrapper):
    """The first-person picture in place of everything that the rays give."""

    def __init__(self, **options: Any) -> None:
        super().__init__(gym.make(TASK, render_mode="rgb_array", view="first-person", **options))
        self.env.reset(seed=0)
        kept = {name: self.env.observation_space[name] for name in ("goal", "body", "last_action")}
        self.observation_space = gym.spaces.Dict(kept | {"rgb": gym.spaces.Box(0, 255, self.render().shape, np.uint8)})

    def observation(self, observation: dict) -> dict:
        self.rays = observation
        return {name: self.render() if name == "rgb" else observation[name] for name in self.observation_space}


def scored(policy: tutee.Policy, env: Any = TASK, episodes: int = EPISODES, **options: Any) -> dict:
    result = tutee.evaluate(policy, env, episodes=episodes, seed=SEED, **options)
    return {name: result[name] for name in ("success", "spl", "objectives")}


def promptable(env: str, codebook: bool, priority: str, steps: int | None = STEPS) -> dict[str, dict]:
    policy = tutee.train(env, "promptable", steps=steps, settings={"codebook": codebook}, progress=False)
    weights = {"uniform": None, priority: favouring(priority, policy.objectives)}
    return {name: scored(policy, env, weights=one) for name, one in weights.items()}


def alone() -> dict[str, dict]:
    """With the settings of `promptable`."""
    own = tutee.load("house").run.plan.settings
    settings = {name: own[name] for name in own.keys() - {"codebook", "objectives", "discounted_scales"}}
    policy = tutee.train(lambda: OnePriority(gym.make_vec(TASK, 256, scenes=1024)), steps=STEPS, settings=settings)
    return {PRIORITY: scored(policy)}


def from_pictures() -> dict[str, dict]:
    teacher, env, rows = tutee.load("house").steer({"time_efficiency": 1, "path_efficiency": 1}), Camera(), []
    for episode in range(SHOWN):
        seen, ended = env.reset(seed=episode)[0], False
        teacher.reset()
        while not ended and sum(row[2] == episode for row in rows) < RGB_LIMIT:
            rows.append((seen, teacher.act(env.rays), episode))
            seen, _, ended, _, _ = env.step(rows[-1][1])
    seen, actions, episodes = zip(*rows, strict=True)
    observations = {name: np.array([one[name] for one in seen]) for name in seen[0]}
    data = {"observations": observations, "actions": np.array(actions), "episode": np.array(episodes)}
    clone = tutee.imitate(data, Camera, "bc", settings={"encoder": ENCODER}, progress=False)

    def unseen() -> gym.Env:
        return gym.wrappers.TimeLimit(Camera(split="unseen"), RGB_LIMIT)

    return {f"{len(rows)} frames": scored(clone, unseen, RGB_EPISODES, sample=True)}


CASES = {
    "Codebook": (promptable, TASK, True, PRIORITY),
    "Raw weights": (promptable, TASK, False, PRIORITY),
    "One priority alone": (alone,),
    "FleeNav": (promptable, "tutee/FleeNav-v0", True, "distance"),
    "FleeNav to its own end": (promptable, "tutee/FleeNav-v0", True, "distance", None),
    "Clone from RGB": (from_pictures,),
}
bench, rows = Bench(__doc__), []
for case in bench.chosen(CASES):
    for name, one in bench.once(f"house-{case}", *CASES[case]).items():
        rows.append(
            [case, name, *(f"{value:.2f}" for value in (one["success"], one["spl"], one["objectives"][PRIORITY]))]
        )
table(["Policy", "Weights", "Success", "SPL", "House exploration"], rows)
