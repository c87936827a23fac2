"""What looks wrong in a dataset that can still be used."""

from collections.abc import Iterator

import numpy as np

from tutee.core.errors import listing
from tutee.core.spaces import choice_leaves, column_names, is_image, leaves, real_columns
from tutee.data.dataset import Dataset

SAMPLED_ROWS = 4096
BLOCK_CELLS = 1 << 17
JUMP_FACTOR = 50  # times a column's large steps, its ninth decile
FLOAT32_STEP = 2.0**-23


def suspicions(data: Dataset) -> list[str]:
    return [
        *_jumps(data),
        *_constants(data),
        *_rounding(data),
        *_whole_actions(data),
        *_rare_labels(data),
        *_one_step(data),
    ]


def _plain_columns(data: Dataset) -> np.ndarray:
    """The observation columns that hold quantities: not choices and not pixels."""
    plain = real_columns(data.observation_space)
    for _, part, span in leaves(data.observation_space):
        plain[span] &= not is_image(part)
    return np.flatnonzero(plain)


def _sample(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // SAMPLED_ROWS]


def _jumps(data: Dataset) -> Iterator[str]:
    """A step far larger than the others is usually a reset that no flag marks."""
    columns, within = _plain_columns(data), ~(data.terminated | data.truncated)
    rows = _sample(np.flatnonzero(within))[:, None]
    if len(rows) < 4 or not len(columns):
        return
    steps = np.abs(data.observations[rows + 1, columns] - data.observations[rows, columns].astype(np.float32))
    usual, large = np.quantile(steps, [0.5, 0.9], axis=0, method="lower")
    limits = np.where(usual > 0, JUMP_FACTOR * large, np.inf).astype(np.float32)
    found, size = [], max(1, BLOCK_CELLS // len(columns))
    for start in range(0, len(data), size):
        block = data.observations[start : start + size + 1]
        block = (block if len(columns) == block.shape[1] else block[:, columns]).astype(np.float32, copy=False)
        if (over := np.abs(block[1:] - block[:-1]) > limits).any():
            row, column = np.divmod(np.flatnonzero(over), len(columns))
            found.append(np.stack([row + start, column], 1)[within[row + start]])
    if len(jumps := np.concatenate(found) if found else np.empty(0)):
        row, column = jumps[0]
        before, after = data.observations[row : row + 2, columns[column]]
        yield (
            f"{data.place(row + 1)}: {column_names(data.observation_space, 'observation')[columns[column]]} jumps from "
            f"{before:.4g} to {after:.4g}, where steps are near {usual[column]:.2g} "
            f"({len(np.unique(jumps[:, 0])):,} such rows). If a new episode starts there, add an episode column."
        )


def _constants(data: Dataset) -> Iterator[str]:
    for role, rows, space, columns, effect in (
        (
            "observation",
            data.observations,
            data.observation_space,
            _plain_columns(data),
            "learns nothing from",
        ),
        ("action", data.actions, data.action_space, np.arange(data.actions.shape[1]), "will not vary"),
    ):
        suspects = columns[(_sample(rows)[:, columns] == rows[0, columns]).all(0)]
        names = [column_names(space, role)[i] for i in suspects if (rows[:, i] == rows[0, i]).all()]
        if names and len(data) > 1:
            yield f"Constant {role} columns, which the policy {effect}: {listing(names, 10)}."


def _rounding(data: Dataset) -> Iterator[str]:
    columns = _plain_columns(data)
    sample = _sample(data.observations)[:, columns].astype(float)
    coarse = (np.ptp(sample, axis=0) < 1000 * FLOAT32_STEP * np.abs(sample).max(0)) & (np.abs(sample).max(0) > 1e6)
    if names := [column_names(data.observation_space, "observation")[i] for i in columns[coarse]]:
        yield f"{listing(names, 10)}: too large to keep their small changes in float32. Subtract an offset."


def _whole_actions(data: Dataset) -> Iterator[str]:
    sample = _sample(data.actions)
    if (
        real_columns(data.action_space).all()
        and (sample == np.round(sample)).all()
        and 1 < len(np.unique(sample)) <= 20
    ):
        yield (
            "The actions are whole numbers stored as decimals, so they count as continuous. If they are "
            "choices, pass --action-type discrete or name the environment."
        )


def _rare_labels(data: Dataset) -> Iterator[str]:
    """A label that is another one plus a stray character is usually a slip."""
    for role, space in (("observation", data.observation_space), ("action", data.action_space)):
        for name, part, _ in choice_leaves(space):
            if slips := [label for label in part.labels if label[:-1] in part.labels and not label[-1].isalnum()]:
                yield f"{name or role} has both {slips[0][:-1]!r} and {slips[0]!r}. If they are one, spell them alike."


def _one_step(data: Dataset) -> Iterator[str]:
    if len(data) == 1:
        yield f"{data.name} holds a single step. If it should hold more, write one row or one line for each."
    single = data.starts[data.lengths == 1]
    if 2 < len(single) < len(data) / 2:
        yield (
            f"{len(single):,} of {data.episodes:,} episodes have a single step, the first at {data.place(single[0])}. "
            "If an end flag stays set for several rows, add an episode column."
        )
