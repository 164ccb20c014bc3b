"""Prediction-powered inference (PPI++): what humans would have given, from a few of their labels.

After Angelopoulos, Duchi and Zrnic (2023), with a variance that respects groups.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mfmeval.core.metric import Estimate, Floats
from mfmeval.stats import intervals, labelled
from mfmeval.stats.intervals import Codes, Difference
from mfmeval.stats.labelled import FEWEST_GROUPS, Reading, Sample, Scale
from mfmeval.stats.power import POWER
from mfmeval.stats.spread import NOISE, Spread, t_quantile

MIN_LABELS = 10
ENOUGH_LABELS = 30
"""From here on scripts/simulate_coverage shows that the interval holds."""
MIN_LABELLED_GROUPS = 20
CORNER_LABELS = 0.75
"""With 0.5, coverage from 30 labels falls to 92% where the mean is near the end of its scale."""

SKIPS_ALLOWED_FOR = "the interval holds however the sample's unrated replies would have been rated"


@dataclass(frozen=True, slots=True)
class Corrected:
    estimate: Estimate
    labels: int
    weight: float | None = None
    """How far the automatic score was trusted, from 0 to 1: PPI++'s lambda."""
    labels_saved: int | None = None
    """How many more labels an interval this narrow would take without the automatic score."""


@dataclass(frozen=True, slots=True)
class Prospect:
    """What further labels could do for a corrected difference."""

    value: float
    spread: Spread
    reducible: float
    """The part of the variance that falls in proportion as labels are added."""
    most: float
    """All items, as a multiple of the labelled ones."""

    def growth(self, alpha: float) -> float | None:
        """The factor on the labels that would show this difference four times in five.

        It is `most` where even that may not, and None where it probably would not.
        """
        if self.least_shown(alpha) >= abs(self.value):
            return None
        wanted = (self.value / (self._critical(alpha) + t_quantile(POWER, math.inf))) ** 2
        room = wanted - (self.spread.error**2 - self.reducible)
        return min(max(self.reducible / room, 1.0), self.most) if room > 0 else self.most

    def least_shown(self, alpha: float) -> float:
        """The smallest difference that would be shown with every item labelled."""
        variance = self.spread.error**2 - self.reducible * (1 - 1 / self.most)
        return self._critical(alpha) * math.sqrt(max(variance, 0.0))

    def _critical(self, alpha: float) -> float:
        return -t_quantile(alpha / 2, self.spread.freedom)


class _Part(NamedTuple):
    """One sample's term in a sum. Influences are by item."""

    value: float
    centre: float
    """The value with the pseudo-labels, which also add the variance `floor`."""
    floor: float
    of_labels: Floats
    of_rest: Floats


class _Fit(NamedTuple):
    value: float
    centre: float
    spread: Spread
    influence: Floats
    """Each group's."""
    reducible: float


def corrected_mean(sample: Sample, scale: Scale) -> Corrected:
    """Its shares sum to 1, and its ratings and automatic scores lie on the scale."""
    labels, n = int(sample.labelled.sum()), len(sample.shares)
    if labels == n and np.ptp(sample.shares) < NOISE:
        return Corrected(_of_all(sample, scale), labels, 0.0, 0)
    bare = Estimate(None, n=n, groups=len(np.unique(sample.groups)))
    if reason := too_few(sample) or ("every rating is the same" if scale[0] == scale[1] else None):
        return Corrected(replace(bare, note=f"undefined, because {reason}"), labels)
    whole, likeliest = _by_group(sample, sample.shares), Reading(sample, sample.likeliest)
    aided, unaided = (_fit([likeliest], scale, whole, aided=x) for x in (True, False))
    fits = (_fit(one, scale, whole) for one in labelled.extremes([sample], scale))
    ends = [end for fit in fits for end in intervals.interval(fit.centre, fit.spread)]
    low, high = intervals.clip(min(ends), max(ends), aided.value, scale)
    found = replace(bare, value=aided.value, low=low, high=high, note=_caution([sample]))
    saved = round(labels * ((unaided.spread.error / aided.spread.error) ** 2 - 1))
    weight = _best_weight(likeliest, sample.guess(scale))
    return Corrected(found, labels, weight, min(max(saved, 0), n - labels))


def _of_all(sample: Sample, scale: Scale) -> Estimate:
    """Every item is labelled, so only the raters' weights are in doubt."""
    found, plain = (
        intervals.mean(x, sample.groups, scale) for x in (sample.likeliest, sample.human)
    )
    ends = [x for own in (found, plain) for x in (own.low, own.high) if x is not None]
    value, low, high = (
        min(max(x, scale[0]), scale[1])
        for x in (found.value or 0.0, min(ends, default=0), max(ends, default=0))
    )
    return replace(found, value=value, low=low, high=high) if ends else replace(found, value=value)


def corrected_difference(
    samples: Sequence[Sample], known: Floats, sizes: Codes
) -> tuple[Difference, Prospect | None]:
    """A sum of samples with shares of either sign, on a scale from 0 to 1, and its test against 0.

    By group, `known` holds what needs no label and `sizes` counts the cases.
    """
    scale, whole = (0.0, 1.0), sizes / sizes.sum()
    differing = len(
        np.unique(np.concatenate([np.flatnonzero(known), *(x.groups for x in samples)]))
    )
    best = _fit(labelled.likeliest(samples, scale), scale, whole, known)
    if len(sizes) < FEWEST_GROUPS:
        reason = f"undefined, because there are fewer than {FEWEST_GROUPS} groups"
        return Difference(Estimate(None, n=int(sizes.sum()), groups=len(sizes), note=reason)), None
    fits = [_fit(one, scale, whole, known) for one in labelled.extremes(samples, scale)]
    tests = [intervals.test(x.centre, x.spread, x.influence, sizes, differing, 1.0) for x in fits]
    found = intervals.least_favourable(best.value, tests)
    note = _caution(samples) or found.estimate.note
    items, labels = (sum(map(own, samples)) for own in (_size, _label_count))
    prospect = Prospect(best.value, best.spread, best.reducible, items / labels) if labels else None
    return replace(found, estimate=replace(found.estimate, note=note)), prospect


def too_few(sample: Sample) -> str | None:
    """Why a sample's labels are too few to correct anything, if they are."""
    if sample.labelled.all():
        return None
    if _label_count(sample) < MIN_LABELS:
        return f"there are fewer than {MIN_LABELS} labels"
    if len(sample.label_groups) < FEWEST_GROUPS:
        return f"fewer than {FEWEST_GROUPS} groups have a label"
    return None


def p_balanced(labelled: ArrayLike, automatic: ArrayLike, groups: ArrayLike) -> float:
    """The p-value for the labelled rows' automatic scores being a random sample of them all."""
    chosen, guess = np.asarray(labelled, dtype=float), np.asarray(automatic, dtype=float)
    # The sum of these products is 0 on average over random samples, of rows or of whole groups.
    products = (chosen - chosen.mean()) * (guess - guess.mean())
    observed = np.bincount(intervals.group_codes(groups), products)
    variance = max(float(observed @ observed), len(guess) * float(chosen.var() * guess.var()))
    if variance < 1e-18:
        return 1.0
    return math.erfc(abs(products.sum()) / math.sqrt(2 * variance))


def _by_group(sample: Sample, values: Floats, groups: int = 0) -> Floats:
    return np.asarray(np.bincount(sample.groups, values, groups), dtype=float)


def _size(sample: Sample) -> int:
    return len(sample.shares)


def _label_count(sample: Sample) -> int:
    return int(sample.labelled.sum())


def _label_groups(samples: Sequence[Sample]) -> Codes:
    groups = np.concatenate([np.arange(0), *(x.groups[x.labelled] for x in samples)])
    return np.unique(groups, return_counts=True)[1]


def _caution(samples: Sequence[Sample]) -> str | None:
    if any(len(x.labels.skipped) for x in samples):
        return SKIPS_ALLOWED_FOR
    if all(x.labelled.all() for x in samples):
        return None
    if sum(map(_label_count, samples)) < ENOUGH_LABELS:
        return f"approximate, because there are fewer than {ENOUGH_LABELS} labels"
    if len(_label_groups(samples)) < MIN_LABELLED_GROUPS:
        return f"approximate, because fewer than {MIN_LABELLED_GROUPS} groups have a label"
    return None


def _fit(
    readings: Sequence[Reading],
    scale: Scale,
    whole: Floats,
    known: "Floats | float" = 0.0,
    *,
    aided: bool = True,
) -> _Fit:
    """The sum of the samples' terms and of what is `known`. `whole` is each group's share."""
    corner = _corner_labels([sample for sample, _ in readings])
    parts = [_part(reading, scale, corner, aided) for reading in readings]
    of_labels, of_rest, unclustered = np.zeros(len(whole)), np.zeros(len(whole)) + known, 0.0
    for (sample, _), part in zip(readings, parts, strict=True):
        of_labels += _by_group(sample, part.of_labels, len(whole))
        of_rest += _by_group(sample, part.of_rest, len(whole))
        unclustered += float(part.of_labels @ part.of_labels)
    value = float(np.sum(known)) + sum(part.value for part in parts)
    centre, floor = float(of_rest.sum()), sum(part.floor for part in parts)
    influence = of_labels + of_rest - centre * whole
    seen = np.concatenate([np.arange(0), *(x.groups[~np.isnan(own)] for x, own in readings)])
    sizes = np.unique(seen, return_counts=True)[1].astype(float)
    if len(sizes) < FEWEST_GROUPS:  # nothing was estimated from them
        sizes = whole[whole > 0]
    # Two things were fitted to the labelled groups: the mean and the weight.
    widening = len(sizes) / max(len(sizes) - 2, 1)
    error = math.sqrt((influence @ influence + floor) * widening)
    spread = Spread(error, max(intervals.effective_groups(sizes) - 2, 1.0))
    # What the errors in one group have in common falls only while there are groups left to label.
    clustered, reached = float(of_labels @ of_labels), len(sizes) / np.count_nonzero(whole)
    reducible = clustered - reached * max(clustered - unclustered, 0.0) + floor
    return _Fit(value, centre, spread, influence, min(reducible * widening, error**2))


def _corner_labels(samples: Sequence[Sample]) -> float:
    """How many pseudo-labels each sample gets at each of the four corners of the scale.

    A small sample often holds none of a good judge's rare mistakes, and would claim that there are
    none. The more different ratings it shows, the fewer it gets, and fewer again in a difference.
    """
    levels = {value for x in samples for value in np.unique(x.human[x.labelled]).round(9).tolist()}
    each = CORNER_LABELS / max(len(levels) - 1, 1)
    return each if len(samples) < 2 else each / max(len(levels), 2)


def _part(reading: Reading, scale: Scale, corner: float, aided: bool) -> _Part:
    sample, truth = reading
    seen, guess, total = ~np.isnan(truth), sample.guess(scale), float(sample.shares.sum())
    weight = _best_weight(reading, guess) if aided else 0.0
    own = sample.shares[seen] / sample.shares[seen].mean()
    residuals = truth[seen] - weight * guess[seen]
    mass = corner * float(own @ own) / len(own)
    corners = np.repeat(scale, 2) - weight * np.tile(scale, 2)
    count = len(own) + 4 * mass
    offset = (own @ residuals + mass * corners.sum()) / count
    others = sample.shares[~seen] / (sample.shares[~seen].sum() or 1.0)
    rest = weight * float(others @ guess[~seen])
    of_labels, of_rest = np.zeros(len(truth)), sample.shares * (offset + rest)
    of_labels[seen] = total * own * (residuals - offset) / count
    of_rest[~seen] += total * others * (weight * guess[~seen] - rest)
    floor = total**2 * mass * float(own @ own) / len(own) * np.sum((corners - offset) ** 2)
    value = min(max(float(own @ residuals) / len(own) + rest, scale[0]), scale[1])
    return _Part(total * value, total * (offset + rest), floor / count**2, of_labels, of_rest)


def _best_weight(reading: Reading, guess: Floats) -> float:
    """The weight on the automatic score that gives independent items the least variance."""
    seen = ~np.isnan(reading.human)
    if not np.ptp(guess) or seen.sum() < MIN_LABELS:
        return 0.0
    truth, own = reading.human[seen], guess[seen]
    covariance = np.mean((truth - truth.mean()) * (own - own.mean()))
    return float(np.clip((1 - seen.mean()) * covariance / guess.var(ddof=1), 0, 1))
