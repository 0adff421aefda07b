"""Tables in text, with cells parted by commas, semicolons, tabs or pipes."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from syco.errors import InputError
from syco.files.grid import GridRow, find_start, is_empty, no_table, rows_below
from syco.files.limits import MAX_CELL_CHARACTERS, MAX_TITLE_ROWS
from syco.files.rows import Layout, Row, place
from syco.files.text import SAVE_AS_UTF8, open_text

SEPARATORS = {"|": "pipe", "\t": "tab", ";": "semicolon", ",": "comma"}
# Enough of a file's top to find the table in.
TOP_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Dialect:
    separator: str
    quotes: bool = True
    skip_spaces: bool = True

    def split(self, path: Path, lines: Iterable[str], strict: bool = True) -> Iterator[GridRow]:
        """The rows that are not empty."""
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=self.skip_spaces,
            strict=strict,
        )
        number, line = 1, 1
        try:
            for cells in reader:
                if not is_empty(cells):
                    yield number, line, cells
                number, line = number + 1, reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{place(path, number, line)}: {_explain(error)}") from None

    def top(self, path: Path, lines: list[str]) -> list[GridRow]:
        """The first rows, read leniently because this dialect may be the wrong one."""
        rows: list[GridRow] = []
        with suppress(InputError):
            rows.extend(islice(self.split(path, lines, strict=False), MAX_TITLE_ROWS + 1))
        return rows


def read_delimited(path: Path, layout: Layout) -> Iterator[Row]:
    # The csv module's limit is global, and too low for long reasoning.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with open_text(path, newline="") as file:
        # Where rows end in a bare line feed, a carriage return in a cell is the cell's own and not the system's.
        newline = None if "\r" in file.readline(TOP_CHARACTERS) else ""
    with open_text(path, newline) as file:
        lines = file.readlines(TOP_CHARACTERS)
        dialect = _choose_dialect(path, lines, layout)
        top = dialect.top(path, lines)
        if not (start := find_start(top, layout)):
            if lines and "\0" in lines[0]:
                raise InputError(f"{path}, line 1: this is not UTF-8. {SAVE_AS_UTF8}")
            raise no_table(path, top, layout)
        name = SEPARATORS[dialect.separator]
        too_wide = f'Put a cell that holds a {name} in "double quotes".'
        if not dialect.quotes:
            too_wide = f"Without a header, no text can hold a {name}; use CSV with a header."
        file.seek(0)
        yield from rows_below(path, top, start, dialect.split(path, file), layout, too_wide)


def _choose_dialect(path: Path, lines: list[str], layout: Layout) -> Dialect:
    found = []
    for separator in SEPARATORS:
        for quotes in (False, True) if separator == "|" else (True,):
            dialect = Dialect(separator, quotes)
            start = find_start(dialect.top(path, lines), layout)
            # Between pipes, quotes are plain text unless there is a header or the rows fit only with quoting.
            if start and (quotes or start.names):
                found.append((start, dialect))
    if not found:
        return Dialect(",")
    start, dialect = max(found, key=lambda pair: pair[0].rank)
    if layout.verbatim:
        bare = Dialect(dialect.separator, dialect.quotes, skip_spaces=False)
        _, line, _ = dialect.top(path, lines)[start.index]
        if line and f"{dialect.separator} " not in lines[line - 1]:
            return bare
    return dialect


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a cell has over {MAX_CELL_CHARACTERS:,} characters, which is the limit. Check for an unclosed quote."
    if "end of data" in str(error):
        return "a quote opens a cell here and is never closed. Close it, and check that the file is complete."
    return (
        "a cell starts with a quote, and has more text after the closing one. "
        'Put the whole cell in quotes and double those inside it, as in """Late"" is a matter of opinion."'
    )
