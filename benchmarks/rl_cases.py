"""One measurement of rl_speed.py, in the Python that has its library: rl_cases.py LIBRARY CASE [SEED]."""

import importlib
import sys
import time
from typing import NamedTuple


class Case(NamedTuple):
    env: str
    algo: str
    steps: int
    envs: int
    theirs: dict
    ours: dict


_PPO = {"n_steps": 128, "batch_size": 512, "n_epochs": 5}
_BATCHES = {"horizon": 128, "critic_minibatch": 512, "critic_epochs": 5}
_OUR_PPO = _BATCHES | {"minibatch": 512, "epochs": 5}
_WIDE = {"hidden": [256, 256], "critic_hidden": [256, 256], "layer_norm": False, "minibatch": 256}
# Networks are 2×64, or 2×256 for SAC. DQN updates once in four steps, and SAC at each.
CASES = {
    "PPO on Hopper": Case("Hopper-v5", "PPO", 122_880, 32, _PPO, _OUR_PPO),
    "TRPO on Hopper": Case(
        "Hopper-v5",
        "TRPO",
        122_880,
        32,
        {"n_steps": 128, "batch_size": 512, "n_critic_updates": 5, "cg_max_steps": 10},
        _BATCHES,
    ),
    "DQN on CartPole": Case(
        "CartPole-v1",
        "DQN",
        40_960,
        16,
        {"batch_size": 64, "train_freq": 16, "gradient_steps": 64, "policy_kwargs": {"net_arch": [64, 64]}},
        {"horizon": 16, "minibatch": 64, "updates_per_step": 0.25, "first_update": 100},
    ),
    "SAC on Hopper": Case(
        "Hopper-v5", "SAC", 2000, 4, {"train_freq": 25, "gradient_steps": 100}, _WIDE | {"first_update": 100}
    ),
    "PPO on CartPole": Case("CartPole-v1", "PPO", 409_600, 32, _PPO, _OUR_PPO),
}
SOLVED, CHECK_EVERY, LONGEST = -200, 500, 30_000


def rate(library: str, case: Case) -> float:
    """Steps a second, after a tenth as many that leave out imports and compilation."""
    if library == "tutee":
        import tutee

        def learn(steps: int) -> None:
            settings = case.ours | {"envs": case.envs}
            tutee.train(case.env, case.algo, steps=steps, settings=settings, progress=False)
    else:
        from stable_baselines3.common.env_util import make_vec_env

        build = getattr(importlib.import_module(library), case.algo)
        model = build("MlpPolicy", make_vec_env(case.env, case.envs), **case.theirs)

        def learn(steps: int) -> None:
            model.learn(steps, reset_num_timesteps=False)

    learn(case.steps // 10)
    began = time.perf_counter()
    learn(case.steps)
    return case.steps / (time.perf_counter() - began)


def seconds_to_solve(library: str, seed: int) -> float:
    """A peer's SAC on Pendulum at its defaults: training alone, without imports or evaluations."""
    import gymnasium as gym
    from stable_baselines3.common.evaluation import evaluate_policy

    model, seconds = importlib.import_module(library).SAC("MlpPolicy", "Pendulum-v1", seed=seed), 0.0
    while model.num_timesteps < LONGEST:
        began = time.perf_counter()
        model.learn(CHECK_EVERY, reset_num_timesteps=False)
        seconds += time.perf_counter() - began
        (env := gym.make("Pendulum-v1")).reset(seed=model.num_timesteps)
        if evaluate_policy(model, env, 10, warn=False)[0] >= SOLVED:
            break
    return seconds


if __name__ == "__main__":
    library, name, *seed = sys.argv[1:]
    print(rate(library, CASES[name]) if name in CASES else seconds_to_solve(library, int(*seed)))
