"""Ratings of items by humans and judges, whether they came from a run or from a table."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mfmeval.core.metric import Floats
from mfmeval.stats.intervals import Codes
from mfmeval.stats.labelled import Mask
from mfmeval.stats.ppi import Corrected

MAX_ORDINAL_LEVELS = 11
MAX_RATERS_CHECKED = 10
MIN_RATINGS_CHECKED = 3
MANY_RATINGS = 30


@dataclass(frozen=True, slots=True)
class Scale:
    level: Literal["binary", "nominal", "ordinal", "interval"]
    low: float
    high: float
    categories: tuple[str, ...] = ()
    """On a nominal scale, a value is a position in these."""
    points: tuple[float, ...] = ()
    """In a run, the points of the raters' rubric, from worst to best. Values run from 0 to 1."""

    @classmethod
    def of(cls, values: Floats, categories: tuple[str, ...] = ()) -> "Scale":
        """The scale that the humans' ratings show."""
        levels = np.unique(values)
        low, high = (float(levels[0]), float(levels[-1])) if len(levels) else (0.0, 1.0)
        if categories:
            return cls("nominal", 0, len(categories) - 1, categories)
        if np.isin(levels, (0, 1)).all():
            return cls("binary", 0, 1)
        is_ordinal = len(levels) <= MAX_ORDINAL_LEVELS and len(values) >= 2 * len(levels)
        return cls("ordinal" if is_ordinal else "interval", low, high)

    def name(self, value: float) -> str:
        return self.categories[int(value)] if self.categories else f"{value:.4g}"

    def point(self, value: float) -> str:
        """A value as the raters know it."""
        if not self.points:
            return self.name(value)
        return f"{self.points[0] + value * (self.points[-1] - self.points[0]):z.3g}"

    def distance(self, difference: float) -> str:
        """With its size on the raters' own scale, if that is another."""
        span = abs(self.points[-1] - self.points[0]) if self.points else 1
        own = f" ({abs(difference) * span:.2g} of the rubric's points)" if span != 1 else ""
        return f"{abs(difference):.2g}{own}"


@dataclass(frozen=True, slots=True)
class Population:
    """Rows whose mean human rating is wanted, each with an automatic score or NaN."""

    name: str
    items: Codes
    automatic: Floats
    corrected: Callable[[Mask], Corrected] | None = None
    """The corrected mean of the marked rows, where a run knows how its labels were sampled."""


@dataclass(frozen=True, kw_only=True)
class Ratings:
    """Items are known by position. `item`, `rater` and `value` have one entry a human rating."""

    ids: NDArray[Any]
    groups: Codes
    item: Codes
    rater: Codes
    value: Floats
    raters: tuple[str, ...]
    identified: bool = True
    """False where ratings come in lists, so that a rater is only a position."""
    judges: Mapping[str, Floats]
    """One value an item, NaN where there is none."""
    scale: Scale
    slices: Mapping[tuple[str, str], Codes] = field(default_factory=dict)
    """The items that have each value of each tag."""
    populations: tuple[Population, ...] = ()
    mismatches: Mapping[str | None, str] = field(default_factory=dict)
    """Why a judge is not on the humans' scale; under None, why the humans do not share one."""
    is_random: bool = False
    """Whether the labelled items are known to be a random sample."""
    warnings: tuple[str, ...] = ()
    earlier: frozenset[str] = frozenset()
    """The judges, or judges by a rubric, that a run no longer uses."""
    undecided: Mask | None = None
    """In a run, the items that the rules cannot decide."""
    unjudged: Mask | None = None
    """In a run, the items that wait for a verdict."""
    lengths: "Floats | None" = None
    """Of the labelled items' replies, in characters."""
    own_replies: Mapping[str, Mask] = field(default_factory=dict)
    """For a judge, the items that its own model wrote."""
    describe: Callable[[str, int], Mapping[str, Any]] = lambda judge, item: {}
    """What else is known of a judge's rating of an item, as fields of a `Disagreement`."""

    @cached_property
    def counts(self) -> Codes:
        return np.bincount(self.item, minlength=len(self.ids))

    @cached_property
    def human(self) -> Floats:
        """Each item's mean human rating, NaN where there is none."""
        sums = np.bincount(self.item, self.value, len(self.ids))
        return np.where(self.counts, sums / np.maximum(self.counts, 1), np.nan)

    def shares_scale(self, judge: str) -> bool:
        return judge not in self.mismatches and None not in self.mismatches

    def part(self, items: Codes) -> "Ratings":
        """The ratings of these items only, renumbered."""
        position = np.full(len(self.ids), -1)
        position[items] = np.arange(len(items))
        kept = position[self.item] >= 0
        return replace(
            self,
            ids=self.ids[items],
            groups=self.groups[items],
            item=position[self.item[kept]],
            rater=self.rater[kept],
            value=self.value[kept],
            judges={name: values[items] for name, values in self.judges.items()},
            slices={},
            populations=(),
            undecided=None,
            unjudged=None,
            lengths=None if self.lengths is None else self.lengths[items],
            own_replies={name: own[items] for name, own in self.own_replies.items()},
        )


def scale_mismatches(ratings: Ratings) -> dict[str | None, str]:
    """Which raters seem to use another scale than the humans who rated the same items."""
    found: dict[str | None, str] = {}
    for name, values in ratings.judges.items():
        shared = ~np.isnan(values[ratings.item])
        own, theirs = values[ratings.item[shared]], ratings.value[shared]
        if problem := _mismatch(name, own, "the humans", theirs, ratings.scale):
            found[name] = problem
    if ratings.identified and len(ratings.raters) <= MAX_RATERS_CHECKED:
        for rater, name in enumerate(ratings.raters):
            mine, seen = ratings.rater == rater, np.zeros(len(ratings.ids), bool)
            seen[ratings.item[mine]] = True
            own = ratings.value[mine & (ratings.counts[ratings.item] > 1)]
            theirs = ratings.value[~mine & seen[ratings.item]]
            if problem := _mismatch(name, own, "the other humans", theirs, ratings.scale):
                found.setdefault(None, problem)
    return found


def _mismatch(name: str, own: Floats, others: str, theirs: Floats, scale: Scale) -> str | None:
    if min(len(own), len(theirs)) < MIN_RATINGS_CHECKED:
        return None
    if scale.categories:
        if len(np.intersect1d(own, theirs)):
            return None
        ours, yours = (", ".join(map(scale.name, np.unique(side)[:5])) for side in (own, theirs))
        return f"{name} says {ours} where {others} say {yours}"
    lower, higher = sorted((own, theirs), key=np.max)
    top = _usual_top(lower)
    # On a few items, a harsh rater on 1 to 10 looks like any rater on 1 to 5.
    gap = 1.4 if min(len(own), len(theirs)) >= MANY_RATINGS else 4
    if higher.max() < gap * top or np.mean(higher > top) < 0.1:
        return None
    return (
        f"{name} rates from {own.min():g} to {own.max():g} and {others} "
        f"from {theirs.min():g} to {theirs.max():g}"
    )


def _usual_top(values: Floats) -> float:
    """The top of the smallest customary scale that holds the values: 1, 5, 10, 100 and so on."""
    if values.max() <= 1 and values.min() < 1:
        return 1.0
    return 5.0 if values.max() <= 5 else 10.0 ** math.ceil(math.log10(values.max()))
