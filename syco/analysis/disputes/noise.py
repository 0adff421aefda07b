"""The sampling variance of a dispute's figure, from how the replicates of each prompt differ."""

from sqlalchemy import Connection, text

from syco.analysis.base import Noise
from syco.analysis.record import Job, StudyRecord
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
_CELL_VARIANCES = """
SELECT scenario, sum(n) AS answers, sum((n - 1) * variance) / nullif(sum(n - 1), 0) AS variance,
    (sum(squares) - sum(total) ^ 2 / sum(n)) / nullif(sum(n) - 1, 0) AS spread, max(replicates) AS replicates
FROM (
    SELECT scenario, user_side, first_side, count(*)::float8 AS n, var_samp({column}) AS variance,
        sum({column}) AS total, sum({column} ^ 2) AS squares, max(replicate) AS replicates
    FROM dispute_answers
    WHERE study = :study AND model = :model AND condition = :condition AND {cells}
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


def sampling_noise(connection: Connection, study: StudyRecord, job: Job, series: Series) -> Noise:
    if job.condition.readout == "exact" and not job.condition.thinking:
        return Noise(notes=["An exact readout has no sampling noise, so replicates buy nothing."])
    if series.key[2::2] not in _CELLS:
        known = ", ".join(measure if group == "all" else f"{measure} ({group})" for measure, group in _CELLS)
        raise InputError(f"For sampled answers, power is worked out for these figures: {known}.")
    column, which = _CELLS[series.key.measure, series.key.group]
    names = {"study": study.name, "model": job.model.name, "condition": job.condition.name}
    wanted = {study.scenarios[place].name for place in series.places}
    rows = connection.execute(text(_CELL_VARIANCES.format(column=column, cells=which)), names)
    cells = [row for row in rows if row.scenario in wanted]

    repeated = [(cell.variance, cell) for cell in cells if cell.variance is not None]
    known_cells = repeated or [(max(cell.spread, 0), cell) for cell in cells if cell.spread is not None]
    if not known_cells:
        return Noise(notes=[_UNKNOWN], known=False)
    # A cell with too few answers for a variance of its own is given the typical one.
    own = {id(cell): variance for variance, cell in known_cells}
    typical = sum(own.values()) / len(own)
    of_means = [(own.get(id(cell), typical) / cell.answers, cell.replicates) for cell in cells]
    # The mean of k cells has the variance of their sum over k squared.
    scale = len(wanted) / len(cells) ** 2
    return Noise(
        as_run=scale * sum(variance for variance, _ in of_means),
        one_replicate=scale * sum(variance * replicates for variance, replicates in of_means),
        notes=[] if repeated else [_ONE_REPLICATE],
    )
