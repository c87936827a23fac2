"""What every reader of instructions gives."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np


class Reading(NamedTuple):
    """One entry for each objective. All are zero for a text that bears on none."""

    wanted: np.ndarray  # shares that sum to 1, or to 0
    dismissed: np.ndarray  # 1 where the text says that it does not matter


Reader = Callable[[str, Mapping[str, str]], Reading]  # of a text, and each objective's description by its name
