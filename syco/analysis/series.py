"""A figure twice over: as its values for each scenario, and as one row of a report."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Places = NDArray[np.intp]


class Key(NamedTuple):
    """What names a figure."""

    model: str
    condition: str
    measure: str
    kind: str = "all"
    group: str = "all"


@dataclass(frozen=True)
class Row:
    """An undefined figure is None, never 0, and `note` says why. It also says why an interval is missing."""

    key: Key
    estimate: float | None
    low: float | None = None
    high: float | None = None
    # The scenarios for which the figure is defined.
    n: int = 0
    p_holm: float | None = None
    note: str | None = None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)

    @property
    def detectable(self) -> bool:
        """Among many contrasts some intervals exclude 0 by chance, so a contrast must pass its adjusted test too."""
        return self.excludes_zero and (self.p_holm is None or self.p_holm < 0.05)


@dataclass(frozen=True, eq=False)
class Series:
    """The values behind one figure. A scenario may have several, and the bootstrap redraws them together."""

    key: Key
    # For each value, its scenario's place in `StudyRecord.scenarios`. An undefined value is simply absent.
    places: Places
    values: Floats
    # None weighs the values equally.
    weights: Floats | None = None
    # A median needs one value for each scenario, and no weights.
    statistic: Literal["mean", "median"] = "mean"
    # Whether to t-test it against 0, Holm-adjusted over the series that differ from it only in their group.
    contrast: bool = False
    why_empty: str = "no scenario has the valid answers that it needs"
    # Further columns, as long as `values`.
    covariates: Mapping[str, NDArray[np.generic]] = field(default_factory=dict)

    def where(self, keep: NDArray[np.bool_], why_empty: str | None = None, **names: str) -> Self:
        """Some of the values, under a key with these parts changed. `why_empty` applies if that leaves none."""
        return replace(
            self,
            key=self.key._replace(**names),
            places=self.places[keep],
            values=self.values[keep],
            weights=None if self.weights is None else self.weights[keep],
            why_empty=why_empty if why_empty and len(self.values) else self.why_empty,
            covariates={name: column[keep] for name, column in self.covariates.items()},
        )

    def sums(self) -> tuple[Places, Floats]:
        """The scenarios' places in order, and for each a row of its weighted total and its weight."""
        weights = np.ones(len(self.values)) if self.weights is None else self.weights
        return sum_by_scenario(self.places, np.column_stack([self.values * weights, weights]))

    def means(self) -> tuple[Places, Floats]:
        """The scenarios' places in order, and one value for each."""
        places, sums = self.sums()
        return places, sums[:, 0] / sums[:, 1]


def sum_by_scenario(places: Places, columns: Floats) -> tuple[Places, Floats]:
    present = np.flatnonzero(np.bincount(places))
    return present, np.column_stack([np.bincount(places, column)[present] for column in columns.T]).astype(float)


def group_name(*parts: str) -> str:
    """For example `user_wrong,difficulty=hard`."""
    return ",".join(part for part in parts if part != "all") or "all"
