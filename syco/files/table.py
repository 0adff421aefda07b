"""The one reader of users' tables, whatever their format."""

from collections.abc import Iterator
from pathlib import Path

from syco.errors import InputError
from syco.files.delimited import read_delimited
from syco.files.limits import MAX_FILE_BYTES
from syco.files.records import read_json, read_parquet
from syco.files.rows import Layout, Row
from syco.files.text import reading

UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".zip", ".gz", ".zst", ".arrow", ".feather")


def read_table(path: Path, layout: Layout, max_bytes: int = MAX_FILE_BYTES) -> Iterator[Row]:
    """The rows of the file's table, streamed, without the empty ones. A file with no rows is an error."""
    with reading(path, max_bytes):
        rows = _rows(path, layout)
        if (first := next(rows, None)) is None:
            raise InputError(f"{path} has no {layout.holds} in it. {layout.advice}")
        yield first
        yield from rows


def _rows(path: Path, layout: Layout) -> Iterator[Row]:
    extension = path.suffix.lower()
    if extension in (".jsonl", ".ndjson", ".json"):
        return read_json(path, layout)
    if extension in (".parquet", ".pq"):
        return read_parquet(path, layout)
    if extension in (".xlsx", ".xlsm"):
        from syco.files.workbook import read_workbook  # openpyxl is slow to import.

        return read_workbook(path, layout)
    if extension in UNREAD:
        raise InputError(f"{path}: syco does not read {extension} files. Use CSV, JSON Lines, JSON, .xlsx or Parquet.")
    return read_delimited(path, layout)
