"""JSON: a step on each line, a batch of steps on each line (RLlib), or one array or object."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from tutee.core.errors import InputError
from tutee.core.memory import require_memory
from tutee.core.names import simplified
from tutee.data.dataset import Source
from tutee.data.formats.arrays import read_mapping
from tutee.data.formats.arrow import arrow_table, as_arrow
from tutee.data.table import Table, array_column, flattened

BLOCK_BYTES = 1 << 22


def read_json(path: Path) -> Table:
    require_memory(path.stat().st_size, str(path), "Save it as Parquet, or use fewer rows.")
    with path.open(encoding="utf-8-sig") as file:
        lines = filter(None, map(str.strip, file))
        first, second = next(lines, ""), next(lines, "")
    one_per_line = first.startswith("{") and first.endswith("}")
    if one_per_line and second and not _is_batch(json.loads(first)):
        try:
            table = arrow_json.read_json(path, arrow_json.ReadOptions(block_size=max(BLOCK_BYTES, 8 * len(first))))
            return arrow_table(table, Source(str(path)), "jsonl", path.parent)
        except pa.ArrowInvalid:
            pass  # the slower path below names the line or the cell
    records = _records(path, one_per_line)
    if len(records) == 1 and all(isinstance(column, dict) for column in records[0].values()):  # pandas' default
        return replace(read_mapping(records[0], str(path)), format="json")
    return _from_batches(records, path) if _is_batch(records[0]) else _from_steps(records, path)


def _records(path: Path, one_per_line: bool) -> list[dict[str, Any]]:
    text, records = path.read_text("utf-8-sig"), []
    for number, part in enumerate(text.split("\n") if one_per_line else [text]):
        try:
            value = json.loads(part) if part.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {number + error.lineno} is not valid JSON: {error.msg}. Correct it."
            ) from error
        records += value if isinstance(value, list) else [value]
    if not records or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path} holds no JSON objects. Write one object for each step, one on a line.")
    return records


def _is_batch(record: dict[str, Any]) -> bool:
    """Whether an object holds many steps: its rewards or flags are lists, or its actions are nested lists."""
    lists = {simplified(key): value for key, value in record.items() if isinstance(value, list) and value}
    scalars = {"rewards", "dones", "terminals", "terminated", "terminations", "terminateds", "eps_id"}
    observations, actions = lists.get("observations", lists.get("obs", [0])), lists.get("actions", ())
    nested = isinstance(observations[0], list) and len(observations) - len(actions) in (0, 1)
    return str(record.get("type")).endswith("Batch") or bool(scalars & lists.keys()) or nested


def _from_steps(records: list[dict[str, Any]], path: Path) -> Table:
    rows = [flattened(record) for record in records]
    names = dict.fromkeys(name for row in rows for name in row)
    table = pa.table({name: as_arrow([row.get(name) for row in rows]) for name in names})
    return arrow_table(table, Source(str(path)), "jsonl", path.parent)


def _from_batches(batches: list[dict[str, Any]], path: Path) -> Table:
    is_rllib = "type" in batches[0] or "eps_id" in batches[0]
    if is_rllib and not all(isinstance(batch.get("obs"), list) for batch in batches):
        raise InputError(
            f"{path} holds RLlib observations that are pickled or multi-agent, and tutee never unpickles. "
            "Write single-agent batches with output_compress_columns=[]."
        )
    columns: dict[str, list[Any]] = {}
    lengths = []
    for number, batch in enumerate(batches):
        lists = {name: value for name, value in flattened(batch).items() if isinstance(value, list) and value}
        lengths.append(min(map(len, lists.values()), default=0))
        for name, value in lists.items():
            if len(value) == lengths[-1] + 1 and simplified(name).startswith("obs"):
                columns.setdefault(f"next_{name}", []).extend(value[1:])
                value = value[:-1]
            if len(value) != lengths[-1]:
                raise InputError(
                    f"{path}, object {number}: {name} has {len(value)} entries, others {lengths[-1]}. Make them equal."
                )
            columns.setdefault(name, []).extend(value)
    whole = {name: as_arrow(cells) for name, cells in columns.items() if len(cells) == sum(lengths)}
    table = arrow_table(pa.table(whole), Source(str(path)), "rllib" if is_rllib else "json", path.parent)
    if "eps_id" not in whole and len(batches) > 1:
        table.columns["episode"] = array_column(np.repeat(np.arange(len(lengths)), lengths))
    return table
