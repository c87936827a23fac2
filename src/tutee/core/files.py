"""Writes that either happen whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from tutee.core.errors import InputError

STAGING_PREFIX = ".tutee-partial-"


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A scratch path for a file or folder, which becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=target.parent))
    try:
        draft = scratch / target.name
        yield draft
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with file.open("r+b") as handle:
                os.fsync(handle.fileno())
        if draft.is_dir() and target.is_dir():
            target.rmdir()  # fails unless it is empty
        draft.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def refuse_existing(path: Path, remedy: str = "Choose another path, or remove it first.") -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} already exists. {remedy}")


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("TUTEE_CACHE") or platformdirs.user_cache_path("tutee")) / name
