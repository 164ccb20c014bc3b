"""The items on which a judge is furthest from the humans."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from mfmeval.auditing.ratings import Ratings

WORST_KEPT = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Disagreement:
    item: str
    """The case's id, or the item's name in a table."""
    judge: float | str
    humans: tuple[float | str, ...]
    reasoning: str | None = None
    reply: str | None = None
    result_id: int | None = None
    raters: tuple[str, ...] = ()
    """Those who gave `humans`, if they are named."""
    question: str | None = None
    reference: tuple[str, ...] = ()
    notes: Mapping[str, str] = field(default_factory=dict)
    """By rater."""
    judge_rating: float | None = None
    """In a run, `judge` on its rubric's own scale. A rule has none."""
    human_ratings: tuple[float, ...] = ()
    """The same for `humans`."""


def worst(ratings: Ratings, judge: str) -> Iterator[Disagreement]:
    if not ratings.shares_scale(judge):
        return
    own, scale = ratings.judges[judge], ratings.scale
    if scale.categories:
        unlike = np.abs(np.sign(ratings.value - own[ratings.item]))
        gaps = np.bincount(ratings.item, unlike, len(own)) / np.maximum(ratings.counts, 1)
    else:
        gaps = np.abs(own - ratings.human)
    gaps = np.nan_to_num(gaps)

    def shown(value: float) -> float | str:
        return scale.name(value) if scale.categories else float(value)

    for index in np.lexsort((-ratings.counts, -gaps))[:WORST_KEPT].tolist():
        if gaps[index] > 1e-9:
            entries = ratings.item == index
            yield Disagreement(
                item=ratings.ids[index],
                judge=shown(own[index]),
                humans=tuple(map(shown, ratings.value[entries])),
                raters=tuple(
                    ratings.raters[x] for x in ratings.rater[entries] if ratings.identified
                ),
                **ratings.describe(judge, index),
            )
