"""The seeded order in which replies are rated, and which labels are a random sample."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mfmeval.core.hashing import digest_bytes
from mfmeval.core.metric import Estimate, Floats
from mfmeval.stats import ppi
from mfmeval.stats.intervals import Codes
from mfmeval.stats.labelled import FEWEST_GROUPS, Labels, Mask, Sample
from mfmeval.store.records import rubric_family

MAX_UNRATED_SHARE = 0.2
"""Of a sample. Beyond this, what the rated replies show says too little about the rest."""
UNLIKELY = 0.001

_CLEAR_CHANGE = 7.0
"""A log likelihood ratio that an even rate of skipping reaches less than once in a hundred."""


@dataclass(frozen=True, slots=True)
class VariantLabels:
    """The labels that may correct a variant's score. Items and raters are known by `numbers`."""

    labels: Labels
    replies: int
    """The labelled ones among its own."""
    beyond: int
    """Further ones that are labelled, but are no part of a random sample."""
    flaw: str | None
    """Why they cannot correct it, as a clause."""
    remedy: str
    picked: bool
    """Whether they come from no sample of ours, and have to be trusted to be a random one."""
    in_run: int
    """The labelled replies of all its run's variants."""
    left_in_run: int = 0
    """The others."""
    rubrics: frozenset[str] = frozenset()
    """Those by which its run's labels were given."""


def numbers(hashes: Iterable[str]) -> Codes:
    """A number for each hash, which is the same in every run."""
    return np.array([int(one[:15], 16) for one in hashes], dtype=np.intp)


def ranks(items: Iterable[str], seed: int) -> Codes:
    """An item keeps its place relative to the others when the run grows."""
    return numbers(digest_bytes(f"{seed}:{item}".encode()) for item in items)


def shuffled(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A row for each distinct reply, in an order of which any beginning is a random sample."""
    rows = rows.dropna(subset="item").drop_duplicates("item")
    return rows.iloc[np.argsort(ranks(rows["item"], seed))].reset_index(drop=True)


def labels_by_variant(
    rows: pd.DataFrame, labels: pd.DataFrame, skips: Collection[str]
) -> dict[str, VariantLabels]:
    """`rows` are a whole run's, and `skips` the items that a rater passed over."""
    replies = rows.dropna(subset="item").drop_duplicates(["variant", "item"])
    labels = labels[labels["item"].isin(replies["item"])]
    replies = replies.assign(rated=replies["item"].isin(labels["item"]))
    replies = replies.assign(elsewhere=_rate_elsewhere(replies))
    ends = {
        int(seed): int(ranks(labels["item"][labels["seed"] == seed], int(seed)).max())
        for seed in labels["seed"].dropna().unique()
    }
    raters = numbers(digest_bytes(name.encode(errors="replace")) for name in labels["rater"])
    every = Labels(numbers(labels["item"]), raters, labels["value"].to_numpy(float))
    by_variant = dict(list(replies.groupby("variant", sort=False)))
    left = replies["item"][~replies["rated"]].nunique()
    rubrics = frozenset(map(rubric_family, labels.get("rubric", ())))
    return {
        name: replace(
            _of_variant(by_variant.get(name, replies[:0]), every, ends, skips),
            left_in_run=left,
            rubrics=rubrics,
        )
        for name in rows["variant"].unique()
    }


def corrected_score(rows: pd.DataFrame, own: VariantLabels) -> ppi.Corrected:
    """Of a variant's rows that have a reply. Each case counts once, and so does each label."""
    shares = 1 / rows["case_id"].map(rows["case_id"].value_counts()).to_numpy(float)
    groups, scores = pd.factorize(rows["group"], sort=True)[0], rows["score"].to_numpy(float)
    sample = Sample.of(numbers(rows["item"]), shares / shares.sum(), scores, groups, own.labels)
    found = ppi.corrected_mean(sample, (0.0, 1.0))
    if own.flaw is None:
        return found
    nothing = Estimate(
        None, n=found.estimate.n, note=f"undefined, because {own.flaw}. {own.remedy}"
    )
    return ppi.Corrected(replace(nothing, groups=found.estimate.groups), found.labels)


def _of_variant(
    replies: pd.DataFrame, every: Labels, ends: Mapping[int, int], skips: Collection[str]
) -> VariantLabels:
    rated, keys = replies["rated"].to_numpy(bool), numbers(replies["item"])
    drawn = np.zeros(len(rated), dtype=bool)
    for seed, end in ends.items():
        drawn |= _drawn(ranks(replies["item"], seed), end, rated)
    is_ours = (drawn & rated).sum() >= min(ppi.ENOUGH_LABELS, rated.sum() / 2) and bool(ends)
    picked = not (is_ours or rated.all())
    if not is_ours or rated.all():
        drawn = rated | replies["item"].isin(skips).to_numpy()
    own = every.only(np.isin(every.item, keys[drawn]))
    flaw, remedy = _flaw(replies, drawn, picked)
    return VariantLabels(
        labels=Labels(own.item, own.rater, own.value, skipped=keys[drawn & ~rated]),
        replies=int((drawn & rated).sum()),
        beyond=int((rated & ~drawn).sum()),
        flaw=flaw,
        remedy=remedy,
        picked=picked,
        in_run=len(np.unique(every.item)),
    )


def _drawn(places: Codes, end: int, rated: Mask) -> Mask:
    """The replies up to where the raters got, less a tail in which clearly fewer are rated.

    Such a tail holds stray ratings, or those of a variant's shared replies from before it was run.
    """
    from scipy.special import xlogy

    def fit(hits: Codes, size: "Codes | int") -> Floats:
        return np.asarray(xlogy(hits, hits / size) + xlogy(size - hits, 1 - hits / size))

    order = np.argsort(places)[: np.count_nonzero(places <= end)]
    if len(order) > 1:
        hits, size = np.cumsum(rated[order].astype(np.intp)), np.arange(1, len(order))
        head, tail = hits[:-1], hits[-1] - hits[:-1]
        gain = fit(head, size) + fit(tail, size[::-1]) - fit(hits[-1:], len(order))
        gain[head * size[::-1] <= tail * size] = 0
        if gain.max() > _CLEAR_CHANGE:
            order = order[: gain.argmax() + 1]
    return np.isin(np.arange(len(places)), order)


def _flaw(replies: pd.DataFrame, drawn: Mask, picked: bool) -> tuple[str | None, str]:
    rated, more = replies["rated"].to_numpy(bool), "Rate more with `mfmeval label`"
    if rated.all():
        return None, more
    unrated, groups = int((drawn & ~rated).sum()), replies["group"].to_numpy()
    if unrated > MAX_UNRATED_SHARE * drawn.sum():
        return (
            f"{unrated:,} of the {drawn.sum():,} replies in its sample have no label",
            "They were skipped, or joined the run later. `mfmeval label` offers them",
        )
    if (drawn & rated).sum() < ppi.MIN_LABELS:
        return f"it has fewer than {ppi.MIN_LABELS} labels", more
    if len(set(groups[drawn & rated])) < FEWEST_GROUPS:
        return f"fewer than {FEWEST_GROUPS} groups have a label", more
    signs = {
        "whether a reply is labelled goes with whether other variants gave it too": replies[
            "elsewhere"
        ],
        "its labelled replies have other scores than the rest": replies["score"].fillna(0),
    }
    for sign, values in signs.items() if picked else ():
        if ppi.p_balanced(rated, values, groups) < UNLIKELY:
            return sign, "Rate a random sample with `mfmeval label`"
    return None, more


def _rate_elsewhere(replies: pd.DataFrame) -> "pd.Series[float]":
    """For each reply, the share of labelled replies in the other variants that gave it, summed."""
    rates = replies["rated"].groupby(replies["variant"]).transform("mean").astype(float)
    return rates.groupby(replies["item"]).transform("sum") - rates
