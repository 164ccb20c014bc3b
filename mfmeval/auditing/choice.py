"""Which of two judges, or versions of a rubric, agrees better with the same human labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mfmeval.analysis.contrasts import FEW
from mfmeval.analysis.evidence import Evidence
from mfmeval.analysis.verdict import decide
from mfmeval.auditing.agreement import MIN_ITEMS, alphas_against_humans
from mfmeval.auditing.judge_audit import telling_part
from mfmeval.auditing.ratings import Ratings
from mfmeval.core.metric import Estimate
from mfmeval.stats import jackknife
from mfmeval.stats.intervals import Difference


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgePair:
    first: str
    second: str
    difference: Estimate
    """The second one's alpha minus the first one's, on the labelled items that both rated.

    Like their verdicts, it is about those that the rules cannot decide, if one rated others too."""
    p: float | None
    p_holm: float | None
    better: str | None


def judge_pairs(ratings: Ratings, judges: Sequence[str]) -> list[JudgePair]:
    """Every pair of a few judges. Of many, each is set against the first."""
    pairs = list(combinations(judges, 2))
    tested = pairs if len(judges) <= FEW else pairs[: len(judges) - 1]
    family = [
        Evidence(first_value=None, second_value=None, test=_test(ratings, *x)) for x in tested
    ]
    return [
        JudgePair(
            first=first,
            second=second,
            difference=found.difference,
            p=found.p,
            p_holm=found.p_holm,
            better={1: second, -1: first}.get(found.sign),
        )
        for (first, second), found in zip(
            tested, decide(family, len(pairs) - len(tested)), strict=True
        )
        if found.difference.n
    ]


def _test(ratings: Ratings, first: str, second: str) -> Difference:
    ratings = min((telling_part(ratings, x) for x in (first, second)), key=lambda x: len(x.ids))
    both = ~np.isnan(ratings.judges[first] + ratings.judges[second])
    rated = ratings.part(np.flatnonzero(both & (ratings.counts > 0)))
    if len(rated.ids) < MIN_ITEMS:
        return Difference(Estimate(None))
    differing = len(np.unique(rated.groups[rated.judges[first] != rated.judges[second]]))
    alphas = alphas_against_humans(rated, (first, second))
    return jackknife.difference(next(alphas), next(alphas), rated.groups, differing, (-1.0, 1.0))
