"""The measurements of the speed benchmarks. Each runs in the Python that has its library."""

import sys
import time
import timeit
from collections.abc import Callable

import numpy as np

ROWS, CALLS = 100_000, 5000
UPDATES = {"bc": 3000, "td3bc": 2000, "iql": 2000, "cql": 200}
rng = np.random.default_rng(0)
OBSERVATIONS = rng.normal(size=(ROWS, 17)).astype(np.float32)
ACTIONS = np.tanh(OBSERVATIONS[:, :6] + rng.normal(0, 0.3, (ROWS, 6))).astype(np.float32)
REWARDS = OBSERVATIONS[:, 0] - (ACTIONS**2).mean(1)
ENDS = np.arange(ROWS) % 1000 == 999


def rate(fit: Callable[[int], object], updates: int) -> float:
    """A whole call to train, after a short one that leaves out imports and compilation."""
    fit(20)
    began = time.perf_counter()
    fit(updates)
    return updates / (time.perf_counter() - began)


def microseconds(call: Callable[[], object]) -> float:
    return 1e6 * float(np.median(timeit.repeat(call, number=CALLS, repeat=5))) / CALLS


def d3rlpy_updates(method: str = "bc") -> float:
    import d3rlpy
    import torch

    torch.set_num_threads(2)
    data = d3rlpy.dataset.MDPDataset(OBSERVATIONS, ACTIONS, REWARDS, ENDS)
    scaler = d3rlpy.preprocessing.StandardObservationScaler()
    name = {"bc": "BC", "td3bc": "TD3PlusBC", "iql": "IQL", "cql": "CQL"}[method]
    learner = getattr(d3rlpy.algos, f"{name}Config")(batch_size=256, observation_scaler=scaler).create()
    quiet = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
    return rate(lambda steps: learner.fit(data, n_steps=steps, n_steps_per_epoch=steps, **quiet), UPDATES[method])


def tutee_updates(method: str = "bc") -> float:
    import tutee

    data = tutee.read({"observations": OBSERVATIONS, "actions": ACTIONS, "rewards": REWARDS, "terminals": ENDS})
    critics = {"critic_hidden": [256, 256], "critics": 2, "layer_norm": False, "focus": 0}
    cloner = {"modes": 1, "activation": "relu"}  # as the peer's
    own = {"bc": cloner, "cql": critics | {"action_samples": 10, "warm_up": 0}}.get(method, critics)
    learn, settings = tutee.imitate if method == "bc" else tutee.offline, {"hidden": [256, 256], "minibatch": 256} | own
    return rate(lambda steps: learn(data, algo=method, steps=steps, settings=settings), UPDATES[method])


def sb3_predict() -> float:
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", "Pendulum-v1")
    return microseconds(lambda: model.predict(OBSERVATIONS[0, :3], deterministic=True))


def tutee_act() -> float:
    import tutee

    policy = tutee.train("Pendulum-v1", steps=1)
    return microseconds(lambda: policy.act(OBSERVATIONS[0, :3]))


def write_log(path: str, rows: str) -> None:
    names = [*(f"obs_{index}" for index in range(17)), *(f"action_{index}" for index in range(6)), "reward", "done"]
    cells = np.column_stack([OBSERVATIONS, ACTIONS, REWARDS, ENDS])[: int(rows)]
    np.savetxt(path, cells, "%.7g", ",", header=",".join(names), comments="")


print(globals()[sys.argv[1]](*sys.argv[2:]))
