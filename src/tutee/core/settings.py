"""Settings live in frozen dataclasses; users see one flat set of names."""

import difflib
import math
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from tutee.core.errors import InputError, listing

Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Share = Annotated[float, Meta(gt=0, le=1)]
BelowOne = Annotated[float, Meta(ge=0, lt=1)]
Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Size = Annotated[int, Meta(ge=1, le=65_536)]
Few = Annotated[int, Meta(ge=1, le=256)]
Whole = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Layers = Annotated[tuple[Annotated[int, Meta(ge=1, le=8192)], ...], Meta(max_length=16)]


def flat(parts: Iterable[Any]) -> dict[str, Any]:
    return {field.name: getattr(part, field.name) for part in parts for field in fields(part)}


def override(parts: tuple[Any, ...], changes: Mapping[str, Any]) -> dict[type, Any]:
    """Each part by its class, with the changes that name one of its fields."""
    known = flat(parts)
    for name in changes:
        if name not in known:
            guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, known, 1))
            raise InputError(f"This algorithm has no setting {name!r}.{guess} It has: {listing(sorted(known))}.")
    return {
        type(part): replace(
            part,
            **{f.name: checked(f.name, changes[f.name], f.type) for f in fields(part) if f.name in changes},
        )
        for part in parts
    }


def checked(name: str, value: Any, kind: Any) -> Any:
    """`value` as the annotated type `kind`, or an error that names it."""
    try:
        converted = msgspec.convert(plain(value), kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name} cannot be {value!r}. {error}.") from error
    if isinstance(converted, float) and not math.isfinite(converted):
        raise InputError(f"{name} cannot be {value!r}. Expected a finite number.")
    return converted


def plain(value: Any) -> Any:
    """NumPy scalars and arrays as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


def parse_assignments(assignments: Iterable[str], option: str) -> dict[str, Any]:
    """`KEY=VALUE` texts; a value is TOML where it can be, and text otherwise."""
    parsed = {}
    for assignment in assignments:
        key, equals, text = (piece.strip() for piece in assignment.partition("="))
        if not key or not equals:
            raise InputError(f"{option} takes KEY=VALUE, but got {assignment!r}.")
        try:
            # Python's "False" would otherwise be text, which is true.
            parsed[key] = tomllib.loads(f"value = {text.lower() if text.lower() in ('true', 'false') else text}")[
                "value"
            ]
        except tomllib.TOMLDecodeError:
            parsed[key] = text
    return parsed


def parse_lists(assignments: Iterable[str], option: str) -> dict[str, list[Any]]:
    """`KEY=A,B` or `KEY=[A, B]`."""
    parsed: dict[str, list[Any]] = {}
    for key, value in (pair for one in assignments for pair in parse_assignments([one], option).items()):
        if isinstance(value, str):
            value = parse_assignments([f"{key}=[{value}]"], option)[key]
        if isinstance(value, str):  # bare words
            value = [parse_assignments([f"{key}={word}"], option)[key] for word in value.strip("[]").split(",")]
        parsed.setdefault(key, []).extend(value if isinstance(value, list) else [value])
    return parsed
