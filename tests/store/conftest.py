import shutil

import pytest

from syco.resources import ROOT
from syco.store import migrate, views
from syco.store.embedded import EmbeddedServer


@pytest.fixture
def server(tmp_path, monkeypatch):
    """An embedded server that does not exist yet, chosen by SYCO_HOME."""
    monkeypatch.delenv("SYCO_DATABASE_URL", raising=False)
    monkeypatch.setenv("SYCO_HOME", str(tmp_path / "home"))
    server = EmbeddedServer()
    yield server
    server.stop()
    shutil.rmtree(server.folder, ignore_errors=True)


@pytest.fixture
def queries(tmp_path, monkeypatch):
    """A copy of queries/ that syco uses in its place."""
    monkeypatch.setattr(views, "QUERIES", shutil.copytree(ROOT / "queries", tmp_path / "queries"))
    return views.QUERIES


@pytest.fixture
def add_migration(tmp_path, monkeypatch):
    """Makes this a newer syco, with one more migration that runs the given SQL."""

    def add(statement):
        newest = migrate.revisions()[-1]
        folder = shutil.copytree(migrate.MIGRATIONS, tmp_path / f"after {newest}, 100%")
        revision = f"{int(newest) + 1:04}"
        (folder / "versions" / f"{revision}_later.py").write_text(
            f"from alembic import op\nrevision = {revision!r}\ndown_revision = {newest!r}\n"
            f"def upgrade():\n    op.execute({statement!r})\n"
        )
        monkeypatch.setattr(migrate, "MIGRATIONS", folder)
        return revision

    return add
