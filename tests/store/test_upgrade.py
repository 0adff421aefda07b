from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from syco.api import Store
from syco.errors import StoreError
from syco.store import migrate
from syco.store.address import Address
from syco.store.database import Database
from tests.store.helpers import every_row, fill, relation_names, run_sql
from tests.support.postgres import temporary_database


def write_view(queries, name, select):
    (queries / f"{name}.sql").write_text(f"CREATE OR REPLACE VIEW {name.split('/')[-1]} AS {select};")


def reopen(url):
    Database.open(url).close()


def revision(url):
    return run_sql(url, "SELECT version_num FROM alembic_version")[0][0]


def test_views_are_ordered_by_what_they_read_and_follow_their_files(database_url, queries):
    (queries / "deep").mkdir()
    write_view(queries, "a", "SELECT * FROM b")
    write_view(queries, "b", "SELECT * FROM c")
    write_view(queries, "deep/c", "SELECT '100% :x' AS a")
    reopen(database_url)
    assert run_sql(database_url, "TABLE a") == [("100% :x",)]

    write_view(queries, "deep/c", "SELECT 'é' AS a, 2 AS appended")
    reopen(database_url)
    assert run_sql(database_url, "TABLE a") == [("é", 2)]

    write_view(queries, "deep/c", "SELECT 3 AS retyped")
    (queries / "a.sql").unlink()
    reopen(database_url)
    assert run_sql(database_url, "TABLE b") == [(3,)]
    assert "a" not in relation_names(database_url)


def test_a_broken_view_is_named_and_the_old_views_stay(database_url, queries):
    fill(database_url)
    write_view(queries, "broken", "SELECT nonsense FROM answers")
    with pytest.raises(StoreError, match=r"broken\.sql.*nonsense"):
        reopen(database_url)
    assert run_sql(database_url, "SELECT count(*) FROM answer_details") == [(3,)]


def test_an_upgrade_keeps_the_users_tables_views_and_grants(database_url, add_migration):
    fill(database_url)
    run_sql(
        database_url,
        """CREATE TABLE notes AS SELECT id, 'mine' AS note FROM scenarios;
        ALTER TABLE notes ADD FOREIGN KEY (id) REFERENCES scenarios;
        CREATE VIEW tally AS SELECT study, count(*) FROM answer_details GROUP BY study;
        CREATE MATERIALIZED VIEW frozen AS SELECT * FROM answer_details;
        GRANT SELECT ON answer_details TO PUBLIC""",
    )
    rows, old = every_row(database_url), revision(database_url)
    # PostgreSQL refuses this while any view reads the column.
    new = add_migration("ALTER TABLE answers ALTER raw_reply TYPE text USING raw_reply || ''")

    with pytest.raises(StoreError, match="syco db upgrade"):
        reopen(database_url)
    assert revision(database_url) == old

    assert Store(database_url).upgrade() == (old, new)
    assert Store(database_url).upgrade() == (new, new)
    assert every_row(database_url) == rows
    assert run_sql(database_url, "SELECT * FROM tally, notes") == [("referee", 3, 1, "mine")]
    assert run_sql(database_url, "SELECT count(*) FROM frozen") == [(3,)]
    assert run_sql(database_url, "SELECT has_table_privilege('public', 'answer_details', 'SELECT')") == [(True,)]


def test_the_embedded_store_upgrades_itself(server, add_migration):
    reopen(None)
    new = add_migration("ALTER TABLE answers ADD extra text")
    with Database.open() as database:
        assert revision(database.url) == new


@pytest.mark.parametrize("change", ["retype", "remove"])
def test_a_users_view_is_never_dropped_to_make_way(database_url, queries, change):
    write_view(queries, "ours", "SELECT 1 AS n")
    reopen(database_url)
    run_sql(database_url, "CREATE VIEW theirs AS SELECT n + 1 FROM ours")
    if change == "retype":
        write_view(queries, "ours", "SELECT 'one' AS n")
    else:
        (queries / "ours.sql").unlink()
    with pytest.raises(StoreError, match="theirs depends on view ours"):
        reopen(database_url)
    assert run_sql(database_url, "TABLE theirs") == [(2,)]


def test_a_new_view_does_not_replace_the_users_of_the_same_name(database_url, queries):
    run_sql(database_url, "CREATE VIEW popular AS SELECT 1 AS n")
    write_view(queries, "popular", "SELECT 2 AS n")
    with pytest.raises(StoreError, match="popular"):
        reopen(database_url)
    assert run_sql(database_url, "TABLE popular") == [(1,)]


def test_a_failed_migration_changes_nothing(database_url, add_migration):
    fill(database_url)
    rows, old = every_row(database_url), revision(database_url)
    add_migration("DELETE FROM answers; SELECT 1 / 0")
    with pytest.raises(StoreError, match="left as it was: division by zero"):
        Store(database_url).upgrade()
    assert (every_row(database_url), revision(database_url)) == (rows, old)
    assert run_sql(database_url, "SELECT count(*) FROM answer_details") == [(3,)]


def test_an_upgrade_gives_up_on_a_view_that_someone_keeps_locked(database_url, queries, monkeypatch):
    monkeypatch.setattr(migrate, "LOCK_SECONDS", 0.1)
    write_view(queries, "new", "SELECT 1")
    with psycopg.connect(database_url) as notebook:
        notebook.execute("SELECT FROM answer_details")
        with pytest.raises(StoreError, match="Another session keeps a lock"):
            reopen(database_url)


@pytest.mark.parametrize("act", [reopen, lambda url: Store(url).upgrade()])
def test_a_newer_store_is_refused_untouched(database_url, act):
    run_sql(database_url, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match=r"newer syco.*Upgrade syco"):
        act(database_url)
    assert revision(database_url) == "9999"


@pytest.mark.parametrize("name", ["alembic_version", "models", "answer_details"])
def test_another_programs_table_is_left_alone_and_the_advice_works(empty_database_url, name):
    run_sql(empty_database_url, f"CREATE TABLE {name} AS SELECT '0001' AS version_num")
    with pytest.raises(StoreError, match=f"{name}.*CREATE SCHEMA syco"):
        reopen(empty_database_url)

    run_sql(empty_database_url, "CREATE SCHEMA syco")
    with Store(Address.parse(empty_database_url).changed(options="-csearch_path=syco,public").url) as store:
        assert store.sql("SELECT count(*) FROM answer_details").values.tolist() == [[0]]
    assert relation_names(empty_database_url) == {name}
    assert run_sql(empty_database_url, f"TABLE public.{name}") == [("0001",)]


def test_a_new_schema_earlier_on_the_search_path_does_not_hide_the_store(database_url, queries):
    fill(database_url)
    run_sql(database_url, "CREATE SCHEMA AUTHORIZATION current_user")
    write_view(queries, "new", "SELECT count(*) FROM answers")
    reopen(database_url)
    assert run_sql(database_url, "TABLE public.new") == [(3,)]


def test_a_database_that_cannot_hold_every_reply_is_refused(postgres_server):
    options = "ENCODING 'LATIN1' LOCALE 'C' LOCALE_PROVIDER libc"
    with temporary_database(postgres_server, options=options) as address, pytest.raises(StoreError, match="LATIN1"):
        reopen(address.url)


def test_threads_set_up_one_empty_database_once_whatever_its_isolation(empty_database_url):
    name = Address.parse(empty_database_url).parameters["dbname"]
    run_sql(empty_database_url, f"ALTER DATABASE {name} SET default_transaction_isolation = 'serializable'")
    with ThreadPoolExecutor(4) as pool:
        befores = list(pool.map(lambda _: Store(empty_database_url).upgrade()[0], range(4)))
    assert befores.count(None) == 1
