"""Whose labels count, and how each rater's ratings go with the others'."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mfmeval.core.errors import InputError, unknown
from mfmeval.core.metric import Estimate, Floats
from mfmeval.stats import bootstrap, intervals, scores
from mfmeval.stats.intervals import Codes
from mfmeval.stats.labelled import CROWD, Labels
from mfmeval.text.numbers import listed

MIN_SHARED = 10
RESAMPLES = 200
UNORDERED = "undefined, because categories have no order"


@dataclass(frozen=True, slots=True)
class RaterChoice:
    """`--without` and `--same`. They change what is read, and nothing that is stored."""

    without: Sequence[str] = ()
    same: Sequence[str] = ()

    @classmethod
    def of(cls, without: str | Iterable[str], same: str | Iterable[str]) -> "RaterChoice":
        return cls(*([x] if isinstance(x, str) else list(x or ()) for x in (without, same)))

    def __bool__(self) -> bool:
        return bool(self.without or self.same)

    def names(self, raters: Collection[str]) -> dict[str, str]:
        """The name under which each rater counts. Those who do not are left out."""
        pairs = [_two_names(text, raters) for text in self.same]
        given = [*self.without, *(name for pair in pairs for name in pair)]
        if problems := [unknown("rater", name, raters) for name in given if name not in raters]:
            raise InputError(problems)
        names = {name: name for name in raters}
        for first, second in pairs:
            old, new = names[first], names[second]
            names = {name: new if own == old else own for name, own in names.items()}
        left_out = {names[name] for name in self.without}  # the person, under any of their names
        return {name: own for name, own in names.items() if own not in left_out}


def _two_names(text: str, raters: Collection[str]) -> tuple[str, str]:
    cuts = [(text[:i], text[i + 1 :]) for i, mark in enumerate(text) if mark == "="]
    if not cuts:
        raise InputError(f"--same takes two raters' names as NAME=NAME, and got {text!r}.")
    return next((cut for cut in cuts if all(name in raters for name in cut)), cuts[0])


def counted(labels: pd.DataFrame, names: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Each rater's last label for an item, under the names given."""
    if names is not None:
        labels = labels.assign(rater=labels["rater"].map(names)).dropna(subset="rater")
    return labels.drop_duplicates(["rater", "item"], keep="last")


def namesakes(raters: Iterable[str]) -> Iterator[str]:
    """Warnings about names that differ only in case or spacing."""
    found = defaultdict(list)
    for name in raters:
        found["".join(unicodedata.normalize("NFKC", name).casefold().split())].append(name)
    for first, *others in (own for own in found.values() if len(own) > 1):
        yield (
            f"{listed([repr(name) for name in (first, *others)])} count as different raters. If "
            f"they are one person, add --same {f'{others[0]}={first}'!r}."
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Rater:
    name: str
    ratings: int
    mean: float | None
    """None for categories, as are the correlations and the offset."""
    agreement: Estimate
    """How often a rating equals another rater's of the same item."""
    with_others: Estimate
    """Pearson's correlation with the mean of the other raters of the same items."""
    offset: Estimate
    """The rater minus that mean."""
    with_automatic: Estimate
    reversed: bool = False
    """Whether the ratings run against the others', as if the scale had been read upside down."""


def rater_figures(
    labels: Labels, names: Sequence[str], automatic: Floats, groups: Codes, *, ordered: bool = True
) -> list[Rater]:
    """Items and raters are positions: in `automatic` and `groups`, and in `names`."""
    item, value = labels.item, labels.value
    cell = scores.cells(item, value).of_row
    others, rest = np.bincount(item)[item] - 1, mean_of_others(labels)
    equal = np.where(others, (np.bincount(cell)[cell] - 1) / np.maximum(others, 1), np.nan)
    entries = pd.Series(np.arange(len(item))).groupby(labels.rater).indices
    unordered, span = Estimate(None, note=UNORDERED), float(np.ptp(value))
    resample = len(entries) <= CROWD

    def figures(rater: int, own: Codes) -> Rater:
        within = groups[item[own]]
        found = Rater(
            name=names[rater],
            ratings=len(own),
            mean=None,
            agreement=intervals.mean(equal[own], within),
            with_others=unordered,
            offset=unordered,
            with_automatic=unordered,
        )
        if not ordered:
            return found
        return replace(
            found,
            mean=float(value[own].mean()),
            with_others=_correlation(value[own], rest[own], within, resample),
            offset=intervals.paired(value[own] - rest[own], within, span or None).estimate,
            with_automatic=_correlation(value[own], automatic[item[own]], within, resample),
        )

    found = {
        int(str(rater)): figures(int(str(rater)), np.asarray(own)) for rater, own in entries.items()
    }
    suspects = [rater for rater, own in found.items() if _runs_against(own)]
    # One who is upside down makes the rest look out of line too, so each is set against those left.
    suspects.sort(
        key=lambda r: (found[r].with_automatic.value or 0, found[r].with_others.value or 0)
    )
    for rater in suspects:
        own = labels.rater == rater
        against = _correlation(
            labels.value[own], mean_of_others(labels)[own], groups[labels.item[own]]
        )
        if _runs_against(replace(found[rater], with_others=against)):
            found[rater], labels = replace(found[rater], reversed=True), labels.only(~own)
    return list(found.values())


def reversals(raters: Iterable[Rater]) -> Iterator[str]:
    for rater in (rater for rater in raters if rater.reversed):
        is_shared = rater.with_others.value is not None
        yield (
            f"The ratings of {rater.name} run against "
            f"{'those of the other raters' if is_shared else 'the automatic scores'}. If that "
            f"rater had the scale upside down, add --without {rater.name!r}."
        )


def _runs_against(rater: Rater) -> bool:
    found = rater.with_automatic if rater.with_others.high is None else rater.with_others
    return found.high is not None and found.high < 0


def mean_of_others(labels: Labels) -> Floats:
    """For each rating, the mean of its item's other ratings, or NaN."""
    others = np.bincount(labels.item)[labels.item] - 1
    rest = np.bincount(labels.item, labels.value)[labels.item] - labels.value
    return np.where(others, np.round(rest / np.maximum(others, 1), 12), np.nan)


def _correlation(first: Floats, second: Floats, groups: Codes, resample: bool = False) -> Estimate:
    """With Fisher's interval, in which a group counts as one item.

    That is too narrow for pass and fail, so resamples widen it. A crowd has no time for them all.
    """
    both = ~np.isnan(second)
    first, second, count = first[both], second[both], len(np.unique(groups[both]))
    bare = Estimate(None, n=len(first), groups=count)
    if len(first) < MIN_SHARED:
        return replace(bare, note=f"undefined, because fewer than {MIN_SHARED} items have both")
    if not (np.ptp(first) and np.ptp(second)):
        return replace(bare, note="undefined, because the ratings do not vary")
    value = float(np.corrcoef(first, second)[0, 1])
    if count < 4:
        return replace(bare, value=value, note="the interval is undefined, with so few groups")
    # Ratings that never differ would have an interval of no width.
    centre = math.atanh(value * (1 - 1 / len(first)))
    reach = intervals.critical(math.inf) / math.sqrt(count - 3)
    low, high = intervals.clip(math.tanh(centre - reach), math.tanh(centre + reach), value, (-1, 1))
    if resample or value < 0:
        drawn = bootstrap.estimates(
            [scores.pearson(first, second)], groups[both], max_resamples=RESAMPLES
        )[0]
        low, high = (
            min(low, low if drawn.low is None else drawn.low),
            max(high, high if drawn.high is None else drawn.high),
        )
    return replace(bare, value=value, low=low, high=high)
