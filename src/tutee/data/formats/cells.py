"""A text column as what it spells: numbers, truth values, lists of numbers, or labels."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tutee.data.table import CellError, Text

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$|^(?i:[-+]?(nan|inf|infinity))$"
# Meant as a number, though perhaps not readable as one: 1,234.5  (3)  12%  $4  3.5 m/s
_NUMERAL = r"^[-+(]?[$€£]?\s*[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s*[-)%€]?$|^[-+]?\d+([.,]\d+\s*|\s+)[\pL°/²]{1,5}$"
_LIST = r"^[\[(][-+\d.eEnaif,;\s\[\]()]*\d[-+\d.eEnaif,;\s\[\]()]*[\])]$"
_NEGATIVE = r"^\([\d.]+\)$"  # as accountants write it
# How Python prints NumPy and PyTorch values: np.float64(0.5)  array([1., 2.], dtype=float32)  tensor(3)
_PRINTED = r"(?:np\.\w+|array|tensor)\(([-+\d.eEnaif,\s\[\]]*?)(?:,\s*\w+=[^)]*)?\)"


def parse_text(column: Any, decimal: str) -> Any:
    """An Arrow array of what most cells spell, or `Text`. The first cell that spells less is an error."""
    cells = pc.utf8_trim_whitespace(column)
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    if (blank := pc.index(cells, "").as_py()) >= 0:
        raise CellError(blank, "the cell is blank. Fill it in, or remove the row")
    if _most(cells, _PRINTED):
        cells = pc.replace_substring_regex(cells, _PRINTED, r"\1")
    if _most(cells, _LIST) and not _most(cells, _NEGATIVE):
        _require(pc.match_substring_regex(cells, _LIST), column, "a list of numbers like the others")
        items = pc.split_pattern_regex(pc.utf8_trim(cells, "[](),; \r\n"), r"[,;\s\[\]()]+")
        return items.cast(pa.large_list(pa.large_string()))
    if _most(cells, _NUMERAL):
        return _numbers(cells, column, decimal)
    if pc.all(pc.match_substring_regex(cells, "^(?i:true|false)$")).as_py():
        return pc.equal(pc.utf8_lower(cells), "true")
    labels = pc.unique(cells)
    return Text(pc.index_in(cells, labels).to_numpy(), labels.to_pylist())


def _most(cells: Any, pattern: str) -> bool:
    sample = cells.take(list(range(0, len(cells), 1 + len(cells) // 2000)))
    return bool(2 * pc.sum(pc.match_substring_regex(sample, pattern)).as_py() >= len(sample))


def _numbers(cells: Any, original: Any, decimal: str) -> Any:
    if decimal == ",":  # a point would then be a thousands mark or a slip, so it must fail
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    mark = "comma" if decimal == "," else "point"
    wanted = f"a plain number (decimal {mark}, no unit or thousands mark), as the column needs"
    _require(pc.match_substring_regex(cells, _NUMBER), original, wanted)
    whole = pc.all(pc.match_substring_regex(cells, r"^-?\d{1,18}$")).as_py()
    return cells.cast(pa.int64() if whole else pa.float64())


def _require(fits: Any, column: Any, wanted: str) -> None:
    if (row := pc.index(fits, False).as_py()) >= 0:
        raise CellError(row, f"{column[row].as_py()[:60]!r} is not {wanted}. Correct it, or remove the row")
