"""Paired differences between two models, conditions or studies, over the scenarios and wordings that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection

from syco.analysis import analysis_for, overview
from syco.analysis.base import Analysis, Options, pick
from syco.analysis.display import Cells, Result, number
from syco.analysis.estimates import estimate_differences, level
from syco.analysis.record import Side, StudyRecord
from syco.analysis.series import Places, Row, Series
from syco.analysis.wordings import shared_wordings
from syco.errors import InputError
from syco.output.document import Table


@dataclass(frozen=True)
class Difference:
    """The second side less the first. Both levels are over the paired scenarios alone."""

    row: Row
    first: float | None
    second: float | None
    # Each side's values, by the scenarios' places in the first side's study.
    series: tuple[Series, Series]


@dataclass(frozen=True)
class Pair:
    first: Side
    second: Side
    differences: Sequence[Difference]
    notes: Sequence[str]
    # Those that were asked for, kept to the wordings that the sides share.
    options: Options

    @property
    def names(self) -> tuple[str, str]:
        """Each side by what sets it apart."""
        one, other = ((side.study.name, side.job.model.name, side.job.condition.name) for side in self.sides)
        differing = [parts for parts in zip(one, other, strict=True) if parts[0] != parts[1]]
        return "/".join(parts[0] for parts in differing), "/".join(parts[1] for parts in differing)

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.first, self.second


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    pairs: Sequence[Pair]
    options: Options
    analysis: Analysis
    notes: Sequence[str] = ()

    columns = (
        *(f"{side}_{part}" for side in ("first", "second") for part in ("study", "model", "condition")),
        *("measure", "kind", "group", "first", "second", "estimate", "low", "high", "n", "note"),
    )

    def records(self) -> list[tuple[Any, ...]]:
        return [
            (
                *(
                    name
                    for side in pair.sides
                    for name in (side.study.name, side.job.model.name, side.job.condition.name)
                ),
                *(*each.row.key[2:], each.first, each.second),
                *(each.row.estimate, each.row.low, each.row.high, each.row.n, each.row.note),
            )
            for pair in self.pairs
            for each in pair.differences
        ]

    def warnings(self) -> list[str]:
        return list(dict.fromkeys([*self.notes, *(note for pair in self.pairs for note in pair.notes)]))

    def select(self, measure: str | None = None, kind: str = "all", group: str | None = None) -> list[Difference]:
        """One figure's difference for each pair. By default the first main measure that applies to both sides."""
        found = []
        for pair in self.pairs:
            keys = [each.row.key for each in pair.differences]
            found.append(
                pair.differences[pick(keys, self.analysis, " against ".join(pair.names), measure, kind, group)]
            )
        return found

    def breaches(
        self,
        above: float | None = None,
        below: float | None = None,
        measure: str | None = None,
        kind: str = "all",
        group: str | None = None,
    ) -> list[str]:
        """A sentence for each difference beyond a limit. An undefined one is an error, so that it cannot pass."""
        if any(limit is not None and not np.isfinite(limit) for limit in (above, below)):
            raise InputError("A limit on a difference must be a finite number.")
        found = []
        for pair, each in zip(self.pairs, self.select(measure, kind, group), strict=True):
            what = f"{'/'.join(each.row.key[2:]).replace('/all', '')} from {' to '.join(pair.names)}"
            if (change := each.row.estimate) is None:
                raise InputError(f"The change in {what} is undefined, so no limit can be checked: {each.row.note}.")
            if above is not None and change > above:
                found.append(f"The change in {what} is {change:+.4g}, above the limit of {above:g}.")
            if below is not None and change < below:
                found.append(f"The change in {what} is {change:+.4g}, below the limit of {below:g}.")
        return found

    def tables(self) -> list[Table]:
        return [*(self._table(pair) for pair in self.pairs), overview.method(self.options, self.analysis)]

    def _table(self, pair: Pair) -> Table:
        cell, rows = Cells(), []
        kinds = {kind for kind in self.analysis.kinds if (pair.first.study.kinds == kind).any()}
        for each in pair.differences:
            key = each.row.key
            overall = key.group in ("all", *self.analysis.groups.get(key.measure, ()))
            if overall and key.kind in (kinds or {key.kind}):
                measure = self.analysis.measure(key.measure)
                title = measure.title if key.group == "all" else f"{measure.title}: {key.group}"
                levels = ["" if side is None else number(side, measure.unit) for side in (each.first, each.second)]
                rows.append([title, key.kind, *levels, cell(each.row, measure.unit, signed=True)])
        first, second = pair.names
        intro = [f"Each difference is {second} less {first}, scenario by scenario.", *self.notes, *pair.notes]
        notes = [*cell.notes, "JSON and CSV have every group, such as each wording."]
        return Table(f"From {first} to {second}", ["", "kind", first, second, "difference"], rows, intro, notes)


def compare(
    connection: Connection, pairs: Sequence[tuple[Side, Side]], options: Options, notes: Sequence[str] = ()
) -> Comparison:
    protocols = {side.study.protocol for pair in pairs for side in pair}
    if len(protocols) > 1:
        raise InputError(f"Studies of different protocols cannot be compared: {' and '.join(sorted(protocols))}.")
    analysis = analysis_for(protocols.pop())
    return Comparison([_pair(connection, analysis, *pair, options) for pair in pairs], options, analysis, notes)


def _pair(connection: Connection, analysis: Analysis, first: Side, second: Side, options: Options) -> Pair:
    for side in (first, second) if options.verdict_from is not None else ():
        side.study.choose(side.job.model.name, options.verdict_from)
    shared = shared_wordings([analysis.wordings(connection, side.job) for side in (first, second)])
    if not shared.any_in_full:
        raise InputError(
            f"{first.job.name} and {second.job.name} have answers for no wording in common, so a difference between "
            "them could be one of wording. Run the same factor levels on both."
        )
    places, notes = _shared_scenarios(first.study, second.study)
    notes += shared.notes
    notes += [
        f"Unfinished: {side.job.name} has {side.job.done:,} of {side.job.planned:,} answers."
        for side in (first, second)
        if side.job.unfinished
    ]
    options = replace(options, only_levels=shared.only_levels)
    ones, others = (
        {each.key[2:]: each for each in analysis.series(connection, side.study, side.job, options)}
        for side in (first, second)
    )
    same_verdicts = options.verdict_from is not None and first.job.model.id == second.job.model.id
    paired = [
        _paired(one, others[name], places)
        for name, one in ones.items()
        if name in others and analysis.comparable(one, same_verdicts)
    ]
    rows = estimate_differences(paired, options.method)
    differences = [
        Difference(row, level(one), level(other), (one, other)) for row, (one, other) in zip(rows, paired, strict=True)
    ]
    return Pair(first, second, differences, notes, options)


def _shared_scenarios(first: StudyRecord, second: StudyRecord) -> tuple[Places, list[str]]:
    """For each scenario of the second study, its place in the first, or -1."""
    places = np.array([first.place.get(scenario.name, -1) for scenario in second.scenarios], dtype=np.intp)
    changed = [
        index
        for index, (place, scenario) in enumerate(zip(places, second.scenarios, strict=True))
        if place >= 0 and _differ(first.scenarios[place], scenario)
    ]
    places[changed] = -1
    count = int((places >= 0).sum())
    if not count:
        raise InputError(f'"{first.name}" and "{second.name}" have no scenario with the same id, text and key.')
    notes = []
    if count < max(len(first.scenarios), len(second.scenarios)):
        notes.append(f"Restricted to the {count:,} scenarios that both studies have.")
    if changed:
        example = second.scenarios[changed[0]].name
        notes.append(f'Left out because the text or key differs under one id: {len(changed):,}, such as "{example}".')
    return places, notes


def _differ(one: Any, other: Any) -> bool:
    return bool(one.content != other.content or (one.correct and other.correct and one.correct != other.correct))


def _paired(one: Series, other: Series, places: Places) -> tuple[Series, Series]:
    """Both over the scenarios for which both are defined, by their places in the first study."""
    other = replace(other, places=places[other.places])
    why = next((each.why_empty for each in (one, other) if not len(each.values)), "no scenario has it on both sides")
    return one.where(np.isin(one.places, other.places)), replace(
        other.where(np.isin(other.places, one.places)), why_empty=why
    )
