"""One episode of a policy as an animated image."""

import io
import logging
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from itertools import count, islice

import gymnasium as gym
import numpy as np
from PIL import Image

from tutee.envs.copies import Copies
from tutee.envs.episodic import Episodic
from tutee.envs.task import LONGEST_EPISODE, Task
from tutee.nets.actor import Actor

MOST_FRAMES = 150
FRAMES_PER_SECOND = 15
LONGEST_SIDE = 360
log = logging.getLogger("tutee")


def replay(task: Task, actor: Actor, seed: int) -> bytes | None:
    """WebP of the episode's first seconds, or None where the environment does not render."""
    rate = task.reference.metadata.get("render_fps") or FRAMES_PER_SECOND
    stride = max(1, round(rate / FRAMES_PER_SECOND))
    return _webp(task, islice(_frames(task, actor, seed, stride), MOST_FRAMES), round(1000 * stride / rate))


def last_frame(task: Task, actor: Actor, seed: int) -> bytes | None:
    """WebP of where the episode ends."""
    return _webp(task, _frames(task, actor, seed, None), 0)


def _webp(task: Task, frames: Iterator[Image.Image], milliseconds: int) -> bytes | None:
    modes = task.reference.metadata.get("render_modes", ())
    if isinstance(task.reference, gym.vector.VectorEnv) or "rgb_array" not in modes:
        return None
    if hasattr(task.reference.unwrapped, "mujoco_renderer") and not _opengl_works():
        log.warning("No replay: MuJoCo found no OpenGL. Without a screen, install OSMesa and set MUJOCO_GL=osmesa.")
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


def _frames(task: Task, actor: Actor, seed: int, stride: int | None) -> Iterator[Image.Image]:
    """Before every `stride`-th step, or with no stride only before the last."""
    env = task.source.make(**({} if task.reference.render_mode == "rgb_array" else {"render_mode": "rgb_array"}))
    simulator = Copies([env], seed, len(task.objectives))
    with closing(task.viewed(Episodic(simulator, np.zeros(1), LONGEST_EPISODE))) as copy:
        for tick in count():
            actions = actor(copy.observation)
            if tick % (stride or 1) == 0:
                frame = Image.fromarray(np.asarray(env.render()))
                frame.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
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
