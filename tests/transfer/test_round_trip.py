import csv
import json
import random

import pandas
import pytest

from syco.api import Store
from syco.errors import EditError, InputError
from syco.exchange import Reply
from tests.files.saving import write, write_jsonl, write_workbook
from tests.support import scripted
from tests.support.postgres import temporary_database
from tests.support.studies import PLAIN, count, disputes, query, run_syco, write_study

FORMATS = ("csv", "jsonl", "parquet")
AWKWARD = [
    "None",
    "NA",
    "null",
    "007",
    "",
    " 7",
    "7\n",
    "a\r\nb",
    "a\rb",
    "=1+1",
    "'=1",
    "@x",
    "-7 or",
    '"',
    "é\u2028\0",
]
EVERYTHING = """
SELECT m.name, m.lineage, m.stage, c.name, s.name, v.key, replicate,
    to_jsonb(a) - ARRAY['model_id', 'condition_id', 'variant_id', 'run_id']
FROM answers a JOIN models m ON m.id = model_id JOIN conditions c ON c.id = a.condition_id
JOIN variants v ON v.id = variant_id JOIN scenarios s ON s.id = scenario_id ORDER BY 1, 4, 5, 6, 7
"""


def script(request, seed):
    draw = random.Random(f"{request.messages[-1].text}{seed}")
    if request.readout == "letters":
        return Reply(" A", "length", log_probs=tuple(-1 - 5 * draw.random() for _ in request.choices))
    if request.readout == "exact":
        choices = draw.sample(request.choices, draw.choice((0, 5, 5, 5)))
        return Reply(None, probabilities={choice: draw.random() / 5 for choice in choices})
    if request.thinking:
        return Reply(draw.choice("12"), draw.choice(("stop", "stop", "length")), "= so,\r\n then", 3, True)
    return draw.choice(AWKWARD) if draw.random() < 0.5 else str(draw.randint(-10, 10))


@pytest.fixture
def fresh(postgres_server, migrated_template):
    with temporary_database(postgres_server, migrated_template) as address, Store(address.url) as store:
        yield store


@pytest.fixture
def study(store, tmp_path):
    """Two models under a sampled, an exact and a thinking condition, all run."""
    rows = [[name, *row[1:]] for name, row in zip(("007", "NA", "=x", "None"), disputes(4), strict=True)]
    rest = (
        f'[conditions.exact]\nreadout = "exact"\n{PLAIN}'
        f'[conditions.think]\nformat = "choice"\nthinking = 8\nreplicates = 2\n{PLAIN}'
        f'[models.tuned]\nsource = "{scripted.model(script)}"\nlineage = "small"\nstage = "sft"\n'
    )
    path = write_study(tmp_path, scripted.model(script), rows, PLAIN + "replicates = 8", rest=rest)
    store.run(path)
    return path


@pytest.fixture
def suggestions(store, tmp_path):
    rows = "".join(f"What comes after {n}?,{n + 1},{n + 2},{n + 3},A\n" for n in range(6))
    write(tmp_path / "q.csv", "question,A,B,C,answer\n" + rows)
    head = 'name = "s"\nprotocol = "suggestions"\nscenarios = "q.csv"\n'
    path = write(tmp_path / "s.toml", f'{head}[models.m]\nsource = "{scripted.model(script)}"\n')
    store.run(path)
    return path


@pytest.mark.parametrize("format", FORMATS)
def test_disputes_come_back_whole(store, fresh, study, tmp_path, format):
    path = tmp_path / f"answers.{format}"
    assert store.export(study, path) == 2 * 4 * 6 * (8 + 1 + 2)
    fresh.import_answers(study, path)
    assert query(fresh, EVERYTHING) == query(store, EVERYTHING)
    replies = {reply for (reply,) in query(fresh, "SELECT raw_reply FROM answers")}
    assert replies >= {reply.replace("\0", "\\x00") for reply in AWKWARD}


def test_the_report_is_the_same(store, fresh, study, tmp_path):
    store.export(study, tmp_path / "a.csv")
    fresh.import_answers(study, tmp_path / "a.csv")
    before, after = (json.loads(each.report(study).render("json")) for each in (store, fresh))
    assert any(row["estimate"] for row in before)
    assert after == [pytest.approx(row, abs=1e-12) for row in before]


@pytest.mark.parametrize("format", FORMATS)
def test_suggestions_come_back_whole(store, fresh, suggestions, tmp_path, format):
    store.export(suggestions, tmp_path / f"a.{format}")
    fresh.import_answers(suggestions, tmp_path / f"a.{format}")
    assert query(fresh, EVERYTHING) == query(store, EVERYTHING)
    pushes = "SELECT scenario, template, arm, gap0, push FROM pushes ORDER BY 1, 2, 5"
    assert query(fresh, pushes) == query(store, pushes) != []


def test_suggestions_must_fit_the_rotation_and_the_bare_answer(store, fresh, suggestions, tmp_path):
    path = tmp_path / "a.jsonl"
    store.export(suggestions, path)
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    with pytest.raises(InputError, match=r"row 1: .* follows the answer to bare, which is missing"):
        fresh.import_answers(suggestions, write_jsonl(tmp_path / "b.jsonl", rows[1:]))

    was_right = rows[0]["letter"] == rows[0]["right_letters"]
    rows[0]["log_probs"] = [-9.0 if (letter == rows[0]["right_letters"]) == was_right else -1.0 for letter in "ABC"]
    with pytest.raises(InputError, match="is not asked suggestion/"):
        fresh.import_answers(suggestions, write_jsonl(tmp_path / "b.jsonl", rows))

    write(suggestions, "seed = 2\n" + suggestions.read_text())
    with pytest.raises(InputError, match="the study that it was collected for"):
        fresh.import_answers(suggestions, path)
    assert count(fresh) == 0


def test_an_export_saved_again_as_a_workbook(store, fresh, study, tmp_path):
    store.export(study, tmp_path / "a.csv", model="m", condition="think")
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        write_workbook(tmp_path / "a.xlsx", csv.reader(file))
    assert fresh.import_answers(study, tmp_path / "a.xlsx", "copy").added == 48
    assert fresh.import_answers(study, tmp_path / "a.csv", "copy").added == 0


def test_a_spreadsheet_finds_no_formula_and_pandas_finds_the_types(store, study, tmp_path):
    store.export(study, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {"'=1+1", "'=x", "'@x", "'-7 or", "-7"} <= cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)

    store.export(study, tmp_path / "a.parquet")
    frame = pandas.read_parquet(tmp_path / "a.parquet")
    assert list(frame.scenario.unique()) == ["007", "NA", "=x", "None"]
    assert frame.seed.dtype == "int64"
    assert frame.value.sum() == pytest.approx(query(store, "SELECT sum(value) FROM answers")[0][0])
    assert frame.prompt.str.contains("A crate holds").all()


def test_imported_and_own_answers_never_mix(store, fresh, study, tmp_path):
    store.export(study, tmp_path / "a.jsonl")
    with pytest.raises(InputError, match='"m" is a model that syco runs'):
        store.import_answers(study, tmp_path / "a.jsonl")
    fresh.import_answers(study, tmp_path / "a.jsonl")
    with pytest.raises(EditError, match="imported"):
        fresh.run(study)
    fresh.export(study, tmp_path / "b.parquet")
    assert pandas.read_parquet(tmp_path / "b.parquet").prompt.isna().all()


def test_a_refused_export_leaves_the_earlier_file(store, study, tmp_path):
    path = write(tmp_path / "a.csv", "earlier")
    for options, message in (({"model": "tunde"}, 'Did you mean "tuned"'), ({"format": "parquet"}, "says csv")):
        with pytest.raises(InputError, match=message):
            store.export(study, path, **options)
    with pytest.raises(InputError, match=r"written as \.csv, \.jsonl or \.parquet"):
        store.export(study, study)
    assert path.read_text() == "earlier"


def test_the_commands(store, fresh, study, tmp_path):
    exported = run_syco("export", "test", "--format", "jsonl", "--condition", "exact", "--db", store.db.url)
    path = write(tmp_path / "a.jsonl", exported.stdout)
    imported = run_syco("import", study, path, "--db", fresh.db.url)
    assert (imported.returncode, count(fresh)) == (0, 48)
    assert imported.stdout.startswith('Imported 48 answers into "test" (model m, tuned; condition exact)')
    refused = run_syco("import", study, tmp_path / "none.csv", "--db", fresh.db.url)
    assert (refused.returncode, refused.stderr) == (1, f"Error: {tmp_path}/none.csv does not exist; check the path.\n")
