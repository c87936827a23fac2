"""How far a policy's episodes are from the demonstrations, without any reward."""

import numpy as np

from tutee.core.types import Tree
from tutee.data.dataset import Dataset
from tutee.imitation.endings import Endings
from tutee.maths.distance import energy_distance, pairwise
from tutee.nets.features import features

MOST_ROWS, MOST_CELLS = 2048, 1 << 22
STRAYING_WEIGHT, ENDING_WEIGHT = 0.25, 0.5


def distance(data: Dataset, endings: Endings, scaling: Tree, visited: np.ndarray, terminated: np.ndarray) -> float:
    """Three terms, over standardised observations; each sees a fault that the others miss.

    The energy distance sees a shifted gait or a missing phase. The distance to the nearest
    demonstrated row sees rare strays, such as a robot on its back. The last sees episodes that end
    when the demonstrator's usually go on, or the reverse.
    """
    count = max(64, min(MOST_ROWS, MOST_CELLS // visited.shape[1]))
    rng = np.random.default_rng(0)  # every check is compared with the same demonstrated rows
    shown, seen = (
        features(
            data.observation_space, scaling, rows[rng.choice(len(rows), min(count, len(rows)), replace=False)], None
        )
        for rows in (data.observations, visited)
    )
    surplus = (terminated.sum() - endings.rate * len(visited)) / len(terminated)
    wrong_endings = max(0.0, -surplus if endings.usual else surplus)
    straying = pairwise(seen, shown).min(1).mean()
    return float(energy_distance(seen, shown) + STRAYING_WEIGHT * straying + ENDING_WEIGHT * wrong_endings)
