"""Hands runs to Ray, keeps their checkpoints, and hands a run out again when its worker is lost."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tutee.core.errors import InputError
from tutee.runs.run import PLAN
from tutee.sweeps.worker import Files, Order, read_files, work, write_files

MOST_LOSSES = 3
log = logging.getLogger("tutee")


class _Mailbox:
    """Holds each run's newest files until the sweep fetches them."""

    def __init__(self) -> None:
        self.held: dict[tuple[str, int], Files] = {}

    def put(self, sender: tuple[str, int], files: Files) -> None:
        self.held[sender] = self.held.get(sender, {}) | files

    def take(self) -> dict[tuple[str, int], Files]:
        held, self.held = self.held, {}
        return held


def _post(mailbox: Any, sender: tuple[str, int], files: Files) -> None:
    import ray

    ray.get(mailbox.put.remote(sender, files))


def finished_runs(
    ray: Any, orders: dict[str, Order], data: Any, out: Path, cpus: float, gpus: float, local: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    offers = [node["Resources"] for node in ray.nodes()]
    if not any(cpus <= offer.get("CPU", 0) and gpus <= offer.get("GPU", 0) for offer in offers):
        if local:
            raise InputError(f"A run cannot have {cpus:g} CPUs and {gpus:g} GPUs: this machine has fewer.")
        log.warning(f"No node has {cpus:g} CPUs and {gpus:g} GPUs, so the sweep waits for one to join.")
    head = next(node["NodeID"] for node in ray.nodes() if "node:__internal_head__" in node["Resources"])
    mailbox = (
        ray.remote(_Mailbox)
        .options(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(head, False))
        .remote()
    )
    task, shipped, losses = (
        ray.remote(work).options(num_cpus=cpus, num_gpus=gpus, max_retries=0),
        ray.put(data),
        Counter[str](),
    )

    def submit(name: str) -> Any:
        files = read_files(out / name) if (out / name / PLAN).exists() else {}
        return task.remote(orders[name], shipped, files, partial(_post, mailbox, (name, losses[name])))

    running = {submit(name): name for name in orders}
    try:
        while running:
            ready = ray.wait(list(running), timeout=1)[0]
            for (name, attempt), files in ray.get(mailbox.take.remote()).items():
                if attempt == losses[name] and name in running.values():
                    write_files(out / name, files)
            for one in ready:
                name = running.pop(one)
                try:
                    files, result = ray.get(one)
                    write_files(out / name, files)
                except ray.exceptions.RayTaskError as error:
                    result = {"error": repr(error.cause)}
                except ray.exceptions.RayError:
                    losses[name] += 1
                    result = {"error": f"Its worker was lost {losses[name]} times."}
                    if losses[name] <= MOST_LOSSES:
                        log.warning(f"The worker of {name} was lost. It continues from its last checkpoint.")
                        running[submit(name)] = name
                        continue
                yield name, result
    finally:
        for one in running:
            ray.cancel(one, force=True)
