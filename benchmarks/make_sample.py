"""Train a policy on Acrobot's reward and record the thinned demonstrations that `tutee demo` imitates."""

from pathlib import Path

import numpy as np

import tutee

SAMPLE = Path(__file__).parents[1] / "src" / "tutee" / "samples" / "acrobot.npz"
EPISODES, STRIDE = 4, 5

teacher = tutee.train("Acrobot-v1", steps=400_000)
data = tutee.record(teacher, episodes=EPISODES, seed=1)
# Counting back from each episode's end keeps its terminal row.
kept = (np.repeat(data.ends, data.lengths) - np.arange(len(data))) % STRIDE == 0
np.savez_compressed(
    SAMPLE,
    observations=data.observations[kept],
    actions=data.actions[kept, 0].astype(int),
    next_observations=data.next_observations[kept],
    terminals=data.terminated[kept],
    timeouts=data.truncated[kept],
    demonstrator_return=tutee.evaluate(teacher, episodes=200, seed=2)["mean_return"],
)
