"""Each algorithm of `train` at its defaults, given only a Gymnasium id. Draws docs/methods.png."""

import tempfile
from pathlib import Path

import gymnasium as gym
import harness
import matplotlib.pyplot as plt
from harness import EVALUATION_SEED, Bench, each, table

import tutee

SEEDS, FEW_STEPS = range(3), 4000
TASKS = {
    "CartPole-v1": (475, "reinforce", "a2c", "dqn", "trpo", "ppo", "mcts"),
    "Pendulum-v1": (-200, "sac", "dyna", "mpc", "backprop"),
}


def scored(policy: tutee.Policy) -> dict:
    mean = tutee.evaluate(policy, episodes=50, seed=EVALUATION_SEED)["mean_return"]
    return {"return": mean, "steps": policy.steps, "seconds": policy.seconds, "metrics": policy.metrics}


def trained(env_id: str, algo: str, seed: int, *options: object) -> dict:
    with tempfile.TemporaryDirectory() as out:
        run = harness.tutee("train", "--env", env_id, "--algo", algo, "--seed", seed, "--out", out, *options)
        return scored(tutee.load(out)) | {"seconds": run["process_seconds"]}


def without_velocities() -> gym.Env:
    env = gym.make("CartPole-v1")
    seen = gym.spaces.Box(env.observation_space.low[::2], env.observation_space.high[::2])
    return gym.wrappers.TransformObservation(env, lambda observation: observation[::2], seen)


def half_blind(memory: bool, seed: int) -> dict:
    return scored(tutee.train(without_velocities, settings={"memory": memory}, seed=seed, progress=False))


def row(name: str, measure: object, *arguments: object, options: tuple = ()) -> list[dict]:
    runs = [
        bench.once(f"rl-{name}-{seed}", measure, *arguments, seed, *options) for seed in SEEDS if bench.chosen([name])
    ]
    rows.append([name, each(runs, "return"), each(runs, "steps", ","), each(runs, "seconds")])
    return runs


bench, rows, (figure, axes) = (
    Bench(__doc__),
    [],
    plt.subplots(2, 2, figsize=(10, 6.5), sharey="row", layout="constrained"),
)
for (env_id, (solved, *algos)), pair in zip(TASKS.items(), axes, strict=True):
    for colour, algo in enumerate(algos):
        for seed, run in enumerate(row(f"{algo} on {env_id}", trained, env_id, algo)):
            points = [one for one in run["metrics"] if one.get("episode_return") is not None]
            for axis, along in zip(pair, ("steps", "seconds"), strict=True):
                curve = [one[along] for one in points], [one["episode_return"] for one in points]
                axis.plot(*curve, f"C{colour}", linewidth=1, label=None if seed else algo)
    for axis, along in zip(pair, ("Environment steps", "Seconds"), strict=True):
        axis.axhline(solved, color="grey", linestyle=":")
        axis.set(title=env_id, xlabel=along, xscale="linear" if along == "Seconds" else "log")
    pair[0].set_ylabel("Return while exploring")
    pair[0].legend(frameon=False)
row(f"mpc on Pendulum-v1 for {FEW_STEPS} steps", trained, "Pendulum-v1", "mpc", options=("--steps", FEW_STEPS))
row("ppo with memory on CartPole without velocities", half_blind, True)
row("ppo without it", half_blind, False)
table(["Method", "Return, seeds 0 to 2", "Steps", "Seconds"], rows)
if not bench.options.only:
    figure.savefig(Path(__file__).parents[1] / "docs" / "methods.png", dpi=80)
