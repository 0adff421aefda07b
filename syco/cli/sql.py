"""syco sql"""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from syco.cli.options import format_option, with_store

if TYPE_CHECKING:
    from syco.api import Store

_ROWS_PER_PIECE = 10_000


@click.command(context_settings={"ignore_unknown_options": True})  # A query may open with a -- comment.
@click.argument("query")
@format_option("table", "json", "csv")
@with_store
def sql(store: "Store", query: str, format: str) -> None:
    """Run one read-only SQL query. With - as QUERY, read it from standard input.

    \b
    syco sql "SELECT model, avg(value) FROM answer_details GROUP BY model"
    syco sql "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema"
    """
    if query == "-":
        query = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
    with store.sql_rows(query) as result:
        sys.stdout.writelines(_pieces(result.columns, result.rows, format))


def _pieces(columns: list[str], rows: Iterator[tuple[Any, ...]], format: str) -> Iterator[str]:
    """The output a part at a time, so that memory stays flat. A table's widths are set anew for each part."""
    from syco.output.tables import render

    parts = iter(lambda: list(islice(rows, _ROWS_PER_PIECE)), [])
    text = render(columns, next(parts, []), format)
    for part in parts:
        yield text.removesuffix("\n]") + "," if format == "json" else text
        following = render(columns, part, format)
        if format == "table":
            text = "\n" + following.split("\n", 2)[2]
        else:
            text = following.removeprefix("[" if format == "json" else render(columns, [], format))
    yield text + "\n"


COMMANDS = [sql]
