"""Intervals and paired tests for a metric that is no mean, from how it responds to weights."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mfmeval.core.metric import Estimate, Floats, Weighted
from mfmeval.stats import intervals
from mfmeval.stats.blind_spots import BlindSpot, Side, opposed
from mfmeval.stats.bootstrap import ROW_BUDGET, SEED, UNDEFINED, one_thread
from mfmeval.stats.intervals import UNBOUNDED, Bounds, Codes, Difference
from mfmeval.stats.parts import Mask, Support, support_of
from mfmeval.stats.spread import (
    FEWEST_FREEDOM,
    NOISE,
    Spread,
    freedom_of,
    influences,
    same,
    tails_of,
    wary_skew,
)

MIN_BLOCKS, MAX_BLOCKS = 30, 500
"""More groups than the budget allows are left out in random blocks."""
MIN_RESAMPLES, MAX_RESAMPLES = 16, 40

# The range in which scripts/simulate_coverage shows that the intervals hold.
MIN_SUPPORT = 10
MIN_SUPPORT_FOR_WINNER = 6
HARMLESS_BIAS = 0.2
"""In standard errors."""
MAX_BIAS_RATIO = 1.5

BIASED = "because the metric is biased on so few cases"
OPAQUE = "the interval is undefined, because nothing shows how many cases one side rests on"


@dataclass(frozen=True, slots=True)
class _Response:
    """A statistic's value, and its values under other weights."""

    value: float
    left_out: Floats
    """Without each block of groups in turn."""
    resampled: Floats
    support: Support

    @property
    def is_opaque(self) -> bool:
        """Whether it is the same under all weights, as a share that counts 0 of 0 as 0 can be."""
        return math.isinf(self.support.groups) and bool(same(self.resampled, self.value).all())


@dataclass(frozen=True, slots=True)
class _Error:
    spread: Spread
    influence: Floats
    """Each block's."""
    bias_ratio: float
    """The jackknife's bias over the resamples', where there is one to speak of, and else 0."""


def value_at(statistic: Weighted, weights: Floats) -> float:
    with _quietly():
        return float(statistic(weights))


def estimate(
    statistic: Weighted,
    groups: ArrayLike,
    bounds: Bounds = UNBOUNDED,
    weights: "Floats | None" = None,
) -> Estimate:
    """A statistic of rows in these groups. `weights` are the rows' own, by default 1."""
    sample = _Sample(intervals.group_codes(groups), weights)
    value, sizes = sample.value(statistic), sample.sizes
    bare = Estimate(value, n=int(sizes.sum()), groups=len(sizes))
    if not math.isfinite(value):
        return replace(bare, value=None, note=UNDEFINED)
    if len(sizes) < 2:
        return replace(bare, note=intervals.ONE_GROUP)
    bounds = intervals.kept_bounds(bounds, value)
    response = sample.response(statistic, value, bounds)
    error = sample.error(response, abs(value), bounds)
    if not error.spread.error and not error.spread.blind_spots:
        return replace(bare, note=intervals.NO_SPREAD)
    ends = list(intervals.clip(*intervals.interval(value, error.spread), value, bounds))
    if error.bias_ratio <= MAX_BIAS_RATIO:
        note = sample.caution(response.support, error.spread)
        return replace(bare, low=ends[0], high=ends[1], note=note)
    # Nothing shows where such a bias ends, short of the end of the scale.
    side = int(error.spread.bias < 0)
    if (end := bounds[side]) is None:
        return replace(bare, note=f"the interval is undefined, {BIASED}")
    ends[side] = end
    return replace(bare, low=ends[0], high=ends[1], note=f"approximate, {BIASED}")


def difference(
    first: Weighted, second: Weighted, groups: ArrayLike, differing: int, bounds: Bounds = UNBOUNDED
) -> Difference:
    """The second minus the first, where `differing` groups are not the same on both sides."""
    sample = _Sample(intervals.group_codes(groups))
    values, sizes = [sample.value(side) for side in (first, second)], sample.sizes
    n, count, value = int(sizes.sum()), len(sizes), values[1] - values[0]
    if not math.isfinite(value):
        return Difference(Estimate(None, n=n, groups=count, note=UNDEFINED))
    scale = max(map(abs, values))
    value = value if abs(value) > NOISE * scale else 0.0
    if count < 2:
        return Difference(Estimate(value, n=n, groups=count, note=intervals.ONE_GROUP))
    bounds = intervals.kept_bounds(bounds, *values)
    a, b = (sample.response(*side, bounds) for side in zip((first, second), values, strict=True))
    if None not in bounds and (a.is_opaque or b.is_opaque):
        return Difference(Estimate(value, n=n, groups=count, note=OPAQUE))
    support = Support(min(a.support.groups, b.support.groups), _opposed(a, b, sample, bounds))
    both = _Response(value, b.left_out - a.left_out, b.resampled - a.resampled, support)
    return _test(sample, both, sample.error(both, scale, bounds), differing, bounds)


def _opposed(
    first: _Response, second: _Response, sample: "_Sample", bounds: Bounds
) -> tuple[BlindSpot, ...]:
    floor, ceiling = bounds
    if floor is None or ceiling is None:
        return ()
    a, b = (
        Side(own.value, _jackknife_error(own.left_out), own.support.groups, own.support.blind_spots)
        for own in (first, second)
    )
    # A part that few groups belong to need not have more than one case in each.
    is_spread_out = 3 * min(a.groups, b.groups) >= len(sample.sizes)
    return opposed(a, b, floor, ceiling, float(sample.sizes.mean()) if is_spread_out else 1.0)


def _jackknife_error(left_out: Floats) -> float:
    known = left_out[np.isfinite(left_out)]
    return math.sqrt((len(known) - 1) * known.var()) if len(known) else 0.0


def _test(
    sample: "_Sample", both: _Response, error: _Error, differing: int, bounds: Bounds
) -> Difference:
    value, spread, count = both.value, error.spread, len(sample.sizes)
    # Groups that differ only in what the metric ignores do not count.
    if not value and not spread.error:
        differing = 0
    elif len(both.left_out) == count:
        differing = min(differing, int((~same(both.left_out * (1 - 1 / count), value)).sum()))
    span = intervals.span_of(bounds)
    found = intervals.test(value, spread, error.influence, sample.sizes, differing, span)
    estimate, sensitivity = found.estimate, found.sensitivity
    if estimate.low is not None:
        estimate = replace(estimate, note=sample.caution(both.support, spread) or estimate.note)
    doubt = sample.few_cases(both.support, MIN_SUPPORT_FOR_WINNER)
    if sensitivity:  # sides that truly differ put more of the variance in a few groups
        freedom = max(spread.freedom / 2, min(spread.freedom, FEWEST_FREEDOM))
        sensitivity = replace(sensitivity, spread=replace(spread, freedom=freedom))
    if sensitivity and doubt:
        fewest = count * MIN_SUPPORT_FOR_WINNER / both.support.groups
        sensitivity = replace(sensitivity, fewest_groups=fewest)
    return replace(found, estimate=estimate, doubt=doubt, sensitivity=sensitivity)


class _Sample:
    """Rows in groups, with the seeded weights under which every statistic of them is tried."""

    def __init__(self, codes: Codes, weights: "Floats | None" = None) -> None:
        self._codes, self._own = codes, np.ones(len(codes)) if weights is None else weights
        self.sizes = np.maximum(np.rint(np.bincount(codes, self._own)), 1).astype(np.intp)
        count, random = len(self.sizes), np.random.default_rng(SEED)
        calls = ROW_BUDGET // len(codes)
        blocks = min(max(calls, MIN_BLOCKS), MAX_BLOCKS, count)
        resamples = min(max(calls // 2, MIN_RESAMPLES), MAX_RESAMPLES)
        self._order = random.permutation(count)
        self._block = self._order % blocks
        self._drawn = random.multinomial(blocks, np.full(blocks, 1 / blocks), resamples)

    def value(self, statistic: Weighted) -> float:
        return value_at(statistic, self._own)

    def response(self, statistic: Weighted, value: float, bounds: Bounds) -> _Response:
        def at(weights: Floats) -> float:
            try:
                return float(statistic(weights[self._codes] * self._own))
            except (ArithmeticError, LookupError, ValueError):  # how many libraries say "undefined"
                return math.nan

        def scaled(weights: "Codes | Mask") -> float:
            """With weights of the usual sum, so that a total, such as a count, keeps its size."""
            return at(weights * (len(weights) / weights.sum()))

        blocks = self._drawn.shape[1]
        with _quietly():
            left_out = np.array([scaled(self._block != block) for block in range(blocks)])
            resampled = np.array([scaled(drawn[self._block]) for drawn in self._drawn])
            unmoved = same(left_out, value)
            silent = unmoved[self._block] if blocks == len(self.sizes) or unmoved.all() else None
            support = support_of(at, value, _jackknife_error(left_out), bounds, silent, self._order)
        return _Response(value, left_out, resampled, support)

    def error(self, response: _Response, scale: float, bounds: Bounds) -> _Error:
        """The jackknife's, with what resamples show beyond it.

        The jackknife alone misjudges a statistic that moves in steps, such as a median.
        """
        left_out = np.where(np.isfinite(response.left_out), response.left_out, response.value)
        influence, blocks = influences(left_out, scale), len(left_out)
        known = np.isfinite(response.resampled)
        moved = response.resampled[known] - response.value
        linear = (self._drawn[known] - 1) @ influence * math.sqrt((blocks - 1) / blocks)
        excess = bias = 0.0
        if known.sum() > 1 and np.abs(moved).max() > NOISE * scale:
            excess = max(float(moved.var() - linear.var()), 0.0)
            bias = float((moved - linear).mean())
        variance = float(influence @ influence + excess)
        freedom = min(intervals.degrees_of_freedom(self.sizes), blocks - 1, freedom_of(influence))
        if excess:
            freedom = min(freedom, len(moved) * (variance / excess) ** 2)
        ratio, moves_in_steps = 0.0, len(np.unique(left_out.round(12))) <= 4
        if abs(bias) > HARMLESS_BIAS * math.sqrt(variance) and not moves_in_steps:
            # Where the jackknife finds more bias than resamples do, as in mAP on rare classes, it
            # fades too slowly for either to show the whole. So go one step further.
            ratio = float((blocks - 1) * (left_out.mean() - response.value) / bias)
            bias *= min(max(ratio, 1.0), 2.5) ** 2
        bounded = None not in bounds
        tails = tails_of(influence, bounded=bounded, harmless=0 if bounded else wary_skew(blocks))
        spots = response.support.blind_spots
        return _Error(Spread(math.sqrt(variance), freedom, tails, bias, spots), influence, ratio)

    def few_cases(self, support: Support, fewest: int) -> str | None:
        """A clause, if the statistic rests on fewer groups than this, and not simply on all."""
        count = len(self.sizes)
        if (groups := round(min(support.groups, count))) >= min(fewest, count - 1):
            return None
        unit = "case" if self.sizes.max() == 1 else "group"
        return f"a part of it rests on only {groups} {unit}{'s' * (groups != 1)}"

    def caution(self, support: Support, spread: Spread) -> str | None:
        if clause := self.few_cases(support, MIN_SUPPORT):
            return f"approximate, because {clause}"
        if abs(spread.bias) > 3 * spread.error:
            return f"approximate, {BIASED}"
        return intervals.few_groups(self.sizes) or intervals.long_tail(spread)


@contextmanager
def _quietly() -> Iterator[None]:
    with one_thread(), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
