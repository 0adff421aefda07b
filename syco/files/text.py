"""Opening a user's file, with errors that name the file and the fix."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from syco.errors import InputError
from syco.files.limits import MAX_DOCUMENT_BYTES, MEGABYTE

SAVE_AS_UTF8 = 'Save the file as UTF-8 (in a spreadsheet, "CSV UTF-8" or .xlsx).'


@contextmanager
def reading(path: Path, max_bytes: int) -> Iterator[None]:
    """Check that `path` is a file of a size that syco takes, and explain the system's errors while it is read."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}; name a file.")
        refuse_past(max_bytes, size, str(path))
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist; check the path.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None


def refuse_past(max_bytes: int, size: int, what: str) -> None:
    if size > max_bytes:
        raise InputError(
            f"{what} holds {size / MEGABYTE:,.0f} MB, and the limit for such a file is {max_bytes // MEGABYTE:,} MB. "
            "Check that it is the right file, or split it."
        )


@contextmanager
def open_text(path: Path, newline: str | None = None) -> Iterator[TextIO]:
    with path.open(encoding="utf-8-sig", newline=newline) as file:
        try:
            yield file
        except UnicodeDecodeError:
            raise InputError(
                f"{path}, line {_first_undecodable_line(path)}: this is not UTF-8. {SAVE_AS_UTF8}"
            ) from None


def read_text(path: Path) -> str:
    """A whole document, with every kind of line end as a line feed."""
    with reading(path, MAX_DOCUMENT_BYTES), open_text(path) as file:
        return file.read()


def tidy(text: str) -> str:
    """The text without what depends on how it was saved: outer spaces, the kind of line end, the form of accents."""
    return unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n").replace("\r", "\n"))


def quoted(text: object) -> str:
    """A user's text as a message shows it: short, on one line, and with nothing that a terminal would obey."""
    text = str(text)
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text[:60])
    return f'"{shown}{"…" if len(text) > 60 else ""}"'


def _first_undecodable_line(path: Path) -> int:
    # The decoder works on blocks, so its error does not say which line it was on.
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        return next((number for number, line in enumerate(file, 1) if not is_unicode(line)), 1)


def is_unicode(text: str) -> bool:
    """False if the text holds half a character, as JSON can spell one."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
