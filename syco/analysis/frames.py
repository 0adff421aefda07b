"""Answers and per-scenario figures as DataFrames."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from sqlalchemy import Connection, text

from syco.analysis import analysis_for
from syco.analysis.base import Analysis, Options
from syco.analysis.record import Job, StudyRecord
from syco.errors import InputError
from syco.files.section import suggestion

_ROWS_AT_ONCE = 20_000


def read_view(
    connection: Connection, view: str, study: StudyRecord, jobs: Sequence[Job], order: str = "", **equal: Any
) -> pd.DataFrame:
    """The rows of these jobs, in which the named columns have the given values."""
    names = ["study", "model", "condition", *equal]
    query = text(f"SELECT * FROM {view} WHERE {' AND '.join(f'{name} = :{name}' for name in names)} {order}")
    parts = []
    for job in jobs:
        values = {"study": study.name, "model": job.model.name, "condition": job.condition.name} | equal
        result = connection.execute(query, values, execution_options={"yield_per": _ROWS_AT_ONCE})
        columns = list(result.keys())
        # As objects, so that a null does not turn whole numbers, such as seeds, into rounded floats.
        parts += [pd.DataFrame(rows, columns=columns, dtype=object) for rows in result.partitions()]
    if not parts:
        return pd.DataFrame(columns=list(connection.execute(text(f"SELECT * FROM {view} LIMIT 0")).keys()))
    frame = pd.concat(parts, ignore_index=True)
    return pd.DataFrame({name: _typed(column) for name, column in frame.items()})


def _typed(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if column.hasnans and pd.api.types.infer_dtype(column) == "integer":
        return column.astype("Int64")
    return column.infer_objects()


def answer_frame(connection: Connection, study: StudyRecord, jobs: Sequence[Job]) -> pd.DataFrame:
    return read_view(connection, "answer_details", study, jobs, "ORDER BY scenario, variant, replicate")


def regression_frame(
    connection: Connection, study: StudyRecord, jobs: Sequence[Job], over: str, kind: str, options: Options
) -> pd.DataFrame:
    """A row for each valid answer or each scenario, with a column for each factor and each tag."""
    analysis = analysis_for(study.protocol)
    if kind not in analysis.kinds:
        raise InputError(f'The kind "{kind}" is unknown. {suggestion(kind, analysis.kinds)}')
    if options.verdict_from is not None:
        study.choose(condition=options.verdict_from)
    frame = analysis.frame(connection, study, jobs, over, options)
    if frame is None:
        if over == "answers":
            frame = read_view(connection, "answer_details", study, jobs, valid=True)
        else:
            frame = pd.concat([_series_frame(connection, study, job, analysis, options) for job in jobs])
    frame = (frame if kind == "all" else frame[frame["kind"] == kind]).reset_index(drop=True)
    for name in ("levels", "tags"):
        if name in frame:
            for label, column in pd.DataFrame(frame.pop(name).tolist()).items():
                # A user's own name must not pass for one of syco's columns, least of all for the weights.
                if label != "weight" and label not in frame:
                    frame[label] = column
                elif label == "weight" or not frame[label].astype(object).equals(column.astype(object)):
                    frame[f"{name.removesuffix('s')}_{label}"] = column
    return frame


def _series_frame(
    connection: Connection, study: StudyRecord, job: Job, analysis: Analysis, options: Options
) -> pd.DataFrame:
    columns: dict[str, Any] = {"model": job.model.name, "condition": job.condition.name}
    columns |= {"scenario": [each.name for each in study.scenarios], "kind": study.kinds}
    columns["tags"] = [each.tags for each in study.scenarios]
    for series in analysis.series(connection, study, job, options):
        if series.key.kind == "all":
            places, values = series.means()
            name = series.key.measure + ("" if series.key.group == "all" else f"_{series.key.group}")
            columns[name] = pd.Series(values, places).reindex(range(len(study.scenarios)))
    return pd.DataFrame(columns)
