"""CSV and TSV as people save them. The first lines settle the layout; Arrow reads the rest."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv as arrow_csv

from tutee.core.errors import InputError
from tutee.core.memory import require_memory
from tutee.data.dataset import Source
from tutee.data.formats.arrow import arrow_table
from tutee.data.table import Table

DELIMITERS = "\t;,| "  # in order of preference: decimal commas also split rows evenly
HEAD_CHARACTERS, HEAD_LINES = 1 << 22, 300
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,]\d{3})+")


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    lines_before_data: int
    decimal: str


def read_delimited(path: Path) -> Table:
    require_memory(path.stat().st_size, str(path), "Save it as Parquet, or use fewer rows.")
    layout = _layout(path)
    malformed: list[arrow_csv.InvalidRow] = []
    skipped: list[arrow_csv.InvalidRow] = []

    def on_odd_row(row: arrow_csv.InvalidRow) -> str:
        (malformed if row.text.strip(f' \t"`{layout.delimiter}') else skipped).append(row)
        return "error" if malformed else "skip"

    def read(threads: bool) -> pa.Table:
        block = max(1 << 22, 1024 * len(layout.names))
        return arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(
                use_threads=threads,
                block_size=block,
                skip_rows=layout.lines_before_data,
                column_names=layout.names,
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.delimiter, ignore_empty_lines=False, invalid_row_handler=on_odd_row
            ),
            arrow_csv.ConvertOptions(null_values=["", " "], strings_can_be_null=True, decimal_point=layout.decimal),
        )

    try:
        table = read(threads=True)
    except ValueError as error:
        if not malformed:
            raise
        malformed.clear()
        with suppress(ValueError):
            read(threads=False)  # only a single thread knows line numbers
        row = malformed[0]
        raise InputError(
            f"{path}, line {row.number} has {row.actual_columns} cells where the header has {row.expected_columns}: "
            f"{row.text[:80]!r}. Correct or remove it; decimal commas need another separator, or quotes."
        ) from error
    if binary := [field.name for field in table.schema if field.type == "binary"]:
        raise InputError(f"{path}, column {binary[0]} is not UTF-8 text. Save the file as UTF-8.")
    source = Source(str(path), first_line=None if skipped else layout.lines_before_data + 1)
    return arrow_table(table, source, "tsv" if path.suffix.lower() == ".tsv" else "csv", path.parent, layout.decimal)


def _layout(path: Path) -> Layout:
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file.read(HEAD_CHARACTERS).split("\n"), HEAD_LINES))
    splits = {
        mark: [[cell.strip() for cell in next(csv.reader([line], delimiter=mark), [])] for line in lines]
        for mark in DELIMITERS
    }
    shapes = {mark: _usual_width(rows) for mark, rows in splits.items()}
    most_rows = max(count for mark, (_, count) in shapes.items() if mark != " ") or shapes[" "][1]
    if not most_rows:
        raise InputError(f"{path} is empty or has a single column. It needs a header, observations and actions.")
    delimiter = next(mark for mark in DELIMITERS if shapes[mark][1] >= 0.7 * most_rows)
    rows = {line: row for line, row in enumerate(splits[delimiter]) if any(row)}
    width = shapes[delimiter][0]
    data = [line for line, row in rows.items() if len(row) == width and _is_data(row)]
    if data and _is_numbered_header(rows[data[0]]) and min(rows) == data[0]:
        data.pop(0)
    # The header is the fullest row above the numbers: a title or a row of group names has gaps.
    above = [line for line, row in rows.items() if len(row) > 1 and line < (data or [len(lines)])[0]]
    header = max(above, key=lambda line: sum(map(bool, rows[line])), default=None)
    if header is None or 2 * sum(map(bool, rows[header])) < width:
        names, start = [""] * width, (data or [0])[0]
    else:
        names, start = rows[header], header + 1
        names += [""] * (width - len(names)) * (not any(any(row[len(names) :]) for row in rows.values()))
    if start > max(rows):
        raise InputError(f"{path} has no rows of data. Check that the recording was saved.")
    cells = [cell for line, row in rows.items() if line >= start for cell in row if _NUMBER.fullmatch(cell)]
    names = [name or f"column_{index}" for index, name in enumerate(names)]
    return Layout(delimiter, names, start, _decimal_mark(cells, delimiter))


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    counts = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(counts.items(), key=lambda pair: pair[::-1], default=(1, 0))


def _is_data(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    return any(map(_NUMBER.fullmatch, filled)) and 2 * len(filled) > len(row)


def _is_numbered_header(row: list[str]) -> bool:
    """pandas names columns 0, 1, 2, ... when they have no names of their own."""
    numbers = list(filter(_NUMBER.fullmatch, row))
    return len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))


def _decimal_mark(numbers: list[str], delimiter: str) -> str:
    """A mark that could be a thousands mark is no evidence, except for a comma beside semicolons."""
    sure = {max(".,", key=cell.rfind) for cell in numbers if re.search("[.,]", cell) and not _THOUSANDS.fullmatch(cell)}
    by_convention = not sure and delimiter == ";" and any("," in cell for cell in numbers)
    return "," if sure == {","} or by_convention else "."
