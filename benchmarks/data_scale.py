"""Reading a large CSV against the bare library read, and the peak memory of cloning from a large Parquet file."""

import sys
import tempfile
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from harness import Bench, run, table, tutee

REPEATS = 5
READS = {
    "`pyarrow.csv.read_csv`": "from pyarrow.csv import read_csv as read",
    "`pandas.read_csv`": "from pandas import read_csv as read",
    "`tutee.read`": "from tutee import read",
}


def log(rows: int, seed: int) -> pa.Table:
    """25 columns, in float64 as most loggers write them."""
    rng, index = np.random.default_rng(seed), seed * rows + np.arange(rows)
    names = [f"obs_{n}" for n in range(17)] + [f"action_{n}" for n in range(6)] + ["reward"]
    return pa.table({"episode": index // 1000} | {name: rng.normal(size=rows).round(6) for name in names})


def time_reads() -> dict[str, dict[str, float]]:
    pyarrow.csv.write_csv(log(1_000_000, 0), path := bench.work / "million.csv")
    code = "import sys, time; {}; began = time.perf_counter(); read(sys.argv[1]); print(time.perf_counter() - began)"
    runs = [
        {name: run(sys.executable, "-c", code.format(line), path) for name, line in READS.items()}
        for _ in range(REPEATS)
    ]
    return {
        name: {
            "call": median(float(one[name].output) for one in runs),
            "process": median(one[name].seconds for one in runs),
        }
        for name in READS
    }


def clone_large() -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        with pyarrow.parquet.ParquetWriter(f"{folder}/log.parquet", log(1, 0).schema) as writer:
            for part in range(50):
                writer.write_table(log(200_000, part))
        return tutee("imitate", f"{folder}/log.parquet", "--out", f"{folder}/run")


bench = Bench(__doc__)
large, reads = bench.once("parquet", clone_large), bench.once("csv", time_reads)
bare = reads["`pyarrow.csv.read_csv`"]["call"]
rows = [
    [name, f"{one['call']:.2f}", f"{one['call'] / bare:.2f}×", f"{one['process']:.2f}"] for name, one in reads.items()
]
table(["1M rows, 25 columns", "Seconds in the call", "Against PyArrow", "Whole process"], rows)
arrays = 10_000_000 * 24 * 4 / 1e6
cells = [f"{arrays:.0f}", f"{2 * arrays + 1000:.0f}", f"{large['megabytes']:.0f}", f"{large['process_seconds']:.0f}"]
table(["Arrays, MB", "Allowed", "Peak", "Seconds"], [cells])
