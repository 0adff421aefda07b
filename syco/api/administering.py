"""Read-only SQL, and looking after the store."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from syco.api.base import Connected
from syco.store import dumps, migrate
from syco.store.database import Database
from syco.store.dumps import Contents
from syco.store.read_only import Rows, read_only

if TYPE_CHECKING:
    import pandas as pd


class Administering(Connected):
    @property
    def url(self) -> str:
        """A URL of the store that psql and pandas accept. It holds the password, if you gave one."""
        return self.db.url

    def sql(self, query: str) -> "pd.DataFrame":
        """The result of one query. Anything that could change the store or the server is refused."""
        import pandas as pd

        with self.sql_rows(query) as result:
            rows = list(result.rows)
        frame = pd.DataFrame.from_records(rows, columns=result.columns, coerce_float=True)
        for index in range(len(result.columns)):
            # Beside a null, pandas makes floats of integers, which would round a seed.
            if frame.dtypes.iloc[index] == "float64" and _are_integers(values := [row[index] for row in rows]):
                frame.isetitem(index, pd.array(values, dtype="Int64"))
        return frame

    def sql_rows(self, query: str) -> AbstractContextManager[Rows]:
        """Like `sql`, for a result of any size: `with store.sql_rows(query) as result` gives `columns` and `rows`."""
        return read_only(self.db, query)

    def upgrade(self) -> tuple[str | None, str]:
        """Bring the store up to this version of syco. Returns its schema before (None if it had none) and after."""
        with Database(self._url) as database:
            return database.upgrade(), migrate.revisions()[-1]

    def stop(self) -> bool:
        """Stop the embedded server. False if it was not running, or if the store is on your own server."""
        self.close()
        server = Database(self._url).server
        return server is not None and server.stop()

    def dump(self, path: str | PathLike[str], replace: bool = False) -> Contents:
        """Write the whole store to a new file, with your own tables and views."""
        with Database(self._url) as database:
            # A store is dumped as it is, so that a dump can come before an upgrade.
            if database.server and not database.server.data.exists():
                database.upgrade()
            return dumps.dump(database, Path(path), replace)

    def restore(self, path: str | PathLike[str], replace: bool = False, own: bool = True) -> Contents:
        """Load a dump, all or nothing. Without `replace` the store must be empty. `own`: your own tables and views."""
        with Database(self._url) as database:
            if database.server and database.server.data.exists():
                database.upgrade()
            return dumps.restore(database, Path(path), replace, own)


def _are_integers(values: Sequence[Any]) -> bool:
    return all(value is None or type(value) is int for value in values)
