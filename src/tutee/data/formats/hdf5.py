"""HDF5 files as D4RL, d3rlpy, robomimic and Minari lay them out."""

import re
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tutee.core.errors import InputError
from tutee.core.memory import require_memory
from tutee.core.names import natural_key
from tutee.data.dataset import Source
from tutee.data.table import Column, Table, array_column, episode_columns

_ROBOMIMIC_KEYS = {
    "obs": "observations",
    "next_obs": "next_observations",
    "actions": "actions",
    "rewards": "rewards",
    "dones": "done",
}
_EPISODE_KEYS = _ROBOMIMIC_KEYS | {
    key: key for key in ("observations", "next_observations", "terminations", "truncations", "terminals", "timeouts")
}


def read_hdf5(path: Path) -> Table:
    file, name = h5py.File(path, "r"), str(path)  # it closes when its last column is dropped
    if "num_episodes" in file and "columns" in file:
        return Table(Source(name), "d3rlpy", _d3rlpy_columns(file, name))
    if isinstance(file.get("data"), h5py.Group) and (demos := _groups(file["data"], "demo")):
        episodes = {label: _renamed(arrays_in(group), _ROBOMIMIC_KEYS) for label, group in demos.items()}
        if not any(key.startswith("observations") for key in next(iter(episodes.values()))):
            raise InputError(f"{name} is a raw recording with no obs. Run robomimic's dataset_states_to_obs.py first.")
        table = Table(Source(name), "robomimic", episode_columns(name, episodes, final_row=False))
        table.repeats_flags = True
        return table
    if groups := _groups(file, "episode"):
        episodes = {label: _renamed(arrays_in(group), _EPISODE_KEYS) for label, group in groups.items()}
        first = next(iter(episodes.values()))
        format = "minari" if "terminations" in first else "hdf5"
        final_row = format == "minari" or len({len(array) for array in first.values()}) > 1
        return Table(Source(name), format, episode_columns(name, episodes, final_row))
    columns = {key: array_column(array) for key, array in arrays_in(file).items()}
    if "discrete_action" not in file:
        return Table(Source(name), "d4rl", columns)
    if file["discrete_action"][()]:
        columns["actions"] = Column(columns["actions"].size, lambda: file["actions"][:].astype(np.int64))
    return Table(Source(name), "d3rlpy", columns, repeats_flags=True)


def arrays_in(group: h5py.Group) -> dict[str, Any]:
    """Every array below a group, unread, by dotted name."""
    found = {}

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            if item.external or item.is_virtual:
                raise InputError(
                    f"{group.file.filename}: {name} points into another file. Save its values in this one."
                )
            found[name.replace("_index_", "").replace("/", ".")] = item

    group.visititems(visit)
    return found


def _groups(parent: h5py.Group, prefix: str) -> dict[str, h5py.Group]:
    names = sorted((name for name in parent if re.fullmatch(rf"{prefix}_\d+", name)), key=natural_key)
    return {name: parent[name] for name in names if isinstance(parent[name], h5py.Group)}


def _renamed(arrays: dict[str, Any], heads: dict[str, str]) -> dict[str, Any]:
    parts = {name: name.partition(".") for name in arrays}
    return {heads[head] + dot + rest: arrays[name] for name, (head, dot, rest) in parts.items() if head in heads}


def _d3rlpy_columns(file: h5py.File, name: str) -> dict[str, Column]:
    """Version 2 names its arrays `<key>_<episode>`, or `<key>_<episode>_<part>` for tuples."""
    episodes: dict[str, dict[str, Any]] = {}
    for key, array in sorted(arrays_in(file).items(), key=lambda pair: natural_key(pair[0])):
        if match := re.fullmatch(r"(observations|actions|rewards)_(\d+)(?:_(\d+))?", key):
            episodes.setdefault(match[2], {})[match[1] + (f".{match[3]}" if match[3] else "")] = array
    require_memory(sum(episode["actions"].nbytes for episode in episodes.values()), name)
    for number, episode in episodes.items():
        episode["terminated"] = np.zeros(len(episode["actions"]), bool)
        episode["terminated"][-1:] = file[f"terminated_{number}"][()]
    columns = episode_columns(name, {f"episode {number}": one for number, one in episodes.items()}, final_row=False)
    actions: Any = columns["actions"].load()
    discrete = actions.shape[1:] == (1,) and (actions == np.round(actions)).all()  # d3rlpy's own rule
    return columns | {"actions": array_column(actions.astype(np.int64) if discrete else actions)}
