"""The six intraclass correlations of Shrout and Fleiss (1979), with intervals and tests."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mfmeval.core.metric import Estimate, Floats
from mfmeval.stats import bootstrap, intervals
from mfmeval.stats.bootstrap import MAX_RESAMPLES
from mfmeval.stats.intervals import ALPHA, Codes
from mfmeval.stats.scores import ratio

MODELS = {
    1: ("", "one-way random, absolute agreement"),
    2: ("A,", "two-way random, absolute agreement"),
    3: ("C,", "two-way mixed, consistency"),
}
MIN_ITEMS = 3
P_UNCLUSTERED = "the p-value takes items as independent"


@dataclass(frozen=True, slots=True)
class Icc(Estimate):
    """One form, with the test that the true correlation is not above 0."""

    p: float | None = None
    description: str = ""


@dataclass(frozen=True, slots=True)
class _MeanSquares:
    """The mean squares of an analysis of variance."""

    items: float
    error: float
    error_freedom: float
    n: float
    k: float
    raters: float | None = None
    """Given only where the raters' own offsets count as disagreement."""

    def icc(self, noise: float = 0.0) -> float:
        """NaN unless the variance is above `noise`, which is what rounding can leave of none."""
        offsets = 0.0 if self.raters is None else self.k * (self.raters - self.error) / self.n
        variance = self.items + (self.k - 1) * self.error + offsets
        return float((self.items - self.error) / variance) if variance > noise else math.nan


def one_way(
    items: Codes, values: Floats, groups: Codes, resamples: int = MAX_RESAMPLES
) -> dict[str, Icc]:
    """ICC(1,1) and ICC(1,k), from one entry per rating. Each item has two or more, and a group."""
    if reason := _why_undefined(len(groups), values):
        return undefined(1, reason)
    values, sizes = values - values.mean(), np.bincount(items)
    means = np.bincount(items, values) / sizes
    within = np.bincount(items, (values - means[items]) ** 2)
    terms = np.array(
        [np.ones(len(sizes)), sizes, sizes**2, sizes * means, sizes * means**2, within]
    )

    def squares(weights: Floats) -> _MeanSquares:
        n, total, squared_sizes, first, second, error = terms @ weights
        between = max(second - first**2 / total, 0.0) / (n - 1)
        usual_size = (total - squared_sizes / total) / (n - 1)
        return _MeanSquares(between, error / (total - n), total - n, n, usual_size)

    return _forms(1, squares, groups, resamples)


def two_way(table: Floats, groups: Codes, resamples: int = MAX_RESAMPLES) -> dict[str, Icc]:
    """The four two-way forms, from a table of items by raters with no rating missing."""
    return two_way_model(2, table, groups, resamples) | two_way_model(3, table, groups, resamples)


def two_way_model(model: int, table: Floats, groups: Codes, resamples: int) -> dict[str, Icc]:
    """The two forms for absolute agreement (2), or those for consistency (3)."""
    if reason := _why_undefined(len(table), table):
        return undefined(model, reason)
    k = table.shape[1]
    means = table.mean(axis=1) - table.mean()
    departures = table - table.mean(axis=1, keepdims=True)
    terms = np.array([np.ones(len(table)), means, means**2, (departures**2).sum(axis=1)])

    def squares(weights: Floats) -> _MeanSquares:
        n, first, second, within = terms @ weights
        raters = np.sum((weights @ departures) ** 2) / n
        between, freedom = k * max(second - first**2 / n, 0.0) / (n - 1), (n - 1) * (k - 1)
        error = max(within - raters, 0.0) / freedom
        return _MeanSquares(between, error, freedom, n, k, raters / (k - 1) if model == 2 else None)

    return _forms(model, squares, groups, resamples)


def undefined(model: int, reason: str) -> dict[str, Icc]:
    """Both forms of a model, with the reason that they have no value."""
    return _named(model, Icc(None, note=reason), Icc(None, note=reason))


def _why_undefined(items: int, values: Floats) -> str | None:
    if items < MIN_ITEMS:
        return f"undefined, because fewer than {MIN_ITEMS} items have the ratings that it needs"
    return None if np.ptp(values) else "undefined, because every rating is the same"


def _named(model: int, single: Icc, averaged: Icc) -> dict[str, Icc]:
    prefix, meaning = MODELS[model]
    return {
        f"ICC({model},{size})": replace(
            form, description=f"{meaning}, {unit}; McGraw and Wong's ICC({prefix}{size})"
        )
        for size, unit, form in (("1", "one rating", single), ("k", "mean of k ratings", averaged))
    }


def _forms(
    model: int, squares: Callable[[Floats], _MeanSquares], groups: Codes, resamples: int
) -> dict[str, Icc]:
    found, sizes = squares(np.ones(len(groups))), np.bincount(intervals.group_codes(groups))
    noise = 1e-12 * (found.items + found.error + (found.raters or 0.0))
    if found.items <= max(noise, 1e-24):
        return undefined(model, "undefined, because every item has the same mean rating")
    single = Icc(found.icc(), n=len(groups), groups=len(sizes))
    if len(sizes) < 2:
        single = replace(single, note=intervals.ONE_GROUP)
    elif found.error <= noise:
        single = replace(single, note="the interval is undefined, because no rating is out of line")
    else:
        single = _with_f_test(single, found)
        if len(sizes) < len(groups):
            statistics = [lambda weights: squares(weights).icc(noise)]
            single = _widened(
                single, *bootstrap.estimates(statistics, groups, max_resamples=resamples)
            )
        single = replace(single, note=single.note or intervals.few_groups(sizes))
    return _named(model, single, _spearman_brown(single, found.k))


def _with_f_test(single: Icc, found: _MeanSquares) -> Icc:
    """With the F test, and the interval of McGraw and Wong (1996)."""
    from scipy.special import fdtrc, fdtri

    n, k, freedom = found.n, found.k, found.error_freedom
    if found.raters is not None:  # Satterthwaite's degrees of freedom
        icc = found.icc()
        first, second = k * icc * found.raters, (n * (1 - icc) + k * icc * (n - 1)) * found.error
        freedom = (first + second) ** 2 / (first**2 / (k - 1) + second**2 / freedom)
    tails = (1 - ALPHA / 2, ALPHA / 2)
    low, high = (replace(found, items=found.items / fdtri(n - 1, freedom, t)).icc() for t in tails)
    p = float(fdtrc(n - 1, found.error_freedom, found.items / found.error))
    if not low <= found.icc() <= high:
        return replace(
            single, p=p, note="the interval is undefined, because items differ too little"
        )
    return replace(single, low=low, high=high, p=p)


def _widened(single: Icc, clustered: Estimate) -> Icc:
    """The F interval takes items as independent, so the bootstrap of their groups widens it."""
    if single.low is None or single.high is None or clustered.low is None or clustered.high is None:
        return single
    low, high = min(single.low, clustered.low), max(single.high, clustered.high)
    return replace(single, low=low, high=high, note=P_UNCLUSTERED)


def _spearman_brown(single: Icc, k: float) -> Icc:
    """By the Spearman-Brown formula, which has no value at or below -1 / (k - 1)."""
    stepped = [
        math.nan if x is None else ratio(k * x, 1 + (k - 1) * x)
        for x in (single.value, single.low, single.high)
    ]
    value, low, high = (None if math.isnan(x) else x for x in stepped)
    if value is None or (low is None and single.low is not None):
        what = "undefined" if value is None else "the interval is undefined"
        note = f"{what}, because the ratings may disagree more than chance would"
        return replace(single, value=value, low=None, high=None, note=note)
    return replace(single, value=value, low=low, high=high)
