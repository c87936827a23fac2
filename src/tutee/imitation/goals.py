"""Demonstrations that each have a goal of their own, and so show few of the goals that the policy will meet.

A reward that sees the goal, or the pose that it calls for, pays for the few that were shown. It must go by what the
episodes share instead, such as the offset from the goal.
"""

import numpy as np

from tutee.core.spaces import holds_image, real_columns
from tutee.core.types import Tree
from tutee.data.dataset import Dataset
from tutee.maths.moments import column_moments

TRUSTED_EPISODES = 64  # with this many, a goal is shrunk by only √2
MOST_EPISODES = 512  # beyond them no column would shrink by 1%
SHARPNESS = 3  # spares the columns that differ between episodes only a little
SHORTEST_EPISODE = 5  # rows; in fewer, any slow column looks like a goal


def goal_doubt(data: Dataset) -> tuple[float, ...]:
    """By how much to shrink each standardised observation column. Empty if no column is a goal.

    A goal is a number that holds through each episode, and is new in most.
    """
    rows, space, starts = data.observations, data.observation_space, data.starts
    if holds_image(space) or data.episodes > MOST_EPISODES or np.median(data.lengths) < SHORTEST_EPISODE:
        return ()
    held = (np.minimum.reduceat(rows, starts) == np.maximum.reduceat(rows, starts)).all(0) & real_columns(space)
    if len(np.unique(rows[starts][:, held], axis=0)) <= max(1, data.episodes / 2):
        return ()
    mean, deviation = column_moments(rows)
    means = np.add.reduceat(rows, starts, dtype=float) / data.lengths[:, None]
    varies = real_columns(space) & (rows != rows[0]).any(0)
    between = np.average((means - mean) ** 2, 0, data.lengths) / np.where(varies, deviation**2, np.inf)
    doubt = np.sqrt(1 + (TRUSTED_EPISODES / data.episodes) ** 2 * between**SHARPNESS)
    return tuple(np.where(varies, doubt / doubt[varies].min(), 1).tolist())


def doubted(scaling: Tree, doubt: tuple[float, ...]) -> Tree:
    """A policy's scaling, as the reward and the checks use it."""
    own = scaling["observation"]
    return scaling | {"observation": own | {"scale": own["scale"] * np.array(doubt or 1, np.float32)}}
