"""What humans would have given every row, from a few labels and all the automatic scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mfmeval.auditing.ratings import Population, Ratings
from mfmeval.core.metric import Estimate, Floats
from mfmeval.stats import intervals, ppi
from mfmeval.stats.labelled import Labels, Mask, Sample, Scale

BALANCE_ALPHA = 0.01
VARIANT = "variant"


@dataclass(frozen=True, slots=True, kw_only=True)
class Correction:
    name: str
    """The variant in a run, the judge in a table."""
    tag: str | None = None
    tag_value: str | None = None
    corrected: Estimate
    automatic: Estimate
    """The mean of the automatic scores alone."""
    human: Estimate
    """The mean of the labelled rows alone."""
    labels: int
    weight: float | None
    """How far the automatic score was trusted, from 0 to 1: PPI++'s lambda."""
    labels_saved: int | None
    """How many more labels an interval this narrow would take without the automatic score."""


def corrections(ratings: Ratings) -> Iterator[Correction]:
    """For each population, and for its part under each tag."""
    if ratings.scale.level == "nominal" or None in ratings.mismatches:
        return
    for population in ratings.populations:
        predictor = _predictor(ratings, population)
        low = min(ratings.scale.low, float(predictor.min()))
        high = max(ratings.scale.high, float(predictor.max()))
        for (tag, value), own in [((None, None), population.items), *ratings.slices.items()]:
            kept = np.isin(population.items, own)
            if not kept.any() or (population.corrected and tag == VARIANT):
                continue
            human, groups = (x[population.items[kept]] for x in (ratings.human, ratings.groups))
            if population.corrected:
                found = population.corrected(kept)
            else:
                found = _in_table(ratings, predictor, kept, (low, high))
            yield Correction(
                name=population.name,
                tag=tag,
                tag_value=value,
                corrected=found.estimate,
                automatic=intervals.mean(population.automatic[kept], groups, (low, high)),
                human=intervals.mean(human, groups, (low, high)),
                labels=found.labels,
                weight=found.weight,
                labels_saved=found.labels_saved,
            )


def _in_table(ratings: Ratings, predictor: Floats, kept: Mask, scale: Scale) -> ppi.Corrected:
    items = np.flatnonzero(kept)
    labels = Labels(ratings.item, ratings.rater, ratings.value)
    if not ratings.identified:
        rated = np.flatnonzero(ratings.counts)
        labels = Labels(rated, np.zeros_like(rated), ratings.human[rated])
    shares = np.full(len(items), 1 / len(items))
    sample = Sample.of(items, shares, predictor[kept], ratings.groups[kept], labels)
    return ppi.corrected_mean(sample, scale)


def sampling_doubt(ratings: Ratings) -> str | None:
    """What shows that the labelled items are no random sample, if anything does."""
    if ratings.is_random or ratings.counts.all() or ratings.scale.level == "nominal":
        return None
    labelled, everyone = ratings.counts > 0, np.arange(len(ratings.ids))
    signs = {"they lie mostly in one part of the rows": (everyone, everyone.astype(float))} | {
        f"their scores under {p.name} are unlike the rest": (p.items, _predictor(ratings, p))
        for p in ratings.populations
    }
    for sign, (items, values) in signs.items():
        p = ppi.p_balanced(labelled[items], values, ratings.groups[items])
        if ratings.populations and p < BALANCE_ALPHA / len(signs):
            return (
                f"The labelled items do not look like a random sample: {sign}. "
                "The corrected score holds only for a random one."
            )
    return None


def _predictor(ratings: Ratings, population: Population) -> Floats:
    """A guess at every row, on the humans' scale. A poor one adds no bias."""
    values, scale = population.automatic, ratings.scale
    if np.isnan(values).all():
        return np.full(len(values), scale.low, dtype=float)
    values = np.where(np.isnan(values), np.nanmean(values), values)
    if population.name in ratings.mismatches:
        values = np.interp(values, (values.min(), values.max()), (scale.low, scale.high))
    return values
