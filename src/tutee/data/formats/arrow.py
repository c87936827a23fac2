"""Arrow tables as columns: the common path of Parquet, CSV, JSON Lines and DataFrames."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tutee.core.errors import InputError
from tutee.core.memory import require_memory
from tutee.data.dataset import Source
from tutee.data.formats.cells import parse_text
from tutee.data.formats.images import IMAGE_SUFFIXES, decode_images
from tutee.data.table import CellError, Column, Table, Text, Values

EMPTY = "the cell is empty. Fill it in, or remove the row"


def arrow_table(table: pa.Table, source: Source, format: str, folder: Path = Path(), decimal: str = ".") -> Table:
    """Rows and columns with no value at all are dropped. Image paths are relative to `folder`."""
    table = _flat(table)
    if table.num_columns and all(column.null_count for column in table.columns):
        filled = np.logical_or.reduce([column.is_valid().to_numpy() for column in table.columns])
        table, source = table.filter(filled), source._replace(rows=np.flatnonzero(filled))
    if not table.num_rows:
        raise InputError(f"{source.name} has no rows of data. Check that the recording was saved.")
    _refuse_repeats(table.column_names, source.name)
    columns = {
        name: Column(column.nbytes, partial(to_values, column, folder, decimal))
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    return Table(source, format, columns)


def read_frame(frame: Any) -> Table:
    if hasattr(frame, "iloc"):  # pandas, where a named index may hold the episode or the step
        frame = frame.reset_index() if any(name not in (None, *frame.columns) for name in frame.index.names) else frame
        _refuse_repeats(list(map(str, frame.columns)), "the DataFrame")
        frame = {str(name): as_arrow(frame[name]) for name in frame.columns}
    return arrow_table(pa.table(frame), Source("the DataFrame"), "dataframe")


def as_arrow(cells: Any) -> Any:
    """Python objects as an Arrow array; a mixture of kinds goes through text, where the odd cell is named."""
    first = next(iter(cells), 0)
    try:
        return pa.array([cell.tolist() for cell in cells] if np.ndim(first) > 1 else cells, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.array([None if cell is None else str(cell) for cell in cells])


def read_parquet(path: Path) -> Table:
    """Columns are read one at a time, so the file's own float64 copy is never held whole."""
    texts = [field.name for field in pq.read_schema(path) if field.type in (pa.string(), pa.large_string())]
    file = pq.ParquetFile(path, read_dictionary=texts)  # so that their size is known before they are expanded
    metadata, cells = file.metadata, Counter[str]()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(metadata.num_columns)):
            cells[chunk.path_in_schema] += chunk.num_values

    def load(name: str) -> Values:
        return to_values(_flat(file.read([name]))[name], path.parent)

    names = _flat(pa.Table.from_batches([], file.schema_arrow)).column_names
    _refuse_repeats(names, str(path))
    sizes = {name: 4 * sum(n for leaf, n in cells.items() if f"{leaf}.".startswith(f"{name}.")) for name in names}
    return Table(Source(str(path)), "parquet", {name: Column(sizes[name], partial(load, name)) for name in names})


def to_values(column: Any, folder: Path = Path(), decimal: str = ".") -> Values:
    """Numbers, nested lists, text or images, with the rows along the first axis."""
    kind = column.type
    if column.null_count:
        raise CellError(pc.index(column.is_null(), True).as_py(), EMPTY)
    if pa.types.is_boolean(kind):
        return np.asarray(to_values(column.cast(pa.uint8())), bool)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        chunks = getattr(column, "chunks", [column]) or [column.combine_chunks()]
        return np.concatenate([np.from_dlpack(chunk) for chunk in chunks])  # to_numpy would import pandas
    if pa.types.is_decimal(kind):
        return to_values(column.cast(pa.float64()))
    if isinstance(kind, pa.FixedShapeTensorType):
        return pa.chunked_array(column).combine_chunks().to_numpy_ndarray()
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return _lists(column, to_values)
    if _is_embedded_image(kind) or pa.types.is_binary(kind):
        return decode_images((pc.struct_field(column, "bytes") if pa.types.is_struct(kind) else column).to_pylist())
    if pa.types.is_dictionary(kind):
        chunks = getattr(column, "chunks", [column])
        return to_values(pa.chunked_array(list(map(_decoded, chunks))), folder, decimal)
    parsed = parse_text(column.cast(pa.large_string()), decimal)
    if not isinstance(parsed, Text):
        return to_values(parsed)
    if all(label.lower().endswith(IMAGE_SUFFIXES) for label in parsed.labels):
        return decode_images([folder / parsed.labels[code] for code in parsed.codes])
    return parsed


def _decoded(chunk: pa.DictionaryArray) -> pa.Array:
    values = chunk.dictionary
    if "string" in str(values.type):
        values = values.cast(pa.large_string())
        require_memory(pc.sum(pc.binary_length(values).take(chunk.indices)).as_py() or 0, "A text column")
    return values.take(chunk.indices)


def _lists(column: Any, convert: Callable[[Any], Values]) -> np.ndarray:
    lengths = pc.list_value_length(column).to_numpy()
    usual = int(np.median(lengths))
    if len(odd := np.flatnonzero(lengths != usual)):
        raise CellError(odd[0], f"it holds {lengths[odd[0]]} values where other rows hold {usual}. Make them equal")
    require_memory(8 * lengths.sum(), "A column of lists")
    try:
        inner = convert(pc.list_flatten(column))
    except CellError as error:
        raise CellError(error.row // usual, error.problem) from None
    if isinstance(inner, Text):
        raise CellError(0, "it holds a list of texts. Give each its own column")
    return inner.reshape(len(column), usual, *inner.shape[1:])


def _is_embedded_image(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0)


def _flat(table: pa.Table) -> pa.Table:
    """Each field of a struct as a column with a dotted name."""
    names, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        part = pa.table({name: column})
        if pa.types.is_struct(column.type) and not _is_embedded_image(column.type):
            part = _flat(part.flatten())
        names += part.column_names
        columns += part.columns
    return pa.table(columns, names)


def _refuse_repeats(names: list[str], source: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source} has several columns named {repeated[0]!r}. Give each its own name.")
