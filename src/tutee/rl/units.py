"""The scales in which an off-policy learner sees observations and rewards, so that no setting depends on them."""

import numpy as np

from tutee.core.spaces import Space
from tutee.core.types import Batch, Tree
from tutee.nets.features import scaling_from_rows

USUAL_REWARD = 0.1  # so that values are about ten at the most


def first_units(policy: Tree) -> Tree:
    return {"scaling": policy["scaling"], "unit": np.float32(1), "updates": np.int32(0)}


def in_units_of(state: Tree, sample: Batch, space: Space | None) -> Tree:
    """With no `space`, the observations keep their scaling. A rare reward counts as 1."""
    sizes = np.abs(sample.reward.astype(float))
    unit = max(np.sqrt(np.mean(sizes**2)) / USUAL_REWARD, sizes.max()) or state["unit"]
    seen = {"observation": scaling_from_rows(space, sample.observation)} if space else {}
    return state | {"unit": np.float32(unit), "scaling": state["scaling"] | seen}
