"""Preferences by name, one JSON file each. docs/steering.md describes the format."""

import logging
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec

from tutee.core.errors import InputError, listing
from tutee.core.files import staged
from tutee.preferences.evidence import Evidence
from tutee.preferences.posterior import Preference

FORMAT = 1
_NAME = re.compile(r"\w[\w '-]{0,59}")


class _Version(msgspec.Struct):
    format: int


class _Stored(_Version):
    weights: dict[str, float]
    evidence: tuple[Evidence, ...]


def write(preference: Preference, path: Path) -> None:
    weights = dict(zip(preference.objectives, preference.weights.tolist(), strict=True))
    with staged(path) as draft:
        draft.write_bytes(msgspec.json.encode(_Stored(FORMAT, weights, preference.evidence)))


def read(path: Path, objectives: tuple[str, ...]) -> Preference:
    try:
        if (version := msgspec.json.decode(text := path.read_bytes(), type=_Version).format) > FORMAT:
            raise InputError(f"{path} has format {version}; this tutee reads up to {FORMAT}. Upgrade tutee.")
        stored = msgspec.json.decode(text, type=_Stored)
    except msgspec.DecodeError as error:
        raise InputError(f"The preference {path} is damaged ({error}). Restore it, or remove it.") from error
    if tuple(stored.weights) != objectives:
        raise InputError(f"{path} is for the objectives {listing(stored.weights)}, not {listing(objectives)}.")
    return Preference(objectives, stored.evidence, tuple(stored.weights.values()))


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text.strip()))


@dataclass(frozen=True)
class Shelf:
    """One run's saved preferences."""

    folder: Path
    objectives: tuple[str, ...]

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.json") if is_name(path.stem))

    def path(self, name: str) -> Path:
        if not is_name(name):
            raise InputError(f"{name!r} cannot be a name. Use up to 60 letters, digits, spaces and hyphens.")
        return self.folder / f"{name.strip().lower()}.json"

    def load(self, name: str) -> Preference:
        if not self.path(name).is_file():
            raise InputError(
                f"No preference is saved as {name!r} (saved: {listing(self.names()) or 'none'}). Weights are "
                f"written like name=0.7,other=0.3. The objectives are: {listing(self.objectives)}."
            )
        return read(self.path(name), self.objectives)

    def save(self, name: str, preference: Preference) -> str | None:
        """Gives the name under which an earlier preference of this name is kept."""
        path, earlier = self.path(name), None
        if path.exists():
            spare = next(one for n in count(1) if not (one := path.with_stem(f"{path.stem[:54]}-{n}")).exists())
            spare.write_bytes(path.read_bytes())
            logging.getLogger("tutee").warning(
                f"The earlier {path.stem!r} is now saved as {(earlier := spare.stem)!r}."
            )
        write(preference, path)
        return earlier
