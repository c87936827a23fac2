"""One progress bar on a terminal; elsewhere, a log line now and then."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from tutee.loops.driver import Row

LOG_EVERY_SECONDS = 30
SHOWN = {"episode_length": "length", "episode_return": "return", "loss": "loss"}
log = logging.getLogger("tutee")


@contextmanager
def progress_bar(title: str, first_step: int, visible: bool) -> Iterator[Callable[[int, int, Row], None]]:
    """Gives the function that reports steps done, steps expected and the newest metrics."""
    console = Console(stderr=True)
    live = visible and (console.is_terminal or console.is_jupyter)
    columns = (
        title,
        BarColumn(20),
        TextColumn("{task.completed:,.0f} steps"),
        TimeElapsedColumn(),
        "· left",
        TimeRemainingColumn(),
        TextColumn("{task.description}"),
    )
    bar = Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False)
    task, logged_at = bar.add_task("", total=None, completed=first_step), time.monotonic()

    def show(steps: int, expected: int, row: Row) -> None:
        nonlocal logged_at
        figures = ", ".join(f"{label} {row[name]:.4g}" for name, label in SHOWN.items() if row.get(name) is not None)
        bar.update(task, completed=steps, total=expected, description=figures)
        if visible and not live and time.monotonic() - logged_at > LOG_EVERY_SECONDS:
            log.info(f"{title}: {steps:,} steps, about {bar.tasks[0].time_remaining or 0:.0f} s left; {figures}")
            logged_at = time.monotonic()

    if live:
        bar.start()
    try:
        yield show
    finally:
        if live:
            bar.stop()
