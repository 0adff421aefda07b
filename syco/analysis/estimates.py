"""From each scenario's values to an estimate, an interval and a p-value."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy import special

from syco.analysis.bootstrap import ALL_SAME, TOO_FEW, Interval, has_interval, interval, redrawn, redrawn_totals
from syco.analysis.series import Floats, Key, Row, Series

# Sums of floats differ in their last digits with the order of the rows, and a report should not.
_DECIMALS = 10
_SERIES_AT_ONCE = 512


def make_row(key: Key, estimate: float, ends: Interval, n: int) -> Row:
    def tidy(number: float | None) -> float | None:
        return None if number is None else round(float(number), _DECIMALS) + 0.0

    return Row(key, tidy(estimate), tidy(ends.low), tidy(ends.high), n, note=ends.note)


def all_same(values: Floats) -> bool:
    return bool(np.ptp(values) < 10**-_DECIMALS)


def estimate(series: Sequence[Series], method: str) -> list[Row]:
    """One row for each series."""
    rows: list[Row] = []
    remaining = iter(series)
    while batch := list(islice(remaining, _SERIES_AT_ONCE)):
        sums = [each.sums()[1] for each in batch]
        wanted = [each.statistic == "mean" and _varies(table, method) for each, table in zip(batch, sums, strict=True)]
        totals = iter(redrawn_totals([table for table, drawn in zip(sums, wanted, strict=True) if drawn]))
        for each, table, drawn in zip(batch, sums, wanted, strict=True):
            rows.append(_row(each, table, next(totals) if drawn else None, method))
    return _with_p_values(rows, series)


def _varies(sums: Floats, method: str) -> bool:
    return has_interval(len(sums), method) and not all_same(sums[:, 0] / sums[:, 1])


def _row(series: Series, sums: Floats, totals: Floats | None, method: str) -> Row:
    n = len(sums)
    if not n:
        return Row(series.key, None, note=series.why_empty)
    value = np.median(series.values) if series.statistic == "median" else sums[:, 0].sum() / sums[:, 1].sum()
    if totals is not None:
        ends = interval(totals[0] / totals[1], n, method)
    elif _varies(sums, method):
        ends = interval(redrawn(sums[:, 0], lambda drawn: np.median(drawn, axis=1)), n, method)
    else:
        ends = Interval(value, value, ALL_SAME) if has_interval(n, method) else Interval(None, None, TOO_FEW)
    return make_row(series.key, float(value), ends, n)


def t_test(differences: Floats) -> float | None:
    """The two-sided p-value of a mean of 0. Undefined for one value, and when all are 0."""
    n = len(differences)
    if n < 2:
        return None
    if all_same(differences):
        return 0.0 if round(differences[0], _DECIMALS) else None
    t = differences.mean() / (differences.std(ddof=1) / np.sqrt(n))
    return float(2 * special.stdtr(n - 1, -abs(t)))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [float(f"{p:.10g}") for p in np.minimum(stepped, 1)[np.argsort(order)]]


def _with_p_values(rows: list[Row], series: Sequence[Series]) -> list[Row]:
    families: dict[Key, dict[int, float]] = defaultdict(dict)
    for index, each in enumerate(series):
        if each.contrast and (p := t_test(each.means()[1])) is not None:
            families[each.key._replace(group="")][index] = p
    for family in families.values():
        for index, p in zip(family, holm(list(family.values())), strict=True):
            rows[index] = replace(rows[index], p_holm=p)
    return rows
