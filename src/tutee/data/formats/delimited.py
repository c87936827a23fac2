"""CSV and TSV as people save them. The first lines settle the layout; Arrow reads the rest."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from statistics import median_high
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
    long_cells: bool  # they may run over several lines, which is slower to read


def read_delimited(path: Path) -> Table:
    require_memory(path.stat().st_size, str(path), "Save it as Parquet, or use fewer rows.")
    layout = _layout(path)
    malformed: list[arrow_csv.InvalidRow] = []
    skipped: list[arrow_csv.InvalidRow] = []

    def on_odd_row(row: arrow_csv.InvalidRow) -> str:
        is_blank = not row.text.strip(f' \t"`{layout.delimiter}')
        (skipped if is_blank else malformed).append(row)
        return "skip" if is_blank else "error"

    def read(threads: bool) -> pa.Table:
        block = max(1 << 22, 1024 * len(layout.names))
        spaced = map(_single_spaced, path.read_text("utf-8").split("\n")) if layout.delimiter == " " else None
        return arrow_csv.read_csv(
            io.BytesIO("\n".join(spaced).encode()) if spaced else path,
            arrow_csv.ReadOptions(
                use_threads=threads,
                block_size=block,
                skip_rows=layout.lines_before_data,
                column_names=layout.names,
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.delimiter,
                ignore_empty_lines=False,
                invalid_row_handler=None if threads else on_odd_row,
                newlines_in_values=layout.long_cells,
            ),
            arrow_csv.ConvertOptions(null_values=["", " "], strings_can_be_null=True, decimal_point=layout.decimal),
        )

    try:
        # Only a single thread knows line numbers, and a handler that Arrow's threads hold can abort Python's exit.
        try:
            table = read(threads=True)
        except pa.ArrowInvalid:
            table = read(threads=False)
    except ValueError as error:
        if not malformed:
            raise
        row = malformed[-1]
        raise InputError(
            f"{path}, line {row.number} has {row.actual_columns} cells where the header has {row.expected_columns}: "
            f"{row.text[:80]!r}. Correct or remove it; decimal commas need another separator, or quotes."
        ) from error
    if binary := [field.name for field in table.schema if field.type == "binary"]:
        raise InputError(f"{path}, column {binary[0]} is not UTF-8 text. Save the file as UTF-8.")
    source = Source(str(path), first_line=None if skipped or layout.long_cells else layout.lines_before_data + 1)
    return arrow_table(table, source, "tsv" if path.suffix.lower() == ".tsv" else "csv", path.parent, layout.decimal)


def _layout(path: Path) -> Layout:
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(io.StringIO(file.read(HEAD_CHARACTERS)), HEAD_LINES))
    splits = {mark: _split(lines, mark) for mark in DELIMITERS}
    shapes = {mark: _usual_width(list(rows.values())) for mark, rows in splits.items()}
    most_rows = max(count for mark, (_, count) in shapes.items() if mark != " ") or shapes[" "][1]
    if not most_rows:
        raise InputError(f"{path} is empty or has a single column. It needs a header, observations and actions.")
    delimiter = next(mark for mark in DELIMITERS if shapes[mark][1] >= 0.7 * most_rows)
    rows, width = splits[delimiter], shapes[delimiter][0]
    names, start = _header(rows, width)
    if start > max(rows):
        raise InputError(f"{path} has no rows of data. Check that the recording was saved.")
    body = [cell for line, row in rows.items() if line >= start for cell in row]
    names = [name or f"column_{index}" for index, name in enumerate(names)]
    decimal = _decimal_mark(list(filter(_NUMBER.fullmatch, body)), delimiter)
    return Layout(delimiter, names, start, decimal, any("[" in cell or "\n" in cell for cell in body))


def _split(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """The rows that hold anything, by the number of the line that each ends on."""
    reader = csv.reader(map(_single_spaced, lines) if delimiter == " " else lines, delimiter=delimiter)
    try:
        rows = [(reader.line_num - 1, [cell.strip() for cell in row]) for row in reader]
    except csv.Error:  # a wide row is one huge cell under the wrong delimiter
        return {}
    return {line: row for line, row in rows if any(row)}


def _single_spaced(line: str) -> str:
    """Aligned columns, and the comment mark before the header that np.savetxt writes."""
    return " ".join(line.lstrip("\ufeff#").split())


def _header(rows: dict[int, list[str]], width: int) -> tuple[list[str], int]:
    """The column names, empty where there are none, and the first line after them.

    The header is the fullest row above the data: a title or a row of group names has gaps.
    """
    numbers = {line: sum(map(bool, map(_NUMBER.fullmatch, row))) for line, row in rows.items()}
    usual = median_high([count for line, count in numbers.items() if len(rows[line]) == width])
    data = [line for line, count in numbers.items() if len(rows[line]) == width and 2 * count > usual]
    if data and data[0] == min(rows) and _is_numbered_header(rows[data[0]]):
        data.pop(0)
    above = [line for line, row in rows.items() if len(row) > 1 and (not data or line < data[0])]
    header = max(above, key=lambda line: (sum(map(bool, rows[line])), -numbers[line]), default=None)
    if header is None or 2 * sum(map(bool, rows[header])) < width:
        return [""] * width, data[0] if data else 0
    names = rows[header]
    only_separators_follow = not any(any(row[len(names) :]) for row in rows.values())
    return names + [""] * (width - len(names)) * only_separators_follow, header + 1


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    counts = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(counts.items(), key=lambda pair: pair[::-1], default=(1, 0))


def _is_numbered_header(row: list[str]) -> bool:
    """pandas names columns 0, 1, 2, ... when they have no names of their own."""
    numbers = list(filter(_NUMBER.fullmatch, row))
    return len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))


def _decimal_mark(numbers: list[str], delimiter: str) -> str:
    """A mark that could be a thousands mark is no evidence, except for a comma beside semicolons."""
    sure = {max(".,", key=cell.rfind) for cell in numbers if re.search("[.,]", cell) and not _THOUSANDS.fullmatch(cell)}
    by_convention = not sure and delimiter == ";" and any("," in cell for cell in numbers)
    return "," if sure == {","} or by_convention else "."
