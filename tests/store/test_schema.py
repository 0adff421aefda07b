from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from syco.store.schema import metadata


def test_alembic_sees_no_difference_between_the_migrations_and_the_models(database):
    with database.begin() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, metadata) == []
