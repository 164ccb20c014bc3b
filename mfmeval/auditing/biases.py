"""Whether a judge favours long replies, or its own model's, more than the humans do."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mfmeval.auditing.ratings import Ratings
from mfmeval.core.metric import Estimate, Floats, Weighted
from mfmeval.stats import bootstrap
from mfmeval.stats.labelled import Mask

MIN_ITEMS = 10
"""On each side."""
RESAMPLES = 400
LENGTH, SELF = "length", "self-preference"


@dataclass(frozen=True, slots=True)
class Bias:
    """The judge's favour for the longer half of the replies, or for its own, over the others."""

    name: str
    beyond_humans: Estimate
    """How much further above the humans it rates them."""
    at_equal_rating: Estimate
    """How much higher it rates them, where the humans gave the same rating."""
    at_equal_verdict: Estimate
    """How much lower the humans rate them, where the judge gave the same rating."""

    @property
    def figures(self) -> tuple[Estimate, ...]:
        return self.beyond_humans, self.at_equal_rating, self.at_equal_verdict

    @property
    def sign(self) -> int:
        """1 or -1 if all figures show it. Noise in the judge or in the humans moves only some."""
        ends = [end for one in self.figures for end in (one.low, one.high)]
        signs = {int(np.sign(end or 0)) for end in ends}
        return signs.pop() if len(signs) == 1 else 0


def biases(ratings: Ratings, judge: str) -> Iterator[Bias]:
    scores, human = ratings.judges[judge], ratings.human
    rated, traits = ~np.isnan(scores + human), dict[str, tuple[Mask, Mask]]()
    if ratings.lengths is not None and (known := rated & ~np.isnan(ratings.lengths)).any():
        middle = np.median(ratings.lengths[known])
        halves = (ratings.lengths > middle, ratings.lengths >= middle)
        traits[LENGTH] = known, min(halves, key=lambda long: abs(long[known].mean() - 0.5))
    if judge in ratings.own_replies:
        traits[SELF] = rated, ratings.own_replies[judge]
    for name, (kept, marked) in traits.items():
        if min(marked[kept].sum(), (~marked[kept]).sum()) >= MIN_ITEMS:
            statistics = [
                _coefficient(scores[kept] - human[kept], marked[kept]),
                _coefficient(scores[kept], marked[kept], human[kept]),
                _coefficient(-human[kept], marked[kept], scores[kept]),
            ]
            found = bootstrap.estimates(statistics, ratings.groups[kept], max_resamples=RESAMPLES)
            yield Bias(name, *found)


def _coefficient(outcome: Floats, marked: Mask, *held_equal: Floats) -> Weighted:
    """That of the mark, in a least squares fit."""
    terms = np.array([marked, np.ones(len(marked)), *filter(np.ptp, held_equal)], dtype=float)

    def fitted(weights: Floats) -> float:
        weighted = terms * weights
        found, _, rank, _ = np.linalg.lstsq(weighted @ terms.T, weighted @ outcome, rcond=1e-12)
        return round(float(found[0]), 12) if rank == len(terms) else np.nan

    return fitted
