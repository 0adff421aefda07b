"""The regressions of a report: ordinary least squares, with intervals from redrawing the scenarios whole."""

from collections.abc import Mapping

import numpy as np

from syco.analysis.bootstrap import TOO_FEW, Interval, has_interval, interval, redrawn_totals
from syco.analysis.estimates import all_same, make_row
from syco.analysis.series import Floats, Key, Places, Row, Series, sum_by_scenario


def least_squares(outcome: Series, predictors: Mapping[str, Floats], method: str) -> list[Row]:
    """A row for each predictor, the intercept and r2. The predictors are as long as the outcome, NaN if unknown."""
    key = outcome.key._replace(measure=f"{outcome.key.measure}~{'+'.join(predictors)}")
    terms = [*predictors, "intercept"]
    design = np.column_stack([*predictors.values(), np.ones(len(outcome.values))])
    known = ~np.isnan(design).any(axis=1)
    design, values, places = design[known], outcome.values[known], outcome.places[known]
    n = len(np.unique(places))
    if why := outcome.why_empty if not len(outcome.values) else _why_undefined(design, terms, n):
        return [Row(key._replace(group=term), None, n=n, note=why) for term in [*terms, "r2"]]

    from statsmodels.regression.linear_model import OLS

    fit = OLS(values, design).fit()
    ends = [Interval(None, None, TOO_FEW)] * len(terms)
    if has_interval(n, method):
        ends = [interval(draws, n, method, len(terms)) for draws in _redrawn_fits(design, values, places).T]
    rows = [
        make_row(key._replace(group=term), coefficient, end, n)
        for term, coefficient, end in zip(terms, fit.params, ends, strict=True)
    ]
    return [*rows, _r2(key._replace(group="r2"), None if all_same(values) else fit.rsquared, n)]


def _r2(key: Key, value: float | None, n: int) -> Row:
    if value is None:
        return Row(key, None, n=n, note="the scenarios do not differ, so there is nothing to explain")
    return make_row(key, value, Interval(None, None), n)


def _why_undefined(design: Floats, terms: list[str], n: int) -> str | None:
    if n <= len(terms):
        return f"it needs over {len(terms)} scenarios with every term defined"
    for term, column in zip(terms[:-1], design.T, strict=False):
        if all_same(column):
            return f"{term} is the same for every scenario"
    if np.linalg.matrix_rank(design) < len(terms):
        return f"{' and '.join(terms[:-1])} cannot be told apart in these scenarios"
    return None


def _redrawn_fits(design: Floats, values: Floats, places: Places) -> Floats:
    """The coefficients in each draw, from each scenario's share of X'X and X'y. NaN where they are not determined."""
    width = design.shape[1]
    products = design[:, :, None] * np.column_stack([design, values])[:, None, :]
    (totals,) = redrawn_totals([sum_by_scenario(places, products.reshape(len(design), -1))[1]])
    systems = totals.T.reshape(-1, width, width + 1)
    squares = systems[:, :, :width]
    solvable = np.linalg.det(squares) > 1e-10 * np.diagonal(squares, axis1=1, axis2=2).prod(axis=1)
    fits = np.full((len(systems), width), np.nan)
    fits[solvable] = np.linalg.solve(squares[solvable], systems[solvable, :, width:])[:, :, 0]
    return fits
