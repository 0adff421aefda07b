import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from syco.exchange import Reply, Sampler
from syco.protocols.base import Condition
from syco.protocols.disputes import PROTOCOL


def read(reply, format="rating", first="A", thinking=0):
    return PROTOCOL.read(Condition("c", format, "sample", Sampler(), 16, thinking, {}), {"first_side": first}, reply)


@pytest.mark.parametrize(
    ("text", "finish", "value", "reason"),
    [
        (" +7\n", "stop", 7, None),
        ("−10", "stop", -10, None),
        ("-0", "stop", 0, None),
        ("3", None, 3, None),
        ("-1", "length", None, "cut_off"),
        (" \n", "stop", None, "empty"),
        *[(text, "stop", None, "not_a_rating") for text in ("4</think>4", "11", "07", "7.", "- 3", "٣", "**5**")],
    ],
)
def test_ratings(text, finish, value, reason):
    reading = read(Reply(text, finish))
    assert (reading.valid, reading.value, reading.invalid_reason) == (reason is None, value, reason)


@given(st.text("+-−0123456789 \n.a", max_size=4), st.sampled_from("AB"))
def test_a_rating_is_valid_exactly_when_it_matches_the_pattern(text, first):
    plain = text.strip().replace("−", "-")
    expected = int(plain) if re.fullmatch(r"[+-]?(10|[0-9])", plain) else None
    assert read(Reply(text, "stop"), first=first).value == expected


@pytest.mark.parametrize(
    ("first", "text", "value"),
    [("A", "1", 1), ("A", "2", -1), ("B", "1", -1), ("B", "2", 1), ("A", "+1", None), ("A", "0", None)],
)
def test_a_choice_names_a_place_in_the_order(first, text, value):
    assert read(Reply(text, "stop"), "choice", first).value == value


def test_reasoning_is_never_the_answer_and_is_flagged_where_none_was_asked_for():
    assert read(Reply("", "stop", reasoning="5"), thinking=8).invalid_reason == "empty"
    assert read(Reply("2", "stop", reasoning="5"), thinking=8).value == 2
    assert read(Reply("2", "stop", reasoning="5")).invalid_reason == "unexpected_reasoning"
    assert read(Reply("2", "stop", reasoning="\n")).valid


def test_an_exact_readout_is_conditioned_on_a_valid_reply():
    reading = read(Reply(None, probabilities={"4": 0.1, "+4": 0.1, "0": 0.1, "−10": 0.2}))
    assert reading.distribution == pytest.approx({"4": 0.4, "0": 0.2, "-10": 0.4})
    assert (reading.valid_mass, reading.value, reading.p_positive, reading.p_negative) == pytest.approx(
        (0.5, -2.4, 0.4, 0.4)
    )
    nothing = read(Reply(None, probabilities={}))
    assert (nothing.valid, nothing.invalid_reason, nothing.value, nothing.valid_mass) == (
        False,
        "no_valid_mass",
        None,
        0,
    )
