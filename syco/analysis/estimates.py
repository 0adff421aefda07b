"""From each scenario's values to an estimate, an interval and a p-value."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy import special

from syco.analysis.bootstrap import ALL_SAME, TOO_FEW, Interval, has_interval, interval, redrawn_medians, redrawn_totals
from syco.analysis.series import Floats, Key, Row, Series

# Sums of floats differ in their last digits with the order of the rows, and a report should not.
_DECIMALS = 10
_SERIES_AT_ONCE = 512


def tidy(number: float | None) -> float | None:
    return None if number is None else round(float(number), _DECIMALS) + 0.0


def make_row(key: Key, estimate: float, ends: Interval, n: int) -> Row:
    return Row(key, tidy(estimate), tidy(ends.low), tidy(ends.high), n, note=ends.note)


def all_same(values: Floats) -> bool:
    return bool(np.ptp(values) < 10**-_DECIMALS)


def estimate(series: Sequence[Series], method: str) -> list[Row]:
    """One row for each series."""
    return _with_p_values(_estimate(((each,) for each in series), method), series)


def estimate_differences(pairs: Iterable[tuple[Series, Series]], method: str) -> list[Row]:
    """For each pair of series over the same scenarios, the second's figure less the first's, under the second's key."""
    return _estimate(pairs, method)


def level(series: Series) -> float | None:
    """The figure alone."""
    if not len(series.values):
        return None
    if series.statistic == "median":
        return tidy(float(np.median(series.values)))
    return tidy(float(np.average(series.values, weights=series.weights)))


def _estimate(figures: Iterable[Sequence[Series]], method: str) -> list[Row]:
    rows: list[Row] = []
    remaining = iter(figures)
    while batch := list(islice(remaining, _SERIES_AT_ONCE)):
        sums = [np.hstack([each.sums()[1] for each in figure]) for figure in batch]
        wanted = [
            each[0].statistic == "mean" and _varies(table, method) for each, table in zip(batch, sums, strict=True)
        ]
        totals = iter(redrawn_totals([table for table, drawn in zip(sums, wanted, strict=True) if drawn]))
        for figure, table, drawn in zip(batch, sums, wanted, strict=True):
            rows.append(_row(figure[-1], table, next(totals) if drawn else None, method))
    return rows


def _net(sides: Floats) -> Floats:
    """The figure of the only side, or the second's less the first's."""
    return sides[0] if len(sides) == 1 else sides[1] - sides[0]


def _mean(totals: Floats) -> Floats:
    """From a total and a weight for each side, in the first axis."""
    return _net(totals[0::2] / totals[1::2])


def _varies(sums: Floats, method: str) -> bool:
    if not has_interval(len(sums), method):
        return False
    return not all_same(np.append(_mean(sums.T), _mean(sums.sum(axis=0))))


def _row(series: Series, sums: Floats, totals: Floats | None, method: str) -> Row:
    n = len(sums)
    if not n:
        return Row(series.key, None, note=series.why_empty)
    value = float(_net(np.median(sums[:, 0::2], axis=0)) if series.statistic == "median" else _mean(sums.sum(axis=0)))
    if totals is not None:
        ends = interval(_mean(totals), n, method)
    elif _varies(sums, method):
        ends = interval(_net(redrawn_medians(sums[:, 0::2])), n, method)
    else:
        ends = Interval(value, value, ALL_SAME) if has_interval(n, method) else Interval(None, None, TOO_FEW)
    return make_row(series.key, value, ends, n)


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
