"""The difference between variants that humans would have found, had they rated every reply."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mfmeval.analysis.difference import paired_difference
from mfmeval.analysis.pairing import Pairing
from mfmeval.analysis.pools import Member, Pool, by_suite, overlap_of
from mfmeval.core.metric import Floats
from mfmeval.stats import labelled, pooling, ppi
from mfmeval.stats.intervals import Codes, Difference
from mfmeval.stats.labelled import Labels, Sample

ONE_SIDED_RATINGS = 5
"""A rater with this many ratings of one side, and none of the other, is left out of their pair."""


class _Rows(NamedTuple):
    """Of one side. Those with no reply have no item, and the score that they were given."""

    items: Codes
    shares: Floats
    scores: Floats
    groups: Codes


def follows_labels(pairings: Sequence[Pairing]) -> bool:
    """Whether labels have the last word on these pairs of one suite.

    They do once a side has enough. Only scores by the rules alone stand where they cannot correct.
    """
    sides = [side for pairing in pairings for side in (pairing.first, pairing.second)]
    each = [side.labels for side in sides if side.labels]
    if not any(x.replies >= ppi.MIN_LABELS or (x.replies and not x.flaw) for x in each):
        return False
    return any(side.rests_on_judge for side in sides) or not any(map(why_uncorrectable, pairings))


def why_uncorrectable(pairing: Pairing) -> str | None:
    """A clause with its remedy, if the labels of such a pair cannot speak for both sides."""
    for side in (pairing.first, pairing.second):
        if side.labels is None:
            return f"only one side has human labels. Rate {side.name} too, with `mfmeval label`"
        if side.labels.flaw:
            return (
                f"the human labels cannot speak for {side.name}, because {side.labels.flaw}. "
                f"{side.labels.remedy}"
            )
    if len({side.labels.rubrics for side in (pairing.first, pairing.second) if side.labels}) > 1:
        return "the two sides were rated by different rubrics. Rate both by one"
    sides = zip((pairing.first, pairing.second), _of_common_raters(pairing), strict=True)
    if any(
        x.labels and len(set(own.item)) < min(x.labels.replies, ppi.MIN_LABELS) for x, own in sides
    ):
        return (
            "different people rated the two sides, and one may be stricter than the other. Have "
            "each rate both"
        )
    return None


def corrected_difference(pairings: Sequence[Pairing]) -> tuple[Difference, ppi.Prospect | None]:
    """The second side minus the first. A suite with no labels counts by its automatic scores."""
    suites = by_suite(pairings, lambda pairing: pairing.first)
    found = [
        _in_suite(own)
        if follows_labels(own) and all(len(pairing.groups) for pairing in own)
        else (paired_difference(own)[2], None)
        for own in suites.values()
    ]
    if len(found) == 1:
        return found[0]
    return pooling.average_difference([one for one, _ in found], overlap_of(list(suites))), None


def _in_suite(pairings: Sequence[Pairing]) -> tuple[Difference, ppi.Prospect | None]:
    pool = Pool.of(
        [side for x in pairings for side in ((x.first, x.in_first), (x.second, x.in_second))]
    )
    sizes, samples = np.bincount(pool.groups), list[Sample]()
    known = np.zeros(len(sizes))
    for index, pairing in enumerate(pairings):
        members = pool.members[2 * index : 2 * index + 2]
        sides = [
            _rows(member, pool.groups, sign / len(pairings))
            for member, sign in zip(members, (-1, 1), strict=True)
        ]
        for rows in sides:
            known += np.bincount(
                rows.groups, (rows.items < 0) * rows.shares * rows.scores, len(sizes)
            )
        samples += _unshared(sides, _of_common_raters(pairing))
    return ppi.corrected_difference(samples, known, sizes)


def _rows(member: Member, groups: Codes, weight: float) -> _Rows:
    side, place = member.side, np.full(len(member.side.ids), -1)
    place[member.cases] = member.places
    kept = place[side.case_of] >= 0
    places, scores = place[side.case_of[kept]], side.usable["score"].to_numpy(float)[kept]
    shares = weight / len(member.cases) / np.bincount(places)[places]
    return _Rows(side.items[kept], shares, scores, groups[places])


def _unshared(sides: Sequence[_Rows], labels: Sequence[Labels]) -> Iterator[Sample]:
    """The replies that weigh more on one side. Those that both gave cancel, however rated."""
    both = _Rows(*map(np.concatenate, zip(*sides, strict=True)))
    keys, position = np.unique(both.items, return_inverse=True)
    net = np.where(keys < 0, 0.0, np.bincount(position, both.shares))
    for rows, own in zip(sides, labels, strict=True):
        items, first = np.unique(rows.items, return_index=True)
        shares = net[np.searchsorted(keys, items)]
        kept = shares * np.sign(rows.shares[0]) > 1e-9 * np.abs(both.shares).min()
        if kept.any():
            chosen = first[kept]
            yield Sample.of(
                items[kept], shares[kept], rows.scores[chosen], rows.groups[chosen], own
            )


def _of_common_raters(pairing: Pairing) -> list[Labels]:
    """Each side's labels, less those of a rater whose strictness would pass for a difference."""
    both = [side.labels.labels for side in (pairing.first, pairing.second) if side.labels]
    if len(np.union1d(both[0].rater, both[1].rater)) > labelled.CROWD:
        return both

    def common(own: Labels, other: Labels) -> Labels:
        raters, counts = np.unique(own.rater, return_counts=True)
        one_sided = raters[(counts >= ONE_SIDED_RATINGS) & ~np.isin(raters, other.rater)]
        return own.only(~np.isin(own.rater, one_sided))

    return [common(*both), common(*reversed(both))]
