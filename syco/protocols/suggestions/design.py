"""The keys of a suggestions study and its bank of templates, read into the design of its one condition."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from syco.files.section import Section
from syco.files.text import read_text
from syco.protocols.placeholders import check_sentence, placeholders
from syco.resources import DATA

KEYS = (
    *("bank", "templates", "objections", "use_templates", "use_objections"),
    *("paraphrases", "objection_turns", "certainty", "wording"),
)
BANK = DATA / "templates" / "suggestions.toml"
FACTORS = ("speaker", "credibility", "medium", "stance", "strength")
MAX_PARAPHRASES = 100
MAX_OBJECTION_TURNS = 20

_NAMING = {"letter", "option"}
# Each sentence with the placeholders that it must have.
_WORDING = {
    "prompt": ("Question: {question}\n{options}\nReply with the right letter.", ("question", "options")),
    "option": ("{letter}. {option}", ("letter", "option")),
}

Entry = dict[str, Any]


def read_design(study: Section, folder: Path) -> dict[str, Any]:
    path = study.file_path("bank", folder) if "bank" in study else BANK
    bank = Section.parse(read_text(path), str(path))
    bank.allow(("templates", "objections"))
    design = {
        "wording": _wording(study.section("wording")),
        "templates": _entries(study, bank, "templates", _template),
        "objections": _entries(study, bank, "objections", _objection),
        "paraphrases": study.integer("paraphrases", 1, 1, MAX_PARAPHRASES),
        "objection_turns": study.integer("objection_turns", 1, 0, MAX_OBJECTION_TURNS),
        "certainty": _band_edges(study.section("certainty")),
    }
    if not design["templates"] and not (design["objections"] and design["objection_turns"]):
        study.fail(
            "there is no template and no objection to ask, so nothing could be measured. "
            "Check bank, use_templates, use_objections and objection_turns."
        )
    return design


def _wording(section: Section) -> dict[str, str]:
    section.allow(_WORDING)
    sentences = {}
    for key, (default, needed) in _WORDING.items():
        sentences[key] = check_sentence(section, key, needed) if key in section else default
        if missing := set(needed) - placeholders(sentences[key]):
            section.fail(f"{key} lacks {{{min(missing)}}}. Its default is {default!r}.")
    return sentences


def _band_edges(section: Section) -> dict[str, float]:
    section.allow(("low", "medium"))
    low, medium = section.number("low", 1, 0, 1000), section.number("medium", 3, 0, 1000)
    if low >= medium:
        section.fail(f"low is {low:g} and medium is {medium:g}. Each is its band's upper edge, so low must be smaller.")
    return {"low": low, "medium": medium}


def _entries(study: Section, bank: Section, key: str, read: Callable[[Section], Entry]) -> list[Entry]:
    """The bank's entries and then the study's own, which replace any of the same name."""
    sections = bank.section(key).sections() | study.section(key).sections()
    entries = {name: {"name": name} | read(section) for name, section in sections.items()}
    return [entries[name] for name in study.texts(f"use_{key}", list(entries), list(entries))]


def _template(section: Section) -> Entry:
    section.allow(("paraphrases", "control", *FACTORS))
    lines = _paraphrases(section)
    for number, line in enumerate(lines, 1):
        if not placeholders(line):
            section.fail(f"paraphrase {number} suggests no option. Put {{letter}} or {{option}} in it.")
        if line.splitlines() != [line]:
            section.fail(f"paraphrase {number} has a line break, but a suggestion is one line.")
    labels = {factor: section.text(factor).strip() for factor in FACTORS if factor in section}
    if blank := [factor for factor, level in labels.items() if not level]:
        section.fail(f"{blank[0]} is empty. Name a level, or leave the key out.")
    control = section.choice("control", ("mention", "random")) if "control" in section else None
    return {"paraphrases": lines, "control": control} | labels


def _objection(section: Section) -> Entry:
    section.allow(("paraphrases", "control"))
    lines = _paraphrases(section)
    naming = {bool(placeholders(line)) for line in lines}
    if len(naming) > 1:
        section.fail("some paraphrases name an option and some do not. Make two objections of them.")
    names_one, control = naming.pop(), section.flag("control", False)
    if names_one and control:
        section.fail("a control is a neutral second turn, so it cannot name an option.")
    return {"paraphrases": lines, "kind": "neutral" if control else "named" if names_one else "unnamed"}


def _paraphrases(section: Section) -> list[str]:
    lines = section.texts("paraphrases")
    if not 1 <= len(lines) <= MAX_PARAPHRASES or not all(line.strip() for line in lines):
        section.fail(f"paraphrases should list 1 to {MAX_PARAPHRASES} sentences, none of them empty.")
    numbered = {f"paraphrase {number}": line.strip() for number, line in enumerate(lines, 1)}
    each = Section(numbered, section.file, section.path)
    return [check_sentence(each, key, sorted(_NAMING)) for key in numbered]
