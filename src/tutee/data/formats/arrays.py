"""Named arrays: dicts and .npz files, with the keys of D4RL, Stable Baselines or imitation."""

import re
import zipfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tutee.core.errors import InputError
from tutee.core.memory import require_memory
from tutee.core.names import ACTION_STEM, OBSERVATION_STEM, simplified
from tutee.data.dataset import Source
from tutee.data.table import Column, Table, array_column, episode_columns, flattened, loaded_size


def are_steps(items: list[Any]) -> bool:
    """Whether a list of dicts has one for each step, not one for each episode."""
    if not all(isinstance(item, Mapping) for item in items) or len(items) < 2:
        return False
    first = {simplified(name): _as_array(value).shape for name, value in flattened(dict(items[0])).items()}
    actions = [shape for name, shape in first.items() if re.match(ACTION_STEM, name)]
    seen = [shape for name, shape in first.items() if re.match(OBSERVATION_STEM, name)] or list(first.values())
    if not all(actions) or not all(seen):  # a single number
        return True
    # Only vectors: a step's have singular names, and are short beside the number of steps.
    is_short = all(len(shape) == 1 and shape[0] < len(items) for shape in seen + actions)
    return is_short and not first.keys() & {"observations", "states", "actions", "acts"}


def as_columns(steps: list[Any]) -> dict[Any, list[Any]]:
    """A dict for each step as a list for each key."""
    return {key: [step.get(key) for step in steps] for key in steps[0]}


def read_mapping(mapping: Mapping[Any, Any], name: str = "the arrays") -> Table:
    table = Table(Source(name), "arrays", {})
    whole = (value for value in mapping.values() if isinstance(value, list) or getattr(value, "ndim", 0) > 0)
    steps = max(map(len, whole), default=0)
    for key, value in flattened({key: _by_column(value, steps) for key, value in mapping.items()}).items():
        if hasattr(value, "columns"):
            table.element_names[key] = tuple(map(str, value.columns))
        if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
            value = np.ma.filled(value.astype(float), np.nan)
        if isinstance(value, np.ndarray) and value.ndim:
            table.columns[key] = array_column(np.asarray(value))
        elif hasattr(value, "__len__") and not isinstance(value, str | np.ndarray):
            table.columns[key] = Column(0, partial(_as_array, value))
    return _recognised(table)


def _by_column(value: Any, steps: int) -> Any:
    """Python's ways to hold one value for each step, as a list or a dict of lists. A tuple of columns stays."""
    if (
        isinstance(value, Mapping)
        and value
        and all(str(key).isdigit() and not _is_column(item, steps) for key, item in value.items())
    ):
        value = list(value.values())  # DataFrame.to_dict() and to_json()
    if isinstance(value, tuple) and (len(value) == steps or not all(_is_column(part, steps) for part in value)):
        value = list(value)  # zip(*rows)
    if isinstance(value, list) and value and all(isinstance(item, Mapping) for item in value):
        return {key: _by_column(column, steps) for key, column in as_columns(value).items()}
    return value


def _is_column(part: Any, steps: int) -> bool:
    return isinstance(part, np.ndarray) and part.ndim > 0 and steps > 0 and len(part) - steps in (-1, 0, 1)


def _as_array(cells: Any) -> np.ndarray:
    """Rows of unequal size stay objects, so that the odd one can be named."""
    try:
        return np.asarray(cells)
    except ValueError:
        return np.fromiter(cells, object)


def read_npz(path: Path) -> Table:
    """Sizes come from the arrays' headers, so a small file that declares a huge array is never inflated."""
    columns = {}
    with zipfile.ZipFile(path) as archive:
        for member in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(member) as file:
                first_version = np.lib.format.read_magic(file) == (1, 0)
                read = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
                shape, _, dtype = read(file)
            if shape or dtype.hasobject:
                name = member.removesuffix(".npy")
                columns[name.replace("/", ".")] = Column(loaded_size(shape, dtype), partial(_load, path, name, dtype))
    return _recognised(Table(Source(str(path)), "npz", columns))


def _load(path: Path, name: str, dtype: np.dtype) -> np.ndarray:
    if dtype.hasobject:
        raise InputError(
            f"{path}: {name} holds pickled objects, and tutee never unpickles. Save it as one plain array, "
            "joining episodes with np.concatenate."
        )
    with np.load(path, allow_pickle=False) as archive:
        return archive[name]


def _recognised(table: Table) -> Table:
    if {"obs", "acts", "indices", "terminal"} <= table.columns.keys():
        return _from_imitation(table)
    if "episode_starts" in table.columns:
        table.format = "stable-baselines"
    elif table.format == "npz" and {"observations", "actions", "terminals"} <= table.columns.keys():
        table.format = "d4rl"
    return table


def _from_imitation(table: Table) -> Table:
    """`indices` cuts the actions; each episode has one more observation, and one `terminal` flag."""
    keys = [key for key in ("obs", "acts", "rews", "indices", "terminal") if key in table.columns]
    require_memory(sum(table.columns[key].size for key in keys), table.source.name)
    arrays: dict[str, Any] = {key: table.columns[key].load() for key in keys}
    cuts = arrays["indices"].astype(int)
    pieces = {"observations": np.split(arrays["obs"], cuts + np.arange(1, len(cuts) + 1))}
    pieces |= {
        new: np.split(arrays[old], cuts) for old, new in (("acts", "actions"), ("rews", "rewards")) if old in arrays
    }
    flags = zip(pieces["actions"], arrays["terminal"], strict=True)
    pieces["done"] = [(np.arange(len(actions)) == len(actions) - 1) & bool(flag) for actions, flag in flags]
    episodes = {f"episode {i}": {key: parts[i] for key, parts in pieces.items()} for i in range(len(cuts) + 1)}
    return Table(table.source, "imitation", episode_columns(table.source.name, episodes, final_row=True))
