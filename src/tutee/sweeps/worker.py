"""One run of a sweep, wherever Ray puts it. It shares no disk with the sweep: files travel through Ray."""

import os
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tutee.core.errors import TuteeError
from tutee.core.files import staged
from tutee.envs.pool import THREADS
from tutee.imitation.dagger import LABELS
from tutee.runs.evaluation import evaluate
from tutee.runs.policy import Policy
from tutee.runs.run import CHECKPOINT, DATA, METRICS, PLAN, REWARD
from tutee.runs.training import resume, start

Files = dict[str, bytes]
CHANGING, FIXED = (CHECKPOINT, METRICS, LABELS), (DATA, REWARD, PLAN)
EVALUATION_SEED = 1_000_003  # the same episodes for every run


class Order(NamedTuple):
    command: str
    algo: str
    env: Any
    options: dict[str, Any]
    episodes: int
    threads: int


def read_files(folder: Path, names: tuple[str, ...] = CHANGING + FIXED) -> Files:
    """The checkpoint is read first, so the metrics are at least as new."""
    return {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}


def write_files(folder: Path, files: Files) -> None:
    """The plan is written last, since it is what makes a folder a run."""
    for name in sorted(files, key=lambda name: (name == PLAN, name == CHECKPOINT)):
        with staged(folder / name) as draft:
            draft.write_bytes(files[name])


def work(order: Order, data: Any, files: Files, send: Callable[[Files], None]) -> tuple[Files, dict[str, Any]]:
    """Trains, from `files` if there are any, and sends each checkpoint. Gives the last files and the score."""
    os.environ[THREADS] = str(order.threads)
    with tempfile.TemporaryDirectory() as scratch:
        folder, done = Path(scratch) / "run", threading.Event()
        write_files(folder, files)
        courier = threading.Thread(target=_send_checkpoints, args=(folder, not files, send, done), daemon=True)
        courier.start()
        try:
            if files:
                policy = resume(folder, env=order.env, expert=order.options.get("expert"), progress=False)
            else:
                options: Any = order.options | {"out": folder, "progress": False}
                policy = start(order.command, order.algo, data, order.env, options)
            result = _score(policy, order) | {"steps": policy.steps, "seconds": policy.seconds}
        except TuteeError as error:
            result = {"error": str(error)}
        finally:
            done.set()
            courier.join()
        return read_files(folder), result


def _send_checkpoints(folder: Path, first: bool, send: Callable[[Files], None], done: threading.Event) -> None:
    sent = 0
    while not done.wait(1):
        if (folder / PLAN).exists() and sent != (sent := (folder / CHECKPOINT).stat().st_mtime_ns):
            send(read_files(folder, CHANGING + FIXED * first))
            first = False


def _score(policy: Policy, order: Order) -> dict[str, Any]:
    if order.env is None and order.command == "imitate":
        losses = [row["held_out_loss"] for row in policy.metrics if row.get("held_out_loss") is not None]
        return {"score": -min(losses), "measure": "held-out log-likelihood"}  # type: ignore[type-var, operator]
    result = evaluate(policy, order.env, episodes=order.episodes, seed=EVALUATION_SEED)
    if "mean_return" in result:
        return {"score": result["mean_return"], "measure": "mean return"}
    if result["estimate"] is None:
        raise TuteeError(f"The log cannot judge this policy: {result['reason']}")
    return {"score": result["estimate"], "measure": "return, estimated from the log"}
