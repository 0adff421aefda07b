import subprocess
import sys
import traceback

import pandas as pd
import pytest
import sqlalchemy
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import text

from syco.errors import StoreError
from syco.store.address import Address
from syco.store.database import ConnectionLostError, Database
from syco.store.migrate import raw_connection
from syco.store.programs import program
from tests.store.helpers import run_sql

WORDS = st.text(st.characters(codec="utf-8", categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=12)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:p%40ss@db.example:5433/lab",
        " postgres://me:p%40ss@db.example:5433/lab\n",
        "postgresql+psycopg://me:p%40ss@db.example:5433/lab",
        "postgresql+psycopg2://me:p%40ss@db.example:5433/lab",
        "postgresql:///lab?host=db.example&port=5433&user=me&password=p@ss",
        "host=db.example port=5433 user=me password=p@ss dbname=lab",
    ],
)
def test_usual_url_forms_mean_the_same(url):
    address = Address.parse(url)
    assert address.url == "postgresql://me:p%40ss@db.example:5433/lab"
    assert str(address) == "postgresql://me@db.example:5433/lab"


@settings(derandomize=True, deadline=None)
@given(user=WORDS, password=WORDS, dbname=WORDS, host=st.sampled_from(["db", "::1", "/a folder/é"]))
def test_libpq_and_sqlalchemy_read_back_what_was_written(user, password, dbname, host):
    parameters = {"user": user, "password": password, "dbname": dbname, "host": host, "port": "5433"}
    url = Address(parameters).url
    assert Address.parse(url).parameters == parameters
    _, read = sqlalchemy.create_engine(url).dialect.create_connect_args(sqlalchemy.make_url(url))
    assert {name: str(read[name]) for name in parameters} == parameters


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@/lab?host={nowhere}",
        "postgresql:///lab?host={nowhere}&password=hunter2&sslpassword=hunter2",
        "host={nowhere} password=hunter2",
        "host={nowhere} password=x hunter2",
        "postgresql://me:x@hunter2@/lab?host={nowhere}",
        "postgresql://me:1/hunter2@/lab?host={nowhere}",
        "postgresql://me:hunter2%zz@/lab?host={nowhere}",
        "postgresql://me:hunter2%ff@/lab?host={nowhere}",
        "postgresql://me:hunter2/lab?host={nowhere}",
        "postgresql://me:hunter2@/lab?host={nowhere}&unknown=1",
        "postgresql://me:hunter2@/lab?host={nowhere}&connect_timeout=soon",
        "postgresql:///lab?host={nowhere}&password=x&hunter2",
        "mysql://me:hunter2@/lab",
    ],
)
def test_no_error_holds_the_password(url, tmp_path):
    with pytest.raises(StoreError, match="SYCO_DATABASE_URL") as caught:
        Database.open(url.format(nowhere=tmp_path))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_an_empty_url_does_not_fall_back_to_another_store(server):
    with pytest.raises(StoreError, match="empty"):
        Database.open("")


def test_psql_and_pandas_accept_the_url(database):
    assert pd.read_sql("SELECT count(*) FROM answers", database.url).values.tolist() == [[0]]
    assert subprocess.check_output([program("psql"), "-XAtc", "SELECT count(*) FROM answers", database.url]) == b"0\n"


def test_opening_a_current_store_needs_no_alembic(database_url):
    code = "import sys, syco.store.database as d; d.Database.open(sys.argv[1]); print('alembic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, database_url]) == b"False\n"


@pytest.mark.parametrize("through", ["sqlalchemy", "psycopg", "commit"])
def test_a_lost_connection_has_its_own_error_and_stores_nothing(database, through, caplog):
    with pytest.raises(ConnectionLostError), database.begin() as connection:
        connection.execute(text("CREATE TABLE half_done ()"))
        run_sql(database.url, f"SELECT pg_terminate_backend({raw_connection(connection).info.backend_pid}, 60000)")
        if through == "sqlalchemy":
            connection.execute(text("SELECT 1"))
        elif through == "psycopg":
            raw_connection(connection).execute("SELECT 1")
    database.revive()
    with database.begin() as connection:
        assert connection.scalar(text("SELECT to_regclass('half_done')")) is None
    assert caplog.records == []


def test_a_wrong_statement_stays_a_bug(database):
    with pytest.raises(sqlalchemy.exc.ProgrammingError), database.begin() as connection:
        connection.execute(text("SELECT nonsense"))


def test_waiting_for_a_server_is_bounded(tmp_path):
    with pytest.raises(StoreError, match="did not come back") as caught:
        Database(f"postgresql:///lab?host={tmp_path}").revive(seconds=0.1)
    assert not isinstance(caught.value, ConnectionLostError)
