"""How well humans agree with each other, and a judge with them, on the same items."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mfmeval.analysis.raters import UNORDERED, mean_of_others
from mfmeval.auditing.ratings import MAX_ORDINAL_LEVELS, Ratings, Scale
from mfmeval.core.metric import Estimate, Floats, Weighted
from mfmeval.stats import bootstrap, icc, intervals, reliability, scores
from mfmeval.stats.bootstrap import Pool, pool_of
from mfmeval.stats.icc import Icc
from mfmeval.stats.intervals import Codes
from mfmeval.stats.labelled import Labels
from mfmeval.stats.reliability import Level, Tally

CORRELATIONS = {"pearson": scores.pearson, "spearman": scores.spearman, "kendall": scores.kendall}
DIFFERENCES = ("bias", "lower_limit", "upper_limit")
LEVELS: tuple[Level, ...] = ("nominal", "ordinal", "interval", "ratio")
KAPPAS: Mapping[str, Callable[[Floats, Floats], Weighted]] = {
    "cohen_kappa": scores.kappa,
    "cohen_kappa_linear": partial(scores.kappa, weighting="linear"),
    "cohen_kappa_quadratic": partial(scores.kappa, weighting="quadratic"),
}
ALPHAS = tuple(f"alpha_{level}" for level in LEVELS)
STATISTICS = ("agreement", *KAPPAS, "fleiss_kappa", *ALPHAS, *CORRELATIONS, *DIFFERENCES)

MIN_ITEMS = 3
MIN_COMPLETE_SHARE = 0.8
MAX_RATIO_LEVELS = 101
MIN_DEPARTING = 10

NOT_TWO = "undefined, because it is for two named raters"

_BY_EQUALITY = ("agreement", "cohen_kappa", "fleiss_kappa", "alpha_nominal")
_CONSTANT = "undefined, because the ratings do not vary"
_LOPSIDED = (
    f"the interval is undefined, because fewer than {MIN_DEPARTING} items have any other than the "
    "commonest rating"
)


@dataclass(frozen=True, slots=True)
class Confusion:
    labels: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]
    """Rows are the humans' ratings, columns the judge's; of two humans, the second one's."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Agreement:
    items: int
    ratings: int
    """The humans' ratings of those items."""
    statistics: Mapping[str, Estimate]
    """All of `STATISTICS`. `lower_limit` and `upper_limit` are Bland and Altman's."""
    icc: Mapping[str, Icc]
    icc_form: str = "ICC(2,1)"
    """The one that fits the design."""
    icc_design: str = ""
    """Why it fits, and how missing ratings were handled."""
    confusion: Confusion | None = None
    icc_single: Icc | None = None
    """ICC(2,1) of a judge against one human at a time, which compares with the humans' own.

    None where no item has several ratings. A judge's `icc` is against the mean human."""
    between_points: bool = False
    """Whether the judge gives ratings between the points of the humans' scale."""
    departing: int = 0
    """The items on which anyone gave another rating than the commonest."""

    @property
    def is_lopsided(self) -> bool:
        """Whether so few depart that resamples cannot show how well such items are agreed on."""
        return self.departing < min(MIN_DEPARTING, self.items / 5)

    def figures(self, scale: Scale, like: "Agreement | None" = None) -> dict[str, Estimate]:
        """The statistics, with the `alpha` and the `icc` that fit."""
        return {
            "alpha": self.alpha(scale, like),
            "icc": self.icc_single or self.icc[self.icc_form],
            **self.statistics,
        }

    def alpha(self, scale: Scale, like: "Agreement | None" = None) -> Estimate:
        """Krippendorff's alpha at the level that verdicts go by, or at another agreement's."""
        return self.statistics[f"alpha_{_level(scale, (like or self).between_points)}"]


def _level(scale: Scale, between_points: bool) -> Level:
    """By equality or by rank, an expected grade of 4.99 would disagree with a 5."""
    if between_points:
        return "interval"
    return "nominal" if scale.level == "binary" else scale.level


def among_humans(ratings: Ratings, resamples: int, *, brief: bool = False) -> Agreement:
    """On the items that two or more humans rated. A `brief` one has only the alpha and the ICC."""
    rated = ratings.part(np.flatnonzero(ratings.counts > 1))
    alone = "there is only one human" if ratings.identified and len(ratings.raters) < 2 else None
    if obstacle := alone or _too_few(rated, "two human ratings"):
        return _undefined(rated, obstacle)
    panel = _Panel(rated, rated.value, ratings.mismatches.get(None), resamples, brief)
    tally = Tally.of(rated.item, rated.value)
    complete, table = _complete(rated)
    panel.add_mean("agreement", tally.equal_pairs())
    patterns, pattern = tally.distinct()
    panel.add(_reliabilities(patterns), rated.groups, pool=pool_of(pattern))
    confusion = None
    if table.shape[1] == 2:
        first, second = table.T
        panel.add({name: partial(f, first, second) for name, f in KAPPAS.items()}, rated.groups)
        panel.add_pairs(first, second)
        confusion = panel.confusion(first, second)
    else:
        panel.refuse((*KAPPAS, *DIFFERENCES), NOT_TWO)
        others = mean_of_others(Labels(rated.item, rated.rater, rated.value))
        y, x, cell = scores.cells(others, rated.value)
        makers = {name: partial(f, y, x) for name, f in CORRELATIONS.items()}
        panel.add(makers, rated.groups[rated.item], 1 / rated.counts[rated.item], pool_of(cell))
    form, design = _design(rated, len(complete))
    found = Agreement(
        items=len(rated.ids),
        ratings=len(rated.value),
        statistics=panel.statistics(),
        icc=panel.iccs(rated.item, rated.value, complete, table),
        icc_form=form,
        icc_design=design,
        confusion=confusion,
    )
    return _mindful_of_variety(found, rated.item, rated.value)


def against_humans(
    ratings: Ratings, judge: str, resamples: int, *, brief: bool = False
) -> Agreement:
    """On the items that the judge and a human rated.

    Kappas, alphas, agreement and `icc_single` set the judge against each human rating, so they
    compare with the humans' own. The rest set it against each item's mean human rating.
    """
    rated = ratings.part(np.flatnonzero((ratings.counts > 0) & ~np.isnan(ratings.judges[judge])))
    if obstacle := _too_few(rated, "a rating by both a human and the judge"):
        return _undefined(rated, obstacle)
    own, mismatch = rated.judges[judge], ratings.mismatches.get(judge, ratings.mismatches.get(None))
    nearest = nearest_points(rated, own)
    panel = _Panel(rated, np.concatenate([rated.value, nearest]), mismatch, resamples, brief)
    beside, weights = nearest[rated.item], 1 / rated.counts[rated.item]
    panel.add_mean("agreement", np.bincount(rated.item, beside == rated.value) / rated.counts)
    rounded = [] if nearest is own else [(nearest, _BY_EQUALITY)]
    for scores_taken, names in (*rounded, (own, STATISTICS)):
        makers, pool = _of_pairs(rated.value, scores_taken[rated.item])
        wanted = {name: make for name, make in makers.items() if name in names}
        panel.add(wanted, rated.groups[rated.item], weights, pool=pool)
    panel.add_pairs(rated.human, own)
    table, everyone = np.column_stack([rated.human, own]), np.arange(len(own))
    found = Agreement(
        items=len(own),
        ratings=len(rated.value),
        statistics=panel.statistics(),
        icc=panel.iccs(np.repeat(everyone, 2), table.ravel(), everyone, table),
        icc_design="The judge and the mean human are two raters of the same items, and an offset "
        "between them counts as disagreement. Items that lack either rating are left out.",
        confusion=panel.confusion(rated.value, beside),
        between_points=nearest is not own,
    )
    if len(weights) > len(own) and not (mismatch or rated.scale.categories):
        found = replace(found, icc_single=panel.single_icc(own[rated.item]))
    return _mindful_of_variety(
        found, np.append(rated.item, everyone), np.append(rated.value, nearest)
    )


def alphas_against_humans(rated: Ratings, judges: Sequence[str]) -> Iterator[Weighted]:
    """At one level, and each from a weight for each item. All items have all their ratings."""
    each = [rated.judges[judge] for judge in judges]
    level = _level(rated.scale, any(nearest_points(rated, own) is not own for own in each))

    def alpha(own: Floats) -> Weighted:
        makers, pool = _of_pairs(rated.value, own[rated.item])
        of_cells = makers[f"alpha_{level}"]()
        of_items = pool @ pool_of(rated.item, 1 / rated.counts[rated.item]).T
        return lambda weights: of_cells(of_items @ weights)

    return map(alpha, each)


def _of_pairs(human: Floats, judge: Floats) -> tuple[dict[str, Callable[[], Weighted]], Pool]:
    """Equal pairs of ratings are pooled first, so a resample costs one pass over the cells."""
    first, second, cell = scores.cells(human, judge)
    pairs = Tally.of(np.tile(np.arange(len(first)), 2), np.concatenate([first, second]))
    kappas = {name: partial(f, first, second) for name, f in KAPPAS.items()}
    return _reliabilities(pairs) | kappas, pool_of(cell)


def nearest_points(rated: Ratings, own: Floats) -> Floats:
    """The same array, unless some of a judge's ratings lie between the points of the scale."""
    scale, points = rated.scale, np.unique(rated.value)
    if scale.points:
        points = np.subtract(scale.points, scale.points[0]) / (scale.points[-1] - scale.points[0])
    elif scale.level == "binary":
        points = np.array([0.0, 1.0])
    elif scale.level == "ordinal" and not (points % 1).any():
        points = np.unique(np.append(points, np.round(own[~np.isnan(own)])))
    else:
        return own
    is_between = ~np.isin(own, points) & (points[0] < own) & (own < points[-1])
    if not is_between.any():
        return own
    middles = (points[:-1] + points[1:]) / 2
    return np.where(is_between & ~np.isin(own, middles), points[np.searchsorted(middles, own)], own)


def _mindful_of_variety(found: Agreement, items: Codes, values: Floats) -> Agreement:
    """It takes an entry for each rating, whoever gave it."""
    levels, times = np.unique(values, return_counts=True)
    departures = np.bincount(items[values != levels[times.argmax()]])
    found = replace(found, departing=int(np.count_nonzero(departures)))
    if not found.is_lopsided:
        return found
    beyond_chance = {
        name: replace(own, low=None, high=None, note=_LOPSIDED)
        for name, own in found.statistics.items()
        if own.value is not None and name not in ("agreement", *DIFFERENCES)
    }

    def bare(own: Icc) -> Icc:
        return (
            own if own.value is None else replace(own, low=None, high=None, p=None, note=_LOPSIDED)
        )

    return replace(
        found,
        statistics={**found.statistics, **beyond_chance},
        icc={name: bare(own) for name, own in found.icc.items()},
        icc_single=found.icc_single and bare(found.icc_single),
    )


class _Panel:
    """Works out the statistics that the scale allows, and says why of the others."""

    def __init__(
        self, rated: Ratings, values: Floats, mismatch: str | None, resamples: int, brief: bool
    ) -> None:
        self._rated, self._resamples, self._levels = rated, resamples, np.unique(values)
        self._found: dict[str, Estimate] = {}
        self._mismatch = mismatch and f"undefined, because the scales do not match: {mismatch}"
        self._unordered = UNORDERED if rated.scale.level == "nominal" else None
        self._discrete = bool(self._unordered) or len(self._levels) <= MAX_ORDINAL_LEVELS
        if self._unordered:
            self.refuse(tuple(set(STATISTICS) - set(_BY_EQUALITY)), self._unordered)
        if self._mismatch:
            self.refuse(tuple(set(STATISTICS) - set(CORRELATIONS)), self._mismatch)
        if not self._discrete and rated.scale.level == "interval":
            self.refuse(_BY_EQUALITY, "undefined, because the ratings are not in a few categories")
        if len(self._levels) > MAX_RATIO_LEVELS or self._levels[0] < 0:
            self.refuse(("alpha_ratio",), "undefined, because the values are negative or too many")
        if brief:
            kept = {f"alpha_{_level(rated.scale, between)}" for between in (False, True)}
            self.refuse(tuple(set(STATISTICS) - kept), "not worked out")

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        for name in names:
            self._found.setdefault(name, Estimate(None, n=len(self._rated.ids), note=reason))

    def add_mean(self, name: str, values: Floats) -> None:
        self._found.setdefault(name, intervals.mean(values, self._rated.groups))

    def add(
        self,
        makers: Mapping[str, Callable[[], Weighted]],
        groups: Codes,
        weights: "Floats | None" = None,
        pool: Pool | None = None,
    ) -> None:
        wanted = {name: make() for name, make in makers.items() if name not in self._found}
        if not wanted:
            return
        found = bootstrap.estimates(
            list(wanted.values()), groups, weights=weights, max_resamples=self._resamples, pool=pool
        )
        for name, estimate in zip(wanted, found, strict=True):
            if estimate.value is None:
                estimate = replace(estimate, note=_CONSTANT)
            elif name not in DIFFERENCES and estimate.high is not None:
                estimate = replace(estimate, high=max(min(estimate.high, 1.0), estimate.value))
            self._found[name] = estimate

    def add_pairs(self, first: Floats, second: Floats) -> None:
        """The statistics of two ratings an item. Differences are the second minus the first."""
        groups, span = self._rated.groups, float(np.ptp(self._levels))
        cell_first, cell_second, cell = scores.cells(first, second)
        makers = {name: partial(f, cell_first, cell_second) for name, f in CORRELATIONS.items()}
        for name, side in (("lower_limit", -1), ("upper_limit", 1)):
            makers[name] = partial(scores.limit_of_agreement, cell_first, cell_second, side)
        self.add(makers, groups, pool=pool_of(cell))
        self._found.setdefault(
            "bias", intervals.paired(second - first, groups, span or None).estimate
        )

    def statistics(self) -> dict[str, Estimate]:
        return {name: self._found[name] for name in STATISTICS}

    def single_icc(self, beside: Floats) -> Icc:
        """Between the judge and each human rating. Its p would count an item more than once."""
        rated, table = self._rated, np.column_stack([self._rated.value, beside])
        found = icc.two_way_model(2, table, rated.groups[rated.item], self._resamples)["ICC(2,1)"]
        note = None if found.note == icc.P_UNCLUSTERED else found.note
        return replace(found, n=len(rated.ids), p=None, note=note)

    def iccs(self, items: Codes, values: Floats, complete: Codes, table: Floats) -> dict[str, Icc]:
        if reason := self._unordered or self._mismatch:
            return _no_iccs(reason)
        groups = self._rated.groups
        found = icc.one_way(items, values, groups, self._resamples)
        if not table.shape[1]:
            return _no_iccs("undefined, because the raters are not named") | found
        return found | icc.two_way(table, groups[complete], self._resamples)

    def confusion(self, first: Floats, second: Floats) -> Confusion | None:
        if self._mismatch or not self._discrete:
            return None
        size = len(self._levels)
        cell = np.searchsorted(self._levels, first) * size + np.searchsorted(self._levels, second)
        counts = np.bincount(cell, minlength=size * size).reshape(size, size).tolist()
        return Confusion(
            tuple(map(self._rated.scale.name, self._levels)), tuple(map(tuple, counts))
        )


def _reliabilities(tally: Tally) -> dict[str, Callable[[], Weighted]]:
    alphas = (partial(reliability.krippendorff_alpha, tally, level) for level in LEVELS)
    fleiss = partial(reliability.fleiss_kappa, tally)
    return dict(zip(("fleiss_kappa", *ALPHAS), (fleiss, *alphas), strict=True))


def _complete(rated: Ratings) -> tuple[Codes, Floats]:
    """The items that every human rated, and their ratings with a column for each human."""
    if not rated.identified:
        return np.arange(0), np.empty((0, 0))
    column = intervals.group_codes(rated.rater)
    humans = int(column.max()) + 1
    is_complete = rated.counts == humans
    kept, table = is_complete[rated.item], np.empty((is_complete.sum(), humans))
    table[(np.cumsum(is_complete) - 1)[rated.item[kept]], column[kept]] = rated.value[kept]
    return np.flatnonzero(is_complete), table


def _design(rated: Ratings, complete: int) -> tuple[str, str]:
    items = len(rated.ids)
    if not rated.identified:
        return "ICC(1,1)", "The raters are not named. Every item with two or more ratings is used."
    missing = (
        f" The one-way forms use all {items:,} items with two or more ratings, the two-way forms "
        f"only those that everyone rated ({complete:,}). No rating is imputed."
    )
    if complete < MIN_COMPLETE_SHARE * items:
        return "ICC(1,1)", f"Different humans rated different items.{missing}"
    same = "The same humans rated the items, and stand for others like them."
    return "ICC(2,1)", same + (missing if complete < items else " No rating of these is missing.")


def _too_few(rated: Ratings, what: str) -> str | None:
    if len(rated.ids) >= MIN_ITEMS:
        return None
    return f"fewer than {MIN_ITEMS} items have {what}" if len(rated.ids) else f"no item has {what}"


def _undefined(rated: Ratings, obstacle: str) -> Agreement:
    reason = f"undefined, because {obstacle}"
    return Agreement(
        items=len(rated.ids),
        ratings=len(rated.value),
        statistics=dict.fromkeys(STATISTICS, Estimate(None, n=len(rated.ids), note=reason)),
        icc=_no_iccs(reason),
    )


def _no_iccs(reason: str) -> dict[str, Icc]:
    return {
        name: form for model in icc.MODELS for name, form in icc.undefined(model, reason).items()
    }
