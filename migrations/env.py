"""Runs the migrations, for syco (which passes a connection) and for the alembic command."""

from typing import Any

from alembic import context
from alembic.util import CommandError
from sqlalchemy import Connection

from syco.errors import StoreError
from syco.store.database import Database
from syco.store.migrate import migrating
from syco.store.schema import metadata


def is_ours(name: str | None, kind: str, _parents: Any) -> bool:
    """Keeps autogenerate from proposing to drop a user's own tables."""
    return kind != "table" or name in metadata.tables


def run(connection: Connection) -> None:
    context.configure(connection, target_metadata=metadata, include_name=is_ours, compare_server_default=True)
    if "destination_rev" in context.get_context().opts:
        with migrating(connection):
            context.run_migrations()
    else:
        # Commands such as `current` and `check` only look, but alembic may create its version table for them.
        with connection.begin_nested() as savepoint:
            context.run_migrations()
            savepoint.rollback()


if context.is_offline_mode():
    raise CommandError("--sql is not supported, because the views are ordered by asking the database.")
if given := context.config.attributes.get("connection"):
    run(given)
else:
    try:
        with Database() as database, database.begin() as opened:
            run(opened)
    except StoreError as error:
        raise CommandError(str(error)) from error
