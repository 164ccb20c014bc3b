"""Scores of predictions `x` against truth `y`, as functions of one weight per row.

Each function sorts its rows once and returns `weights -> value`, so a bootstrap pays only for
sums. A weight of 2 counts as the row twice, tied predictions share their rank, a row with NaN on
either side is left out, and a score that is undefined for the given weights is NaN.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mfmeval.core.metric import Floats, Weighted
from mfmeval.stats.intervals import Codes


class Cells(NamedTuple):
    """The distinct pairs of values, sorted by `y` and then by `x`."""

    y: Floats
    x: Floats
    of_row: Codes
    """Each row's cell. A row with NaN gets the number after the last."""


def roc_auc(y: ArrayLike, x: ArrayLike) -> Weighted:
    """The chance that a positive row (`y` not 0) outranks a negative one; a tie counts half."""
    counts = _by_threshold(y, x)

    def score(weights: Floats) -> float:
        positive, negative = counts(weights)
        outranked_by = np.cumsum(positive) - positive / 2
        return ratio(negative @ outranked_by, positive.sum() * negative.sum())

    return score


def precision(y: ArrayLike, x: ArrayLike) -> Weighted:
    """The share of flagged rows (`x` not 0) that are positive."""
    positive, flagged = _flags(y, x)
    return share(positive * flagged, flagged)


def recall(y: ArrayLike, x: ArrayLike) -> Weighted:
    """The share of positive rows that are flagged."""
    positive, flagged = _flags(y, x)
    return share(positive * flagged, positive)


def f1(y: ArrayLike, x: ArrayLike) -> Weighted:
    """The harmonic mean of precision and recall; 0 when positives exist and none is flagged."""
    positive, flagged = _flags(y, x)
    return share(2 * positive * flagged, positive + flagged)


def share(part: ArrayLike, whole: ArrayLike) -> Weighted:
    """The weighted sum of `part` over that of `whole`."""
    top, bottom = np.asarray(part, dtype=float), np.asarray(whole, dtype=float)
    known = ~(np.isnan(top) | np.isnan(bottom))
    top, bottom = np.where(known, top, 0.0), np.where(known, bottom, 0.0)
    return lambda weights: ratio(weights @ top, weights @ bottom)


def pearson(y: ArrayLike, x: ArrayLike) -> Weighted:
    """Linear correlation."""
    cell_y, cell_x, totals = _pooled(y, x)
    return lambda weights: _correlation(cell_y, cell_x, totals(weights))


def spearman(y: ArrayLike, x: ArrayLike) -> Weighted:
    """The correlation of ranks."""
    cell_y, cell_x, totals = _pooled(y, x)
    order_y, order_x = (np.unique(side, return_inverse=True)[1] for side in (cell_y, cell_x))

    def score(weights: Floats) -> float:
        mass = totals(weights)
        rank_y, rank_x = (midranks(np.bincount(o, mass))[o] for o in (order_y, order_x))
        return _correlation(rank_y, rank_x, mass)

    return score


def kendall(y: ArrayLike, x: ArrayLike) -> Weighted:
    """Kendall's tau-b."""
    cell_y, cell_x, totals = _pooled(y, x)
    order_y, order_x = (np.unique(side, return_inverse=True)[1] for side in (cell_y, cell_x))
    discordant = _inversions(order_x)  # cells come sorted by y, then by x

    def score(weights: Floats) -> float:
        mass = totals(weights)
        by_y, by_x = np.bincount(order_y, mass), np.bincount(order_x, mass)
        if min(np.count_nonzero(by_y), np.count_nonzero(by_x)) < 2:
            return math.nan
        untied_y, untied_x, unequal = ((mass.sum() ** 2 - m @ m) / 2 for m in (by_y, by_x, mass))
        untied_both = untied_y + untied_x - unequal
        return ratio(untied_both - 2 * discordant(mass), math.sqrt(untied_y * untied_x))

    return score


def kappa(
    y: ArrayLike, x: ArrayLike, weighting: Literal["linear", "quadratic"] | None = None
) -> Weighted:
    """Cohen's kappa, for numbers or codes of categories.

    A weighting counts a disagreement by the distance between the values, so a level of the scale
    that nobody used still lies between its neighbours.
    """
    cell_y, cell_x, totals = _pooled(y, x)
    levels, level = np.unique(np.concatenate([cell_y, cell_x]), return_inverse=True)
    (level_y, level_x), gaps = np.split(level, 2), np.diff(levels)
    power = {None: 0, "linear": 1, "quadratic": 2}[weighting]
    distance = np.where(cell_y == cell_x, 0.0, np.abs(cell_y - cell_x) ** power)

    def score(weights: Floats) -> float:
        mass = totals(weights)
        if not mass.any():
            return math.nan
        mass = mass / mass.sum()
        observed = mass @ distance
        if not observed and np.count_nonzero(mass) < 2:  # the sides agree, on a single value
            return math.nan
        if weighting == "quadratic":
            mean = mass @ cell_y
            return 1 - ratio(observed, mass @ (cell_y - mean) ** 2 + mass @ (cell_x - mean) ** 2)
        first, second = (np.bincount(side, mass, len(levels)) for side in (level_y, level_x))
        if weighting is None:
            return 1 - ratio(observed, 1 - first @ second)
        below, other = np.cumsum(first)[:-1], np.cumsum(second)[:-1]
        return 1 - ratio(observed, gaps @ (below * (1 - other)) + gaps @ (other * (1 - below)))

    return score


def limit_of_agreement(y: ArrayLike, x: ArrayLike, side: int) -> Weighted:
    """Bland and Altman's lower (-1) or upper (1) limit, between which 95% of `x - y` lie."""
    differences = np.subtract(x, y, dtype=float)

    def score(weights: Floats) -> float:
        bias = ratio(weights @ differences, weights.sum())
        variance = ratio(weights @ (differences - bias) ** 2, weights.sum() - 1)
        return bias + side * 1.96 * math.sqrt(variance)

    return score


def ratio(top: "float | Floats", bottom: "float | Floats") -> float:
    """A quotient that is NaN unless the divisor is positive."""
    return float(top / bottom) if bottom > 0 else math.nan


def midranks(mass: NDArray[Any]) -> Floats:
    """The mean rank of each level, from the weight on each in rising order."""
    ranks: Floats = np.cumsum(mass) - mass / 2
    return ranks


def cells(y: ArrayLike, x: ArrayLike) -> Cells:
    first, second = np.asarray(y, dtype=float), np.asarray(x, dtype=float)
    known = ~(np.isnan(first) | np.isnan(second))
    levels_y, code_y = np.unique(first[known], return_inverse=True)
    levels_x, code_x = np.unique(second[known], return_inverse=True)
    width = max(len(levels_x), 1)
    pairs, cell = np.unique(code_y * width + code_x, return_inverse=True)
    index = np.full(len(first), len(pairs))
    index[known] = cell
    return Cells(levels_y[pairs // width], levels_x[pairs % width], index)


def _pooled(y: ArrayLike, x: ArrayLike) -> tuple[Floats, Floats, Callable[[Floats], Floats]]:
    """The cells' values, and a function that sums the rows' weights into the cells."""
    first, second = np.asarray(y, dtype=float), np.asarray(x, dtype=float)
    rises = np.where(first[1:] == first[:-1], second[1:] > second[:-1], first[1:] > first[:-1])
    if rises.all() and not (np.isnan(first) | np.isnan(second)).any():  # the rows are cells already
        return first, second, lambda weights: np.asarray(weights, dtype=float)
    cell_y, cell_x, of_row = cells(first, second)

    def totals(weights: Floats) -> Floats:
        return np.asarray(np.bincount(of_row, weights, len(cell_y) + 1)[:-1], dtype=float)

    return cell_y, cell_x, totals


def _flags(y: ArrayLike, x: ArrayLike) -> tuple[Floats, Floats]:
    """Both sides as 0 or 1, with NaN kept."""
    first, second = (np.abs(np.sign(np.asarray(side, dtype=float))) for side in (y, x))
    return first, second


def _by_threshold(y: ArrayLike, x: ArrayLike) -> Callable[[Floats], tuple[Floats, Floats]]:
    """The weight of positive and of negative rows at each distinct `x`, highest first."""
    truth, prediction = np.asarray(y, dtype=float), np.asarray(x, dtype=float)
    known = ~(np.isnan(truth) | np.isnan(prediction))
    levels, level = np.unique(-prediction[known], return_inverse=True)
    size = len(levels)
    index = np.full(len(truth), 2 * size)
    index[known] = level + size * (truth[known] == 0)

    def counts(weights: Floats) -> tuple[Floats, Floats]:
        mass = np.asarray(np.bincount(index, weights, 2 * size + 1), dtype=float)
        return mass[:size], mass[size:-1]

    return counts


def _inversions(ranks: NDArray[np.intp]) -> Weighted:
    """The weight of the pairs in which the earlier rank is higher, in n log n steps.

    Each pair is counted at the highest bit in which its ranks differ. Each step moves the
    ranks with that bit set to the end, which keeps together those that share all higher bits.
    """
    steps: list[tuple[Codes, Codes, Codes]] = []
    for bit in reversed(range(int(ranks.max(initial=0)).bit_length())):
        is_set = (ranks & (1 << bit)) > 0
        lower, higher = np.flatnonzero(~is_set), np.flatnonzero(is_set)
        set_before: Codes = np.cumsum(is_set) - is_set
        starts_prefix = np.diff(ranks >> (bit + 1), prepend=-1) != 0
        set_before_prefix = np.maximum.accumulate(set_before * starts_prefix)
        order = np.concatenate([lower, higher])
        steps.append((order, set_before_prefix[lower], set_before[lower]))
        ranks = ranks[order]

    def total(mass: Floats) -> float:
        found, running = 0.0, np.zeros(len(mass) + 1)
        for order, start, stop in steps:
            mass = mass.take(order)
            lower, higher = mass[: len(stop)], mass[len(stop) :]
            np.cumsum(higher, out=running[1 : len(higher) + 1])
            found += float(lower @ (running.take(stop) - running.take(start)))
        return found

    return total


def _correlation(y: Floats, x: Floats, mass: Floats) -> float:
    if not mass.any():
        return math.nan
    # Measured from a value that is present, a constant side is exactly 0 and not rounding noise.
    anchor, mass = mass.argmax(), mass / mass.sum()
    y, x = y - y[anchor], x - x[anchor]
    y, x = y - mass @ y, x - mass @ x
    spread = math.sqrt(mass @ (y * y)) * math.sqrt(mass @ (x * x))
    return min(max(ratio(mass @ (y * x), spread), -1.0), 1.0)
