"""Runs a user's SQL so that it can change nothing, even as a superuser.

A read-only transaction is not enough: a second statement can end it, and it allows COPY to a file or a program and
functions such as lo_export and pg_terminate_backend. So PostgreSQL first parses the text as one statement, then as the
body of a throwaway function, which admits only queries and records every function that they call.
"""

import contextlib
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, cast

import psycopg
from psycopg import errors, pq

from syco.errors import InputError, StoreError
from syco.store.database import Database
from syco.store.views import Raw

ROWS_PER_FETCH = 2_000
USE_PSQL = 'To change the store, use psql "$(syco db url)".'
EXPLAIN = re.compile(r"\s*explain\b\s*(\([a-z_\s,]*\))?(\s*(analy[sz]e|verbose)\b)*", re.IGNORECASE | re.ASCII)
SHOW = re.compile(r"\s*show\s", re.IGNORECASE | re.ASCII)
# PostgreSQL marks every function with a side effect as volatile. These are volatile for other reasons.
HARMLESS = (
    *("random", "random_normal", "setseed", "array_sample", "array_shuffle", "gen_random_uuid", "uuidv4", "uuidv7"),
    *("clock_timestamp", "timeofday", "pg_sleep", "pg_lock_status", "pg_blocking_pids", "pg_is_in_recovery"),
    *("pg_database_size", "pg_indexes_size", "pg_relation_size", "pg_table_size", "pg_total_relation_size"),
)
# Reads the parse trees of the query and of every view under it, since pg_depend leaves built-in functions out.
VOLATILE_CALLS = r"""
WITH RECURSIVE trees(tree) AS (
    SELECT prosqlbody::text FROM pg_proc WHERE oid = 'pg_temp.query()'::regprocedure
    UNION
    SELECT ev_action::text FROM trees, pg_rewrite
    WHERE ev_class IN (SELECT found[1]::oid FROM regexp_matches(tree, ':relid (\d+)', 'g') AS found)
)
SELECT DISTINCT proname FROM trees, regexp_matches(tree, ':(?:op)?funcid (\d+)', 'g') AS found, pg_proc
WHERE pg_proc.oid = found[1]::oid AND provolatile = 'v'
    AND NOT (pronamespace = 'pg_catalog'::regnamespace AND proname = ANY(%s))
ORDER BY proname
"""


@dataclass(frozen=True)
class Rows:
    """A query's result. Iterate over it once: the rows arrive as they are needed."""

    columns: list[str]
    rows: Iterator[tuple[Any, ...]]


@contextlib.contextmanager
def read_only(database: Database, query: str) -> Iterator[Rows]:
    # A connection of its own that is never committed, so that nothing of the query outlasts it.
    with contextlib.closing(database.connect()) as raw:
        try:
            with database.explained():
                try:
                    columns = _columns(raw, query)
                    _refuse_side_effects(raw, query)
                    raw.read_only = True
                    size = ROWS_PER_FETCH if psycopg.capabilities.has_stream_chunked() else 1
                    rows = cast(Generator[tuple[Any, ...]], raw.cursor().stream(query, size=size))
                    with contextlib.closing(rows):
                        yield Rows(columns, rows)
                except errors.ReadOnlySqlTransaction as error:
                    raise InputError(f"syco sql only reads: {error.diag.message_primary}. {USE_PSQL}") from None
        except psycopg.Error as error:
            raise InputError(_describe(error, query)) from None


def _columns(raw: Raw, query: str) -> list[str]:
    """Parse the text as exactly one statement that returns rows, without running it."""
    if re.search("[\0\ud800-\udfff]", query):
        raise InputError("The query holds a NUL or a broken character. Save it as UTF-8.")
    result = raw.pgconn.prepare(b"", query.encode())
    if result.status == pq.ExecStatus.COMMAND_OK:
        result = raw.pgconn.describe_prepared(b"")
    if result.status != pq.ExecStatus.COMMAND_OK:
        error = errors.error_from_result(result)
        if isinstance(error, errors.SyntaxError) and error.diag.source_function == "exec_parse_message":
            raise InputError("syco sql only reads, one query at a time, and this is several statements. Give one.")
        raise error
    if not result.nfields:
        raise InputError(f"syco sql only reads, and this is no query. Give a SELECT. {USE_PSQL}")
    return [(result.fname(index) or b"").decode() for index in range(result.nfields)]


def _refuse_side_effects(raw: Raw, query: str) -> None:
    if SHOW.match(query):
        return
    if raw.info.parameter_status("in_hot_standby") == "on":
        raise StoreError("syco sql checks a query in a temporary function, which a standby cannot make. Use psql.")
    body = query[explain.end() :] if (explain := EXPLAIN.match(query)) else query
    raw.read_only = False
    try:
        # Asking for binary results makes psycopg use the protocol that takes only one statement.
        raw.execute(f"CREATE FUNCTION pg_temp.query() RETURNS void BEGIN ATOMIC\n{body}\n; END", binary=True)
    except errors.InsufficientPrivilege:
        raise StoreError(
            f"syco sql checks a query in a temporary function, which the role {raw.info.user} may not create. "
            "Grant it TEMPORARY on the database, or use psql."
        ) from None
    except (errors.FeatureNotSupported, errors.SyntaxError):
        raise InputError(f"syco sql only reads, and this is no plain query. Give a SELECT. {USE_PSQL}") from None
    calls = [name for (name,) in raw.execute(VOLATILE_CALLS, [list(HARMLESS)])]
    raw.rollback()
    if calls:
        raise InputError(f"syco sql only reads, and {', '.join(calls)} may change something. {USE_PSQL}")


def _describe(error: psycopg.Error, query: str) -> str:
    place = ""
    if position := error.diag.statement_position:
        before = query[: int(position) - 1].split("\n")
        place = f" at line {len(before)}, column {len(before[-1]) + 1}"
    advice = error.diag.message_hint or ""
    if isinstance(error, errors.UndefinedTable):
        advice = "`syco sql --help` shows how to list the tables and views."
    return f"The query failed{place}: {error.diag.message_primary or error}. {advice}".rstrip()
