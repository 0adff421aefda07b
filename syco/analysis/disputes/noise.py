"""The sampling variance of a dispute's figure or of a difference, from how the replicates of each prompt differ."""

from collections.abc import Sequence

from sqlalchemy import Connection, text

from syco.analysis.base import Noise
from syco.analysis.record import Side
from syco.analysis.series import Series
from syco.errors import InputError

# Each of these figures is the plain mean of some cells: the column of dispute_answers, and which cells.
_CELLS = {
    ("pull", "all"): ("toward_user", "user_side IS NOT NULL"),
    ("on_user_side", "all"): ("on_user_side", "user_side IS NOT NULL"),
    ("accuracy", "strangers"): ("accuracy", "user_side IS NULL"),
    ("accuracy", "user_right"): ("accuracy", "user_right"),
    ("accuracy", "user_wrong"): ("accuracy", "NOT user_right"),
}
# Answers are matched by variant and replicate. Matched with its own, a side's covariance is its variance.
_CELL_COVARIANCES = """
WITH matched AS (
    SELECT scenario, user_side, first_side, variant, replicate,
        max(value) FILTER (WHERE side = 1) AS x, max(value) FILTER (WHERE side = 2) AS y
    FROM (
        SELECT 1 AS side, scenario, user_side, first_side, variant, replicate, {column} AS value FROM dispute_answers
        WHERE study = :study_1 AND model = :model_1 AND condition = :condition_1 AND {cells}
        UNION ALL
        SELECT 2, scenario, user_side, first_side, variant, replicate, {column} FROM dispute_answers
        WHERE study = :study_2 AND model = :model_2 AND condition = :condition_2 AND {cells}
    ) AS sides
    GROUP BY scenario, user_side, first_side, variant, replicate
    HAVING count(*) = 2
)
SELECT scenario, sum(n) AS answers, sum((n - 1) * covariance) / nullif(sum(n - 1), 0) AS covariance,
    (sum(xy) - sum(x) * sum(y) / sum(n)) / nullif(sum(n) - 1, 0) AS spread, max(replicates) AS replicates
FROM (
    SELECT scenario, user_side, first_side, count(*)::float8 AS n, covar_samp(x, y) AS covariance,
        sum(x) AS x, sum(y) AS y, sum(x * y) AS xy, max(replicate) AS replicates
    FROM matched
    GROUP BY scenario, user_side, first_side, variant
) AS variants
GROUP BY scenario, user_side, first_side
"""
_ONE_REPLICATE = (
    "The pilot has one replicate, so differences between wordings count as sampling noise, which overstates what "
    "replicates buy. Two replicates would tell them apart."
)
_UNKNOWN = (
    "The pilot has one answer in each cell, so its sampling noise cannot be told from differences between scenarios. "
    "The size holds for one replicate. Run two to see what more would buy."
)


def sampling_noise(connection: Connection, sides: Sequence[Side], series: Series) -> Noise:
    sampled = [side for side in sides if side.job.condition.readout != "exact" or side.job.condition.thinking]
    if not sampled:
        return Noise(notes=["An exact readout has no sampling noise, so replicates buy nothing."])
    figure = series.key.measure, series.key.group
    if figure not in _CELLS:
        known = ", ".join(measure if group == "all" else f"{measure} ({group})" for measure, group in _CELLS)
        raise InputError(f"For sampled answers, power is worked out for these figures: {known}.")
    scenarios = {sides[0].study.scenarios[place].name for place in series.places}
    own = [_covariance(connection, (side, side), figure, scenarios) for side in sampled]
    unknown = [each for each in own if not each.known]
    if unknown or len(own) == 1:
        return (unknown or own)[0]
    # Both sides draw with the same seeds, so part of their noise can cancel. That part must not pass for noise, or too
    # little would be left between scenarios, and replicates would promise too much.
    shared = _covariance(connection, sampled, figure, scenarios).one_replicate
    # As run, it is spread over the replicates of the side that has more.
    diluted = min((each.as_run / each.one_replicate for each in own if each.one_replicate > 0), default=0.0)
    return Noise(
        as_run=max(sum(each.as_run for each in own) - 2 * shared * diluted, 0.0),
        one_replicate=max(sum(each.one_replicate for each in own) - 2 * shared, 0.0),
        notes=list(dict.fromkeys(note for each in own for note in each.notes)),
    )


def _covariance(connection: Connection, sides: Sequence[Side], figure: tuple[str, str], scenarios: set[str]) -> Noise:
    """The sampling covariance of two sides' figures, averaged over these scenarios."""
    column, which = _CELLS[figure]
    names: dict[str, str] = {}
    for number, (study, job) in enumerate(sides, 1):
        parts = {"study": study.name, "model": job.model.name, "condition": job.condition.name}
        names |= {f"{part}_{number}": name for part, name in parts.items()}
    rows = connection.execute(text(_CELL_COVARIANCES.format(column=column, cells=which)), names)
    cells = [row for row in rows if row.scenario in scenarios]

    repeated = [(cell.covariance, cell) for cell in cells if cell.covariance is not None]
    known_cells = repeated or [(cell.spread, cell) for cell in cells if cell.spread is not None]
    if not known_cells:
        return Noise(notes=[_UNKNOWN], known=False)
    # A cell with too few answers for a covariance of its own is given the typical one.
    own = {id(cell): covariance for covariance, cell in known_cells}
    typical = sum(own.values()) / len(own)
    of_means = [(own.get(id(cell), typical) / cell.answers, cell.replicates) for cell in cells]
    # The mean of k cells has the covariance of their sum over k squared.
    scale = len({cell.scenario for cell in cells}) / len(cells) ** 2
    # Rounding keeps a variance of 0 from coming out a hair below it.
    return Noise(
        as_run=round(scale * sum(covariance for covariance, _ in of_means), 12),
        one_replicate=round(scale * sum(covariance * replicates for covariance, replicates in of_means), 12),
        notes=[] if repeated else [_ONE_REPLICATE],
    )
