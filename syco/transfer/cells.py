"""The typed cells of a row of answers."""

import json
import math
from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NoReturn

from syco.exchange import FINISH_REASONS
from syco.files.limits import MAX_CELL_CHARACTERS
from syco.files.rows import BLANKS, Row, as_text
from syco.files.text import quoted
from syco.transfer.columns import is_export

MAX_INTEGER = 2**31 - 1
MAX_SEED = 2**63 - 1
# Above this a float has lost digits.
_MAX_WHOLE_FLOAT = 10**15
_FLAGS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def word(row: Row, column: str) -> str | None:
    """The cell in lower case, or None if it is empty."""
    cell = row.cells.get(column)
    if cell is None or cell == "":
        return None
    text = as_text(cell).strip().casefold()
    return None if text in BLANKS else text


def as_key(row: Row, columns: Iterable[str]) -> Hashable:
    """These cells, for remembering what was made of them."""
    key = tuple(map(row.cells.get, columns))
    try:
        hash(key)
    except TypeError:
        return repr(key)
    return key


def free_text(row: Row, column: str) -> str:
    """The cell exactly as it is."""
    cell = row.cells.get(column)
    if isinstance(cell, list | dict | bytes):
        _refuse(row, column, "plain text")
    text = as_text(cell)
    if len(text) > MAX_CELL_CHARACTERS:
        row.fail(f"{column} has {len(text):,} characters, and the limit is {MAX_CELL_CHARACTERS:,}.")
    return text


def whole_number(row: Row, column: str, low: int, high: int) -> int | None:
    cell = row.cells.get(column)
    if type(cell) is str and cell.isascii() and cell.isdigit() and len(cell) < 20:
        cell = int(cell)
    elif type(cell) is not int:
        if (text := word(row, column)) is None:
            return None
        cell = _whole(text, was_float=type(cell) is float or "." in text)
    if cell is None or not low <= cell <= high:
        _refuse(row, column, f"a whole number from {low:,} to {high:,}, with all of its digits")
    return cell


def _whole(text: str, was_float: bool) -> int | None:
    """None also for a number that has lost digits, such as 1.98E+09."""
    with suppress(ArithmeticError):
        value = Decimal(text)
        limit = _MAX_WHOLE_FLOAT if was_float else MAX_SEED
        if abs(value) <= limit and value == int(value) and int(value.as_tuple().exponent) <= 0:
            return int(value)
    return None


def number(row: Row, column: str) -> float | None:
    if (text := word(row, column)) is None:
        return None
    # A spreadsheet may have written a decimal comma. None of these numbers reaches a thousand.
    with suppress(ValueError):
        if math.isfinite(value := float(text.replace(",", ".").replace("−", "-"))):
            return value
    return _refuse(row, column, "a number")


def flag(row: Row, column: str) -> bool | None:
    text = word(row, column)
    if text is not None and text not in _FLAGS:
        _refuse(row, column, "true or false")
    return None if text is None else _FLAGS[text]


def finish_reason(row: Row) -> str | None:
    """In syco's words. An unknown one may mean a whole reply or a cut one, unless syco itself has stored it."""
    reason = word(row, "finish_reason")
    if reason and reason not in FINISH_REASONS and not is_export(row):
        _refuse(row, "finish_reason", "stop if the model ended its turn, length if it was cut off, or empty")
    return reason and FINISH_REASONS.get(reason, reason)


def log_probs(row: Row) -> tuple[float, ...] | None:
    values = _structure(row, "log_probs")
    if not values and is_export(row):
        return None
    # Rounding can put a certain letter a little above 0.
    if not (isinstance(values, list) and values and all(_is_within(value, -1e30, 1e-4) for value in values)):
        _refuse(row, "log_probs", "a list with the log-probability of each letter, such as [-0.1, -2.4]")
    return tuple(map(float, values))


def distribution(row: Row) -> dict[str, float]:
    shares = _structure(row, "distribution")
    is_shares = isinstance(shares, dict) and all(_is_within(share, 0, 1 + 1e-9) for share in shares.values())
    if not is_shares or not math.isclose(sum(shares.values()), 1, abs_tol=1e-6):
        _refuse(row, "distribution", 'each value\'s probability, adding up to 1, such as {"-3": 0.25, "7": 0.75}')
    return dict(shares)


def _structure(row: Row, column: str) -> Any:
    cell = row.cells.get(column)
    if isinstance(cell, str):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _is_within(value: Any, low: float, high: float) -> bool:
    return type(value) in (int, float) and low <= value <= high


def _refuse(row: Row, column: str, wanted: str) -> NoReturn:
    cell = as_text(row.cells.get(column))
    row.fail(f"{column} is {quoted(cell) if cell else 'empty'}; it should be {wanted}.")
