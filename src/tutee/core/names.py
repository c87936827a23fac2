"""Column names and labels, as people vary them."""

import re
import unicodedata

OBSERVATION_STEM = "(observations?|obs|states?)"
ACTION_STEM = "(actions?|acts?)"


def folded(text: str) -> str:
    """The same for every way to type one label: case, outer spaces, and forms of one character."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def simplified(name: str) -> str:
    """`Next Obs[3]` and `nextObs.3` as `next_obs_3`."""
    return re.sub(r"[\W_]+", "_", folded(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", name))).strip("_")


def without_stem(name: str) -> str:
    """`observation.pos_0` as `pos_0`."""
    return re.sub(rf"^({OBSERVATION_STEM}|{ACTION_STEM})(_|(?=\d)|$)", "", simplified(name))


def natural_key(text: str) -> list[tuple[int, str]]:
    """Sorts demo_2 before demo_10."""
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if part.isdigit() else (0, part) for part in re.split(r"(\d+)", text)
    ]
