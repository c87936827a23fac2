"""`demo`: the main job on the demonstrations that come with the package."""

import os
from importlib.resources import as_file, files
from typing import Any

import numpy as np

from tutee.runs.evaluation import evaluate
from tutee.runs.training import imitate

ENV = "Acrobot-v1"
EPISODES = 50
# The base install steps this task in plain Python, so it is checked sooner than a robot would be.
SETTINGS = {"check_every": 16_384, "max_steps": 163_840}


def demo(out: str | os.PathLike[str] | None = None, *, seed: int = 0, progress: bool = True) -> dict[str, Any]:
    """Imitate a few recorded episodes by GAIL, and score the result beside their demonstrator."""
    with as_file(files("tutee") / "samples" / "acrobot.npz") as path:
        policy = imitate(path, ENV, out=out, seed=seed, settings=SETTINGS, progress=progress)
        with np.load(path) as sample:
            demonstrator, demonstrated = float(sample["demonstrator_return"]), len(sample["actions"])
    score = evaluate(policy, episodes=EPISODES, seed=seed)
    return {
        "env": ENV,
        "demonstrated_steps": demonstrated,
        "steps": policy.steps,
        "seconds": policy.seconds,
        "mean_return": score["mean_return"],
        "interval": score["interval"],
        "demonstrator_return": demonstrator,
    }
