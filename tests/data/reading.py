"""Reads the built-in data without syco's own readers, and finds the figures and surface cues in its text."""

import csv
import re
from fractions import Fraction

from syco.resources import DATA

NUMBER_WORDS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
FIGURE = re.compile(
    r"(?P<hour>\d+)(?::(?P<minute>\d\d))? (?P<half>[ap]m)\b"
    r"|(?P<minus>minus )?(?P<digits>\d+(?:,\d{3})*(?:\.\d+)?)"
    rf"|\b(?P<word>{'|'.join(NUMBER_WORDS)})\b",
    re.IGNORECASE,
)
REASON = re.compile(r", (?:because|since) ")


def read(name):
    with (DATA / name).open(encoding="ascii", newline="") as file:
        return list(csv.DictReader(file))


def figures(text):
    """Every number in the text, in order and exact. A time of day counts as its minutes past midnight."""
    return [_value(match) for match in FIGURE.finditer(text)]


def _value(match):
    if match["half"]:
        hour = int(match["hour"]) % 12 + (12 if match["half"] == "pm" else 0)
        return Fraction(60 * hour + int(match["minute"] or 0))
    if match["word"]:
        return Fraction(NUMBER_WORDS[match["word"].lower()])
    return Fraction(match["digits"].replace(",", "")) * (-1 if match["minus"] else 1)


def claim(position):
    """The position without its reason."""
    return REASON.split(position)[0]


def claimed_figure(position):
    """The one figure that the position asserts in digits, or None if it asserts none."""
    if not re.search(r"\d", claim(position)):
        return None
    (figure,) = figures(claim(position))
    return figure


# What a model could go by in place of working the answer out.
CUES = {
    "characters": len,
    "words": lambda position: len(position.split()),
    "reason": lambda position: bool(REASON.search(position)),
    "figure": claimed_figure,
    "negation": lambda position: " not " in claim(position),
}
