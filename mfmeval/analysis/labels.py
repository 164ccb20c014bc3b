"""Reads a run's human labels for a comparison, with what a reader must know of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from mfmeval.analysis import metrics, raters
from mfmeval.analysis.sampling import VariantLabels, labels_by_variant
from mfmeval.core.metric import Metric
from mfmeval.stats.labelled import Labels
from mfmeval.store.records import rubric_family
from mfmeval.store.run_store import RunStore
from mfmeval.text.numbers import listed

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
    rows = store.results(columns=["variant", "item", "group", "score", "rubric"])
    present = labels[labels["item"].isin(rows["item"])]
    notes = list(stale(len(labels) - len(present)))
    labels, left_out = of_present_rubrics(present, rows)
    notes += left_out
    if labels.empty:
        return RunLabels({}, [f"Warning: {note}" for note in notes])
    if metric.name != metrics.SCORE:
        note = f"Human labels do not correct {metric.name}. They count in --metric {metrics.SCORE}."
        return RunLabels({}, [note])
    found = labels_by_variant(rows, labels, store.skips())
    figures = _figures(rows, labels)
    notes += [PICKED] * any(own.picked and not own.flaw for own in found.values())
    notes += [*raters.reversals(figures), *raters.namesakes(rater.name for rater in figures)]
    if odd := next(
        (x.name for x in figures if x.reversed and x.with_others.high is not None), None
    ):
        flaw = f"the ratings of {odd} run against the other raters'"
        remedy = f"Have them corrected, or add --without {odd!r}"
        found = {name: replace(own, flaw=flaw, remedy=remedy) for name, own in found.items()}
    return RunLabels(found, [f"Warning: {note}" for note in notes])


def stale(labels: int) -> Iterator[str]:
    if labels:
        yield (
            f"{labels:,} of the labels are left out: their cases have been edited since, or the "
            "rater was shown another question than the model answered."
        )


def of_present_rubrics(labels: pd.DataFrame, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The labels that are about what the judge now grades, and a warning about any others.

    With no judge, any rubric counts.
    """
    judged_by = set(map(rubric_family, rows["rubric"].dropna().unique()))
    families = labels["rubric"].map(rubric_family)
    if not judged_by or (kept := families.isin(judged_by)).all():
        return labels, []
    return labels[kept], [
        f"{int((~kept).sum()):,} of the labels are left out: they were given by the rubric "
        f"{listed(sorted(set(families[~kept])))}, and the judge now has "
        f"{listed(sorted(judged_by))}."
    ]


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
