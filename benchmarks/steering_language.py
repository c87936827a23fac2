"""How often the local reader gives the intended objective the largest weight, on model-labelled instructions.

instructions/test.csv was written before any tuning, and dev.csv is what the reader's constants were fitted to.
"""

import csv
import json
import sys
import time
from pathlib import Path

import numpy as np
from harness import table

import tutee
from tutee.language.local import EMBEDDING
from tutee.language.transformer import Transformer
from tutee.preferences.posterior import Preference
from tutee.preferences.words import heard

FOLDER = Path(__file__).with_name("instructions")
tasks = json.loads((FOLDER / "tasks.json").read_text()) | {"house": tutee.load("house").objectives}
rows = list(csv.DictReader((FOLDER / f"{sys.argv[1] if sys.argv[1:] else 'test'}.csv").read_text().splitlines()))
encoder, seconds = Transformer(EMBEDDING, "bert"), []
heard("Load the models.", tasks["house"], None)
for row in rows:
    objectives, began = tasks[row["task"]], time.perf_counter()
    words = heard(row["text"], objectives, None)
    found = list(objectives)[Preference(tuple(objectives), (words,)).weights.argmax()] if words else ""
    seconds.append(time.perf_counter() - began)
    text, *described = encoder.embed([row["text"], *objectives.values()])
    row |= {
        "ours": found == row["objective"],
        "nearest": list(objectives)[np.argmax(described @ text)] == row["objective"],
    }
    if not row["ours"]:
        print(f"{row['text']!r}: {found or 'nothing'}, not {row['objective'] or 'nothing'}", file=sys.stderr)

related = [row for row in rows if row["objective"]]
groups = {"All that bear on an objective": related}
groups |= {one: [row for row in related if row["task"] == one] for one in dict.fromkeys(row["task"] for row in rows)}
groups |= {one: [row for row in rows if row["kind"] == one] for one in dict.fromkeys(row["kind"] for row in rows)}
table(
    ["Instructions", "Count", "tutee", "Nearest description"],
    (
        [name, len(some), *(sum(row[key] for row in some) for key in ("ours", "nearest"))]
        for name, some in groups.items()
    ),
)
print(f"Seconds for one: median {np.median(seconds):.2f}, most {max(seconds):.2f}")
