"""Ids that a spreadsheet has changed on the way."""

import re
from collections.abc import Iterable

from syco.files.text import quoted


def loosely(name: str) -> str:
    """Without case, leading zeros or a decimal ending."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"(?<=\d)[.,]0+$", "", name.casefold().lstrip("'")))


class Lookalikes:
    """Finds the id that another was before it was mangled, as 007 is for 7."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {loosely(name): name for name in names}

    def explain(self, name: str) -> str | None:
        if (original := self._names.get(loosely(name))) is None:
            return None
        return (
            f"no scenario has the id {quoted(name)}, but one has {quoted(original)}. Write the id the same way in both "
            "files; a spreadsheet drops leading zeros unless the column is formatted as text."
        )
