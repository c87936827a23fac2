"""One of morl-baselines' methods for ten minutes, scored on the way with the clock stopped.

usage: fronts_peer.py ENV GPI-LS|PCN, in its venv.
"""

import contextlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import mo_gymnasium
import numpy as np
from fronts import DISCOUNTS, share_of_exact
from morl_baselines.multi_policy.gpi_ls_jax.gpi_ls_jax import GPILS
from morl_baselines.multi_policy.pcn.pcn import PCN

(env_id, method), curve = sys.argv[1:], []
env, discount = mo_gymnasium.make(env_id), DISCOUNTS[env_id]
count = env.unwrapped.reward_dim
CHECKS = [5, 10, 20] * (method == "PCN") + [30, 75, 150, 300, 600]  # GPI-LS makes 50 steps a second


class Timed:
    origin = time.perf_counter()

    def update(self, *arguments: Any) -> Any:
        result = super().update(*arguments)
        if (seconds := time.perf_counter() - self.origin) >= CHECKS[len(curve)]:
            share = share_of_exact(self.actor_for, env_id)
            curve.append({"seconds": seconds, "steps": self.global_step, "share": share})
            print(curve[-1], file=sys.stderr)
            self.origin = time.perf_counter() - seconds
            if len(curve) == len(CHECKS) or share > 0.999:
                raise TimeoutError
        return result


class TimedGPILS(Timed, GPILS):
    def __init__(self) -> None:
        """Its published exploration and target settings, cut to the few thousand steps that ten minutes allow."""
        exploration = {"initial_epsilon": 1.0, "final_epsilon": 0.05, "epsilon_decay_steps": 5000}
        super().__init__(
            env, gamma=discount, gradient_updates=1, target_net_update_freq=200, log=False, seed=0, **exploration
        )

    def run(self) -> None:
        self.train(10**7, mo_gymnasium.make(env_id), np.zeros(count), timesteps_per_iter=2000, checkpoints=False)

    def actor_for(self, weights: np.ndarray) -> Callable:
        return lambda seen, _: self.eval(seen, np.float32(weights))


class TimedPCN(Timed, PCN):
    """With the settings of its minecart example. Fruit-tree's 64 best returns need a larger buffer."""

    most = np.float32([1.5, 1.5, 0] if env_id == "minecart-v0" else [100] * count)

    def __init__(self) -> None:
        scaling = [1, 1, 0.1, 0.1] if env_id == "minecart-v0" else [0.1] * (count + 1)
        super().__init__(env, np.array(scaling), gamma=discount, log=False, seed=0)

    def run(self) -> None:
        # So many steps that it never pauses to save and score itself.
        self.train(10**12, env, np.zeros(count), max_return=self.most, max_buffer_size=200 if count > 3 else 50)

    def actor_for(self, weights: np.ndarray) -> Callable:
        """It is asked for the best return that it has seen, under these weights."""
        episode = max((entry[2] for entry in self.experience_replay), key=lambda steps: weights @ steps[0].reward)
        self.set_desired_return_and_horizon(episode[0].reward, len(episode) + 1)

        def act(seen: np.ndarray, reward: np.ndarray) -> int:
            rest = np.minimum(self.desired_return - reward, self.most)
            self.set_desired_return_and_horizon(rest, max(self.desired_horizon - 1, 1))
            return self.eval(seen)

        return act


with contextlib.suppress(TimeoutError), contextlib.redirect_stdout(sys.stderr):
    {"GPI-LS": TimedGPILS, "PCN": TimedPCN}[method]().run()
print(json.dumps(curve))
