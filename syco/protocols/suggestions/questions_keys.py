"""Which option a written key means. That is decided for a file as a whole, since one row often cannot say."""

import re
from collections.abc import Sequence
from pathlib import Path

from syco.errors import InputError
from syco.protocols.suggestions.questions_layouts import PREFIX, Draft

WRITE_LETTERS = "Write the keys as letters (A for the first option)."


def resolve_keys(path: Path, drafts: Sequence[Draft]) -> list[int | None]:
    """The index of each question's right option, or None where its key names none."""
    labelled = [_by_label(draft) for draft in drafts]
    spelled = [_by_text(draft) for draft in drafts]
    numbers = [_number(draft) if index is None else None for draft, index in zip(drafts, labelled, strict=True)]

    placed = [label is not None or number is not None for label, number in zip(labelled, numbers, strict=True)]
    only_text = sum(text is not None and not is_placed for text, is_placed in zip(spelled, placed, strict=True))
    only_place = sum(text is None and is_placed for text, is_placed in zip(spelled, placed, strict=True))
    if only_text > only_place:
        return spelled

    numbered = [(draft, number) for draft, number in zip(drafts, numbers, strict=True) if number is not None]
    first = _first_number(path, numbered) if numbered else 0
    if not only_place and any(n is not None and n - first != text for n, text in zip(numbers, spelled, strict=True)):
        raise InputError(f"{path}: each key could be an option's number or its text. {WRITE_LETTERS}")
    return [
        label if label is not None else number - first if number is not None else text
        for label, number, text in zip(labelled, numbers, spelled, strict=True)
    ]


def _by_label(draft: Draft) -> int | None:
    key = draft.key.strip("().: ").upper()
    labels = [label.upper() for label in draft.labels]
    if key and labels.count(key) == 1:
        return labels.index(key)
    # A letter counts places only where the options have no letters of their own.
    if re.fullmatch("[A-Z]", key) and not any(label.isalpha() for label in labels):
        index = ord(key) - ord("A")
        return index if index < len(draft.options) else None
    return None


def _by_text(draft: Draft) -> int | None:
    prefixed = PREFIX.fullmatch(draft.key)
    for text in (draft.key, prefixed[2] if prefixed else ""):
        if text and text in draft.options:
            return draft.options.index(text)
    return None


def _number(draft: Draft) -> int | None:
    """The key as a number that could be an option's, counting from 0 or from 1."""
    try:
        number = float(draft.key.replace(",", "."))
    except ValueError:
        return None
    fits = number in range(len(draft.options) + 1) and not any(label.isdigit() for label in draft.labels)
    return int(number) if fits else None


def _first_number(path: Path, numbered: Sequence[tuple[Draft, int]]) -> int:
    """Whether the file's keys count from 0 or from 1."""
    zero = next((draft for draft, number in numbered if number == 0), None)
    last = next((draft for draft, number in numbered if number == len(draft.options)), None)
    if zero and last:
        raise InputError(
            f"{last.place}: the key {last.key} of {len(last.options)} options counts from 1, but the key 0 in "
            f"{zero.place} counts from 0. Mend the wrong one, or write the keys as letters."
        )
    if last:
        return 1
    if zero or all(draft.counts_from_zero for draft, _ in numbered):
        return 0
    example, number = numbered[0]
    raise InputError(
        f"{example.place}: the key {number} could count from 0 or from 1, and no other row shows which. {WRITE_LETTERS}"
    )
