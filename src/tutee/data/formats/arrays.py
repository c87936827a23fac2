"""Named arrays: dicts and .npz files, with the keys of D4RL, Stable Baselines or imitation."""

import zipfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tutee.core.errors import InputError
from tutee.core.memory import require_memory
from tutee.data.dataset import Source
from tutee.data.table import Column, Table, array_column, episode_columns, flattened, loaded_size


def read_mapping(mapping: Mapping[str, Any]) -> Table:
    columns = {}
    for name, value in flattened(dict(mapping)).items():
        if isinstance(value, np.ndarray) and value.ndim:
            columns[name] = array_column(value)
        elif hasattr(value, "__len__") and not isinstance(value, str | np.ndarray):
            columns[name] = Column(0, partial(_as_array, value))
    return _recognised(Table(Source("the arrays"), "arrays", columns))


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
