"""Real PostgreSQL for the tests: one embedded server for the session, or the one at SYCO_TEST_DATABASE_URL."""

import contextlib
import os
import uuid

import psycopg
import pytest

from syco.store.address import Address
from syco.store.database import Database
from syco.store.embedded import EmbeddedServer


@contextlib.contextmanager
def temporary_database(server, template="template0", options=""):
    """The address of a new database on the server, which is dropped afterwards."""
    name = f"syco_test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(server.conninfo, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} {options}")
        try:
            yield server.changed(dbname=name)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    """The address of the server, as a role that may create databases."""
    if url := os.environ.get("SYCO_TEST_DATABASE_URL"):
        yield Address.parse(url)
        return
    server = EmbeddedServer(tmp_path_factory.mktemp("postgres"))
    try:
        address = server.start()
        with psycopg.connect(address.conninfo, autocommit=True) as admin:
            admin.execute("ALTER SYSTEM SET fsync = off")  # Dropping a database waits for a checkpoint.
            admin.execute("SELECT pg_reload_conf()")
        yield address
    finally:
        server.stop()


@pytest.fixture(scope="session")
def migrated_template(postgres_server):
    with temporary_database(postgres_server) as address:
        Database.open(address.url).close()
        yield address.parameters["dbname"]


@pytest.fixture
def database_url(postgres_server, migrated_template):
    """A fresh, migrated database."""
    with temporary_database(postgres_server, migrated_template) as address:
        yield address.url


@pytest.fixture
def empty_database_url(postgres_server):
    """A fresh database that syco has never seen."""
    with temporary_database(postgres_server) as address:
        yield address.url


@pytest.fixture
def database(database_url):
    with Database.open(database_url) as opened:
        yield opened
