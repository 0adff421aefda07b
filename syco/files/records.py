"""Tables whose rows name their own columns: JSON Lines, JSON and Parquet."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from syco.errors import InputError
from syco.files.grid import is_empty
from syco.files.limits import MAX_FILE_BYTES
from syco.files.rows import Layout, Row, as_text, place
from syco.files.text import open_text, quoted, refuse_past

PARQUET_BATCH_ROWS = 2048


def read_json(path: Path, layout: Layout) -> Iterator[Row]:
    return _rows(path, _json_records(path), layout)


def read_parquet(path: Path, layout: Layout) -> Iterator[Row]:
    return _rows(path, enumerate(_parquet_records(path), 1), layout)


def _rows(path: Path, records: Iterable[tuple[int, Any]], layout: Layout) -> Iterator[Row]:
    keys: list[str] | None = None
    names: list[str] = []
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{place(path, number)}: {quoted(as_text(record))} is not an object. {layout.advice}")
        if is_empty(record.values()):
            continue
        if list(record) != keys:
            keys = list(record)
            names = layout.names(keys, place(path, number))
        cells = dict(zip(names, record.values(), strict=True))
        cells.pop("", None)
        yield Row(path, number, cells)


def _json_records(path: Path) -> Iterator[tuple[int, Any]]:
    """One value on each line, or one list, whatever the file's extension says."""
    with open_text(path) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        number, line = next(lines, (0, ""))
        if not line:
            return
        if line.lstrip().startswith("{") and line.rstrip().endswith(("}", "},")):
            first = _parse(path, line, number)
            if (second := next(lines, None)) is None:
                yield from enumerate(_listed(first), 1)
                return
            yield number, first
            yield second[0], _parse(path, second[1], second[0])
            for number, line in lines:
                yield number, _parse(path, line, number)
            return
        refuse_past(MAX_FILE_BYTES, path.stat().st_size, f"{path}, which is not JSON Lines,")
        file.seek(0)
        yield from enumerate(_listed(_parse(path, file.read(), 1)), 1)


def _parse(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        where, cause = f"line {first_line + error.lineno - 1}, column {error.colno}", error.msg.removesuffix(" at")
    except (ValueError, RecursionError):
        where, cause = f"line {first_line}", "Too deeply nested, or too long a number"
    raise InputError(
        f"{path}, {where}: this is not valid JSON ({cause}). "
        "Write one object on each line, or one list of objects, with no comments and no comma after the last item."
    )


def _listed(document: Any) -> list[Any]:
    """The records of a document: a list, a list inside a wrapper such as {"data": [...]}, or a single record."""
    if isinstance(document, list):
        return document
    if isinstance(document, dict) and "question" not in document:
        lists = [value for value in document.values() if value and isinstance(value, list)]
        if len(lists) == 1 and isinstance(lists[0][0], dict):
            return lists[0]
    return [document]


def _parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            # pandas saves its row numbers as a column.
            columns = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            for batch in file.iter_batches(PARQUET_BATCH_ROWS, columns=columns):
                yield from batch.to_pylist()
    except (pyarrow.ArrowException, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a whole Parquet file ({quoted(error)}). Save or download it again.") from None
