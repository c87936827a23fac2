"""Datasets as files that other tools open: npz and HDF5 with D4RL's keys, Parquet, CSV and Minari."""

import importlib.metadata
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tutee.core.errors import InputError, TuteeError, listing
from tutee.core.files import refuse_existing, staged
from tutee.core.rows import from_rows
from tutee.core.spaces import Space, holds_image
from tutee.data.dataset import Dataset
from tutee.data.formats.minari import minari_root
from tutee.data.table import flattened

Writer = Callable[[Dataset, Path, Any], None]  # the last argument is a Gymnasium environment


def writer_for(path: Path, observation_space: Space, objectives: int) -> Callable[[Dataset, Any], None]:
    """Checks the destination now, so that no recording is made only to be lost."""
    refuse_existing(path)
    is_minari = re.fullmatch(r"[-\w]+-v\d+", path.name) or not path.suffix
    write = _minari(path) if is_minari else WRITERS.get(path.suffix.lower())
    if write is None:
        raise InputError(f"tutee cannot write {path}. Use {listing(WRITERS)}, or a folder like name-v0 for Minari.")
    if path.suffix.lower() == ".csv" and holds_image(observation_space):
        raise InputError("CSV cannot hold images. Record to .npz, .parquet or Minari.")

    if is_minari and objectives:
        raise InputError(f"Minari holds one reward, and this task has {objectives}. Record to .npz, .parquet or .csv.")

    def finish(data: Dataset, env: Any) -> None:
        try:
            with staged(path) as draft:
                write(data, draft, env)
        except OSError as error:
            raise TuteeError(f"Could not write {path}: {error}.") from error

    return finish


def _values(data: Dataset) -> dict[str, Any]:
    """The arrays in the user's shapes and types, under D4RL's keys."""
    assert data.next_observations is not None
    each = data.objective_rewards
    return {
        "observations": from_rows(data.observation_space, data.observations, clip=False),
        "actions": from_rows(data.action_space, data.actions),
        "rewards": data.rewards if each is None else dict(zip(data.objectives, each.T, strict=True)),
        "next_observations": from_rows(data.observation_space, data.next_observations, clip=False),
        "terminals": data.terminated,
        "timeouts": data.truncated,
    }


def _npz(data: Dataset, path: Path, env: Any) -> None:
    with path.open("wb") as file:
        np.savez(file, **flattened(_values(data)))


def _hdf5(data: Dataset, path: Path, env: Any) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        for name, array in flattened(_values(data)).items():
            file[name.replace(".", "/")] = array


def _arrow(data: Dataset) -> Any:
    """A column for each number; images and other arrays of several axes stay whole."""
    import pyarrow as pa

    columns = {"episode": data.episode_of(np.arange(len(data))), "step": data.ages}
    keys = ("observation", "action", "reward", "next_observation", "terminated", "truncated")
    for name, array in flattened(dict(zip(keys, _values(data).values(), strict=True))).items():
        if array.ndim > 2 and array.size > 64 * len(array):
            columns[name] = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ascontiguousarray(array))
        elif array.ndim > 1:
            columns |= {f"{name}_{index}": column for index, column in enumerate(array.reshape(len(array), -1).T)}
        else:
            columns[name] = array
    return pa.table(columns)


def _parquet(data: Dataset, path: Path, env: Any) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(_arrow(data), path)


def _csv(data: Dataset, path: Path, env: Any) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    table = _arrow(data)
    for index, name in enumerate(table.column_names):
        if name.startswith("action") and pa.types.is_floating(table[name].type):
            # Arrow writes 1.0 as 1, and actions that are all whole would be read back as choices.
            table = table.set_column(
                index, name, pc.replace_substring_regex(table[name].cast("string"), r"^(-?\d+)$", r"\1.0")
            )
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def _minari(target: Path) -> Writer:
    inside = target.resolve().is_relative_to(minari_root().resolve())
    name = target.resolve().relative_to(minari_root().resolve()).as_posix() if inside else target.name
    dataset_id = name if re.search(r"-v\d+$", name) else re.sub(r"[^-\w]", "_", target.name) + "-v0"

    def write(data: Dataset, path: Path, env: Any) -> None:
        from minari.data_collector import EpisodeBuffer
        from minari.dataset.minari_storage import MinariStorage

        def episode(start: int, stop: int) -> EpisodeBuffer:
            rows = np.concatenate([data.observations[start:stop], np.asarray(data.next_observations)[stop - 1 : stop]])
            return EpisodeBuffer(
                observations=from_rows(data.observation_space, rows, clip=False),
                actions=from_rows(data.action_space, data.actions[start:stop]),
                rewards=np.asarray(data.rewards)[start:stop].tolist(),
                terminations=data.terminated[start:stop].tolist(),
                truncations=data.truncated[start:stop].tolist(),
            )

        path.mkdir()
        with warnings.catch_warnings(action="ignore"):
            storage = MinariStorage.new(path / "data", *env, jpeg_encoding=False)
        storage.update_metadata({"dataset_id": dataset_id, "minari_version": importlib.metadata.version("minari")})
        storage.update_episodes(map(episode, data.starts, data.ends + 1))

    return write


WRITERS: dict[str, Writer] = {".npz": _npz, ".hdf5": _hdf5, ".h5": _hdf5, ".parquet": _parquet, ".csv": _csv}
