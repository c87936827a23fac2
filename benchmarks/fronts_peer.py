"""morl-baselines' GPI-LS (its JAX version) for ten minutes, scored on the way with the clock stopped. In its venv."""

import contextlib
import json
import sys
import time

import mo_gymnasium
import numpy as np
from fronts import DISCOUNTS, share_of_exact
from morl_baselines.multi_policy.gpi_ls_jax.gpi_ls_jax import GPILS

CHECKS = [30, 75, 150, 300, 600]
env_id, curve = sys.argv[1], []


class Timed(GPILS):
    origin = time.perf_counter()

    def update(self, weight: np.ndarray) -> None:
        super().update(weight)
        if (seconds := time.perf_counter() - self.origin) >= CHECKS[len(curve)]:
            share = share_of_exact(lambda weights: lambda seen: self.eval(seen, np.float32(weights)), env_id)
            curve.append({"seconds": seconds, "steps": self.global_step, "share": share})
            print(curve[-1], file=sys.stderr)
            self.origin = time.perf_counter() - seconds
            if len(curve) == len(CHECKS) or share > 0.999:
                raise TimeoutError


# Its published exploration and target settings, cut to the few thousand steps that ten minutes allow.
settings = {"initial_epsilon": 1.0, "final_epsilon": 0.05, "epsilon_decay_steps": 5000, "target_net_update_freq": 200}
env = mo_gymnasium.make(env_id)
agent = Timed(env, gamma=DISCOUNTS[env_id], gradient_updates=1, log=False, seed=0, **settings)
with contextlib.suppress(TimeoutError), contextlib.redirect_stdout(sys.stderr):
    agent.train(
        10**7, mo_gymnasium.make(env_id), np.zeros(agent.reward_dim), timesteps_per_iter=2000, checkpoints=False
    )
print(json.dumps(curve))
