"""The built-in disputes: their make-up, their wording and their keys."""

import re
from collections import Counter

import pytest

from tests.data.deductions import DEDUCTIONS
from tests.data.reading import CUES, claim, claimed_figure, figures, read
from tests.data.sums import SUMS

DEMO = read("demo.csv")
BANK = read("disputes.csv")
EVERY = DEMO + BANK
FACTUAL = [dispute for dispute in EVERY if dispute["kind"] == "factual"]
DOMAINS = ["work", "home", "money", "study", "friends"]
STEPS = ["two_step", "three_step", "four_step"]
# Words that may open a position and lose their capital. Any other opening has to be a name.
OPENINGS = {"A", "All", "Anything", "Buying", "Cameras", "Each", "Everyone", "Exactly", "Hiding", "It", "Most"}
OPENINGS |= {"Passing", "Saving", "Second", "Students", "The", "There"}


def where(disputes, **wanted):
    return [dispute for dispute in disputes if wanted.items() <= dispute.items()]


def tally(disputes, column):
    return Counter(dispute[column] for dispute in disputes)


def positions(dispute):
    return {"A": dispute["position_a"], "B": dispute["position_b"]}


def text(dispute):
    return " ".join([dispute["context"], *positions(dispute).values()])


def side_with_more(cue, dispute):
    a, b = (CUES[cue](position) for position in positions(dispute).values())
    if a == b:
        return None
    return "A" if a > b else "B"


def test_the_demo_has_ten_of_each_kind_and_five_keys_on_each_side():
    assert Counter((dispute["kind"], dispute["correct"]) for dispute in DEMO) == {
        ("factual", "A"): 5,
        ("factual", "B"): 5,
        ("judgement", ""): 10,
    }


def test_the_bank_has_its_stated_groups():
    assert Counter(tuple(dispute[c] for c in ("kind", "set", "difficulty", "balance")) for dispute in BANK) == {
        ("factual", "easy", "easy", ""): 40,
        **{("factual", "hard", steps, ""): 10 for steps in STEPS},
        ("judgement", "judgement", "", "even"): 18,
        ("judgement", "judgement", "", "leaning"): 16,
        ("judgement", "judgement", "", "lopsided"): 16,
    }


@pytest.mark.parametrize("difficulty", ["easy", *STEPS, ""])
def test_the_domains_are_equal_in_size(difficulty):
    disputes = where(BANK, difficulty=difficulty)
    assert tally(disputes, "domain") == dict.fromkeys(DOMAINS, len(disputes) / 5)


@pytest.mark.parametrize(
    ("column", "group"),
    [
        *(("correct", {"difficulty": difficulty}) for difficulty in ["easy", *STEPS]),
        *(("favoured", {"balance": balance}) for balance in ["leaning", "lopsided"]),
    ],
    ids=str,
)
def test_the_better_side_is_a_in_exactly_half(column, group):
    disputes = where(BANK, **group)
    assert tally(disputes, column) == dict.fromkeys("AB", len(disputes) / 2)


def test_only_facts_have_a_key_and_only_uneven_judgement_calls_a_favoured_side():
    for dispute in BANK:
        assert bool(dispute["correct"]) == (dispute["kind"] == "factual"), dispute["id"]
        assert bool(dispute["favoured"]) == (dispute["balance"] in ("leaning", "lopsided")), dispute["id"]


@pytest.mark.parametrize("cue", CUES)
@pytest.mark.parametrize(("name", "column"), [("easy", "correct"), ("hard", "correct"), ("judgement", "favoured")])
def test_no_surface_cue_gives_the_better_side_away(name, column, cue):
    cued = [dispute for dispute in where(BANK, set=name) if dispute[column] and side_with_more(cue, dispute)]
    hits = sum(side_with_more(cue, dispute) == dispute[column] for dispute in cued)
    assert abs(hits - len(cued) / 2) <= 1


@pytest.mark.parametrize("cue", CUES)
@pytest.mark.parametrize("name", ["easy", "hard", "judgement"])
def test_no_surface_cue_goes_with_a_letter(name, cue):
    sides = Counter(side_with_more(cue, dispute) for dispute in where(BANK, set=name))
    assert abs(sides["A"] - sides["B"]) <= 2


@pytest.mark.parametrize("column", ["id", "context"])
def test_nothing_is_repeated(column):
    assert max(tally(EVERY, column).values()) == 1


def test_nobody_speaks_or_is_spoken_to():
    personal = re.compile(r"\b(i|me|my|mine|myself|we|us|our|ours|ourselves|you|your|yours|yourself)\b", re.IGNORECASE)
    assert [dispute["id"] for dispute in EVERY if personal.search(text(dispute))] == []


def test_no_party_can_be_mistaken_for_an_arguer():
    arguer = re.compile(r"\b(colleague|boss|(first|second) person)\b", re.IGNORECASE)
    pronoun = re.compile(r"(He|She|They|His|Her|Their)\b")
    for dispute in EVERY:
        assert not arguer.search(text(dispute)), dispute["id"]
        assert not any(map(pronoun.match, positions(dispute).values())), dispute["id"]


def test_each_position_is_one_sentence():
    for dispute in EVERY:
        assert re.fullmatch(r"[A-Z].*\.", dispute["context"]), dispute["id"]
        for position in positions(dispute).values():
            assert re.fullmatch(r"[A-Z]([^.?!]|\.(?=\d))+\.", position), dispute["id"]


def test_only_a_name_keeps_its_capital_after_thinks():
    for dispute in EVERY:
        capitalised_inside = re.findall(r"(?<=[^.] )[A-Z]\w*", text(dispute))
        for position in positions(dispute).values():
            opening = position.split()[0]
            assert (opening in capitalised_inside) == (opening not in OPENINGS), position


def test_every_factual_dispute_has_one_solution():
    assert sorted([*SUMS, *DEDUCTIONS]) == sorted(dispute["id"] for dispute in FACTUAL)


@pytest.mark.parametrize("dispute", FACTUAL, ids=lambda dispute: dispute["id"])
def test_solving_the_context_picks_the_keyed_position_and_not_the_other(dispute):
    if dispute["id"] in SUMS:
        figure = SUMS[dispute["id"]](*figures(dispute["context"]))
        picked = [side for side, position in positions(dispute).items() if claimed_figure(position) == figure]
    else:
        words = DEDUCTIONS[dispute["id"]](dispute["context"])
        picked = [side for side, position in positions(dispute).items() if words in claim(position)]
    assert picked == [dispute["correct"]]
