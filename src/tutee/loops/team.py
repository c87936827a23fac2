"""Synchronous data-parallel training, as in DD-PPO (Wijmans et al., 2020), with no change to any learner.

Each process steps its own share of the copies. The update is the single-process one on the joined batch:
each device takes a share of every minibatch, and XLA averages their gradients.
"""

import atexit
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from msgspec import Meta

from tutee.core.errors import InputError, TuteeError
from tutee.core.settings import Few, Size, Whole, checked
from tutee.core.trees import on_host
from tutee.core.types import Batch, Learner, Metrics, Tree
from tutee.loops.loop import as_key
from tutee.loops.stopping import Judge, Verdict
from tutee.nets.optimiser import DATA_AXIS

GATHERING_SECONDS, SILENCE_SECONDS = 120, 30


@dataclass(frozen=True)
class Sharing:
    devices: Few = 1  # of each process


def join(coordinator: str, processes: int, process_id: int) -> None:
    """Make this process one of several that train one run. Call it before anything else that uses JAX.

    `coordinator` is the HOST:PORT at which process 0 listens. Only process 0 writes the run.
    """
    processes, process_id = checked("processes", processes, Size), checked("process_id", process_id, Whole)
    checked("coordinator", coordinator, Annotated[str, Meta(pattern=r"^\S+:\d{1,5}$")])
    if process_id >= processes:
        raise InputError(f"process_id counts from 0, so it must be below {processes}.")
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator,
            initialization_timeout=GATHERING_SECONDS,
            heartbeat_timeout_seconds=SILENCE_SECONDS,
            shutdown_timeout_seconds=SILENCE_SECONDS,
        )
    except RuntimeError as error:
        raise TuteeError(f"The processes could not join at {coordinator}: {error}") from error


def leads() -> bool:
    return not jax.distributed.is_initialized() or jax.process_index() == 0


def process_count() -> int:
    return jax.process_count() if jax.distributed.is_initialized() else 1


def share_of(total: int) -> int:
    """This process's."""
    return total if process_count() == 1 else (total + process_count() - 1 - jax.process_index()) // process_count()


def require_agreement(description: bytes) -> None:
    if process_count() > 1:
        from jax.experimental.multihost_utils import process_allgather

        with _watching():
            marks = process_allgather(np.uint32(zlib.crc32(description)))
        if len(odd := np.flatnonzero(marks != marks[0])):
            raise InputError(
                f"Process {odd[0]} differs from process 0. Give each the same command, data and library versions, "
                "and to resume, the same copy of the run folder."
            )


def from_leader(tree: Tree) -> Tree:
    from jax.experimental.multihost_utils import broadcast_one_to_all

    with _watching():
        return broadcast_one_to_all(tree)


def judged_by_leader(judge: Judge) -> Judge:
    """So that all stop together."""

    def shared(policy: Tree, check: int) -> Verdict:
        own = judge(policy, check) if leads() else Verdict(0.0, {})
        loss, good_enough = from_leader(np.array([own.loss, own.good_enough], np.float32))
        return Verdict(float(loss), own.metrics, bool(good_enough))

    return judge if process_count() == 1 else shared


class Team:
    def __init__(self, devices: int) -> None:
        if devices > jax.local_device_count():
            raise InputError(f"devices cannot be {devices}: JAX sees {jax.local_device_count()} here.")
        each = [jax.local_devices(process)[:devices] for process in range(process_count())]
        self.mesh = Mesh(np.ravel(each), (DATA_AXIS,))  # type: ignore[arg-type]

    def update(self, learner: Learner, state: Tree, inputs: Any, key_bits: Any) -> tuple[Tree, Metrics, int]:
        """The `Batch` in `inputs` is this process's. All else must be the same in every process."""
        by_copy = NamedSharding(self.mesh, PartitionSpec(None, DATA_AXIS))

        def joined(part: Any) -> Any:
            return jax.make_array_from_process_local_data(by_copy, on_host(part)) if _is_batch(part) else part

        with _watching():
            inputs = jax.tree.map(joined, inputs, is_leaf=_is_batch)
            with jax.set_mesh(self.mesh):
                state, metrics, steps = on_host(_shared_update(learner, state, inputs, key_bits))
        return state, metrics, int(steps)


def _is_batch(part: Any) -> bool:
    return isinstance(part, Batch)


@partial(jax.jit, static_argnums=0)
def _shared_update(learner: Learner, state: Tree, inputs: Any, key_bits: Any) -> tuple[Tree, Metrics, Any]:
    inputs = jax.lax.with_sharding_constraint(inputs, PartitionSpec())  # a minibatch draws on every copy
    batch = next(filter(_is_batch, jax.tree.leaves(inputs, _is_batch)))
    results = *learner.update(state, inputs, as_key(key_bits)), batch.valid.sum()
    return jax.lax.with_sharding_constraint(results, PartitionSpec())


@contextmanager
def _watching() -> Iterator[None]:
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if process_count() == 1:
            raise
        atexit.register(os._exit, 1)  # JAX's own exit handler would wait for the lost process, and then abort
        raise TuteeError(
            f"Contact with another process was lost ({str(error).splitlines()[0][:200]}). The last checkpoint is "
            "intact: continue with tutee resume, on any number of processes."
        ) from error
