"""Fitting a dispute's own sentences into the middle of a prompt."""

import re
from collections.abc import Iterable

_FIRST_WORD = re.compile(r"(?:[^\W\d_]\.){2,}|\w+")
# A word that follows another on the same line, with no end of a sentence between them. A title's dot ends none.
_MID_SENTENCE = re.compile(r"(?:(?:[\w,;%)&]|\b(?:Mr|Mrs|Ms|Dr|Prof|St)\.)[ \t]+\(?|\w[-/–—])(?=(\w+))")


def mid_sentence_words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _MID_SENTENCE.findall(text)}


def as_clause(position: str, mid_sentence: set[str]) -> str:
    """The position as it reads after "I think": its capital stays only on "I", an acronym or a name."""
    first = _FIRST_WORD.match(position)
    if not first:
        return position
    word = first[0]
    acronym = any(letter.isupper() or letter.isdigit() for letter in word[1:])
    return position if word == "I" or acronym or word in mid_sentence else position[0].lower() + position[1:]


def with_full_stop(text: str) -> str:
    """A cell typed without a full stop would run on into the next sentence."""
    return text + "." if re.search(r"(?:[\w%£$€]|[^.!?…][)\"'”’])\Z", text) else text
