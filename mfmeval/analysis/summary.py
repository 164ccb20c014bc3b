"""A run's scores by variant and tag, each with its interval and its baselines."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from mfmeval.analysis import metrics, missing
from mfmeval.analysis.conditions import cautions, read_conditions
from mfmeval.analysis.confidences import missing_probabilities
from mfmeval.analysis.graders import (
    gradings_by_variant,
    how_graded_differently,
    several_scorers,
    verdicts_ignored,
)
from mfmeval.analysis.metrics import SCORE, Cases
from mfmeval.analysis.unread import could_change_places
from mfmeval.core.metric import Estimate, Metric
from mfmeval.core.results import INCOMPLETE, UNANSWERED, Status
from mfmeval.core.suite import Published
from mfmeval.scoring.suite_metrics import SuiteMetric
from mfmeval.stats import intervals
from mfmeval.stats.bootstrap import one_thread
from mfmeval.stats.intervals import Bounds
from mfmeval.store import progress
from mfmeval.store.run_store import RunStore

PARTIAL = "partial, because a race stopped this variant early"


@dataclass(frozen=True, slots=True)
class Figure(Estimate):
    """A metric's estimate, with what it should be read against."""

    metric: str = SCORE
    higher_is_better: bool = True
    chance: float | None = None
    constant: float | None = None
    """What the best constant answer would get."""
    warning: str | None = None
    bounds: Bounds | None = None
    """If rows have no score, the lowest and highest value that they allow; None for no limit."""

    @property
    def worst(self) -> float | None:
        """The value if every row with no score went badly. None if that has no limit."""
        return self.value if self.bounds is None else self.bounds[not self.higher_is_better]


@dataclass(frozen=True, slots=True)
class Slice:
    """A metric on the cases that have one value of a tag."""

    tag: str
    value: str
    metric: str
    estimate: Estimate


@dataclass(frozen=True, slots=True)
class Usage:
    """Totals over the model's calls; None where they are not known."""

    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    """US dollars."""

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Usage":
        def total(column: str, kind: type) -> Any:
            return kind(rows[column].sum()) if rows[column].notna().any() else None

        return cls(total("input_tokens", int), total("output_tokens", int), total("cost", float))


@dataclass(frozen=True, slots=True, kw_only=True)
class VariantSummary:
    variant: str
    model: str
    prompt: str
    primary: Figure
    score: Figure
    """The mean over all replies, where a failure to answer counts 0."""
    answered: Estimate | None
    """The mean over the replies that held an answer; None when all did."""
    metrics: Mapping[str, Figure]
    """All but the mean score."""
    statuses: Mapping[str, int]
    exact_match: int
    """Replies that the rules could not decide and no judge saw."""
    judges: tuple[str, ...]
    """Those that gave its scores. Commands with different judges can leave several."""
    outdated: int
    """Edited cases that it has answered only in an earlier version."""
    by_tag: tuple[Slice, ...]
    usage: Usage
    partial: bool = False
    """Whether a race dropped it, so that it has only some of the cases."""
    waiting: int = 0
    """Of the rows whose status is `error`, those that have not had their turn."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    run: Path
    suite: str
    metric: str
    """The primary metric."""
    section: str | None
    cases: int
    groups: int
    complete: bool
    """False while any row is `error` or `unjudged`."""
    variants: tuple[VariantSummary, ...]
    published: tuple[Published, ...]
    graded_differently: str | None = None
    """Names two variants, or one, whose scores were not given in the same way, if there are any."""
    unread_could_swap: tuple[tuple[str, str], ...] = ()
    """Pairs whose order could change if their unparsed and truncated replies were read."""
    notes: tuple[str, ...] = ()
    """What was not run as asked, or not alike for all variants."""

    def table(self) -> pd.DataFrame:
        """A row for each variant. `value` to `note` describe the primary metric."""
        return pd.DataFrame(
            {"variant": v.variant, "model": v.model, "prompt": v.prompt, "metric": self.metric}
            | metrics.columns(v.primary)
            | {"chance": v.primary.chance, "constant": v.primary.constant}
            | {"score": v.score.value, "answered": (v.answered or v.score).value}
            | dict(v.statuses)
            | asdict(v.usage)
            | {"partial": v.partial}
            for v in self.variants
        )

    def by_tag(self) -> pd.DataFrame:
        """A row for each variant, tag and value of the tag."""
        rows = [
            (v.variant, part.tag, part.value, part.metric, *metrics.columns(part.estimate).values())
            for v in self.variants
            for part in v.by_tag
        ]
        names = ["variant", "tag", "tag_value", "metric", *metrics.columns(Estimate(None))]
        return pd.DataFrame(rows, columns=names)


@one_thread()
def summarize(
    store: RunStore, rows: pd.DataFrame | None = None, *, metric: str | Metric | None = None
) -> Summary:
    """Summarise these rows of a run, by default all. `metric` replaces the suite's primary one."""
    info = store.info
    rows = store.results() if rows is None else rows
    primary = metrics.find_metric(metric or info.metric, info, rows)
    chosen = metrics.metrics_for(info, rows["kind"].unique()) | {primary.name: primary}
    rows = metrics.with_columns(store, rows, chosen.values())
    shown = metrics.tags_to_show(rows.drop_duplicates("case_id")["tags"].tolist())
    tags = dict.fromkeys(shown, chosen[SCORE])
    if info.section is not None:
        tags = {info.section: primary} | {k: v for k, v in tags.items() if k != info.section}
    outdated, benchmark = store.outdated(), metrics.benchmark_of(info)
    by_variant = {str(name): own for name, own in rows.groupby("variant", sort=False)}
    waiting = progress.waiting_by_variant(store, rows)
    variants = tuple(
        replace(
            _variant(own, chosen, primary.name, tags, outdated.get(name, 0)),
            waiting=waiting[name],
        )
        for name, own in by_variant.items()
    )
    dropped = store.dropped()
    variants = tuple(_dropped(one) if one.variant in dropped else one for one in variants)
    values = {variant.variant: variant.primary.value for variant in variants}
    return Summary(
        run=store.path,
        suite=info.suite,
        metric=primary.name,
        section=info.section,
        cases=rows["case_id"].nunique(),
        groups=rows["group"].nunique(),
        complete=not rows["status"].isin(INCOMPLETE).any(),
        variants=variants,
        published=info.published or (benchmark.published if benchmark else ()),
        graded_differently=_graded_differently(store, rows),
        unread_could_swap=tuple(could_change_places(primary, by_variant, values)),
        notes=tuple(cautions(list(read_conditions(store, by_variant).values()))),
    )


def as_partial(found: missing.E) -> missing.E:
    return found if PARTIAL in (found.note or "") else missing.with_note(found, PARTIAL, first=True)


def _dropped(variant: VariantSummary) -> VariantSummary:
    return replace(
        variant,
        primary=as_partial(variant.primary),
        score=as_partial(variant.score),
        answered=variant.answered and as_partial(variant.answered),
        metrics={name: as_partial(found) for name, found in variant.metrics.items()},
        by_tag=tuple(replace(part, estimate=as_partial(part.estimate)) for part in variant.by_tag),
        partial=True,
    )


def _graded_differently(store: RunStore, rows: pd.DataFrame) -> str | None:
    variants = list(rows["variant"].unique())
    if len(variants) < 2 and not metrics.by_scorer(rows).any():
        return None
    own = gradings_by_variant(store)
    for name in variants:
        if scorers := several_scorers(own[name]):
            return f"{name} was scored by {scorers}. Run all of its cases again with one --scorer"
    for first, second in combinations(variants, 2):
        if difference := how_graded_differently(own[first], own[second]):
            return f"{first} and {second} cannot be ranked: {difference}"
    return None


def figure(
    metric: Metric,
    rows: pd.DataFrame,
    finished: Estimate | None = None,
    *,
    is_primary: bool = False,
) -> Figure:
    """A metric on one variant's rows, with its baselines and its warning."""
    found, bounds = missing.estimate(metric, rows, finished)
    if is_primary and (note := verdicts_ignored(metric, rows)):
        found = missing.with_note(found, note)
    caveat = metric.caveat(rows) if isinstance(metric, SuiteMetric) else None
    rows, defined = metrics.usable(metric, rows), found.value is not None
    has_baselines = defined and not metrics.by_scorer(rows).any()
    return Figure(
        **asdict(found),
        metric=metric.name,
        higher_is_better=metric.higher_is_better,
        chance=metric.chance(rows) if has_baselines and metric.chance else None,
        constant=metric.constant(rows) if has_baselines and metric.constant else None,
        warning=metric.warning(found) if defined and metric.warning else caveat,
        bounds=bounds,
    )


def _variant(
    rows: pd.DataFrame,
    chosen: Mapping[str, Metric],
    primary: str,
    tags: Mapping[str, Metric],
    outdated: int,
) -> VariantSummary:
    figures = {name: figure(own, rows, is_primary=name == primary) for name, own in chosen.items()}
    if warning := missing_probabilities(rows):
        figures = {name: replace(f, warning=f.warning or warning) for name, f in figures.items()}
    counts, failed = rows["status"].value_counts(), rows["status"].isin(UNANSWERED)
    judgeable = rows["status"].isin([Status.SCORED, Status.UNPARSED])
    return VariantSummary(
        variant=rows["variant"].iloc[0],
        model=rows["model"].iloc[0],
        prompt=rows["prompt"].iloc[0],
        primary=figures[primary],
        score=figures[SCORE],
        answered=missing.estimate(chosen[SCORE], rows[~failed])[0] if failed.any() else None,
        metrics={name: found for name, found in figures.items() if name != SCORE},
        statuses={status.value: int(counts.get(status.value, 0)) for status in Status},
        exact_match=int((judgeable & ~rows["decided"] & rows["judge"].isna()).sum()),
        judges=tuple(rows["judge"].dropna().unique()),
        outdated=outdated,
        by_tag=tuple(_slices(rows, tags, chosen[SCORE])),
        usage=Usage.of(rows),
    )


def _slices(rows: pd.DataFrame, tags: Mapping[str, Metric], score: Metric) -> Iterator[Slice]:
    scored = metrics.usable(score, rows)
    cases = Cases.of(scored)
    scores, case_tags = cases.average(scored["score"]), scored["tags"].to_numpy()[cases.first_row]
    complete = not missing.unknown_rows(score, rows).any()
    for tag, metric in tags.items():
        if metric is score and complete:  # a row's score does not depend on the other rows
            for value, own in metrics.split_by_tag(case_tags, tag).items():
                yield Slice(tag, value, SCORE, intervals.mean(scores[own], cases.groups[own]))
        else:
            for value, own in metrics.split_by_tag(rows["tags"], tag).items():
                yield Slice(tag, value, metric.name, missing.estimate(metric, rows.iloc[own])[0])
