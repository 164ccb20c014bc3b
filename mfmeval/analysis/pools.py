"""Several variants taken together: their cases lined up, and the average of their scores."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from mfmeval.analysis import missing
from mfmeval.analysis.pairing import SuiteCases, VariantRows
from mfmeval.analysis.summary import Figure, as_partial
from mfmeval.core.metric import Estimate, Floats, Weighted
from mfmeval.stats import intervals, jackknife, pooling, scores
from mfmeval.stats.intervals import Codes

T = TypeVar("T")


class Member(NamedTuple):
    side: VariantRows
    cases: Codes
    """Positions among the side's own cases."""
    places: Codes
    """Those of the same cases in the pool."""


@dataclass(frozen=True)
class Pool:
    """Variants of one suite, each on its own cases. Each weighs the same, however many it has."""

    members: Sequence[Member]
    groups: Codes
    """One for each case that any of them has."""

    @classmethod
    def of(cls, chosen: Sequence[tuple[VariantRows, Codes]]) -> "Pool":
        ids = np.concatenate([side.ids.to_numpy()[cases] for side, cases in chosen])
        labels = np.concatenate([side.cases["group"].to_numpy()[cases] for side, cases in chosen])
        sizes = [len(cases) for _, cases in chosen]
        # Seeded weights go to the groups by number, so the numbers must not depend on any side.
        places, groups = pd.factorize(ids, sort=True)[0], pd.factorize(labels)[0]
        runs = list(dict.fromkeys(side.run for side, _ in chosen))
        if len(runs) > 1:
            run_of = np.repeat([runs.index(side.run) for side, _ in chosen], sizes)
            groups = intervals.merge_groups(places, groups * len(runs) + run_of)
        members = []
        for (side, cases), own in zip(chosen, np.split(places, np.cumsum(sizes)), strict=False):
            order = np.argsort(own)
            members.append(Member(side, cases[order], own[order]))
        return cls(members, pd.factorize(groups[np.unique(places, return_index=True)[1]])[0])

    def part(self, members: slice) -> "Pool":
        return replace(self, members=self.members[members])

    @property
    def is_plain_mean(self) -> bool:
        """Whether its figure is the mean of `values`."""
        return all(
            one.side.metric.values is not None and len(one.cases) == len(self.groups)
            for one in self.members
        )

    def values(self) -> Floats:
        found: Floats = np.mean([one.side.values[one.cases] for one in self.members], axis=0)
        return found

    def statistic(self) -> Weighted:
        """Its figure, from one weight for each case."""
        each = [
            side.weighted(cases)
            if side.metric.values is None
            else scores.share(side.values[cases], np.ones(len(cases)))
            for side, cases, _ in self.members
        ]
        parts = list(zip(each, (one.places for one in self.members), strict=True))
        return lambda weights: sum(own(weights[places]) for own, places in parts) / len(parts)


def by_suite(items: Iterable[T], side: Callable[[T], VariantRows]) -> dict[SuiteCases, list[T]]:
    found = defaultdict(list)
    for item in items:
        found[side(item).suite].append(item)
    return found


def overlap_of(suites: Sequence[SuiteCases]) -> Floats:
    return np.array([[first.overlap(second) for second in suites] for first in suites])


def pooled_figure(sides: Sequence[VariantRows]) -> Figure:
    """The variants' average, with the doubts that each one's own figure has."""
    if len(sides) == 1:
        return sides[0].figure
    found, bounds = _estimate(sides), None
    if any(side.unknown.any() for side in sides):
        ends = ([side.lowest for side in sides], [side.highest for side in sides])
        lowest, highest = (
            _estimate(list(filter(None, own))) if all(own) else Estimate(None) for own in ends
        )
        skewed = any(side.is_skewed for side in sides)
        found, bounds = missing.allowed_for(found, lowest, highest, skewed=skewed)
    names = {side.metric.name for side in sides}
    figure = Figure(
        **asdict(found),
        metric=names.pop() if len(names) == 1 else "average",
        higher_is_better=sides[0].metric.higher_is_better,
        chance=_baseline(sides, "chance"),
        constant=_baseline(sides, "constant"),
        bounds=bounds,
    )
    return as_partial(figure) if any(side.is_partial for side in sides) else figure


def pooled_correction(suites: Sequence[Sequence[VariantRows]]) -> Estimate | None:
    """The average of corrected scores, if all have one. Those of one suite may all err alike."""
    each = [[side.corrected for side in own if side.corrected] for own in suites]
    if not all(own and len(own) == len(sides) for own, sides in zip(each, suites, strict=True)):
        return None
    parts = [x[0] if len(x) == 1 else pooling.average(x, np.ones((len(x), len(x)))) for x in each]
    overlap = overlap_of([own[0].suite for own in suites])
    return parts[0] if len(parts) == 1 else pooling.average(parts, overlap)


def _estimate(sides: Sequence[VariantRows]) -> Estimate:
    suites = by_suite(sides, lambda side: side)
    parts = list(map(_in_suite, suites.values()))
    return parts[0] if len(parts) == 1 else pooling.average(parts, overlap_of(list(suites)))


def _in_suite(sides: Sequence[VariantRows]) -> Estimate:
    if len(sides) == 1:
        return sides[0].estimate
    if not all(side.has_value.any() for side in sides):
        return Estimate(None, note=intervals.NO_CASES)
    pool = Pool.of([(side, np.flatnonzero(side.has_value)) for side in sides])
    method = (
        partial(intervals.mean, pool.values())
        if pool.is_plain_mean
        else partial(jackknife.estimate, pool.statistic())
    )
    return method(pool.groups, sides[0].metric.bounds)


def _baseline(sides: Sequence[VariantRows], name: str) -> float | None:
    if any(getattr(side.metric, name) is None for side in sides):
        return None
    suites = by_suite(sides, lambda side: side).values()
    each = [[getattr(side.figure, name) for side in own] for own in suites]
    return None if any(None in own for own in each) else float(np.mean(list(map(np.mean, each))))
