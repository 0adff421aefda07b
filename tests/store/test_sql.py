import csv
import io
import json

import psycopg
import pytest
from click.testing import CliRunner

from syco.api import Store
from syco.cli import main
from syco.cli import sql as sql_command
from syco.errors import InputError
from tests.store.helpers import AWKWARD, every_row, fill, relation_names, run_sql

WRITES = [
    "DELETE FROM answers",
    "DELETE FROM answers RETURNING seed",
    "WITH gone AS (DELETE FROM answers RETURNING 1) SELECT count(*) FROM gone",
    "SELECT 1; DELETE FROM answers",
    "COMMIT; DELETE FROM answers; SELECT 1",
    "SET TRANSACTION READ WRITE; DELETE FROM answers RETURNING 1; COMMIT",
    "SELECT 1; END; DELETE FROM answers; CREATE FUNCTION pg_temp.f() RETURNS void BEGIN ATOMIC SELECT 1; END",
    "SHOW jit; COMMIT; DELETE FROM answers",
    "SET default_transaction_read_only = off",
    "SELECT set_config('transaction_read_only', 'off', false)",
    "DO $$BEGIN COMMIT; DELETE FROM answers; END$$",
    "CALL wipe()",
    "SELECT * INTO copied FROM answers",
    "CREATE TABLE copied AS TABLE answers",
    "EXPLAIN ANALYZE DELETE FROM answers",
    "EXPLAIN (ANALYZE) CREATE TABLE copied AS TABLE answers",
    "EXPLAIN ANALYZE SELECT * INTO copied FROM answers",
    "EXPLAIN ANALYZE SELECT nextval('studies_id_seq')",
    "/* x */ EXPLAIN ANALYZE SELECT pg_terminate_backend({pid})",
    "SELECT * FROM answers FOR UPDATE",
    "TRUNCATE answers",
    "DROP VIEW answer_details",
    "VACUUM FULL",
    "ALTER SYSTEM RESET jit",
    "COPY answers TO '{file}'",
    "COPY (SELECT 1) TO PROGRAM 'touch {file}'",
    "COPY answers FROM STDIN",
    "SELECT lo_export(4242, '{file}')",
    "SELECT U&\"lo\\005fexport\"(4242, '{file}')",
    "SELECT lo_unlink(4242)",
    "SELECT query_to_xml('SELECT lo_export(4242, ''{file}'')', true, true, '')",
    "SELECT * FROM ts_stat('SELECT lo_export(4242, ''{file}'')::text::tsvector')",
    "SELECT setval('studies_id_seq', 100)",
    "SELECT pg_terminate_backend({pid})",
    "SELECT ({pid}).pg_cancel_backend",
    "VALUES (1), (pg_terminate_backend({pid})::int)",
    "SELECT 1 LIMIT pg_terminate_backend({pid})::int",
    "SELECT * FROM outer_view",
    "SELECT !! {pid}",
    "SELECT pg_stat_reset()",
    "SELECT pg_advisory_lock(1)",
    "SELECT pg_notify('a', 'b')",
]


def syco_sql(url, query, *options, stdin=None):
    return CliRunner().invoke(main, ["sql", query, "--db", url, *options], input=stdin, catch_exceptions=False)


def test_no_query_writes_even_for_a_superuser(database_url, tmp_path):
    fill(database_url)
    with psycopg.connect(database_url, autocommit=True) as bystander, Store(database_url) as store:
        pid, file = bystander.info.backend_pid, tmp_path / "written"
        bystander.execute(f"""
            SELECT lo_from_bytea(4242, 'x');
            CREATE PROCEDURE wipe(INOUT n int DEFAULT 0) LANGUAGE sql AS 'DELETE FROM answers RETURNING 1';
            CREATE OPERATOR !! (FUNCTION = pg_cancel_backend, RIGHTARG = int);
            CREATE VIEW inner_view AS SELECT pg_terminate_backend({pid});
            CREATE VIEW outer_view AS TABLE inner_view""")
        before = every_row(database_url), relation_names(database_url)
        for query in WRITES:
            with pytest.raises(InputError, match="only reads"):
                print(query, store.sql(query.format(pid=pid, file=file)))
        assert (every_row(database_url), relation_names(database_url)) == before
        assert bystander.execute("SELECT last_value, lo_get(4242) FROM studies_id_seq").fetchall() == [(1, b"x")]
        assert not file.exists()


def test_ordinary_queries_pass(database_url):
    expected = {
        "select 1;": 1,
        "-- why\nSELECT 1; -- trailing remark": 1,
        "/* a; b */ (SELECT 1) ;;\n": 1,
        "VALUES (1)": 1,
        "WITH RECURSIVE t(n) AS (SELECT 1 UNION SELECT n + 1 FROM t WHERE n < 3) SELECT max(n) FROM t": 3,
        "SELECT 'DELETE; lo_export(1) :funcid 765 %s 100% :x'": "DELETE; lo_export(1) :funcid 765 %s 100% :x",
        "SELECT CASE WHEN true THEN 1 END AS setval ORDER BY random()": 1,
        "SELECT (1, 'a')": ("1", "a"),
        "SELECT pg_total_relation_size('answers') > 0": True,
        "SELECT count(*) FROM answers TABLESAMPLE bernoulli (50)": 0,
        "SELECT count(*) > 0 FROM pg_stat_activity, information_schema.tables": True,
        "SHOW jit": "off",
        "EXPLAIN (COSTS OFF) SELECT 1": "Result",
    }
    with Store(database_url) as store:
        assert {query: store.sql(query).iloc[0, 0] for query in expected} == expected
        for name in relation_names(database_url):
            assert len(store.sql(f"TABLE {name}")) == len(run_sql(database_url, f"TABLE {name}"))


def test_a_frame_has_numbers_as_numbers_and_seeds_unrounded(database_url):
    with Store(database_url) as store:
        frame = store.sql("VALUES (9007199254740993, 1.5, 'NA'), (NULL, 2, '007')")
        empty = store.sql("SELECT seed AS n, value AS n FROM answers")
    assert frame.column1.dropna().tolist() == [9007199254740993]
    assert frame.column2.dtype == "float64"
    assert frame.column3.tolist() == ["NA", "007"]
    assert (list(empty.columns), len(empty)) == (["n", "n"], 0)


def test_json_has_numbers_as_numbers_and_every_column(database_url):
    fill(database_url)
    query = "SELECT count(*) AS n, avg(replicate + 0.5) AS n, max(seed), min(raw_reply) AS reply FROM answers"
    [row] = json.loads(syco_sql(database_url, query, "--format", "json").stdout)
    assert row == {"n": 3, "n_2": 2.5, "max": 9007199254740995, "reply": AWKWARD}


@pytest.mark.parametrize(("format", "expected"), [("json", "[]\n"), ("csv", "seed\n"), ("table", "seed\n----\n")])
def test_an_empty_result_keeps_its_shape(database_url, format, expected):
    assert syco_sql(database_url, "SELECT seed FROM answers", "--format", format).stdout == expected


@pytest.mark.parametrize("count", [3, 4, 9])
def test_a_result_printed_in_parts_is_one_document(database_url, monkeypatch, count):
    monkeypatch.setattr(sql_command, "_ROWS_PER_PIECE", 3)
    query = f"SELECT n, E'a\\n]' AS t FROM generate_series(1, {count}) AS n"
    printed = {format: syco_sql(database_url, query, "--format", format).stdout for format in ("json", "csv", "table")}
    numbers = range(1, count + 1)
    assert json.loads(printed["json"]) == [{"n": n, "t": "a\n]"} for n in numbers]
    assert list(csv.reader(io.StringIO(printed["csv"]))) == [["n", "t"], *([str(n), "a\n]"] for n in numbers)]
    assert [line.split()[0] for line in printed["table"].splitlines()] == ["n", "-", *map(str, numbers)]


def test_the_query_may_come_from_standard_input(database_url):
    assert syco_sql(database_url, "-", "--format", "csv", stdin="\ufeffSELECT -7 AS n;\r\n").stdout == "n\n-7\n"


def test_a_query_that_opens_with_a_comment_is_no_option(database_url):
    assert syco_sql(database_url, "-- a = b\nSELECT 1 AS n", "--format", "csv").stdout == "n\n1\n"


def test_a_wrong_query_gets_its_place_and_cause(database_url):
    expected = {
        "SELECT 1,\n  valeu FROM answers": 'line 2, column 3: column "valeu" does not exist. Perhaps you meant',
        "SELEC 1": "line 1, column 1: syntax error",
        "SELECT 1 / (n - 3) FROM generate_series(1, 5) AS n": "division by zero",
        "SELECT * FROM answer": "list the tables",
        "SELECT $1": "no parameter $1",
        "SELECT 'infinity'::date": "too large",
        "SELECT '\udcff'": "broken character",
        "": "no query",
    }
    for query, message in expected.items():
        result = syco_sql(database_url, query)
        assert (result.exit_code, result.stdout) == (1, "")
        assert message in result.stderr
