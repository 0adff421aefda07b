"""The findings that a study file asks for, as sentences and charts."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from syco.analysis.display import listed
from syco.analysis.findings import Finding, finding_rows
from syco.analysis.report import Report
from syco.analysis.series import Row
from syco.page.base import Presenter, job_labels
from syco.page.charts import Axis, Chart, drawable, estimates
from syco.page.words import Card, Sentence, amount, detected, level, outcome, stands_out, support


class Lead(NamedTuple):
    """A part of the page's top."""

    title: str
    intro: str
    cards: Sequence[Card]
    charts: Sequence[Chart] = ()


def finding_leads(report: Report, presenter: Presenter) -> list[Lead]:
    if not any(job.answers for job in report.study.jobs):
        return []
    return [_Writer(report, presenter, finding, place).lead() for place, finding in enumerate(report.findings, 1)]


class _Writer:
    def __init__(self, report: Report, presenter: Presenter, finding: Finding, place: int) -> None:
        self.presenter, self.finding, self.name = presenter, finding, f"finding-{place}"
        self.measure = report.analysis.measure(finding.measure)
        labels = job_labels(report.study)
        self.styles = list(labels.values())
        if finding.factors:
            self.styles = list(dict.fromkeys(job.model.name for job in report.study.jobs if job.answers))
        self.rows: dict[str, list[Row]] = {}
        for row in finding_rows(report, finding):
            model, condition = row.key[:2]
            self.rows.setdefault(model if finding.factors else labels[f"{model}, {condition}"], []).append(row)

    def lead(self) -> Lead:
        finding = self.finding
        scope = [self.presenter.group_label(part) for part in (finding.kind, finding.group) if part != "all"]
        intro = f"{self.measure.title}{f' ({listed(scope)})' if scope else ''}"
        if not self.rows:
            return Lead(finding.title, f"{intro}: no answers give this figure yet.", [])
        write = self._effects_card if finding.factors else self._levels_card
        divided = finding.factors or finding.by
        intro += f", by {listed(divided)}." if divided else "."
        charts = [self._chart(effects=False), self._chart(effects=True)]
        return Lead(finding.title, intro, [write(name, rows) for name, rows in self.rows.items()], drawable(charts))

    def _is_effect(self, row: Row) -> bool:
        return row.key.measure != self.finding.measure

    def _label(self, row: Row) -> str:
        group = row.key.group.removeprefix(f"{self.finding.group},")
        if not self._is_effect(row):
            return self.presenter.group_label(group).replace("=", " ", 1)
        # Where a level's own name has a hyphen, the name cannot be split, and stays as the tables have it.
        return " × ".join(re.sub(r"^([^:]+):([^-]+)-([^-]+)$", r"\1 \2 vs. \3", part) for part in group.split("*"))

    def _support(self, row: Row) -> str:
        return support(row, self.presenter.noun, self.measure.unit, signed=self._is_effect(row))

    def _levels_card(self, subject: str, rows: Sequence[Row]) -> Card:
        sentences = [
            Sentence(f"{self._label(row)}: {level(row, self.measure.unit)}.", self._support(row)) for row in rows
        ]
        defined = sorted((row for row in rows if row.estimate is not None), key=lambda row: row.estimate or 0)
        if len(rows) == 1:
            return Card(subject, sentences[0]._replace(claim=level(rows[0], self.measure.unit)), False)
        if len(defined) < 2:
            return Card(subject, Sentence("Too few groups have answers to set side by side."), False, sentences)
        ends = [f"{level(row, self.measure.unit)} ({self._label(row)})" for row in (defined[0], defined[-1])]
        caveat = "Each group is estimated apart. Whether the groups differ is not tested."
        return Card(subject, Sentence(f"From {ends[0]} to {ends[1]}.", caveat), False, sentences)

    def _effects_card(self, subject: str, rows: Sequence[Row]) -> Card:
        effects = [row for row in rows if self._is_effect(row)]
        clear = sorted(filter(stands_out, effects), key=lambda row: ("*" in row.key.group, -abs(row.estimate or 0)))
        sentences = [self._effect(row) for row in clear]
        rest = [row for row in effects if row not in clear]
        groups = {
            "Unsure, as the interval leaves out 0 but so many comparisons could do that by chance": detected,
            "No detectable effect": lambda row: outcome(row) == "neither",
            f"Too few {self.presenter.noun}s to judge": lambda row: outcome(row) == "too_few",
            "Not measured": lambda row: outcome(row) == "undefined",
        }
        for words, belongs in groups.items():
            own = [row for row in rest if belongs(row)]
            if own:
                names = [self._label(row) for row in own if "*" not in row.key.group or detected(row)]
                others = len(own) - len(names)
                names += [f"{others} of the interactions"] if others else []
                sentences.append(Sentence(f"{words}: {'; '.join(names)}."))
        if clear:
            return Card(subject, sentences[0], True, sentences[1:])
        if not effects:
            return Card(subject, Sentence("Only one level has answers, so there is nothing to compare."), False)
        judged = any(outcome(row) in ("above", "below", "neither") for row in effects)
        return Card(subject, Sentence("No clear effect." if judged else "Too little to say."), False, sentences)

    def _effect(self, row: Row) -> Sentence:
        size = amount(row, self.measure.unit, self.presenter.scale_of(self.finding.measure))
        rises = outcome(row) == "above"
        if "*" in row.key.group:
            one, _, other = self._label(row).partition(" × ")
            claim = f"The effect of {one} is {size} {'higher' if rises else 'lower'} with {other}."
        else:
            claim = f"With {self._label(row)}, the figure is {size} {'higher' if rises else 'lower'}."
        return Sentence(claim, self._support(row))

    def _chart(self, effects: bool) -> Chart:
        rows = {
            name: {row.key.group: row for row in found if self._is_effect(row) == effects}
            for name, found in self.rows.items()
        }
        labels = {group: self._label(row) for found in rows.values() for group, row in found.items()}
        series = {name: found.get for name, found in rows.items()}
        unit, title = self.measure.unit, self.measure.title
        if not effects:
            explanation = f"The figure over the {self.presenter.noun}s that have it, at each level."
            axis = Axis(title, unit, reference=None if unit == "share" else 0)
            return Chart(self.name, title, explanation, "forest", [estimates("", labels, series)], self.styles, axis)
        crossed = {group: label for group, label in labels.items() if "*" in group}
        alone = {group: label for group, label in labels.items() if group not in crossed}
        return Chart(
            f"{self.name}-effects",
            "What each factor changes",
            f"Each effect is taken {self.presenter.noun} by {self.presenter.noun}, with all else the same. An "
            "interaction is how much higher the first effect is with the second.",
            "forest",
            [estimates("Effects", alone, series), estimates("Interactions", crossed, series)],
            self.styles,
            Axis("Change, percentage points" if unit == "share" else "Change", unit, signed=True, reference=0),
        )
