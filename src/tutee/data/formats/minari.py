"""Minari datasets, through Minari's own storage classes."""

import json
import os
import warnings
from pathlib import Path

import numpy as np

from tutee.core.errors import InputError
from tutee.core.memory import require_memory
from tutee.core.spaces import Group, Space, row_dtype, width
from tutee.data.dataset import Source
from tutee.data.table import Table, episode_columns, flattened


def minari_root() -> Path:
    return Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")


def minari_folder(path: Path) -> Path | None:
    """The `data` folder of the dataset that `path` is, or is the main file of."""
    for folder in (path / "data", path.parent if path.name == "main_data.hdf5" else path):
        metadata = folder / "metadata.json"
        if (folder / "main_data.hdf5").is_file() or (metadata.is_file() and (folder / "0").is_dir()):
            return folder
    return None


def read_minari(folder: Path) -> Table:
    import h5py
    from minari.dataset.minari_storage import MinariStorage

    from tutee.core.gym_spaces import from_gymnasium
    from tutee.data.formats.hdf5 import arrays_in, read_hdf5

    name, main, described = str(folder.parent), folder / "main_data.hdf5", folder / "metadata.json"
    metadata = json.loads(described.read_bytes()) if described.is_file() else {}
    # Without stored spaces Minari would import and run whatever the file names as its environment.
    if not {"observation_space", "action_space", "data_format"} <= metadata.keys():
        if not main.is_file():
            raise InputError(f"{name} does not store its spaces. Save it again with a current Minari.")
        return read_hdf5(main)
    if main.is_file():
        with h5py.File(main, "r") as file:
            require_memory(sum(array.nbytes for array in arrays_in(file).values()), name)
    with warnings.catch_warnings(action="ignore"):
        storage = MinariStorage.read(folder)
    spaces = from_gymnasium(storage.observation_space), from_gymnasium(storage.action_space)
    require_memory(2 * storage.total_steps * width(spaces[0]) * row_dtype(spaces[0]).itemsize, name)
    keys = [
        *_keys("observations", spaces[0]),
        *_keys("actions", spaces[1]),
        "rewards",
        "terminations",
        "truncations",
    ]
    episodes = {}
    for episode in storage.get_episodes(range(storage.total_episodes)):
        arrays = flattened(episode)
        episodes[f"episode_{episode['id']}"] = {key: np.asarray(arrays[key]) for key in keys}
    return Table(Source(name), "minari", episode_columns(name, episodes, final_row=True), spaces)


def _keys(head: str, space: Space) -> list[str]:
    """The stored arrays of a space, in the order of its rows."""
    if not isinstance(space, Group) or space.form == "array":
        return [head]
    return [key for name, part in zip(space.keys, space.parts, strict=True) for key in _keys(f"{head}.{name}", part)]
