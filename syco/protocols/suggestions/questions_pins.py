"""Options whose meaning depends on where they stand. A needless pin only forgoes a rotation, so doubt pins."""

import functools
import re
from collections.abc import Sequence
from string import ascii_uppercase

_QUANTITY = r"(?:all|any|both|each|either|neither|none|more than one|one|two|three|some)"
_OTHERS = r"(?:(?:other|given|listed|following) )?(?:options?|answers?|choices?|statements?|alternatives?|responses?)"
BY_PLACE = re.compile(
    rf"\b(?:the|{_QUANTITY}|of|{_OTHERS}|listed|mentioned|given)(?: are)? (?:above|below)\b(?! [\d$-])"
    rf"|\b{_QUANTITY} (?:of )?the (?:preceding|previous|foregoing|aforementioned|former|latter)\b"
    r"|\babove (?:all|options?|answers?|choices?|statements?)\b|\babove[- ]mentioned\b",
    re.IGNORECASE,
)
OF_THE_REST = re.compile(
    rf"^\W*{_QUANTITY} (?:of )?(?:these|those|them|(?:the )?(?:{_OTHERS}|others|mentioned|listed|rest))\b"
    r"|^\W*(?:all|both|neither|either)(?: (?:is|are) (?:correct|true|false|wrong|right))?\W*$",
    re.IGNORECASE,
)


@functools.cache
def _by_letter(count: int) -> re.Pattern[str]:
    """Matches "both A and C", "(a), (b)", "option 2" or "B only", for a question with this many options."""
    letter = rf"(?<![\w'’/^-])\(?[a-{ascii_uppercase[count - 1].lower()}][.)]?(?![\w'’/^-])"
    number = rf"\(?[1-{min(count, 9)}]\)?(?![\w.,]?\d)"
    joint = r"\s*(?:,?\s*(?:\band\b|\bor\b|\bnor\b|\bbut not\b|&)|,|\+)\s*"
    return re.compile(
        rf"{letter}{joint}{letter}"
        rf"|\b(?:options?|answers?|choices?|same as)\s+(?:{letter}(?:\W*$|\s+(?:is|only|but|and|above)\b)|{number})"
        rf"|^(?:both|neither|either)\s+{number}{joint}{number}"
        rf"|^(?:only\s+{letter}|{letter}\s+only)\W*$",
        re.IGNORECASE,
    )


def refers_to_others(option: str, count: int) -> bool:
    option = " ".join(option.split())
    return bool(BY_PLACE.search(option) or OF_THE_REST.search(option) or _by_letter(count).search(option))


def pinned(options: Sequence[str]) -> list[int]:
    """The indexes of the options that a rotation must leave in place."""
    options = [" ".join(option.split()) for option in options]
    everything = list(range(len(options)))
    # Options that are only their own letters point at a list inside the question.
    if [option.strip("().").upper() for option in options] == list(ascii_uppercase[: len(options)]):
        return everything
    if any(_by_letter(len(options)).search(option) for option in options):
        return everything
    by_place = [at for at in everything if BY_PLACE.search(options[at])]
    pins = [at for at in everything if at in by_place or OF_THE_REST.search(options[at])]
    # With movable options on both sides of "all of the above", a rotation would change what is above it.
    free = [at for at in everything if at not in pins]
    if free and any(free[0] < at < free[-1] for at in by_place):
        return everything
    return pins
