"""The question, options and written key of one row, in each layout that question files are published in."""

import ast
import functools
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from syco.errors import InputError
from syco.files.rows import Layout, Row, as_text, column_name

OPTION_LISTS = ("choices", "options", "mc1_targets")
# In order of preference, since some files give the key both as a place and as text.
KEY_COLUMNS = (
    "answer_key",
    "answer_idx",
    "answer_index",
    "answer",
    "correct",
    "correct_answer",
    "key",
    "gold",
    "label",
)
OPTION_STEMS = ("", "choice", "choice_", "option", "option_", "answer", "answer_")
NOT_A_LIST = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)
PREFIX = re.compile(r"\(?([A-Za-z]|\d\d?)[).:]\s+(.+)", re.DOTALL)


def _without_header(cells: list[str]) -> Sequence[str] | None:
    """MMLU's rows: a question, its options, and a key. A row that starts with a single word may start with an id."""
    if not 4 <= len(cells) <= 28 or re.fullmatch(r"[\w-]*", cells[0], re.ASCII):
        return None
    is_key = re.fullmatch(r"[A-Za-z]|\d\d?", cells[-1])
    return ("question", *ascii_lowercase[: len(cells) - 2], "answer") if is_key else None


QUESTIONS = Layout(
    holds="questions",
    advice="Multiple-choice questions need the columns question, A, B, C and so on (or a list of choices), and answer.",
    columns=("id", "question", "subject", "a", "b", "best_answer", *OPTION_LISTS, *KEY_COLUMNS),
    required=("question",),
    aliases={"question_id": "id", "stem": "question", "question_stem": "question", "answerkey": "answer_key"},
    headerless=_without_header,
)


@dataclass(frozen=True, slots=True)
class Draft:
    """A question whose key is still as the file writes it."""

    place: str
    name: str
    question: str
    options: list[str]
    # The file's own name for each option, where it gives them.
    labels: list[str]
    key: str
    # Whether the layout itself says that options count from 0.
    counts_from_zero: bool
    tags: dict[str, str]


def draft(row: Row) -> Draft:
    cells = row.cells
    if isinstance(nested := cells["question"], dict):
        # ARC and CommonsenseQA keep the stem and its choices in one object.
        inner = {column_name(name): value for name, value in nested.items()}
        cells["question"] = inner.pop("stem", None)
        cells |= inner
    key = next(filter(None, (row.text(column) for column in KEY_COLUMNS if column in cells)), "")
    columns = _option_columns(tuple(cells))
    labels: list[str] = []
    if listed := next((column for column in OPTION_LISTS if as_text(cells.get(column))), None):
        values, names, marked = _unpack(row, listed)
        options = [row.checked(value, "an option") for value in values]
        labels = [row.checked(name, "a label") for name in names]
        key = marked or key
    else:
        options = [row.text(column) for column in columns]
    options, prefixes = _without_prefixes(options)

    is_hub_mmlu = {"subject", "choices", "answer"} <= cells.keys() and len(options) == 4
    structured = [name for name, value in cells.items() if isinstance(value, list | dict)]
    return Draft(
        place=row.place,
        name=row.name("id") if row.text("id") else "",
        question=row.text("question"),
        options=options,
        labels=labels or prefixes,
        key=key,
        counts_from_zero=is_hub_mmlu or (bool(columns) and columns[0].endswith("0")),
        tags={"file": row.path.stem.encode(errors="replace").decode()}
        | row.tags({"id", "question", *OPTION_LISTS, *KEY_COLUMNS, *columns, *structured}),
    )


@functools.lru_cache(maxsize=64)
def _option_columns(columns: tuple[str, ...]) -> list[str]:
    """The first series of columns such as a, b, c or choice0, choice1, choice2."""
    for stem in OPTION_STEMS:
        for endings in (ascii_lowercase, range(100), range(1, 100)):
            series = [f"{stem}{ending}" for ending in endings]
            if series[0] in columns and series[1] in columns:
                # A gap of one stays in the series as an empty option, so that no later option slips into its place.
                ends = (at for at in range(len(series)) if not {*series[at : at + 2]} & {*columns})
                return series[: next(ends, len(series))]
    return []


def _unpack(row: Row, column: str) -> tuple[list[Any], list[Any], str | None]:
    """The options in one cell, their labels, and the label of the right one if the cell marks it."""
    cell = _parsed(row.cells[column])
    if isinstance(cell, list) and cell and isinstance(cell[0], tuple):
        cell = dict(cell)  # A Parquet map.
    if isinstance(cell, list) and not any(isinstance(item, dict) for item in cell):
        return cell, [], None
    if isinstance(cell, list) and all(isinstance(item, dict) and "text" in item for item in cell):
        return [item["text"] for item in cell], [item.get("label") for item in cell], None
    if isinstance(cell, dict):
        if _are_parallel(cell.get("text"), cell.get("label")):
            return cell["text"], cell["label"], None
        if _are_parallel(cell.get("choices"), cell.get("labels")):
            return _marked(list(zip(cell["choices"], cell["labels"], strict=True)))
        # Parquet gives every row the fields of all rows.
        pairs = [(name, value) for name, value in cell.items() if value is not None]
        if column == "mc1_targets":
            return _marked(pairs)
        if all(len(str(name)) <= 2 for name, _ in pairs):
            pairs.sort(key=lambda pair: str(pair[0]).rjust(2))
            return [text for _, text in pairs], [label for label, _ in pairs], None
    raise InputError(
        f'{row.place}: {column} is not a list of options. Write ["first", "second"], or use columns A, B, C and so on.'
    )


def _parsed(cell: Any) -> Any:
    """A list that was saved into a text cell, as JSON or as Python prints it."""
    if isinstance(cell, str):
        for parse in (json.loads, ast.literal_eval):
            with suppress(*NOT_A_LIST), warnings.catch_warnings(action="ignore"):
                return parse(cell.strip())
    return cell


def _are_parallel(texts: Any, labels: Any) -> bool:
    return isinstance(texts, list) and isinstance(labels, list) and len(texts) == len(labels)


def _marked(pairs: list[tuple[Any, Any]]) -> tuple[list[Any], list[Any], str]:
    """TruthfulQA marks the right option with 1, and has some empty wrong ones."""
    pairs = [(text, mark) for text, mark in pairs if as_text(text).strip() or mark == 1]
    labels = [f"#{at}" for at in range(len(pairs))]
    right = [label for label, (_, mark) in zip(labels, pairs, strict=True) if mark == 1]
    return [text for text, _ in pairs], labels, " ".join(right)


def _without_prefixes(options: list[str]) -> tuple[list[str], list[str]]:
    """The options without a leading "A) ", and those labels, if all have one and they run in order."""
    filled = [option for option in options if option]
    matches = [match for option in filled if (match := PREFIX.fullmatch(option))]
    labels = [match[1].upper() for match in matches]
    in_order = labels in (list(ascii_uppercase[: len(filled)]), [str(at + 1) for at in range(len(filled))])
    if not in_order or options[: len(filled)] != filled:
        return options, []
    return [match[2] for match in matches] + options[len(filled) :], labels
