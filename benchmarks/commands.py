"""Every command's whole process, on a usual input and on ten times as much, with an empty and a filled cache."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Bench, run, table
from safetensors import safe_open

TUTEE, SIZES = (sys.executable, "-m", "tutee"), (1, 10)
# LOG has 10,000 rows times the size, and N is ten times the size. NEW is a fresh path.
LINES = [
    "--help",
    "inspect LOG",
    "imitate LOG --out NEW",
    "offline LOG --out NEW",
    "evaluate OFFLINE --data LOG",
    "evaluate HOPPER --episodes N",
    "record HOPPER --episodes N --out NEW.npz",
    "report HOPPER --episodes N --out NEW.html",
    "export HOPPER NEW.onnx",
    "evaluate house --episodes N",
    "steer house --demos SHOWN",
    "steer house --say hurry",
]
STARTS = ["imitate DEMOS --env Hopper-v5", "offline LOG", "train --env CartPole-v1", "train --env Hopper-v5 --algo sac"]

bench = Bench(__doc__)


def made(name: str, *line: object) -> Path:
    if not (path := bench.work / name).exists():
        run(*TUTEE, *line, "--out", path)
    return path


def log(size: int) -> Path:
    """Written by another process, since a child's peak memory starts at its parent's."""
    if not (path := bench.work / f"log-{size}.csv").exists():
        run(sys.executable, Path(__file__).with_name("speed_cases.py"), "write_log", path, 10_000 * size)
    return path


def filled(line: str, size: int, new: Path) -> list:
    inputs = {
        "LOG": lambda: log(size),
        "N": lambda: 10 * size,
        "DEMOS": lambda: bench.dataset("Hopper", "sparse", 0),
        "HOPPER": lambda: made("hopper", "imitate", inputs["DEMOS"](), "--env", "Hopper-v5", "--steps", 200_000),
        "OFFLINE": lambda: made("offline", "offline", log(1), "--steps", 500),
        "SHOWN": lambda: made(f"shown-{size}.npz", "record", "house", "--episodes", size),
    }
    return [*TUTEE, *(inputs[word]() if word in inputs else word.replace("NEW", str(new)) for word in line.split())]


def timed(line: str) -> list:
    """Cold and warm at the usual size, then warm at ten times that where there is a size."""
    sizes = [1, 1] + [10] * bool({"LOG", "N", "SHOWN"} & set(line.split()))
    with tempfile.TemporaryDirectory() as cache:
        lines = [filled(line, size, Path(cache) / f"new-{index}") for index, size in enumerate(sizes)]
        return [run(*one, TUTEE_CACHE=cache)[1:] for one in lines]


def first_update(line: str) -> dict[str, float]:
    """Seconds from launch until the folder appears, and until the first logged loss, with compiled code cached."""
    with tempfile.TemporaryDirectory() as scratch:
        for out in (Path(scratch) / "warming", Path(scratch) / "run"):
            command = list(map(str, filled(f"{line} --steps 2100 --out NEW", 1, out)))
            began = time.perf_counter()
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                while not (out / "run.json").exists() and process.poll() is None:
                    time.sleep(0.005)
                appeared = time.perf_counter() - began
                (header,) = safe_open(out / "checkpoint.safetensors", "np").metadata().values()
        rows = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
        first = next(row["seconds"] for row in rows if any(name.endswith(("loss", "error")) for name in row))
    return {"folder": appeared, "update": appeared + first - json.loads(header)["seconds"]}


rows = []
for line in bench.chosen(LINES):
    runs = bench.once(f"command {line}", timed, line)
    rows.append([f"`{line}`", *[*(f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in runs), ""][:3]])
table(["Command", "Cold", "Warm", "Warm, ten times the input"], rows)
starts = {line: bench.once(f"start {line}", first_update, line) for line in bench.chosen(STARTS)}
table(
    ["Warm", "Seconds until its folder appears", "Until its first batch of updates is done"],
    ([f"`{line}`", f"{one['folder']:.1f}", f"{one['update']:.1f}"] for line, one in starts.items()),
)
