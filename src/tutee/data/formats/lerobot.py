"""LeRobot datasets, versions 2 and 3."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tutee.core.errors import InputError, listing, require
from tutee.core.memory import require_memory
from tutee.core.names import natural_key
from tutee.data.dataset import Source
from tutee.data.formats.arrow import arrow_table
from tutee.data.table import Column, Table


def read_lerobot(folder: Path, shrink: int) -> Table:
    """Rows are placed by their own `episode_index`, since converted metadata can name the wrong file."""
    info = json.loads((folder / "meta" / "info.json").read_bytes())
    rows = _joined(folder / "data")
    table = arrow_table(rows, Source(str(folder)), "lerobot", folder)
    table.repeats_flags = True
    for key, feature in info["features"].items():
        names = feature.get("names")
        names = next(iter(names.values()), None) if isinstance(names, dict) else names
        if names and feature["shape"] == [len(names)]:
            table.element_names[key] = tuple(map(str, names))
    cameras = [key for key, feature in info["features"].items() if feature["dtype"] == "video"]
    for camera in cameras:
        size = len(rows) * int(np.prod(info["features"][camera]["shape"])) // shrink**2
        table.columns[camera] = Column(size, partial(_frames, folder, info, rows, camera, shrink))
    if cameras:
        table.optional = frozenset(cameras)
    if info.get("total_frames", len(rows)) != len(rows):
        table.warnings.append(
            f"{folder} lists {info['total_frames']:,} frames but holds {len(rows):,}. Check that it was copied whole."
        )
    return table


def _joined(folder: Path) -> pa.Table:
    paths = sorted(folder.rglob("*.parquet"), key=lambda path: natural_key(str(path)))
    if not paths:
        raise InputError(f"{folder} holds no Parquet files. Check that the dataset was copied whole.")
    files = [pq.read_metadata(path) for path in paths]
    groups = [file.row_group(index) for file in files for index in range(file.num_row_groups)]
    require_memory(
        sum(4 * group.column(i).num_values for group in groups for i in range(group.num_columns)), str(folder)
    )
    return pa.concat_tables([pq.ParquetFile(path).read() for path in paths], promote_options="permissive")


def _video_of(folder: Path, info: dict[str, Any], camera: str) -> Callable[[int], tuple[Path, float]]:
    """From an episode to its video and the time at which it starts there."""

    def path(**fields: int) -> Path:
        found = (folder / info["video_path"].format(video_key=camera, **fields)).absolute()
        if ".." in found.parts[len(folder.absolute().parts) :] or not found.is_relative_to(folder.absolute()):
            raise InputError(f"{folder} names a video outside itself: {found}. Correct video_path in meta/info.json.")
        if not found.is_file():
            raise InputError(f"The video {found} is missing. Supply it, or leave {camera} out of --obs.")
        return found

    if info["codebase_version"].startswith("v2"):
        return lambda episode: (
            path(episode_chunk=episode // info["chunks_size"], episode_index=episode),
            0.0,
        )
    fields = [f"videos/{camera}/{name}" for name in ("chunk_index", "file_index", "from_timestamp")]
    listed = _joined(folder / "meta" / "episodes").select(["episode_index", *fields]).to_pylist()
    places = {row["episode_index"]: [row[name] for name in fields] for row in listed}
    return lambda episode: (
        path(chunk_index=places[episode][0], file_index=places[episode][1]),
        places[episode][2],
    )


def _frames(folder: Path, info: dict[str, Any], rows: pa.Table, camera: str, shrink: int) -> np.ndarray:
    """Each video is decoded once, in order, and its frames go to the rows that fall on them."""
    locate, fps = _video_of(folder, info, camera), info["fps"]
    episodes = rows["episode_index"].to_pylist()
    videos = {episode: locate(episode) for episode in set(episodes)}
    wanted: dict[Path, dict[int, list[int]]] = {}
    for row, (episode, time) in enumerate(zip(episodes, rows["timestamp"].to_pylist(), strict=True)):
        path, start = videos[episode]
        wanted.setdefault(path, {}).setdefault(round((start + time) * fps), []).append(row)
    av, frames = require("av", "vision"), np.empty(0, np.uint8)
    for path, slots in wanted.items():
        with av.open(str(path), format="mp4") as video:
            for frame in video.decode(video=0):
                if found := slots.pop(round(frame.time * fps), None):
                    image = frame.to_ndarray(format="rgb24")[::shrink, ::shrink]
                    frames = frames if frames.size else np.empty((len(rows), *image.shape), np.uint8)
                    frames[found] = image
        if slots:
            raise InputError(f"The video {path} lacks frames {listing(slots, 5)}. Check that it was copied whole.")
    return frames
