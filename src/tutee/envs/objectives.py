"""Rewards that are vectors, as in MO-Gymnasium.

Inside tutee such a reward is a row of the objectives, followed by the `SIGNALS` from the step's info.
"""

from typing import Any

import numpy as np

from tutee.core.weights import named_objectives

# A reward that no weight changes, and two measures of an episode. Those are NaN where a task has none.
SIGNALS = {"task_reward": 0.0, "success": np.nan, "spl": np.nan}
_MO_GYMNASIUM = {  # which leaves its objectives unnamed
    "deep-sea-treasure": ["treasure: Find the most valuable treasure.", "time: Finish in as few steps as possible."],
    "fruit-tree": [
        f"{name}: Pick a fruit that is rich in {name}."
        for name in ("protein", "carbs", "fats", "vitamins", "minerals", "water")
    ],
    "minecart": ["ore_1: Sell the first ore.", "ore_2: Sell the second ore.", "fuel: Use as little fuel as possible."],
}


def declared_objectives(env: Any) -> dict[str, str]:
    """Each one's description by its name, or nothing for an environment that has no vector `reward_space`."""
    if not hasattr(env, "has_wrapper_attr"):  # a vector environment
        space, names = (getattr(env.unwrapped, name, None) for name in ("reward_space", "objectives"))
    else:
        space, names = (
            env.has_wrapper_attr(name) and env.get_wrapper_attr(name) for name in ("reward_space", "objectives")
        )
    count = int(np.prod(getattr(space, "shape", ())))
    names = names or _MO_GYMNASIUM.get(str(getattr(env.spec, "id", "")).rpartition("-v")[0])
    return named_objectives(names or [f"objective_{index}" for index in range(count)], count) if count > 1 else {}


def pays_a_vector(env: Any) -> bool:
    """Found by taking a step: a wrapper that sums the objectives leaves `reward_space` as it was."""
    env.reset(seed=0)
    env.action_space.seed(0)
    return np.size(env.step(env.action_space.sample())[1]) > getattr(env, "num_envs", 1)


def with_signals(reward: Any, info: dict[str, Any]) -> np.ndarray:
    """For a batch of copies."""
    reward = np.asarray(reward, float)
    signals = [np.broadcast_to(info.get(name, absent), reward.shape[:-1]) for name, absent in SIGNALS.items()]
    return np.concatenate([reward, np.stack(signals, -1)], axis=-1)


def utility(rewards: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted objectives and the task's own reward, from such rows."""
    count = weights.shape[-1]
    return (rewards[..., :count] * weights).sum(-1) + rewards[..., count]
