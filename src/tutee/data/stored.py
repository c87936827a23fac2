"""The copy of its dataset that a run keeps, so that it can resume after the file has moved."""

from pathlib import Path

from msgspec import Struct

from tutee.core import tensors
from tutee.core.spaces import Space
from tutee.data.dataset import ARRAYS, Dataset, Source


class _Header(Struct):
    name: str
    observation_space: Space
    action_space: Space
    marks_terminations: bool
    objectives: tuple[str, ...] = ()


def save_dataset(data: Dataset, path: Path) -> None:
    tensors.save(
        path,
        data.arrays(),
        _Header(data.name, data.observation_space, data.action_space, data.marks_terminations, data.objectives),
    )


def load_dataset(path: Path) -> Dataset:
    arrays, header = tensors.load(path, _Header)
    return Dataset(
        **{name: arrays.get(name) for name in ARRAYS},  # type: ignore[arg-type]
        observation_space=header.observation_space,
        action_space=header.action_space,
        marks_terminations=header.marks_terminations,
        objectives=header.objectives,
        sources=(Source(header.name),),
    )
