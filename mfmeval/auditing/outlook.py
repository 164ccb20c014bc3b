"""How many more labels would settle an open verdict on agreement, if more could."""

import math
from typing import NamedTuple

import numpy as np

from mfmeval.auditing.agreement import MIN_DEPARTING, Agreement
from mfmeval.auditing.ratings import Ratings
from mfmeval.core.metric import Floats
from mfmeval.stats.intervals import MIN_GROUPS, Codes
from mfmeval.stats.labelled import Mask

# Krippendorff's customary thresholds for alpha.
RELIABLE = 0.8
TENTATIVE = 0.667

_SIZES_TRIED = 400
_FEWEST_ASKED = 10


class Outlook(NamedTuple):
    labels: int | None
    """About how many more it would take. None if all the items that are left would not do."""
    unlabelled: int
    groups: int
    """Those of all items that could be labelled."""


def outlook(ratings: Ratings, found: Agreement, judge: str | None) -> Outlook:
    """If agreement stays as it is, and further items are drawn at random. None is the humans'."""
    if judge is None:
        pool, done = np.ones(len(ratings.ids), bool), ratings.counts > 1
        squares = (ratings.value - ratings.human[ratings.item]) ** 2
        errors: Floats = np.bincount(ratings.item, squares, len(pool)).astype(float)
    else:
        pool = ~np.isnan(ratings.judges[judge])
        done, errors = pool & (ratings.counts > 0), (ratings.judges[judge] - ratings.human) ** 2
    sizes, have = np.unique(ratings.groups[pool], return_counts=True)[1], int(done.sum())
    totals = np.unique(np.geomspace(max(have, 1), max(pool.sum(), 1), _SIZES_TRIED).round())[1:]
    enough = _reaches_groups(ratings.groups, pool, done, totals)
    alpha = found.alpha(ratings.scale)
    if alpha.value is not None and alpha.low is not None and alpha.high is not None:
        reach = alpha.value - alpha.low if alpha.value > TENTATIVE else alpha.high - alpha.value
        falls = _variance(errors[done], ratings.groups[done], sizes, totals)
        enough &= reach * np.sqrt(falls) <= abs(alpha.value - TENTATIVE)
    else:
        enough &= totals * max(found.departing, 1) >= MIN_DEPARTING * have
    more = int(totals[enough][0]) - have if enough.any() else None
    return Outlook(
        more and min(_rounded_up(more), int(pool.sum()) - have), int(pool.sum()) - have, len(sizes)
    )


def _reaches_groups(groups: Codes, pool: Mask, done: Mask, totals: Floats) -> Mask:
    """For each total of labelled items, whether enough groups can be expected to have one."""
    untouched = groups[pool & ~np.isin(groups, groups[done])]
    sizes, times = np.unique(np.unique(untouched, return_counts=True)[1], return_counts=True)
    drawn = (totals - done.sum()) / max((pool & ~done).sum(), 1)
    gained = (1 - (1 - drawn[:, None]) ** sizes) @ times
    return np.asarray(len(np.unique(groups[done])) + gained >= MIN_GROUPS)


def _variance(errors: Floats, groups: Codes, sizes: Codes, totals: Floats) -> Floats:
    """As a share of the present one. Errors that go by group leave a part that no label removes."""
    have, centred = len(errors), errors - errors.mean()
    codes = np.unique(groups, return_inverse=True)[1]
    fellows = float(np.bincount(codes) @ np.bincount(codes)) / have - 1
    alike = 0.0
    if fellows and centred.any():
        effect = float(np.square(np.bincount(codes, centred)).sum() / (centred @ centred))
        alike = min(max((effect - 1) / fellows, 0.0), 1.0)
    in_the_end = float(sizes @ sizes) / sizes.sum() - 1
    then = fellows + (in_the_end - fellows) * (totals - have) / max(sizes.sum() - have, 1)
    return np.asarray(have / totals * (1 + then * alike) / (1 + fellows * alike))


def _rounded_up(number: int) -> int:
    step = 10 ** max(len(str(number)) - 2, 0)
    return max(math.ceil(number / step) * int(step), _FEWEST_ASKED)
