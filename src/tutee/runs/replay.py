"""One episode of a policy as an animated image."""

import io
import logging
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from itertools import count, islice

import gymnasium as gym
import numpy as np
from PIL import Image

from tutee.envs.task import Task

MOST_FRAMES = 150
FRAMES_PER_SECOND = 15
LONGEST_SIDE = 360
Acting = Callable[[np.ndarray], np.ndarray]
log = logging.getLogger("tutee")


def replay(task: Task, actor: Acting, seed: int | list[int], steps: int | None = None) -> bytes | None:
    """WebP of the episode's first seconds, or of all its `steps`. None where the environment does not render."""
    rate = task.reference.metadata.get("render_fps") or FRAMES_PER_SECOND
    stride = max(1, round(rate / FRAMES_PER_SECOND), -(-(steps or 0) // MOST_FRAMES))
    frames = islice(_frames(task, actor, seed, stride), -(-steps // stride) if steps else MOST_FRAMES)
    return _webp(task, frames, round(1000 * stride / rate))


def last_frame(task: Task, actor: Acting, seed: int) -> bytes | None:
    """WebP of where the episode ends."""
    return _webp(task, _frames(task, actor, seed, None), 0)


def can_draw(task: Task) -> bool:
    modes = task.reference.metadata.get("render_modes", ())
    if isinstance(task.reference, gym.vector.VectorEnv) or "rgb_array" not in modes:
        return False
    if hasattr(task.reference.unwrapped, "mujoco_renderer") and not _opengl_works():
        log.warning("No replay: MuJoCo found no OpenGL. Without a screen, install OSMesa and set MUJOCO_GL=osmesa.")
        return False
    return True


def make_drawn(task: Task, **options: object) -> gym.Env:
    return task.source.make(
        **options, **({} if task.reference.render_mode == "rgb_array" else {"render_mode": "rgb_array"})
    )


def frame_of(env: gym.Env) -> Image.Image:
    frame = Image.fromarray(np.asarray(env.render()))
    frame.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return frame


def _webp(task: Task, frames: Iterator[Image.Image], milliseconds: int) -> bytes | None:
    if not can_draw(task):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            first, *others = frames
    except Exception as error:  # the rest of the report is still worth having
        log.warning(
            f"No replay: {task.name} could not render ({error}). Gymnasium's own tasks need tutee's render extra."
        )
        return None
    first.save(file := io.BytesIO(), "WEBP", save_all=True, append_images=others, duration=milliseconds, method=0)
    return file.getvalue()


def _frames(task: Task, actor: Acting, seed: int | list[int], stride: int | None) -> Iterator[Image.Image]:
    """Before every `stride`-th step, or with no stride only before the last."""
    with closing(task.over([env := make_drawn(task)], seed)) as copy:
        for tick in count():
            actions = actor(copy.observation)
            if tick % (stride or 1) == 0:
                frame = frame_of(env)
                yield from [frame] * bool(stride)
            step = copy.step(actions, np.ones(1, bool))
            if step.terminated[0] or step.truncated[0]:
                yield from [frame] * (not stride)
                return


@cache
def _opengl_works() -> bool:
    """Tried in another process, because a missing display can abort this one."""
    probe = "import gymnasium as g; e = g.make('InvertedPendulum-v5', render_mode='rgb_array'); e.reset(); e.render()"
    return subprocess.run([sys.executable, "-P", "-c", probe], capture_output=True, check=False).returncode == 0
