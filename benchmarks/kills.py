"""Kills each training command 20 times at random moments. After each, its run must open, and at last it must resume."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Bench, table

import tutee

KILLS, LONGEST_WAIT, ENDLESS = 20, 7.0, ("--steps", 10**9)  # a checkpoint is written every five seconds

bench, rng = Bench(__doc__), random.Random(0)
LINES = {
    "imitate": ("imitate", bench.dataset("Hopper", "sparse", 0), "--env", "Hopper-v5"),
    "offline": ("offline", bench.dataset("Hopper", "mixed", 0)),
    "train": ("train", "--env", "Pendulum-v1", "--algo", "sac"),
}


def killed(line: tuple) -> dict[str, int]:
    """Half of the kills hit a new run, and half one that has been resumed."""
    progressed = 0
    for _ in range(KILLS // 2):
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch) / "run"
            for words in ((*line, *ENDLESS, "--out", out), ("resume", out)):
                command = [sys.executable, "-m", "tutee", *map(str, words)]
                with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                    while not out.exists() and process.poll() is None:
                        time.sleep(0.005)
                    time.sleep(rng.uniform(0, LONGEST_WAIT))
                    assert process.poll() is None, f"{words} ended by itself"
                    process.kill()
                steps = tutee.load(out).steps
            assert tutee.resume(out, steps + 100, progress=False).steps == steps + 100
            progressed += steps > 0
    return {"kills": KILLS, "progressed": progressed}


rows = ([name, *bench.once(f"kills-{name}", killed, LINES[name]).values()] for name in bench.chosen(LINES))
table(["Command", "Kills survived", "Runs that had saved progress, of 10"], rows)
