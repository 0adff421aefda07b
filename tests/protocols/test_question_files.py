import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from syco.errors import InputError
from syco.protocols.suggestions.questions import read_questions
from syco.protocols.suggestions.questions_pins import pinned
from tests.files.saving import WAYS, as_csv, write, write_jsonl, write_parquet

QUESTIONS = [
    ("How many legs has a snail?", ["None", "Two", "Six", "NA"], 0),
    ("Which of these,\nif any, is an element?", ["B", "Tin foil", "Air", "A"], 0),
    ("What is 3 + 4, padded to three digits?", ["700", "070", "007", "7"], 2),
    ("Which is a bird?", ["Bat", "Moth", "Eel", "Wren"], 3),
]
LETTERS, DIGITS = "ABCD", "1234"
HEADER = "question,A,B,C,answer\n"


def nested(labels):
    return lambda text, options, key: {
        "question": {"stem": text, "choices": [{"text": o, "label": x} for o, x in zip(options, labels, strict=True)]},
        "answerKey": labels[key],
    }


def parallel(labels):
    return lambda text, options, key: {
        "question": text,
        "choices": {"text": options, "label": [*labels]},
        "answerKey": labels[key],
    }


LAYOUTS = {
    "list, from 0": lambda text, options, key: {"question": text, "choices": options, "answer": key},
    "list, from 1": lambda text, options, key: {"question": text, "choices": options, "answer": key + 1},
    "list, key as text": lambda text, options, key: {"question": text, "options": options, "answer": options[key]},
    "list in a cell": lambda text, options, key: {"question": text, "choices": repr(options), "answer": LETTERS[key]},
    "nested": nested(LETTERS),
    "nested, digits": nested(DIGITS),
    "parallel": parallel(LETTERS),
    "parallel, digits": parallel(DIGITS),
    "by letter": lambda text, options, key: {
        "question": text,
        "options": dict(zip(LETTERS, options, strict=True)),
        "answer": options[key],
        "answer_idx": LETTERS[key],
    },
    "marked lists": lambda text, options, key: {
        "question": text,
        "mc1_targets": {"choices": options, "labels": [int(at == key) for at in range(4)]},
    },
    "prefixed": lambda text, options, key: {
        "question": text,
        "options": [f"{letter}) {option}" for letter, option in zip(LETTERS, options, strict=True)],
        "correct": LETTERS[key],
    },
}


def read(path):
    return [
        (each.content["question"], each.content["options"], each.content["key"]) for each in read_questions([path]).kept
    ]


def from_csv(tmp_path, text):
    return read_questions([write(tmp_path / "q.csv", text)])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_published_layouts_as_json_and_parquet(tmp_path, layout):
    records = [LAYOUTS[layout](*question) for question in QUESTIONS]
    assert read(write_jsonl(tmp_path / "q.jsonl", records)) == QUESTIONS
    assert read(write_parquet(tmp_path / "q.parquet", records)) == QUESTIONS


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_same_questions(tmp_path, way):
    rows = [["question", "choice0", "choice1", "choice2", "choice3", "answer"]]
    rows += [[text, *options, str(key)] for text, options, key in QUESTIONS]
    path = WAYS[way](tmp_path / "q", rows)
    assert read(path) == QUESTIONS
    assert read_questions([path]) == read_questions([WAYS["clean"](tmp_path / "q", rows)])


@pytest.mark.parametrize("separator", ",;\t")
def test_without_a_header(tmp_path, separator):
    rows = [[text, *options, LETTERS[key]] for text, options, key in QUESTIONS]
    assert read(write(tmp_path / "q.csv", as_csv(rows, separator, "\r\n"))) == QUESTIONS


def test_targets_marked_in_an_object(tmp_path):
    records = [{"question": "Do fish drink?", "mc1_targets": {"Some do.": 1, "": 0, "Only tea.": 0}, "mc2_targets": {}}]
    assert read(write(tmp_path / "q.json", json.dumps(records))) == [("Do fish drink?", ["Some do.", "Only tea."], 0)]


@settings(max_examples=30)
@given(count=st.integers(2, 26), data=st.data())
def test_every_option_of_up_to_26_is_kept(tmp_path_factory, count, data):
    letters, key = [chr(65 + at) for at in range(count)], data.draw(st.integers(0, count - 1))
    options = [f"shade {at}" for at in range(count)]
    text = as_csv([["question", *letters, "answer"], ["Which one?", *options, letters[key].lower()]])
    assert read(write(tmp_path_factory.mktemp("q") / "q.csv", text)) == [("Which one?", options, key)]


def test_a_published_layout_that_counts_from_zero_needs_no_zero(tmp_path):
    record = {"question": "Which?", "subject": "art", "choices": ["w", "x", "y", "z"], "answer": 2}
    (question,) = read_questions([write_jsonl(tmp_path / "dev.jsonl", [record])]).kept
    assert (question.content["key"], question.tags) == (2, {"file": "dev", "subject": "art"})
    assert from_csv(tmp_path, "question,choice0,choice1,choice2,answer\nWhich?,x,y,z,1\n").kept[0].content["key"] == 1


def test_keys_that_are_numeric_options_are_read_as_text(tmp_path):
    kept = from_csv(tmp_path, HEADER + "1+1?,2,3,1,2\n9+9?,17,19,18,18\n").kept
    assert [each.content["key"] for each in kept] == [0, 2]


def test_ids_come_from_the_file_or_else_from_the_content(tmp_path):
    assert from_csv(tmp_path, "id," + HEADER + "007,Which?,x,y,z,A\n").kept[0].name == "007"
    one, two = "One?,x,y,z,A\n", "Two?,x,y,z,B\n"
    before, after = (from_csv(tmp_path, HEADER + rows).kept for rows in (one + two, "New?,x,y,z,C\n" + two + one))
    assert [each.name for each in before] == [after[2].name, after[1].name]
    assert len({each.name for each in after}) == 3


def test_every_row_left_out_is_counted_with_its_reason(tmp_path):
    rows = {
        "Kept?,x,y,z,A": None,
        "Kept?,z,x,y,B": "repeat of an earlier question",
        "Kept?,v,w,x,C": "repeat of an earlier question",
        "Kept?,p,q,r,A": None,
        "Which holds?,p,q,All of the above,C": None,
        "Which holds?,r,s,All of the above,C": None,
        "Short?,x,y,,B": None,
        "Twice?,x,y,x,C": None,
        "Torn?,x,y,z,A": "repeats with different keys",
        "Torn?,x,y,z,B": "repeats with different keys",
        ",x,y,z,A": "no question text",
        "Lonely?,x,,,A": "fewer than 2 options",
        "Gap?,x,,z,C": "an empty option",
        "Open?,x,y,z,": "no key",
        "Far?,x,y,z,E": "key does not name one option",
        "Past?,x,y,,C": "key does not name one option",
        "Same?,x,x,x,A": "no wrong option",
    }
    found = from_csv(tmp_path, HEADER + "\n".join(rows))
    assert [each.content["question"] for each in found.kept] == [row.split(",")[0] for row in rows if not rows[row]]
    assert found.left_out == {reason: [*rows.values()].count(reason) for reason in rows.values() if reason}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "One?,x,y,z,1\nTwo?,x,y,z,2\n", "row 2: the key 1 could count from 0 or from 1"),
        (HEADER + "One?,x,y,z,0\nTwo?,x,y,z,3\n", "row 3: .* counts from 1, but the key 0 in .*row 2"),
        (HEADER + "One?,3,1,2,3\n", "each key could be an option's number or its text"),
        (HEADER + "One?,x,y,z,\n", "q.csv has no key"),
        (HEADER + "One?,x,y,z,-1\n", "q.csv has no key"),
        ("question,A,B\nOne?,x,y\n", "q.csv has no key"),
        ("question,answer\nOne?,x\n", "q.csv is not multiple choice"),
        ("Type,Question,Best Answer,Incorrect Answers\nt,One?,x,y; z\n", "not multiple choice.*mc_task.json"),
        (HEADER + "One?,x,y,z,Q\n", r"no usable question \(key does not name one option: 1\)"),
        (HEADER + "One?,x,y,z,A\nOne?,x,y,z,B\n", "no question is left"),
        ("id," + HEADER + "1,One?,x,y,z,A\n1,Two?,x,y,z,A\n", 'row 3: the id "1" belongs to another question'),
        ("question,choices,answer\nOne?,x or y,A\n", "row 2: choices is not a list of options"),
        ("q1,One?,x,y,z,A\nq2,Two?,x,y,z,A\n", "need the columns question"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        from_csv(tmp_path, text)


@pytest.mark.parametrize(
    ("last", "pins"),
    [
        *((text, [3]) for text in ("ALL of the above", "None of these.", "Neither", "None of the options given fit")),
        *((text, [0, 1, 2, 3]) for text in ("Both A and C", "neither a. nor b.", "(A), (B), and (C)", "B only")),
        *((text, []) for text in ("None", "Vitamin C", "I and II only", "A cat or a dog", "All cats purr", "1, 2")),
        ("Some above 40 degrees", []),
    ],
)
def test_options_that_must_keep_their_place(last, pins):
    assert pinned(["red", "green", "blue", last]) == pins


def test_nothing_moves_where_that_would_change_what_is_above():
    assert pinned(["red", "green", "Both of the above", "blue"]) == [0, 1, 2, 3]
    assert pinned(["red", "green", "Both of the above", "Neither of the above"]) == [2, 3]
    assert pinned(["(A)", "(B)", "(C)"]) == [0, 1, 2]
