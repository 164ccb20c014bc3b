"""The cluster bootstrap, which gives an audit's statistics of agreement their intervals."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from mfmeval.core.metric import Estimate, Floats, Weighted
from mfmeval.stats import intervals
from mfmeval.stats.intervals import UNBOUNDED, Bounds, Codes

SEED = 0
MAX_RESAMPLES = 1000
MIN_RESAMPLES = 30
PERCENTILE_RESAMPLES = 200
"""With fewer resamples, which only a large sample gets, the interval is a t interval."""
ROW_BUDGET = 3_000_000
"""Large samples get fewer resamples, so that rows times resamples stays near this."""
MAX_UNDEFINED_SHARE = 0.05
_THREADS = 4
_WORTH_THREADS = 50_000
"""With fewer sums than this, threads would mostly wait for Python's lock."""

UNDEFINED = "undefined, because these cases lack the variety that it needs"
UNSTABLE = "approximate, because it rests on a few groups"

Pool: TypeAlias = Any
"""A matrix, dense or sparse, that turns the rows' weights into the sums that statistics take."""


def pool_of(target: Codes, weights: "Floats | None" = None) -> Pool:
    """Adds each row's weight, times its entry in `weights`, to the sum with the row's number."""
    from scipy.sparse import csc_array

    entries = np.ones(len(target)) if weights is None else weights
    shape = (int(target.max(initial=-1)) + 1, len(target))
    return csc_array((entries, target, np.arange(len(target) + 1)), shape=shape)


def estimates(
    statistics: Sequence[Weighted],
    groups: ArrayLike,
    bounds: Bounds = UNBOUNDED,
    weights: "Floats | None" = None,
    max_resamples: int = MAX_RESAMPLES,
    pool: Pool | None = None,
) -> list[Estimate]:
    """Several statistics of the same rows, from one set of resamples.

    `weights` are the rows' own, by default 1. The statistics get `pool` times the weights.
    """
    codes = intervals.group_codes(groups)
    if not len(codes):
        return [Estimate(None, note=intervals.NO_CASES) for _ in statistics]
    values, draws, sizes = _resample(statistics, codes, weights, max_resamples, pool)
    return [_interval(v, row, sizes, bounds) for v, row in zip(values, draws, strict=True)]


def _resample(
    statistics: Sequence[Weighted],
    codes: Codes,
    weights: "Floats | None",
    max_resamples: int,
    pool: Pool | None,
) -> tuple[list[float], Floats, Codes]:
    """Each statistic's value, its value in each resample, and the size of each group."""
    own = np.ones(len(codes)) if weights is None else weights
    sizes = np.maximum(np.rint(np.bincount(codes, own)), 1).astype(np.intp)
    count = len(sizes)
    resamples = min(max(ROW_BUDGET // len(codes), MIN_RESAMPLES), max_resamples)
    draws = np.full((len(statistics), resamples if count > 1 else 0), np.nan)
    random = np.random.default_rng(SEED)
    # Rows are pooled once for each group, so a resample need not go through them again.
    by_group = pool_of(codes, own).T
    whole, by_group = (own, by_group) if pool is None else (pool @ own, pool @ by_group)

    def evaluate(chosen: Iterable[Weighted], drawn: Floats) -> list[float]:
        with np.errstate(divide="ignore", invalid="ignore"):
            return [float(statistic(drawn)) for statistic in chosen]

    with one_thread(), ThreadPoolExecutor(min(os.cpu_count() or 1, _THREADS)) as threads:
        values = evaluate(statistics, whole)
        defined = [index for index, value in enumerate(values) if math.isfinite(value)]
        picks = (random.integers(count, size=count) for _ in range(draws.shape[1] * bool(defined)))

        def resampled(pick: Codes) -> list[float]:
            drawn = by_group @ np.bincount(pick, minlength=count)
            return evaluate((statistics[index] for index in defined), drawn)

        each = threads.map if len(whole) >= _WORTH_THREADS else map
        for column, found in enumerate(each(resampled, picks)):
            draws[defined, column] = found
    return values, draws, sizes


@contextmanager
def one_thread() -> Iterator[None]:
    """On a busy machine, BLAS's threads spend ten times as long waiting as summing."""
    with _controller().limit(limits=1, user_api="blas"):
        yield


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def _interval(value: float, draws: Floats, sizes: Codes, bounds: Bounds) -> Estimate:
    """The percentile interval, with its tails moved out as far as Student's t would move them."""
    n, count = int(sizes.sum()), len(sizes)
    if not math.isfinite(value):
        return Estimate(None, n=n, groups=count, note=UNDEFINED)
    defined = draws[np.isfinite(draws)]
    if not _varies(defined):
        reason = intervals.ONE_GROUP if count < 2 else intervals.NO_SPREAD
        return Estimate(value, n=n, groups=count, note=reason)
    freedom = intervals.degrees_of_freedom(sizes)
    if len(draws) < PERCENTILE_RESAMPLES:
        reach = intervals.critical(min(freedom, len(defined) - 1)) * _widening(sizes)
        low, high = (value + side * reach * float(defined.std(ddof=1)) for side in (-1, 1))
    else:
        tail = math.erfc(intervals.critical(freedom) * _widening(sizes) / math.sqrt(2)) / 2
        low, high = np.quantile(defined, [tail, 1 - tail], method="weibull").tolist()
    note = intervals.few_groups(sizes)
    if len(defined) < (1 - MAX_UNDEFINED_SHARE) * len(draws):
        note = note or UNSTABLE
    return Estimate(value, *intervals.clip(low, high, value, bounds), n, count, note)


def _widening(sizes: Codes) -> float:
    """Resamples spread less than fresh samples would, by this factor."""
    return math.sqrt(len(sizes) / (len(sizes) - 1))


def _varies(draws: Floats) -> bool:
    return len(draws) > 1 and bool(np.ptp(draws) > 1e-12 * max(np.abs(draws).max(), 1.0))
