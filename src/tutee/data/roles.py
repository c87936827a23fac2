"""Which column is what: from the user's options, else from conventional names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from tutee.core.errors import InputError, listing
from tutee.core.names import ACTION_STEM, OBSERVATION_STEM, simplified, without_stem
from tutee.data.table import Table

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Selection:
    """How to read a table. `obs`, `action`, `reward` and `episode` take column names or globs."""

    obs: Names = None
    action: Names = None
    reward: Names = None
    episode: Names = None
    action_type: Literal["discrete", "continuous"] | None = None
    shrink: int = 1


_SUFFIX = r"(\d+|_.+)?"
# For each role, patterns on simplified names. The first that matches any column decides.
CONVENTIONS = {
    "observation": (rf"(obs|observations?){_SUFFIX}", rf"states?{_SUFFIX}", r"[os]_?\d+|[os]"),
    "action": (rf"{ACTION_STEM}(_?\d+)?", rf"{ACTION_STEM}_.+", r"[au]_?\d+|[au]"),
    "reward": ("rewards?", "rews?|r|next_reward"),
    "episode": ("(episode|eps?|trajectory|traj|demo|rollout|trial)(_?(id|index|idx|num|number|no))?",),
    "step": ("(step|time_?step|frame)(_?(id|index|idx|num|number|no))?", "t"),
    "first": ("episode_starts?|is_first",),
    "last": ("episode_terminals|is_last",),
    "terminated": ("terminateds?|terminals?|terminations?|is_terminal",),
    "truncated": ("truncateds?|truncations?|time_?outs?",),
    "done": ("dones?|is_done|next_done",),
    "propensity": ("propensity(_score)?|pscore",),
}
SEVERAL = ("observation", "action", "episode")
_NEXT = re.compile(r"^(next|new)_?|_next(?=_|$)")
_NOT_DATA = re.compile(rf"({ACTION_STEM}|{OBSERVATION_STEM})_(probs?|log_?p.*|logits|dist_inputs|mask|space)")


def assign_roles(table: Table, selection: Selection) -> dict[str, list[str]]:
    """Each role's columns, for the roles that have any."""
    simple = {name: simplified(name) for name in table.columns}
    asked = {"action": selection.action, "reward": selection.reward, "episode": selection.episode}
    roles: dict[str, list[str]] = {}
    for role, wanted in (asked | {"observation": selection.obs}).items():
        if wanted:
            roles[role] = _named(table, wanted, role, roles)
    taken = {name for names in roles.values() for name in names} | table.optional
    for role, patterns in CONVENTIONS.items():
        free = [name for name in simple if name not in taken and not _NOT_DATA.fullmatch(simple[name])]
        if role == "observation":
            free = [name for name in free if not _NEXT.search(simple[name])]
        matches = ([name for name in free if re.fullmatch(pattern, simple[name])] for pattern in patterns)
        if role not in roles and (found := next(filter(None, matches), None)):
            roles[role] = _in_order(found)
            taken |= set(found)
    _check(table, roles)
    successors = {without_stem(_NEXT.sub("", simple[name])): name for name in simple if _NEXT.search(simple[name])}
    following = [successors.get(without_stem(name), "") for name in roles["observation"]]
    if all(following) and len(set(following)) == len(following):
        roles["next observation"] = following
    return roles


def _named(table: Table, wanted: str | Sequence[str], role: str, earlier: dict[str, list[str]]) -> list[str]:
    """A glob leaves out the columns that an earlier option took, so `--obs '*'` means "the rest"."""
    taken = {name for names in earlier.values() for name in names}
    whole = isinstance(wanted, str) and wanted not in table.columns
    found: list[str] = []
    for pattern in str(wanted).split(",") if whole else [wanted] if isinstance(wanted, str) else wanted:
        pattern = str(pattern).strip()
        matches = (
            [name for name in table.columns if name == pattern]
            or [name for name in table.columns if simplified(name) == simplified(pattern) and "*" not in pattern]
            or [name for name in table.columns if name not in taken and _globbed(name, pattern)]
        )
        if pattern and not matches:
            raise InputError(
                f"{table.source.name} has no {role} column {pattern!r}. Its columns: {listing(table.columns, 100)}."
            )
        if clash := taken.intersection(matches):
            raise InputError(f"The column {min(clash)} is named by two options. Give each column one role.")
        found += _in_order(matches) if pattern else []
    return list(dict.fromkeys(found))


def _globbed(name: str, pattern: str) -> bool:
    """Also matches the members of a group, and the members by their own names."""
    name, pattern = name.casefold(), pattern.casefold()
    return any(fnmatchcase(name, form) for form in (pattern, f"{pattern}.*", f"observations.{pattern}"))


def _in_order(names: list[str]) -> list[str]:
    """The file's order, except that numbered siblings go by number: obs_2 before obs_10."""
    stems: dict[str, int] = {}

    def key(name: str) -> tuple[int, int]:
        stem = simplified(name).rstrip("0123456789")
        return stems.setdefault(stem, len(stems)), int(simplified(name).removeprefix(stem)[:18] or -1)

    return sorted(names, key=key)


def _check(table: Table, roles: dict[str, list[str]]) -> None:
    if missing := [role for role in ("observation", "action") if not roles.get(role)]:
        flags = " and ".join("--obs" if role == "observation" else "--action" for role in missing)
        raise InputError(
            f"{table.source.name}: no {' or '.join(missing)} columns were recognised among: "
            f"{listing(table.columns, 100)}.\nName them with {flags}, as comma-separated names or globs such as "
            "'sensor_*'. --reward and --episode work the same way; in Python, pass them to tutee.read."
        )
    for role, names in roles.items():
        if len(names) > 1 and role not in SEVERAL:
            remedy = "Name one with --reward." if role == "reward" else "Rename or remove all but one."
            raise InputError(f"{table.source.name} has several {role} columns: {listing(names)}. {remedy}")
