"""Items of which some have human ratings, and the ways in which those ratings can be read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mfmeval.core.metric import Floats
from mfmeval.stats.intervals import Codes, group_codes

Mask: TypeAlias = NDArray[np.bool_]
Scale: TypeAlias = tuple[float, float]

FULL_RATER = 10
"""A rater with fewer ratings than this counts for that much less of a rater."""
CROWD = 50
"""Among more raters than this, their strictness is taken to average out."""
FEWEST_GROUPS = 3

_ALIKE = 0.99
"""The correlation assumed of two ratings of an item. A wrong one costs precision, not bias."""


@dataclass(frozen=True, slots=True)
class Labels:
    """The first three have an entry for each rating. Items and raters are known by number."""

    item: Codes
    rater: Codes
    value: Floats
    skipped: Codes = field(default_factory=lambda: np.arange(0))
    """Items that were drawn for the sample, and have no rating."""

    def only(self, kept: Mask) -> "Labels":
        return replace(self, item=self.item[kept], rater=self.rater[kept], value=self.value[kept])


@dataclass(frozen=True)
class Sample:
    """Distinct items, whose labels are a random part of them. `labels` has their positions."""

    shares: Floats
    """Each one's weight in the figure that is wanted. All have one sign."""
    automatic: Floats
    """NaN where there is no automatic score."""
    groups: Codes
    labels: Labels

    @classmethod
    def of(
        cls, items: Codes, shares: Floats, automatic: Floats, groups: Codes, labels: Labels
    ) -> "Sample":
        """From rows. Those of one item become one, so that no rating counts twice."""
        keys, first, position = np.unique(items, return_index=True, return_inverse=True)
        own = labels.only(np.isin(labels.item, keys))
        skipped = np.flatnonzero(np.isin(keys, labels.skipped))
        own = replace(own, item=np.searchsorted(keys, own.item), skipped=skipped)
        return cls(
            np.bincount(position, shares).astype(float), automatic[first], groups[first], own
        )

    @cached_property
    def human(self) -> Floats:
        """Each item's mean rating, or NaN."""
        size, labels = len(self.shares), self.labels
        counts = np.bincount(labels.item, minlength=size)
        sums = np.bincount(labels.item, labels.value, size)
        return np.where(counts, sums / np.maximum(counts, 1), np.nan)

    @cached_property
    def labelled(self) -> Mask:
        return ~np.isnan(self.human)

    @cached_property
    def label_groups(self) -> Codes:
        """How many labelled items each group has, if it has any."""
        return np.unique(self.groups[self.labelled], return_counts=True)[1]

    @cached_property
    def unknown(self) -> Mask:
        """Items that the labels cannot speak for: the skipped ones, or all if there are too few."""
        if len(self.label_groups) < FEWEST_GROUPS:
            return ~self.labelled
        return np.isin(np.arange(len(self.shares)), self.labels.skipped)

    @cached_property
    def is_linked(self) -> bool:
        """Whether each rater shares items with another, which shows how strict they are."""
        labels = self.labels
        shared = np.bincount(labels.item, minlength=len(self.shares))[labels.item] > 1
        rater = group_codes(labels.rater)
        return bool(
            (np.bincount(rater, shared) >= np.minimum(np.bincount(rater), FEWEST_GROUPS)).all()
        )

    @property
    def likeliest(self) -> Floats:
        """Raters with no item in common may differ in their items as well as in strictness."""
        return self.balanced if self.is_linked else self.human

    @cached_property
    def balanced(self) -> Floats:
        """In place of `human`, values whose mean counts each rater alike, however many they rated.

        They are the pseudo-values of a generalised least squares fit of each rater's mean.
        """
        item, rater = group_codes(self.labels.item), group_codes(self.labels.rater)
        sizes, counts = np.bincount(item), np.bincount(rater)
        items = np.flatnonzero(np.bincount(self.labels.item))
        if len(item) == len(items) * len(counts) or len(counts) > CROWD:
            return self.human
        if self.labelled.all() and not self.is_linked:  # nothing is left to estimate
            return self.human
        seen = np.zeros((len(items), len(counts)))
        np.add.at(seen, (item, rater), 1)
        pull = _ALIKE / (1 + (sizes - 1) * _ALIKE)
        wanted = np.minimum(counts, FULL_RATER) / np.minimum(counts, FULL_RATER).sum()
        each = np.linalg.solve(np.diag(counts) - seen.T @ (pull[:, None] * seen), wanted)
        weights = each[rater] - (pull * (seen @ each))[item]
        mean, found = weights @ self.labels.value, self.human.copy()
        found[items] = mean + len(items) * np.bincount(item, weights * (self.labels.value - mean))
        return found

    def guess(self, scale: Scale) -> Floats:
        """The automatic scores, with their mean where there is none. A poor guess adds no bias."""
        known = self.automatic[~np.isnan(self.automatic)]
        return np.nan_to_num(self.automatic, nan=known.mean() if len(known) else scale[0])


class Reading(NamedTuple):
    """A sample, with the human ratings that are taken for its items."""

    sample: Sample
    human: Floats


def likeliest(samples: Sequence[Sample], scale: Scale) -> list[Reading]:
    return [
        Reading(x, x.likeliest)
        if len(x.label_groups) >= FEWEST_GROUPS
        else Reading(x, np.where(x.labelled, x.human, x.guess(scale)))
        for x in samples
    ]


def extremes(samples: Sequence[Sample], scale: Scale) -> Iterator[list[Reading]]:
    """Every reading that an interval has to hold for.

    Unknown items may have been rated anything. Raters may count alike or by their ratings: the
    first is wrong if one rated only the hard items, the second if a strict one stopped early.
    """
    ways = [[x.balanced for x in samples], [x.human for x in samples]]
    is_unknown = any(x.unknown.any() for x in samples)
    for values in ways[: 2 if any(x.balanced is not x.human for x in samples) else 1]:
        for high in (False, True) if is_unknown else (False,):
            yield [
                Reading(x, np.where(x.unknown, scale[high == bool(x.shares[0] > 0)], own))
                for x, own in zip(samples, values, strict=True)
            ]
