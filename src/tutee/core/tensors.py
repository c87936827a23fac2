"""Named arrays and one typed header, in a safetensors file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

Header = TypeVar("Header")


def save(path: Path, arrays: Mapping[str, np.ndarray], header: Any) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    path.touch()
    mode = path.stat().st_mode  # the library would leave the file readable by its owner alone
    save_file(contiguous, path, {"tutee": msgspec.json.encode(header).decode()})
    path.chmod(mode)


def load(path: Path, header_type: type[Header]) -> tuple[dict[str, np.ndarray], Header]:
    with safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not iterable)
        return arrays, msgspec.json.decode((file.metadata() or {})["tutee"], type=header_type)
