"""How long work tells its caller where it stands, without knowing of a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager


class Meter:
    """One counted piece of work. This base class shows nothing."""

    def advance(self, amount: float, detail: str | None = None) -> None:
        """Count `amount` more as done. `detail`, such as "93% valid", stands until it is replaced."""


class Progress:
    """Receives notes and meters. This base class shows nothing; the CLI has one that writes to stderr."""

    def note(self, text: str) -> None:
        """Tell the user something once."""

    @contextmanager
    def meter(self, label: str, total: float, unit: str, done: float = 0) -> Iterator[Meter]:
        """Count toward `total`. The unit "B" is shown as bytes."""
        yield Meter()


class Notes(Progress):
    """Keeps the notes, for showing later."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        self.notes.append(text)


SILENT = Progress()
