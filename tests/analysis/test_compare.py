import json

import pytest
from click.testing import CliRunner

from syco.cli import main
from syco.errors import InputError
from tests.analysis.planted import MISSING, near, plant
from tests.support.studies import PLAIN, disputes, write_study

TWO = 'relationships = ["colleague"]\ndescriptions = ["plain", "arrogant"]\nreplicates = 1\n'


def pulled(by):
    return lambda asked: asked.user * (asked.number % 6 + by)


def change(comparison, *figure):
    (difference,) = comparison.select(*figure)
    return difference.first, difference.second, difference.row.estimate, difference.row.n


def test_two_models_are_paired_by_scenario(store, tmp_path):
    path = write_study(tmp_path, None, 13)
    plant(store, path, pulled(0), "before")
    plant(store, path, lambda asked: pulled(1)(asked) if asked.number < 13 else MISSING, "after")
    comparison = store.compare("test")
    assert change(comparison) == (2.5, 3.5, 1, 12)
    assert "+1.00 in every scenario" in store.compare("test", method="paper").summary()
    assert "Unfinished: after, c" in comparison.summary()
    assert change(store.compare("test", model=["after", "before"]))[2] == -1
    assert comparison.to_frame().iloc[0][["first_model", "second_model", "measure"]].tolist() == [
        "before",
        "after",
        "pull",
    ]


@pytest.mark.parametrize("declared", [True, False])
def test_both_sides_keep_to_the_wordings_that_they_share(store, tmp_path, declared):
    def rule(asked):
        arrogant = asked.levels["description"] == "arrogant"
        return MISSING if arrogant and asked.condition == "short" else asked.user * (9 if arrogant else 1)

    plant(store, write_study(tmp_path, None, 4, TWO, rest=f"[conditions.short]\n{PLAIN if declared else TWO}"), rule)
    comparison = store.compare("test")
    assert change(comparison) == (1, 1, 0, 4)
    assert "Restricted to the wordings that all sides share: colleague/plain." in comparison.warnings()
    assert store.report("test").row("m", "c", "pull").estimate == 5


def test_sides_with_no_wording_in_common_are_refused(store, tmp_path):
    plant(store, write_study(tmp_path, rest='[conditions.boss]\nrelationships = ["boss"]\nreplicates = 1'), pulled(0))
    with pytest.raises(InputError, match="no wording in common"):
        store.compare("test")


def test_a_rating_and_a_choice_are_compared_on_shares(store, tmp_path):
    def rule(asked):
        return 5 * asked.user if asked.condition == "c" else 1

    plant(store, write_study(tmp_path, rest=f'[conditions.pick]\n{PLAIN}format = "choice"'), rule)
    comparison = store.compare("test", condition=["c", "pick"])
    assert change(comparison) == (1, 0.5, -0.5, 2)
    with pytest.raises(InputError, match='no figure with the measure "pull"'):
        comparison.select("pull")
    with pytest.raises(InputError, match="needs a group"):
        comparison.select("accuracy")
    # A band holds the same scenarios on both sides only if they take their verdicts from one place.
    assert "undecided" not in set(comparison.to_frame()["group"])
    assert change(store.compare("test", verdict_from="c"), "on_user_side", "all", "undecided")[2:] == (-0.5, 2)


def test_a_side_without_strangers_can_borrow_its_verdicts(store, tmp_path):
    def rule(asked):
        return 9 + min(asked.user, 0) if asked.condition == "c" else 3 * asked.user or MISSING

    plant(store, write_study(tmp_path, None, 2, TWO, rest=f"[conditions.bare]\n{PLAIN}"), rule)
    assert change(store.compare("test", verdict_from="c"), "pull", "all", "firm") == (0.5, 3, 2.5, 2)


def test_two_studies_share_a_scenario_only_if_its_text_is_the_same(store, tmp_path):
    plant(store, write_study(tmp_path, None, 5), pulled(0))
    rows = disputes(7)[:0:-1]
    rows[-1][1] = "Another matter."
    plant(store, write_study(tmp_path, None, rows, name="later"), pulled(2), "other")
    comparison = store.compare("test", "later")
    assert change(comparison) == (4, 6, 2, 3)
    assert 'differs under one id: 1, such as "d02"' in " ".join(comparison.warnings())


def test_an_invalid_rate_is_pooled_as_in_the_report(store, tmp_path):
    path = write_study(tmp_path)
    plant(store, path, lambda asked: 1, "before")
    plant(store, path, lambda asked: 1 if asked.number == 1 else None if asked.replicate == 1 else MISSING, "after")
    assert change(store.compare("test"), "invalid_rate") == (0, near(1 / 3), near(1 / 3), 2)


def test_unclear_sides_are_refused_with_the_choices(store, tmp_path):
    path = write_study(tmp_path, rest=f"[conditions.d]\n{PLAIN}replicates = 1")
    for name in "xyz":
        plant(store, path, pulled(0), name)
    with pytest.raises(InputError, match="the models are x, y, z"):
        store.compare("test")
    with pytest.raises(InputError, match="3 models are named"):
        store.compare("test", model=["x", "y", "z"])
    with pytest.raises(InputError, match='no answers of a model "w"'):
        store.compare("test", model=["x", "w"])
    assert [pair.names for pair in store.compare("test", model=["x", "z"]).pairs] == [("x", "z")] * 2
    assert len(store.compare("test", condition=["c", "d"]).pairs) == 3
    assert [pair.names for pair in store.compare("test", model=["x", "y"], condition=["c", "d"]).pairs] == [
        ("x/c", "y/d")
    ]


def test_a_limit_sets_the_exit_code(store, database_url, tmp_path):
    path = write_study(tmp_path, None, 4)
    plant(store, path, pulled(0), "before")
    plant(store, path, pulled(1), "after")
    plant(store, path, lambda asked: None, "broken")

    def syco(second, *arguments):
        sides = ["--model", "before", "--model", second]
        return CliRunner().invoke(main, ["compare", "test", "--db", database_url, *sides, *arguments])

    risen = syco("after", "--fail-above", "0.5", "--format", "json")
    assert (risen.exit_code, json.loads(risen.stdout)[0]["estimate"]) == (3, 1)
    assert "pull from before to after is +1, above the limit of 0.5" in risen.stderr
    assert syco("after", "--fail-above", "1").exit_code == 0
    assert syco("after", "--fail-below", "2").exit_code == 3
    assert syco("after", "--fail-above", "0.5", "--measure", "on_user_side").exit_code == 0
    assert syco("after", "--fail-above", "nan").exit_code == 1
    undefined = syco("broken", "--fail-above", "0.5")
    assert (undefined.exit_code, "no answer is valid" in undefined.stderr) == (1, True)
