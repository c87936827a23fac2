"""`read`: anything that holds recorded steps, as one dataset."""

import csv
import importlib
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from tutee.core.errors import InputError, listing
from tutee.core.names import natural_key
from tutee.core.settings import Few, checked
from tutee.data.assemble import assemble
from tutee.data.dataset import Dataset
from tutee.data.formats.arrays import are_steps, as_columns, read_mapping
from tutee.data.formats.minari import minari_folder, minari_root, read_minari
from tutee.data.roles import Names, Selection
from tutee.data.table import Table

# By suffix: the module under `formats` and its function. Each is imported only for a file that needs it.
READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], ("delimited", "read_delimited")),
    **dict.fromkeys([".parquet", ".pq"], ("arrow", "read_parquet")),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], ("json_lines", "read_json")),
    **dict.fromkeys([".hdf5", ".h5"], ("hdf5", "read_hdf5")),
    ".npz": ("arrays", "read_npz"),
}
NOT_DATA = ("metadata.json", "namespace_metadata.json", "run.json", "metrics.jsonl")


def read(
    data: Any,
    *,
    obs: Names = None,
    action: Names = None,
    reward: Names = None,
    episode: Names = None,
    action_type: Literal["discrete", "continuous"] | None = None,
    shrink: int = 1,
) -> Dataset:
    """Read and check a file, a folder, a Minari id, a DataFrame, a dict of arrays, or a list of those.

    `obs`, `action`, `reward` and `episode` name columns where their names are not conventional: a
    list, or comma-separated names and globs. `shrink` keeps every n-th row and column of each image.
    """
    action_type = checked("action_type", action_type, Literal["discrete", "continuous"] | None)
    selection = Selection(obs, action, reward, episode, action_type, checked("shrink", shrink, Few))
    if isinstance(data, Dataset):
        if any(option is not None for option in (obs, action, reward, episode, action_type)) or shrink > 1:
            raise InputError("This dataset has been read already. Choose its columns in the first call to read.")
        return data
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if are_steps(sources):
        sources = [as_columns(sources)]
    if not sources:
        raise InputError("No data was given. Name at least one file.")
    tables = [table for source in sources for table in _tables(source, selection)]
    with _naming(tables[0].source.name if len(tables) == 1 else "One of the files"):
        return assemble(tables, selection)


def _tables(source: Any, selection: Selection) -> list[Table]:
    if isinstance(source, Mapping):
        return [read_mapping(source)]
    if isinstance(source, Dataset):
        raise InputError("Datasets that have been read cannot be joined. Pass their files or frames in one list.")
    if hasattr(source, "columns"):
        return [_reader("arrow", "read_frame")(source)]
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"tutee cannot read a {type(source).__name__}. Pass a path, a DataFrame, or a dict such as "
            "{'observations': ..., 'actions': ...}."
        )
    path = Path(source).expanduser()
    if not path.exists() and not (path := minari_root() / source).exists():
        raise InputError(
            f"{source} does not exist, as a path or as a Minari id in {minari_root()}. Check the name; "
            "a Minari dataset is fetched with: minari download ID"
        )
    if tables := list(_tables_at(path, selection)):
        return tables
    raise InputError(f"{path} holds no data files. tutee reads {listing(READERS)}, and Minari and LeRobot folders.")


def _tables_at(path: Path, selection: Selection) -> Iterator[Table]:
    with _naming(str(path)):
        if folder := minari_folder(path):
            yield read_minari(folder)
        elif (path / "meta" / "info.json").is_file():
            yield _reader("lerobot", "read_lerobot")(path, selection.shrink)
        elif path.is_dir():
            for entry in sorted(path.iterdir(), key=lambda entry: natural_key(entry.name)):
                is_data = entry.suffix.lower() in READERS.keys() - {".txt"} and entry.name not in NOT_DATA
                if not entry.name.startswith((".", "_", "~$")) and (
                    is_data or (entry.is_dir() and not entry.is_symlink())
                ):
                    yield from _tables_at(entry, selection)
        elif path.suffix.lower() in READERS:
            yield _reader(*READERS[path.suffix.lower()])(path)
        else:
            raise InputError(_unsupported(path))


def _reader(module: str, function: str) -> Any:
    return getattr(importlib.import_module(f"tutee.data.formats.{module}"), function)


def _unsupported(path: Path) -> str:
    if path.suffix.lower() == ".npy":
        return (
            f"{path} is a bare array, which does not say what its columns are. In Python, load it with np.load and "
            "pass tutee.read a dict of its parts; docs/data.md has an example."
        )
    pickled = " tutee never unpickles." if path.suffix.lower() in (".pkl", ".pickle", ".pt", ".pth") else ""
    return f"{path} is not a kind of file that tutee reads.{pickled} Save it as one of: {listing(READERS)}."


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """What the format libraries raise on a damaged file, as a message about that file."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error
    except MemoryError as error:
        raise InputError(f"{name} is too large for memory ({error}). Use fewer rows or columns.") from error
    except (
        OSError,
        ValueError,
        KeyError,
        EOFError,
        NotImplementedError,
        zipfile.BadZipFile,
        zlib.error,
        csv.Error,
    ) as error:
        raise InputError(
            f"{name} could not be read: {error}. Check that it is whole, and of the kind its name says."
        ) from error
