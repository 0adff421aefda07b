"""Batches of rows as CSV, JSON Lines or Parquet."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, BinaryIO

import pyarrow
import pyarrow.csv
import pyarrow.parquet

from syco.output.text import for_spreadsheet

# Each column's Python type. A list is of floats, and a dict is a JSON object.
Columns = Mapping[str, type]
Batch = Sequence[Sequence[Any]]

_ARROW_TYPES = {
    str: pyarrow.string(),
    int: pyarrow.int64(),
    float: pyarrow.float64(),
    bool: pyarrow.bool_(),
    list: pyarrow.list_(pyarrow.float64()),
    dict: pyarrow.string(),
}


def write_csv(file: BinaryIO, columns: Columns, batches: Iterable[Batch]) -> None:
    schema = pyarrow.schema((name, _ARROW_TYPES[str if kind is list else kind]) for name, kind in columns.items())
    with pyarrow.csv.CSVWriter(file, schema) as writer:
        for batch in batches:
            cells = map(_csv_cells, columns.values(), zip(*batch, strict=True))
            writer.write_batch(pyarrow.record_batch(list(cells), schema=schema))


def write_jsonl(file: BinaryIO, columns: Columns, batches: Iterable[Batch]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    for batch in batches:
        lines = "".join([encode(dict(zip(columns, row, strict=True))) + "\n" for row in batch])
        # Some readers take these for line ends.
        for character in "\x85\u2028\u2029":
            lines = lines.replace(character, json.dumps(character)[1:-1])
        file.write(lines.encode())


def write_parquet(file: BinaryIO, columns: Columns, batches: Iterable[Batch]) -> None:
    schema = pyarrow.schema((name, _ARROW_TYPES[kind]) for name, kind in columns.items())
    with pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in batches:
            by_column = zip(columns.values(), zip(*batch, strict=True), strict=True)
            cells = [_as_json(values) if kind is dict else values for kind, values in by_column]
            writer.write_batch(pyarrow.record_batch(cells, schema=schema))


WRITERS: dict[str, Callable[[BinaryIO, Columns, Iterable[Batch]], None]] = {
    "csv": write_csv,
    "jsonl": write_jsonl,
    "parquet": write_parquet,
}


def _csv_cells(kind: type, values: Sequence[Any]) -> Sequence[Any]:
    if kind in (list, dict):
        return _as_json(values)
    if kind is str:
        # Most columns hold a few values many times over.
        escaped = {text: safe for text in set(values) if text and (safe := for_spreadsheet(text)) != text}
        return [escaped.get(text, text) for text in values] if escaped else values
    return values


def _as_json(values: Sequence[Any]) -> list[str | None]:
    return [None if value is None else json.dumps(value) for value in values]
