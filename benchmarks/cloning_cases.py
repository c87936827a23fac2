"""The measurements of cloning_speed.py. Each runs in the Python that has its library."""

import sys
import time
import timeit
from collections.abc import Callable

import numpy as np

ROWS, UPDATES, CALLS = 100_000, 3000, 5000
rng = np.random.default_rng(0)
OBSERVATIONS = rng.normal(size=(ROWS, 17)).astype(np.float32)
ACTIONS = np.tanh(OBSERVATIONS[:, :6] + rng.normal(0, 0.3, (ROWS, 6))).astype(np.float32)
ENDS = np.arange(ROWS) % 1000 == 999


def rate(fit: Callable[[int], object]) -> float:
    """A whole call to train, after a short one that leaves out imports and compilation."""
    fit(100)
    began = time.perf_counter()
    fit(UPDATES)
    return UPDATES / (time.perf_counter() - began)


def microseconds(call: Callable[[], object]) -> float:
    return 1e6 * float(np.median(timeit.repeat(call, number=CALLS, repeat=5))) / CALLS


def d3rlpy_updates() -> float:
    import d3rlpy
    import torch

    torch.set_num_threads(2)
    data = d3rlpy.dataset.MDPDataset(OBSERVATIONS, ACTIONS, np.zeros(ROWS), ENDS)
    scaler = d3rlpy.preprocessing.StandardObservationScaler()
    learner = d3rlpy.algos.BCConfig(batch_size=256, observation_scaler=scaler).create()
    quiet = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
    return rate(lambda steps: learner.fit(data, n_steps=steps, n_steps_per_epoch=steps, **quiet))


def tutee_updates() -> float:
    import tutee

    data = tutee.read({"observations": OBSERVATIONS, "actions": ACTIONS, "terminals": ENDS})
    settings = {"hidden": [256, 256], "minibatch": 256, "modes": 1}
    return rate(lambda steps: tutee.imitate(data, steps=steps, settings=settings))


def sb3_predict() -> float:
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", "Pendulum-v1")
    return microseconds(lambda: model.predict(OBSERVATIONS[0, :3], deterministic=True))


def tutee_act() -> float:
    import tutee

    policy = tutee.train("Pendulum-v1", steps=1)
    return microseconds(lambda: policy.act(OBSERVATIONS[0, :3]))


print(globals()[sys.argv[1]]())
