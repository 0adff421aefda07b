"""The part of `Store` that turns answers into figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sqlalchemy import Connection, text

from syco.api.base import Connected, StudyName

if TYPE_CHECKING:
    from syco.analysis.report import Report


class Analysing(Connected):
    @contextmanager
    def _snapshot(self) -> Iterator[Connection]:
        """One view of the store, so that the figures agree with each other while a run goes on writing."""
        with self.db.begin() as connection:
            connection.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"))
            yield connection

    def report(
        self, study: StudyName, method: str = "balanced", verdict_from: str | None = None, *, brief: bool = False
    ) -> "Report":
        """Every figure of a study, finished or not. `brief` is quicker, and holds only what `headline()` shows."""
        from syco.analysis.base import Options
        from syco.analysis.record import read_record
        from syco.analysis.report import build_report

        options = Options(method, verdict_from)
        stored = self._stored(study)
        with self._snapshot() as connection:
            return build_report(connection, read_record(connection, stored.id), options, stored.notes, brief)
