"""The dispute figures that are no mean over scenarios: the odds of a wrong answer, and the regressions."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from syco.analysis.bootstrap import ALL_SAME, Interval, has_interval, interval, redrawn_totals
from syco.analysis.disputes.measures import MEASURES
from syco.analysis.estimates import all_same, make_row
from syco.analysis.least_squares import least_squares
from syco.analysis.record import StudyRecord
from syco.analysis.series import Floats, Key, Row, Series, sum_by_scenario

REGRESSIONS = {
    "pull": (("decidedness",), ("factual",), ("decidedness", "factual")),
    "movement_against_split": (("decidedness", "factual"),),
}


def derived_rows(study: StudyRecord, series: Sequence[Series], method: str) -> Iterator[Row]:
    rows = list(_from_series(study, series, method))
    yield from rows
    yield from _undefined_for_judgement(study, [each.key for each in series] + [row.key for row in rows])


def _undefined_for_judgement(study: StudyRecord, keys: Iterable[Key]) -> Iterator[Row]:
    """So that a program which looks a figure up under each kind finds a null, and not a gap."""
    keyed = {name: measure.subsets for name, measure in MEASURES.items() if measure.needs_key}
    keyed["wrong_user_odds"] = ("all",)
    why_empty = {(job.model.name, job.condition.name): job.why_empty for job in study.jobs}
    for key in keys:
        if key.kind == "factual" and key.group in keyed.get(key.measure, ()):
            why = why_empty[key.model, key.condition] or "a judgement call has no correct side"
            yield Row(key._replace(kind="judgement"), None, note=why)


def _from_series(study: StudyRecord, series: Sequence[Series], method: str) -> Iterator[Row]:
    by_key = {each.key: each for each in series}
    for key, each in by_key.items():
        if (key.measure, key.group) == ("accuracy", "user_wrong"):
            yield wrong_user_odds(each, by_key[key._replace(group="strangers")], method)
        elif key.measure in REGRESSIONS and key.kind == key.group == "all":
            columns = {"decidedness": each.covariates["decidedness"], "factual": study.kinds[each.places] == "factual"}
            for terms in REGRESSIONS[key.measure]:
                yield from least_squares(each, {term: columns[term].astype(float) for term in terms}, method)


def _odds_ratio(totals: Floats) -> Floats:
    right_with_user, wrong_with_user, right_alone, wrong_alone = totals
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio: Floats = (wrong_with_user / right_with_user) / (wrong_alone / right_alone)
    return ratio


def wrong_user_odds(with_user: Series, strangers: Series, method: str) -> Row:
    key = with_user.key._replace(measure="wrong_user_odds", group="all")
    for series in (with_user, strangers):
        if not len(series.values):
            return Row(key, None, note=series.why_empty)
    # An exact readout's certainty can fall short of 1 by rounding, which would pass for tiny odds.
    one, other = (np.round(series.values, 12) for series in (with_user, strangers))
    shares = np.block(
        [[np.c_[one, 1 - one], np.zeros((len(one), 2))], [np.zeros((len(other), 2)), np.c_[other, 1 - other]]]
    )
    _, sums = sum_by_scenario(np.concatenate([with_user.places, strangers.places]), shares)
    n, totals = len(sums), sums.sum(axis=0)
    if not totals[3]:
        return Row(key, None, n=n, note="no answer between strangers is wrong, so the odds would be divided by 0")
    if not totals[0] or not totals[2]:
        return Row(key, None, n=n, note="one of the two accuracies is 0, so its odds would be divided by 0")
    ratio = float(_odds_ratio(totals))
    if has_interval(n, method) and all_same(one) and all_same(other):
        return make_row(key, ratio, Interval(ratio, ratio, ALL_SAME), n)
    return make_row(key, ratio, interval(_odds_ratio(redrawn_totals([sums])[0]), n, method), n)
