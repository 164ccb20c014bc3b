"""Agreement among any number of raters, as functions of one weight per item.

Who gave a rating does not matter here, and items may have unequal numbers of ratings.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from mfmeval.core.metric import Floats, Weighted
from mfmeval.stats.intervals import Codes
from mfmeval.stats.scores import midranks, ratio, share

Level: TypeAlias = Literal["nominal", "ordinal", "interval", "ratio"]


@dataclass(frozen=True, slots=True)
class Tally:
    """How often each item got each value. Every item has at least two ratings."""

    counts: Any
    """A sparse matrix of items by levels."""
    levels: Floats
    sizes: Floats

    @classmethod
    def of(cls, items: Codes, values: Floats) -> "Tally":
        """From one entry per rating. Items are numbered from 0, without gaps."""
        from scipy.sparse import csr_array

        levels, level = np.unique(values, return_inverse=True)
        sizes = np.bincount(items).astype(float)
        shape = (len(sizes), len(levels))
        return cls(csr_array((np.ones(len(items)), (items, level)), shape=shape), levels, sizes)

    def distinct(self) -> tuple["Tally", Codes]:
        """With one item for all that got the same few ratings, and each item's place in it."""
        base = int(self.sizes.max()) + 1
        if len(self.levels) * math.log2(base) > 53:  # more patterns than a float can number
            return self, np.arange(len(self.sizes))
        patterns = self.counts @ (base ** np.arange(len(self.levels), dtype=np.int64))
        _, first, place = np.unique(patterns, return_index=True, return_inverse=True)
        return Tally(self.counts[first], self.levels, self.sizes[first]), place

    def equal_pairs(self) -> Floats:
        """For each item, the share of its pairs of ratings that are equal."""
        squares: Floats = self.counts.power(2) @ np.ones(len(self.levels))
        return (squares - self.sizes) / (self.sizes * (self.sizes - 1))


def agreement(tally: Tally) -> Weighted:
    """How often two ratings of one item are equal."""
    return share(tally.equal_pairs(), np.ones(len(tally.sizes)))


def fleiss_kappa(tally: Tally) -> Weighted:
    """Fleiss' kappa. Each item counts once, however many ratings it has."""
    observed, by_level = agreement(tally), tally.counts.T

    def score(weights: Floats) -> float:
        mass = by_level @ (weights / tally.sizes)
        if np.count_nonzero(mass) < 2:
            return math.nan
        return 1 - ratio(1 - observed(weights), 1 - (mass @ mass) / mass.sum() ** 2)

    return score


def krippendorff_alpha(tally: Tally, level: Level) -> Weighted:
    """Krippendorff's alpha. The ratio level takes memory for every pair of levels."""
    by_level, levels = tally.counts.T, tally.levels
    if level == "interval":
        return _interval_alpha(tally)
    if level == "nominal":
        within = tally.sizes * (1 - tally.equal_pairs())
    elif level == "ratio":
        sums = np.add.outer(levels, levels)
        distances = (np.subtract.outer(levels, levels) / np.where(sums, sums, 1)) ** 2
        paired = tally.counts.multiply(tally.counts @ distances) @ np.ones(len(levels))
        within = paired / (tally.sizes - 1)

    def score(weights: Floats) -> float:
        mass = by_level @ weights
        if np.count_nonzero(mass) < 2:
            return math.nan
        total = mass.sum()
        if level == "nominal":
            observed, expected = within, total**2 - mass @ mass
        elif level == "ratio":
            observed, expected = within, mass @ distances @ mass
        else:  # the interval level, on ranks
            places = midranks(mass)
            observed = _squared_differences(tally, places)
            expected = 2 * total * (mass @ (places - mass @ places / total) ** 2)
        return 1 - ratio((total - 1) * (weights @ observed), expected)

    return score


def _interval_alpha(tally: Tally) -> Weighted:
    """From each item's mean and spread, since there may be as many levels as ratings."""
    sizes, differs = tally.sizes, 1 - tally.equal_pairs()
    within = _squared_differences(tally, tally.levels)
    means = tally.counts @ (tally.levels - tally.levels[len(tally.levels) // 2]) / sizes
    around_mean = within * (sizes - 1) / (2 * sizes)

    def score(weights: Floats) -> float:
        if not weights @ differs and np.count_nonzero(weights @ tally.counts) < 2:
            return math.nan
        mass = weights * sizes
        total = mass.sum()
        squares = weights @ around_mean + mass @ (means - mass @ means / total) ** 2
        return 1 - ratio((total - 1) * (weights @ within), 2 * total * squares)

    return score


def _squared_differences(tally: Tally, places: Floats) -> Floats:
    """For each item, the sum over its ordered pairs of ratings, divided by its size less 1."""
    places = places - places[len(places) // 2]
    sums, squares = tally.counts @ places, tally.counts @ places**2
    within: Floats = 2 * (tally.sizes * squares - sums**2) / (tally.sizes - 1)
    return within
