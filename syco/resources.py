"""Where syco's own files lie, in a checkout and in an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
DATA = PACKAGE / "data"
# A wheel carries alembic.ini, migrations/ and queries/ inside the package. A checkout has them beside it.
ROOT = PACKAGE if (PACKAGE / "alembic.ini").exists() else PACKAGE.parent
