import os
import subprocess
import sys

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from syco.resources import ROOT
from syco.store import catalog, migrate, views
from syco.store.database import Database
from syco.store.schema import metadata
from tests.store.helpers import fill, relation_names, run_sql


def test_alembic_sees_no_difference_between_the_migrations_and_the_models(database):
    with database.begin() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, metadata) == []


def test_keys_and_checks_which_alembic_overlooks_equal_the_models_too(database, empty_database_url):
    with Database(empty_database_url) as declared, declared.begin() as one, database.begin() as other:
        metadata.create_all(one)
        expected = catalog.relations(migrate.raw_connection(one))
        migrated = catalog.relations(migrate.raw_connection(other))
    assert any("CHECK" in rule for rule in expected["answers"].rules)
    for name, table in expected.items():
        assert (migrated[name].rules, migrated[name].foreign_keys) == (table.rules, table.foreign_keys)


def test_file_names_give_the_order_that_alembic_follows():
    scripts = ScriptDirectory(str(migrate.MIGRATIONS)).walk_revisions()
    assert migrate.revisions() == [script.revision for script in scripts][::-1]


def test_a_doubled_answer_is_ruled_out(database_url):
    fill(database_url)
    with pytest.raises(psycopg.errors.UniqueViolation):
        run_sql(database_url, "INSERT INTO answers SELECT * FROM answers LIMIT 1")


def test_the_alembic_command_makes_tables_and_views_and_looking_makes_nothing(empty_database_url):
    def alembic(*arguments):
        environment = os.environ | {"SYCO_DATABASE_URL": empty_database_url}
        subprocess.run([sys.executable, "-m", "alembic", *arguments], cwd=ROOT, env=environment, check=True)

    alembic("current")
    assert relation_names(empty_database_url) == set()
    alembic("upgrade", "head")
    assert relation_names(empty_database_url) == {*metadata.tables, *views.read(), "alembic_version"}
    with psycopg.connect(empty_database_url) as raw:
        assert migrate.read_state(raw).is_current
