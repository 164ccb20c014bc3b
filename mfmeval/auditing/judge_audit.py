"""One judge against the humans: on all labelled items, and on those that compare fairly."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mfmeval.auditing.agreement import Agreement, against_humans, among_humans, nearest_points
from mfmeval.auditing.biases import Bias, biases
from mfmeval.auditing.disagreements import Disagreement, worst
from mfmeval.auditing.ratings import Ratings
from mfmeval.auditing.run_judges import is_judge
from mfmeval.core.metric import Estimate, Floats
from mfmeval.stats import intervals
from mfmeval.stats.alt_test import AltTest, alt_test


@dataclass(frozen=True, slots=True)
class TagAgreement:
    tag: str
    tag_value: str
    agreement: Agreement


@dataclass(frozen=True, slots=True)
class Ceiling:
    """On the items that the judge and two or more humans rated."""

    items: int
    judge: Mapping[str, Estimate]
    """Its `alpha` and its `icc`."""
    humans: Mapping[str, Estimate]


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgeAudit:
    """A judge, a rule (`rule:KIND`) or the run's `final score`, against the humans."""

    name: str
    agreement: Agreement
    by_tag: tuple[TagAgreement, ...]
    alt_test: AltTest
    worst: tuple[Disagreement, ...]
    verdict: str = ""
    current: bool = True
    """False for a judge or a rubric that the run no longer uses."""
    undecided: Agreement | None = None
    """On the items that the rules cannot decide, if it also rated others. The verdict, the
    alternative-annotator test and the ceiling are then about these."""
    ceiling: Ceiling | None = None
    biases: tuple[Bias, ...] = ()
    unrated: int = 0
    """The labelled items that it should have rated, and did not."""
    labels_needed: int | None = None
    """About how many more would settle an open verdict, if more could."""


def telling_part(ratings: Ratings, judge: str) -> Ratings:
    """Easy items would hide how a judge does where it is needed, so they are set aside."""
    if ratings.undecided is None or not is_judge(judge):
        return ratings
    rated = ~np.isnan(ratings.judges[judge])
    has_easy = (rated & ~ratings.undecided & (ratings.counts > 0)).any()
    if not (has_easy and (rated & ratings.undecided).any()):
        return ratings
    return ratings.part(np.flatnonzero(ratings.undecided))


def audit_judge(
    ratings: Ratings,
    name: str,
    humans: Agreement,
    parts: Mapping[tuple[str, str], Ratings],
    *,
    epsilon: float,
    resamples: tuple[int, int],
) -> JudgeAudit:
    """Without its verdict. `resamples` are those overall and by tag."""
    telling, (overall, by_tag) = telling_part(ratings, name), resamples
    agreement = against_humans(ratings, name, overall)
    undecided = None if telling is ratings else against_humans(telling, name, overall)
    tagged = (TagAgreement(*key, against_humans(own, name, by_tag)) for key, own in parts.items())
    has_biases = is_judge(name) and ratings.shares_scale(name) and not ratings.scale.categories
    return JudgeAudit(
        name=name,
        agreement=agreement,
        by_tag=tuple(part for part in tagged if part.agreement.items),
        alt_test=_alt_test(telling, name, epsilon),
        worst=tuple(worst(ratings, name)),
        current=name not in ratings.earlier,
        undecided=undecided,
        ceiling=_ceiling(telling, name, undecided or agreement, humans, overall),
        biases=tuple(biases(telling, name)) if has_biases else (),
        unrated=_unrated(ratings, name),
    )


def _unrated(ratings: Ratings, judge: str) -> int:
    lacking = np.isnan(ratings.judges[judge]) & (ratings.counts > 0)
    if ratings.unjudged is not None:
        lacking &= ratings.unjudged
    return int(lacking.sum()) if is_judge(judge) and judge not in ratings.earlier else 0


def _ceiling(
    ratings: Ratings, judge: str, own: Agreement, humans: Agreement, resamples: int
) -> Ceiling | None:
    shared = np.flatnonzero((ratings.counts > 1) & ~np.isnan(ratings.judges[judge]))
    if not len(shared):
        return None
    part = ratings.part(shared)
    if own.items != len(shared):
        own = against_humans(part, judge, resamples, brief=True)
    if humans.items != len(shared):
        humans = among_humans(part, resamples, brief=True)
    figures = (side.figures(ratings.scale, own) for side in (own, humans))
    return Ceiling(len(shared), *({name: x[name] for name in ("alpha", "icc")} for x in figures))


def _alt_test(ratings: Ratings, judge: str, epsilon: float) -> AltTest:
    """Where most ratings are the same, a constant passes too, and the judge has to beat it."""
    if not ratings.shares_scale(judge):
        return AltTest(epsilon, note="undefined, because the scales do not match")
    if not ratings.identified:
        return AltTest(epsilon, note="undefined, because the raters are not named")
    own, nominal = nearest_points(ratings, ratings.judges[judge]), ratings.scale.level == "nominal"

    def tested(scores: Floats) -> AltTest:
        given = (ratings.item, ratings.rater, ratings.value, scores, ratings.groups)
        return alt_test(*given, nominal=nominal, epsilon=epsilon)

    def misses(scores: Floats) -> Floats:
        gaps = scores[ratings.item] - ratings.value
        return np.abs(np.sign(gaps)) if nominal else gaps**2

    if not (found := tested(own)).passed:
        return found
    levels, times = np.unique(ratings.value[~np.isnan(own[ratings.item])], return_counts=True)
    constant = np.where(np.isnan(own), np.nan, usual := levels[times.argmax()])
    lead = intervals.paired(misses(constant) - misses(own), ratings.groups[ratings.item], None)
    if (lead.estimate.low or 0) > 0 or not tested(constant).passed:
        return found
    note = (
        f"always giving {ratings.scale.point(usual)} passes too, and it is not shown to do better"
    )
    return replace(found, passed=False, note=note)
