"""Which column is what: from the user's options, else from conventional names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal

from tutee.core.errors import InputError, listing
from tutee.core.names import ACTION_STEM, OBSERVATION_STEM, simplified
from tutee.data.table import Table

NO_ACTIONS = "none"
Names = str | Iterable[str] | None


@dataclass(frozen=True)
class Selection:
    """How to read a table. `obs`, `action`, `reward` and `episode` take column names or globs."""

    obs: Names = None
    action: Names = None
    reward: Names = None
    episode: Names = None
    action_type: Literal["discrete", "continuous"] | None = None
    shrink: int = 1


_SUFFIX, _ID = r"(\d+|_.+)?", "(_?(id|index|idx|num|number|no))?"
# For each role, patterns on simplified names. The first that matches any column decides.
CONVENTIONS = {
    "action": (ACTION_STEM, ACTION_STEM + _SUFFIX, r"[au](_?\d+)?"),
    "reward": ("rewards?", "rews?|r|next_reward", r"rewards?(\d+|_.+)"),
    "episode": (f"episode{_ID}", f"(trajectory|traj|demo|rollout|trial|ep){_ID}|eps_id"),
    "step": (f"step{_ID}", f"time_?step{_ID}", f"frame{_ID}", "t"),
    "first": ("episode_starts?|is_first",),
    "last": ("episode_terminals|is_last",),
    "terminated": ("(is_)?(terminateds?|terminals?|terminations?)",),
    "truncated": ("(is_)?(truncateds?|truncations?|time_?outs?)",),
    "done": ("(is_|next_)?dones?",),
    "propensity": ("propensity(_score)?|propensities|pscore", "action_prob(ability)?"),
    "observation": (f"(obs|observations?){_SUFFIX}", f"states?{_SUFFIX}", r"[os](_?\d+)?"),
}
_LIKE_DATA = re.compile(f"({ACTION_STEM}|{OBSERVATION_STEM}){_SUFFIX}")
_NOT_DATA = re.compile(f"({ACTION_STEM}|{OBSERVATION_STEM})_(probs|log_?p.*|logits|dist_inputs|mask|space)")
_SUCCESSOR = re.compile(r"^(next|new)_?|_(next|prime|tp1)(?=_|$)|(?<=^obs)2(?=_|$)|(?<=^[os])2$|(?<=^state)2$")


def assign_roles(table: Table, selection: Selection) -> dict[str, list[str]]:
    """Each role's columns, for the actions and for the other roles that have any."""
    successors = _successors(table)
    roles: dict[str, list[str]] = {}
    taken = set(successors.values())
    asked = {role: _patterns(table, getattr(selection, role)) for role in ("action", "reward", "episode")}
    asked["observation"] = _patterns(table, selection.obs)
    the_rest = asked["observation"] == ["*"]
    if actionless := [name.lower() for name in asked["action"] if name not in table.columns] == [NO_ACTIONS]:
        roles["action"], asked["action"] = [], []
    for role, patterns in asked.items():
        if patterns and not (role == "observation" and the_rest):
            roles[role] = _named(table, patterns, role, taken)
            if clash := [name for other in roles if other != role for name in roles[other] if name in roles[role]]:
                raise InputError(f"The column {clash[0]} is named by two options. Give each column one role.")
            taken |= set(roles[role])
    taken |= table.optional
    free = {name: simplified(name) for name in table.columns if name not in taken}
    free = {name: simple for name, simple in free.items() if not _NOT_DATA.fullmatch(simple)}
    for role, conventions in CONVENTIONS.items():
        conventions = (".*",) if role == "observation" and the_rest else conventions
        matches = ([name for name in free if re.fullmatch(pattern, free[name])] for pattern in conventions)
        if role not in roles and (found := next(filter(None, matches), None)):
            if role == "reward" and len(found) == 1 and objective_name(found[0]) != "reward":
                continue  # such as reward_total, which need not be a step's reward
            roles[role] = found[:1] if role in ("episode", "step") else _in_order(found)
            free = {name: simple for name, simple in free.items() if name not in found}
    # A column that is left over may be an action under another name.
    _check(table, roles, actionless or not (free or the_rest))
    roles.setdefault("action", [])
    alike = [name for name, simple in free.items() if _LIKE_DATA.fullmatch(simple)]
    if alike and not (asked["observation"] or asked["action"] or actionless):
        table.warnings.append(
            f"{table.source.name}: {listing(alike, 10)} not used. To use, name with --obs or --action."
        )
    if all(name in successors for name in roles["observation"]):
        roles["next observation"] = [successors[name] for name in roles["observation"]]
    return roles


def _successors(table: Table) -> dict[str, str]:
    """From a column to the one that holds its next value: `next_x`, `x_next`, `x'`, `x_tp1`, `obs2`, ..."""

    def key(simple: str) -> str:
        return re.sub(rf"^{OBSERVATION_STEM}(_|(?=\d)|$)", "obs:", simple.removesuffix("_t"))

    simple = {name: simplified(re.sub(r"['’]|(?<=\w)_$", " next ", name)) for name in table.columns}
    names = {key(text): name for name, text in simple.items()}
    found = {
        names.get(key(_SUCCESSOR.sub("", text, 1))): name for name, text in simple.items() if _SUCCESSOR.search(text)
    }
    return {name: following for name, following in found.items() if name is not None}


def _patterns(table: Table, wanted: Any) -> list[str]:
    if isinstance(wanted, str):
        wanted = [wanted] if wanted in table.columns else wanted.split(",")
    items = [] if wanted is None else wanted if isinstance(wanted, Iterable) else [wanted]
    return [text if text in table.columns else text.strip() for text in map(str, items) if text.strip()]


def _named(table: Table, patterns: list[str], role: str, taken: set[str]) -> list[str]:
    """A glob leaves out the columns that are taken."""
    found: list[str] = []
    for pattern in patterns:
        matches = (
            [name for name in table.columns if name == pattern]
            or [name for name in table.columns if "*" not in pattern and simplified(name) == simplified(pattern)]
            or [name for name in table.columns if name not in taken and _globbed(name, pattern)]
        )
        if not matches:
            raise InputError(
                f"{table.source.name} has no {role} column {pattern!r}. Its columns: {listing(table.columns, 100)}."
            )
        found += _in_order(matches)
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


def _check(table: Table, roles: dict[str, list[str]], actionless: bool) -> None:
    if missing := [role for role in ("observation", "action")[: 2 - actionless] if not roles.get(role)]:
        flags = " and ".join("--obs" if role == "observation" else "--action" for role in missing)
        raise InputError(
            f"{table.source.name}: no {' or '.join(missing)} columns were recognised among: "
            f"{listing(table.columns, 100)}.\nName them with {flags}, as comma-separated names or globs such as "
            "'sensor_*'. --reward and --episode work the same way; in Python, pass them to tutee.read."
            + f" If no actions were recorded, give --action {NO_ACTIONS}."
            * (missing == ["action"])
        )
    for role, names in roles.items():
        alike = len(set(map(objective_name, names))) < len(names)
        if len(names) > 1 and role not in ("observation", "action", "episode") and (role != "reward" or alike):
            remedy = "Name one with --reward." if role == "reward" else "Rename or remove all but one."
            raise InputError(f"{table.source.name} has several {role} columns: {listing(names)}. {remedy}")


def objective_name(column: str) -> str:
    """`reward_speed` and `speed_reward` are `speed`, and `reward_0` is `objective_0`."""
    name = re.sub(r"^(rewards?|rews?|r|next_reward)(_|(?=\d)|$)|_rewards?$", "", simplified(column))
    return f"objective_{name}" if name.isdigit() else name or "reward"
