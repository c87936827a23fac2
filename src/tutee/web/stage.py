"""Episodes as the page shows them: a path on a floor plan in the houses, and an animated image elsewhere."""

import base64
import io
from contextlib import closing
from itertools import product
from typing import Any

import numpy as np
from PIL import Image

from tutee.core.spaces import bounds, choice_leaves, column_names, real_columns
from tutee.core.types import Batch
from tutee.data.dataset import Dataset, Source
from tutee.envs.task import Task
from tutee.houses.house import CELL, TARGETS
from tutee.houses.pictures import floor_plan
from tutee.preferences.options import Option
from tutee.runs.replay import can_draw, frame_of, make_drawn, replay

MOST_CONTROLS = 36


def clip(task: Task, option: Option) -> dict[str, Any]:
    if not task.is_house:
        actions = iter(option.actions[:, None])
        webp = replay(task, lambda _: next(actions), [option.start], len(option.actions))
        return {"picture": webp and _address("webp", webp)}
    with closing(Take(task, option.start)) as take:
        for action in option.actions:
            take.step(action)
        return take.map


def controls(task: Task) -> dict[str, np.ndarray]:
    """The actions that a key can give: every choice, or rest and a full push each way on each number."""
    space, base = task.action_space, task.reference.unwrapped
    if not real_columns(space).any():
        combined = product(*(part.values for _, part, _ in choice_leaves(space)))
        rows = [np.array(row, np.float32) for row, _ in zip(combined, range(MOST_CONTROLS), strict=False)]
        names = base.get_action_meanings() if hasattr(base, "get_action_meanings") else ()
        plain = [f"Action {' '.join(f'{value:g}' for value in row)}" for row in rows]
        return dict(zip(names if len(set(names)) == len(rows) else plain, rows, strict=True))
    low, high = (np.where(np.abs(bound) < 1e6, bound, np.sign(bound)) for bound in bounds(space))
    rest = np.where(real_columns(space), (low + high) / 2, low).astype(np.float32)
    pushes = {
        f"{name} {sign}": np.where(np.arange(len(low)) == index, bound, rest).astype(np.float32)
        for index, name in enumerate(column_names(space, "action")[: MOST_CONTROLS // 2 - 1])
        for sign, bound in (("−", low), ("+", high))
    }
    return {"Rest": rest} | pushes


class Take:
    """One episode, a step at a time."""

    def __init__(self, task: Task, start: int) -> None:
        self.task, self.drawn, self.ended = task, can_draw(task), False
        self.steps: list[Batch] = []
        view = {"view": "first-person"} if task.is_house else {}
        self._raw: Any = make_drawn(task, **view) if self.drawn else task.source.make()
        self._env, self.map = task.over([self._raw], [start]), dict[str, Any]()
        self._observation = self._env.observation
        if task.is_house:
            scene = self._raw.get_wrapper_attr("scene")
            plan, goal = floor_plan(scene), TARGETS[scene.goal : scene.goal + 1]
            self.map = {"plan": _png(Image.fromarray(plan)), "metres": CELL * len(plan), "goal": goal, "poses": []}
        self._note_pose()

    def step(self, action: np.ndarray) -> None:
        step = self._env.step(action[None], np.ones(1, bool))
        self.steps.append(Batch(self._observation, action[None], *step))
        self._observation, self.ended = self._env.observation, bool(step.terminated[0] or step.truncated[0])
        self._note_pose()

    def view(self) -> dict[str, Any]:
        """An environment that has ended is already at its next start, so it is not drawn."""
        picture = _png(frame_of(self._raw)) if self.drawn and not self.ended else None
        seen = None if self.drawn else self._observation[0, :32].round(3).tolist()
        return self.map | {"picture": picture, "observation": seen, "steps": len(self.steps), "ended": self.ended}

    def demonstration(self) -> Dataset:
        steps, last = Batch(*map(np.concatenate, zip(*self.steps, strict=True))), np.arange(len(self.steps))[::-1] == 0
        spaces = self.task.observation_space, self.task.action_space
        ends = steps.terminated, last & ~steps.terminated
        return Dataset(steps.observation, steps.action, *ends, *spaces, sources=(Source("the drive"),))

    def close(self) -> None:
        self._env.close()

    def _note_pose(self) -> None:
        if self.map and not self.ended:
            self.map["poses"].append(np.round(self._raw.unwrapped.pose, 3).tolist())


def _png(picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "PNG", compress_level=1)
    return _address("png", file.getvalue())


def _address(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
