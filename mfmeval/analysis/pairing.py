"""Variants' rows, lined up case by case."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mfmeval.analysis import metrics, missing, summary
from mfmeval.analysis.conditions import Conditions
from mfmeval.analysis.factors import Parts
from mfmeval.analysis.graders import verdicts_ignored
from mfmeval.analysis.metric_calls import row_values
from mfmeval.analysis.metrics import Cases
from mfmeval.analysis.sampling import VariantLabels, corrected_score, numbers
from mfmeval.analysis.weighted import WeightedMetric
from mfmeval.core.metric import Estimate, Floats, Metric
from mfmeval.core.results import FORMAT_FAILURES, Status, same_content
from mfmeval.stats import intervals
from mfmeval.stats.intervals import Codes
from mfmeval.store.records import Grading


@dataclass(frozen=True, eq=False)
class SuiteCases:
    """The suite of one or more runs."""

    name: str = ""
    place: int = 0
    """Among the suites that are compared."""
    section: str | None = None
    cases: frozenset[tuple[str, str]] = frozenset()
    """Each one's id and content."""
    _overlaps: dict["SuiteCases", float] = field(default_factory=dict, repr=False)

    def overlap(self, other: "SuiteCases") -> float:
        """The correlation of two suites' means, if the cases that they share have one result."""
        if other not in self._overlaps:
            size = math.sqrt(len(self.cases) * len(other.cases))
            self._overlaps[other] = len(self.cases & other.cases) / size if size else other is self
        return self._overlaps[other]


_ANY_SUITE = SuiteCases()


@dataclass(frozen=True, eq=False)
class VariantRows:
    """One variant's rows. Positions "by case" follow `ids`."""

    name: str
    run: Path
    rows: pd.DataFrame
    metric: Metric
    settings: Mapping[str, Any]
    gradings: Sequence[Grading] = ()
    suite: SuiteCases = _ANY_SUITE
    conditions: Conditions = field(default_factory=Conditions)
    is_partial: bool = False
    """Whether a race dropped it."""
    name_in_suite: str | None = None
    """`name` also tells it from the same variant on other suites."""
    labels: VariantLabels | None = None
    """None unless its run has human labels that bear on the metric."""
    waiting: int = 0

    @property
    def parts(self) -> Parts:
        return self.conditions.parts

    @property
    def key(self) -> str:
        return self.name_in_suite or self.name

    @cached_property
    def model(self) -> str:
        return str(self.rows["model"].iloc[0])

    @cached_property
    def prompt(self) -> str:
        return str(self.rows["prompt"].iloc[0])

    @property
    def variant(self) -> str:
        return f"{self.model}/{self.prompt}"

    @cached_property
    def estimate(self) -> Estimate:
        """On the rows that have a score."""
        if self.metric.values is None:
            return metrics.estimate(self.metric, self.rows)
        return intervals.mean(self.values, self.groups, self.metric.bounds)

    @cached_property
    def figure(self) -> summary.Figure:
        found = summary.figure(self.metric, self.rows, self.estimate, is_primary=True)
        return summary.as_partial(found) if self.is_partial else found

    @cached_property
    def corrected(self) -> Estimate | None:
        """The score that humans would have given, if labels can tell and every row has a reply."""
        if self.labels is None or self.labels.flaw or self.rows["item"].isna().any():
            return None
        return corrected_score(self.rows, self.labels).estimate

    @cached_property
    def rateable(self) -> "VariantRows":
        """With a guess at each reply that nothing has scored, since labels can speak for it too."""
        unscored = self.rows["status"] == Status.UNSCORED
        if not unscored.any():
            return self
        guessed = {"score": self.rows["score"].mask(unscored, 0.5)}
        status = self.rows["status"].mask(unscored, Status.SCORED)
        return replace(self, rows=self.rows.assign(**guessed, status=status))

    @cached_property
    def _case_of_row(self) -> Codes:
        return pd.factorize(self.rows["case_id"])[0]

    @cached_property
    def cases(self) -> pd.DataFrame:
        """Each case's first row."""
        is_repeat = pd.Index(self._case_of_row).duplicated()
        return self.rows[~is_repeat] if is_repeat.any() else self.rows

    @cached_property
    def ids(self) -> "pd.Index[str]":
        ids: pd.Index[str] = pd.Index(self.cases["case_id"])
        return ids

    @cached_property
    def contents(self) -> NDArray[Any]:
        return self.cases["content"].to_numpy()

    @cached_property
    def groups(self) -> Codes:
        return pd.factorize(self.cases["group"], sort=True)[0]

    @cached_property
    def usable(self) -> pd.DataFrame:
        return metrics.usable(self.metric, self.rows)

    @cached_property
    def case_of(self) -> Codes:
        """The case of each usable row."""
        if len(self.usable) == len(self.rows):
            return self._case_of_row
        return self.ids.get_indexer(pd.Index(self.usable["case_id"]))

    @cached_property
    def items(self) -> Codes:
        """The number of each usable row's item, or -1 if it has no reply."""
        items = self.usable["item"]
        found = np.full(len(items), -1)
        found[items.notna().to_numpy()] = numbers(items.dropna())
        return found

    @cached_property
    def rests_on_judge(self) -> bool:
        is_judged = any(way.judge for way in self.gradings)
        return is_judged and not verdicts_ignored(self.metric, self.rows)

    @cached_property
    def values(self) -> Floats:
        """By case, the mean over repeats of the metric, or of the score if that is no mean."""
        rows = self.usable
        values = (
            row_values(self.metric, rows) if self.metric.values and len(rows) else rows["score"]
        )
        return Cases(self.case_of, np.arange(len(self.ids)), self.groups).average(values)

    @cached_property
    def has_value(self) -> NDArray[np.bool_]:
        if self.metric.values is not None:
            return ~np.isnan(self.values)
        return np.bincount(self.case_of, minlength=len(self.ids)) > 0

    def weighted(self, chosen: Codes) -> WeightedMetric:
        """A metric that is no mean, on these cases in this order."""
        if (key := chosen.tobytes()) not in self._weighted:
            position = np.full(len(self.ids), -1)
            position[chosen] = np.arange(len(chosen))
            kept = position[self.case_of] >= 0
            own = WeightedMetric(self.metric, self.usable[kept], position[self.case_of[kept]])
            self._weighted[key] = own
        return self._weighted[key]

    def by_tag(self, tag: str) -> dict[str, Codes]:
        """The cases that hold each value of a tag."""
        if tag not in self._by_tag:
            self._by_tag[tag] = metrics.split_by_tag(self.cases["tags"].tolist(), tag)
        return self._by_tag[tag]

    @cached_property
    def _by_tag(self) -> dict[str, dict[str, Codes]]:
        return {}

    @cached_property
    def _weighted(self) -> dict[bytes, WeightedMetric]:
        return {}

    @cached_property
    def unknown(self) -> NDArray[np.bool_]:
        """The rows that the metric misses, because they have no reply or no verdict."""
        return missing.unknown_rows(self.metric, self.rows)

    @cached_property
    def unknown_by_case(self) -> Codes:
        return self.by_case(self.unknown)

    @cached_property
    def unread_by_case(self) -> Codes:
        return self.by_case(self.rows["status"].isin(FORMAT_FAILURES))

    @cached_property
    def is_skewed(self) -> bool:
        return missing.is_skewed(self.rows)

    @cached_property
    def lowest(self) -> "VariantRows | None":
        """The same with the unknown rows at their lowest, if the metric has such an end."""
        return self._filled(high=False)

    @cached_property
    def highest(self) -> "VariantRows | None":
        return self._filled(high=True)

    def _filled(self, high: bool) -> "VariantRows | None":
        if not self.unknown.any():
            return self
        found = missing.filled(self.metric, self.rows, self.unknown, high=high)
        return found and replace(self, metric=found[0], rows=found[1])

    def by_case(self, marked: "NDArray[np.bool_] | pd.Series[bool]") -> Codes:
        """How many of each case's rows are marked."""
        return np.bincount(self._case_of_row[np.asarray(marked)], minlength=len(self.ids))

    @cached_property
    def well_formed(self) -> "VariantRows":
        """The same without the replies that held no readable answer."""
        failed = self.rows["status"].isin(FORMAT_FAILURES)
        return replace(self, rows=self.rows[~failed]) if failed.any() else self


@dataclass(frozen=True, slots=True)
class LeftOut:
    """Cases that a pair could not use."""

    only_first: int
    only_second: int
    changed: int
    """With the same id on both sides, but other content."""
    no_score: int


@dataclass(frozen=True, slots=True)
class Pairing:
    """The cases on which both sides have a value, as positions in each."""

    first: VariantRows
    second: VariantRows
    in_first: Codes
    in_second: Codes
    groups: Codes
    left_out: LeftOut
    missing: Codes
    """For each case of the first side that the second has too, both sides' unknown rows."""
    lopsided: int
    """Finished cases with a value on one side only, as when the metric needs an answer."""

    @classmethod
    def of(cls, first: VariantRows, second: VariantRows) -> "Pairing":
        found = second.ids.get_indexer(first.ids)
        a, b = np.flatnonzero(found >= 0), found[found >= 0]
        ours, theirs = first.contents[a], second.contents[b]
        same = ours == theirs
        same[~same] = list(map(same_content, ours[~same], theirs[~same]))
        kept = same & first.has_value[a] & second.has_value[b]
        left_out = LeftOut(
            only_first=len(first.ids) - len(a),
            only_second=len(second.ids) - len(a),
            changed=int((~same).sum()),
            no_score=int((same & ~kept).sum()),
        )
        unknown = np.zeros(len(first.ids), dtype=np.intp)
        unknown[a] = same * (first.unknown_by_case[a] + second.unknown_by_case[b])
        lopsided = same & (first.has_value[a] != second.has_value[b]) & (unknown[a] == 0)
        a, b = a[kept], b[kept]
        groups = first.groups[a]
        if first.run != second.run:
            groups = intervals.merge_groups(groups, second.groups[b])
        return cls(first, second, a, b, groups, left_out, unknown, int(lopsided.sum()))

    def part(self, cases: NDArray[np.bool_] | None) -> "Pairing":
        """Only the marked ones among the first side's cases. None marks them all."""
        if cases is None:
            return self
        own = np.flatnonzero(cases[self.in_first])
        a, b, groups = self.in_first[own], self.in_second[own], self.groups[own]
        return replace(self, in_first=a, in_second=b, groups=groups, missing=self.missing * cases)

    def unread(self) -> tuple[float, float]:
        """Each side's share of replies to these cases that held no readable answer."""

        def share(side: VariantRows, cases: Codes) -> float:
            failed = side.unread_by_case[cases].sum()
            return float(failed and failed / side.by_case(~side.unknown)[cases].sum())

        return share(self.first, self.in_first), share(self.second, self.in_second)

    def gains(self) -> Floats:
        """By case, how much better the second side did; exactly 0 for rounding noise."""
        metric = self.first.metric
        gains = self.changes()
        return gains if metric.higher_is_better or metric.values is None else -gains

    def changes(self) -> Floats:
        """By case, the second side's value minus the first's."""
        a, b = self.first.values[self.in_first], self.second.values[self.in_second]
        return intervals.changes(a, b)
