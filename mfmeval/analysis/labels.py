"""Reads a run's human labels for a comparison, with what a reader must know of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from mfmeval.analysis import metrics, raters
from mfmeval.analysis.sampling import VariantLabels, labels_by_variant
from mfmeval.core.metric import Metric
from mfmeval.stats.labelled import Labels
from mfmeval.store.run_store import RunStore

PICKED = (
    "The labels are not from a random sample that mfmeval drew. What they correct holds only if "
    "the rated replies were picked at random."
)


class RunLabels(NamedTuple):
    by_variant: Mapping[str, VariantLabels]
    notes: Sequence[str]


def read_labels(store: RunStore, metric: Metric, names: Mapping[str, str] | None) -> RunLabels:
    """`names` is what a `RaterChoice` makes of the raters, if there is one."""
    labels = raters.counted(store.labels(), names)
    if labels.empty:
        return RunLabels({}, ())
    rows = store.results(columns=["variant", "item", "group", "score"])
    if (labels := labels[labels["item"].isin(rows["item"])]).empty:
        return RunLabels({}, ())
    if metric.name != metrics.SCORE:
        note = f"Human labels do not correct {metric.name}. They count in --metric {metrics.SCORE}."
        return RunLabels({}, [note])
    found = labels_by_variant(rows, labels, store.skips())
    notes, figures = (
        [PICKED] * any(x.picked and not x.flaw for x in found.values()),
        _figures(rows, labels),
    )
    notes += [*raters.reversals(figures), *raters.namesakes(rater.name for rater in figures)]
    if odd := next(
        (x.name for x in figures if x.reversed and x.with_others.high is not None), None
    ):
        flaw = f"the ratings of {odd} run against the other raters'"
        remedy = f"Have them corrected, or add --without {odd!r}"
        found = {name: replace(own, flaw=flaw, remedy=remedy) for name, own in found.items()}
    return RunLabels(found, [f"Warning: {note}" for note in notes])


def _figures(rows: pd.DataFrame, labels: pd.DataFrame) -> list[raters.Rater]:
    items = rows[rows["item"].isin(labels["item"])].drop_duplicates("item")
    item = pd.Index(items["item"]).get_indexer(pd.Index(labels["item"]))
    rater, names = pd.factorize(labels["rater"])
    return raters.rater_figures(
        Labels(item, rater, labels["value"].to_numpy(float)),
        list(names),
        items["score"].to_numpy(float),
        pd.factorize(items["group"])[0],
    )
