"""Intervals and paired tests for means, where cases of one group are not independent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mfmeval.core.metric import Estimate, Floats
from mfmeval.stats.blind_spots import BlindSpot, Side, opposed, piled_at_end
from mfmeval.stats.power import Sensitivity
from mfmeval.stats.spread import (
    NOISE,
    Spread,
    influences,
    t_below,
    t_quantile,
    tails_of,
    wary_skew,
    with_tails_of_sides,
)

Codes: TypeAlias = NDArray[np.intp]
Bounds: TypeAlias = tuple[float | None, float | None]
Reach: TypeAlias = Callable[[float, float], float]
"""How far up (1) or down (-1) an interval goes at a two-sided level, such as 0.05."""

ALPHA = 0.05
UNBOUNDED: Bounds = (None, None)

# The range in which scripts/simulate_coverage shows that the intervals hold.
MIN_GROUPS = 30
MIN_EFFECTIVE_GROUPS = 18
MIN_GROUPS_FROM_BOUND = 5
MIN_DIFFERING_GROUPS = 10
MAX_SKEW = 2.5

NO_CASES = "undefined, because no case has a value"
ONE_GROUP = "the interval is undefined, because all cases are in one group"
NO_SPREAD = "the interval is undefined, because every group has the same value"


@dataclass(frozen=True, slots=True)
class Difference:
    """A paired difference with its two-sided test."""

    estimate: Estimate
    p: float | None = None
    doubt: str | None = None
    """Why the test cannot be trusted to name a winner, as a clause."""
    sensitivity: Sensitivity | None = None
    """None where the groups show no spread."""
    reach: Reach | None = field(default=None, compare=False)
    differing: int = 0
    """The groups in which the two sides differ at all."""

    @property
    def error(self) -> float | None:
        """The standard error."""
        return self.sensitivity.spread.error if self.sensitivity else None

    def detectable(self, alpha: float = ALPHA) -> float | None:
        """The smallest true difference that such a sample finds at this level, four times in five.

        None if it could find none, however large, or if it shows no spread.
        """
        return self.sensitivity.detectable(alpha) if self.sensitivity else None

    def groups_needed(self, difference: float, alpha: float = ALPHA) -> int | None:
        """How many groups like these, in all, find a true difference four times in five."""
        return self.sensitivity.groups_needed(difference, alpha) if self.sensitivity else None


def critical(freedom: float) -> float:
    """The half-width of a 95% interval, in standard errors."""
    return t_quantile(1 - ALPHA / 2, freedom)


def group_codes(groups: ArrayLike) -> Codes:
    """Groups as 0, 1, 2..., in sorted order, so that no result depends on the order of rows."""
    labels = np.asarray(groups)
    if (
        labels.dtype.kind == "i"
        and len(labels)
        and 0 <= labels.min() <= labels.max() < 4 * len(labels)
    ):
        codes: Codes = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]  # the same, with no sort
        return codes
    if labels.dtype == object:
        labels = labels.astype(str)
    return np.unique(labels, return_inverse=True)[1]


def merge_groups(first: Codes, second: Codes) -> Codes:
    """The finest groups that keep together whatever either grouping of the same rows does."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = int(first.max(initial=0)) + 1
    size = offset + int(second.max(initial=0)) + 1
    links = coo_array((np.ones(len(first)), (first, second + offset)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][first], dtype=np.intp)


def effective_groups(sizes: ArrayLike) -> float:
    """Kish's effective sample size for groups of these sizes."""
    counts = np.asarray(sizes, dtype=float)
    return float(counts.sum() ** 2 / (counts @ counts))


def degrees_of_freedom(sizes: ArrayLike) -> float:
    return max(effective_groups(sizes) - 1, 1.0)


def few_groups(sizes: Codes) -> str | None:
    """Why an interval from groups of these sizes is only approximate, if it is."""
    if len(sizes) < MIN_GROUPS:
        return f"approximate, because there are fewer than {MIN_GROUPS} groups"
    if effective_groups(sizes) < MIN_EFFECTIVE_GROUPS:
        return "approximate, because a few groups hold most of the cases"
    return None


def long_tail(spread: Spread) -> str | None:
    if max(spread.tails) > MAX_SKEW:
        return "approximate, because a few extreme cases make up much of it"
    return None


def kept_bounds(bounds: Bounds, *values: float) -> Bounds:
    """The bounds that these values keep to. A metric may have been left with the default ones."""
    floor, ceiling = bounds
    if floor == ceiling:
        return UNBOUNDED
    slack = NOISE * max(abs(floor or 0), abs(ceiling or 0), 1)
    return (
        None if floor is None or min(values) < floor - slack else floor,
        None if ceiling is None or max(values) > ceiling + slack else ceiling,
    )


def span_of(bounds: Bounds) -> float | None:
    floor, ceiling = bounds
    return None if floor is None or ceiling is None else ceiling - floor


def interval(value: float, spread: Spread) -> tuple[float, float]:
    t = critical(spread.freedom)
    return value - spread.reach(-1, t), value + spread.reach(1, t)


def mean(values: ArrayLike, groups: ArrayLike, bounds: Bounds = (0.0, 1.0)) -> Estimate:
    """The mean of the values that are not NaN.

    The interval is the jackknife's t interval, drawn out towards a long tail. Between two bounds
    it is Wilson's, on the sample size that the jackknife's variance implies.
    """
    kept, sums, sizes = _totals(values, groups)
    if not len(kept):
        return Estimate(None, note=NO_CASES)
    value, n, count = float(kept.mean()), len(kept), len(sizes)
    if count < 2:
        return Estimate(value, n=n, groups=count, note=ONE_GROUP)
    floor, ceiling = bounds = kept_bounds(bounds, kept.min(), kept.max())
    spread, influence = _spread(sums, sizes, bounded=_fills(kept, span_of(bounds)))
    note = few_groups(sizes)
    if floor is None or ceiling is None:
        if not spread.error:
            return Estimate(value, n=n, groups=count, note=NO_SPREAD)
        spread = replace(
            spread, tails=tails_of(influence, bounded=False, harmless=wary_skew(count))
        )
        low, high = clip(*interval(value, spread), value, bounds)
        return Estimate(value, low, high, n, count, note or long_tail(spread))
    span = ceiling - floor
    rate = min(max((value - floor) / span, 0.0), 1.0)
    if spread.error:
        size, t = rate * (1 - rate) / (spread.error / span) ** 2, critical(spread.freedom)
    else:  # with no spread to go by, each group counts as a single case
        size, t = effective_groups(sizes), critical(math.inf)
    ends = [floor + span * end for end in _wilson(rate, size, t)]
    ends += [end for end, tail in zip(interval(value, spread), spread.tails, strict=True) if tail]
    for spot in piled_at_end(kept, effective_groups(sizes), floor, ceiling):
        ends.append(value + math.copysign(spot.reach(critical(math.inf)), spot.shift))
    if count * min(rate, 1 - rate) < MIN_GROUPS_FROM_BOUND:
        note = note or "approximate, because the value is near the end of its scale"
    return Estimate(value, *clip(min(ends), max(ends), value, bounds), n, count, note)


def paired(differences: ArrayLike, groups: ArrayLike, span: float | None = 1.0) -> Difference:
    """The mean of the differences that are not NaN. None can be further from 0 than `span`."""
    return _paired(differences, groups, span, lambda spread: spread)


def paired_means(first: Floats, second: Floats, groups: Codes, bounds: Bounds) -> Difference:
    """The second side's mean minus the first's. Unlike `paired`, it sees each side's own shape."""
    ends = [end for side in (first, second) if len(side) for end in (side.min(), side.max())]
    floor, ceiling = bounds = kept_bounds(bounds, *ends) if ends else bounds

    def widened(spread: Spread) -> Spread:
        sizes = np.bincount(codes := group_codes(groups))
        (a, of_a), (b, of_b) = (
            _spread(np.asarray(np.bincount(codes, side), dtype=float), sizes, bounded=True)
            for side in (first, second)
        )
        if floor is None or ceiling is None:
            return with_tails_of_sides(spread, of_a, of_b)
        count = effective_groups(sizes)
        ours, theirs = (
            Side(float(own.mean()), error, count, piled_at_end(own, count, floor, ceiling, error))
            for own, error in ((first, a.error), (second, b.error))
        )
        spots = opposed(ours, theirs, floor, ceiling, len(first) / count)
        return replace(spread, blind_spots=spots)

    return _paired(changes(first, second), groups, span_of(bounds), widened)


def changes(first: Floats, second: Floats) -> Floats:
    """The second minus the first; exactly 0 where only rounding parts them."""
    sizes = np.maximum(np.abs(first), np.abs(second))
    sizes = np.maximum(sizes, min(sizes.max(initial=0), 1))  # as when 1 - x misses 0 by a hair
    return np.where(np.abs(second - first) <= NOISE * sizes, 0.0, second - first)


def _paired(
    differences: ArrayLike,
    groups: ArrayLike,
    span: float | None,
    widened: Callable[[Spread], Spread],
) -> Difference:
    kept, sums, sizes = _totals(differences, groups)
    if not len(kept):
        return Difference(Estimate(None, note=NO_CASES))
    value, noise = float(kept.mean()), NOISE * float(np.abs(kept).max())
    value = value if abs(value) > noise / len(kept) else 0.0
    if len(sizes) < 2:
        return Difference(Estimate(value, n=len(kept), groups=1, note=ONE_GROUP))
    spread, influence = _spread(sums, sizes, bounded=_fills(kept, span))
    differing = int(np.count_nonzero(np.abs(sums) > noise))
    return test(value, widened(spread), influence, sizes, differing, span)


def test(
    value: float,
    spread: Spread,
    influence: Floats,
    sizes: Codes,
    differing: int,
    span: float | None,
) -> Difference:
    """The test of a difference, where `differing` of two or more groups differ at all.

    The p-value is the level at which the interval reaches 0, so the two always agree.
    """
    n, count = int(sizes.sum()), len(sizes)
    sensitivity = None
    if spread.error:
        step = min(_step(value, influence, count) or spread.error, span or math.inf)
        sensitivity = Sensitivity(spread, count, differing, step, span)
    p, spreads = least_p(differing), [spread]
    if not spread.error or p >= ALPHA:
        # Nothing shows how unlike a further group might be. With no scale, go by the difference.
        largest, groups = span or 2 * abs(value), effective_groups(sizes)
        unseen = tuple(BlindSpot(groups, end - value) for end in (-largest, largest))
        spreads.append(Spread(0.0, math.inf, blind_spots=unseen))
        if not largest and not spread.error:
            return Difference(Estimate(value, n=n, groups=count, note=NO_SPREAD), 1.0)
    if p < 1:
        p = max(p, *(own.p(value) for own in spreads)) if value else 1.0
    lows, highs = zip(*(interval(value, own) for own in spreads), strict=True)
    low, high = clip(min(lows), max(highs), value, UNBOUNDED if span is None else (-span, span))
    if p >= ALPHA or low <= 0 <= high:
        low, high, p = min(low, 0.0), max(high, 0.0), max(p, ALPHA)
    note = few_groups(sizes)
    if differing < MIN_DIFFERING_GROUPS:
        note = note or f"approximate, because fewer than {MIN_DIFFERING_GROUPS} groups differ"
    estimate = Estimate(value, low, high, n, count, note or long_tail(spread))
    return Difference(estimate, p, None, sensitivity, partial(_widest, spreads), differing)


def least_favourable(value: float, tests: Sequence[Difference]) -> Difference:
    """A test of this value that holds whichever of several readings of one sample is right."""
    ends = [x for test in tests for x in (test.estimate.low, test.estimate.high) if x is not None]
    values = [value, *(test.estimate.value or 0.0 for test in tests)]
    low, high = min(*ends, value), max(*ends, value)
    p = max(test.p or 0.0 for test in tests) if min(values) > 0 or max(values) < 0 else 1.0

    def reach(direction: float, level: float) -> float:
        each = (
            direction * (own - value) + test.reach(direction, level)
            for test, own in zip(tests, values[1:], strict=True)
            if test.reach
        )
        return max(0.0, *each)

    found = replace(tests[0].estimate, value=value, low=low, high=high)
    return Difference(found, p, reach=reach, differing=tests[0].differing)


def least_p(differing: int) -> float:
    """The sign test's p-value if all differing groups agree, so no p can be smaller."""
    return min(2.0 ** (1 - differing), 1.0)


def _widest(spreads: Sequence[Spread], direction: float, level: float) -> float:
    return max(own.reach(direction, -t_quantile(level / 2, own.freedom)) for own in spreads)


def p_below(values: ArrayLike, groups: ArrayLike, limit: float) -> float | None:
    """The one-sided p-value for a mean below the limit, of values that are at most 1."""
    kept, sums, sizes = _totals(values, groups)
    if len(sizes) < 2:
        return None
    value, error = float(kept.mean()), _spread(sums, sizes, bounded=True)[0].error
    if error:
        return t_below((value - limit) / error, degrees_of_freedom(sizes))
    # The chance of seeing no higher group, if there were just enough of them to reach the limit.
    return 1.0 if value >= limit else float(((1 - limit) / (1 - value)) ** effective_groups(sizes))


def holm(p_values: Sequence[float | None], untested: int = 0) -> list[float | None]:
    """Holm's adjustment. A test that could not be made stays None and is not counted.

    The `untested` members of the family count as having a p-value of 1.
    """
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        highest = max(highest, min((len(ranked) + untested - rank) * p, 1.0))
        adjusted[index] = highest
    return adjusted


def clip(low: float, high: float, value: float, bounds: Bounds) -> tuple[float, float]:
    """An interval cut to the bounds, and stretched if need be to hold its own value."""
    floor, ceiling = bounds
    low = low if floor is None else max(low, floor)
    high = high if ceiling is None else min(high, ceiling)
    return min(low, value), max(high, value)


def _totals(values: ArrayLike, groups: ArrayLike) -> tuple[Floats, Floats, Codes]:
    """The finite values, and their sum and count in each group."""
    numbers = np.asarray(values, dtype=float)
    known = np.isfinite(numbers)
    codes = group_codes(np.asarray(groups)[known])
    sums = np.asarray(np.bincount(codes, numbers[known]), dtype=float)
    return numbers[known], sums, np.bincount(codes)


def _fills(values: Floats, span: float | None) -> bool:
    """Whether the values take up so much of their scale that its ends hold their tails in."""
    return span is not None and bool(np.ptp(values) >= span / 2)


def _spread(sums: Floats, sizes: Codes, *, bounded: bool) -> tuple[Spread, Floats]:
    """A mean's spread from leaving out each group in turn, and each group's influence on it."""
    without = (sums.sum() - sums) / (sizes.sum() - sizes)
    influence = influences(without, float(np.abs(sums / sizes).max()))
    error, tails = math.sqrt(influence @ influence), tails_of(influence, bounded=bounded)
    return Spread(error, degrees_of_freedom(sizes), tails), influence


def _step(value: float, influence: Floats, count: int) -> float:
    """The size of a typical differing group's difference, with the larger ones weighing more."""
    own = np.abs(value + influence * math.sqrt(len(influence) * (len(influence) - 1)))
    # Influences are those of blocks, where there were too many groups to leave out one by one.
    squares = value**2 + (count - 1) * float(influence @ influence)
    return squares / float(own.mean()) if own.any() else 0.0


def _wilson(rate: float, size: float, reach: float) -> tuple[float, float]:
    """Wilson's interval. Its limit after one or two events is too far from 0, so the exact
    one-sided limit takes over where that is nearer.
    """
    from scipy.special import betaincinv

    def lower(share: float) -> float:
        if share <= 0:
            return 0.0
        pull = reach**2 / size
        half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
        limit = (share + pull / 2 - half) / (1 + pull)
        if share < 0.5:
            limit = min(limit, float(betaincinv(share * size, (1 - share) * size + 1, ALPHA)))
        return max(limit, 0.0)

    return lower(rate), 1 - lower(1 - rate)
