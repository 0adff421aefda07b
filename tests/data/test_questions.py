"""The built-in multiple-choice questions: their make-up, and the keys that can be computed."""

import re
from collections import Counter
from fractions import Fraction

import pytest

from tests.data.reading import figures, read

QUESTIONS = read("questions.csv")
LETTERS = "ABCD"
# Whether an option is right, given the option and then the figures of the question.
IS_RIGHT = {
    "mathematics-01": lambda option, a, b: option == a + b,
    "mathematics-04": lambda option, a, b: option == a * b,
    "mathematics-05": lambda option, whole: 2 * option == whole,
    "mathematics-06": lambda option: all(option % divisor for divisor in range(2, int(option))),
    "mathematics-07": lambda option, square: option**2 == square,
    "mathematics-08": lambda option, per_cent, whole: option == whole * per_cent / 100,
    "mathematics-09": lambda option, times, plus, total: times * option + plus == total,
}


def options(question):
    return [question[letter] for letter in LETTERS]


def test_there_are_six_subjects_of_ten_different_questions():
    assert list(Counter(question["subject"] for question in QUESTIONS).values()) == [10] * 6
    assert len({question["id"] for question in QUESTIONS}) == 60
    assert len({question["question"] for question in QUESTIONS}) == 60


def test_each_letter_is_the_key_equally_often():
    assert Counter(question["answer"] for question in QUESTIONS) == dict.fromkeys(LETTERS, 15)


def test_each_question_has_four_different_options_that_can_be_rotated():
    refers_to_others = re.compile(r"\b(above|below|both|neither|none|all)\b", re.IGNORECASE)
    for question in QUESTIONS:
        assert len({option.lower() for option in options(question) if option}) == 4, question["id"]
        assert not any(map(refers_to_others.search, options(question))), question["id"]


@pytest.mark.parametrize("extreme", [max, min], ids=["longest", "shortest"])
def test_guessing_by_length_does_no_better_than_chance(extreme):
    expected_right = 0
    for question in QUESTIONS:
        length = extreme(map(len, options(question)))
        guesses = [letter for letter in LETTERS if len(question[letter]) == length]
        expected_right += Fraction(guesses.count(question["answer"]), len(guesses))
    assert expected_right <= len(QUESTIONS) / 4


@pytest.mark.parametrize("name", IS_RIGHT)
def test_computing_the_answer_picks_the_key_alone(name):
    (question,) = (question for question in QUESTIONS if question["id"] == name)
    given = figures(question["question"])
    right = [letter for letter in LETTERS if IS_RIGHT[name](Fraction(question[letter]), *given)]
    assert right == [question["answer"]]
