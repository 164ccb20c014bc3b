"""Which metrics apply to a run, and their estimates on one variant's rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mfmeval.analysis.metric_calls import ON_REQUEST, row_values, statistic
from mfmeval.core import registry
from mfmeval.core.errors import InputError, unknown
from mfmeval.core.metric import Estimate, Floats, Metric
from mfmeval.core.results import COLUMNS, INCOMPLETE, UNANSWERED, Status
from mfmeval.core.suite import Benchmark
from mfmeval.scoring.constant import constant_total
from mfmeval.scoring.scorer import BY_SCORER
from mfmeval.scoring.suite_metrics import build_metrics
from mfmeval.stats import intervals, jackknife
from mfmeval.stats.intervals import Codes
from mfmeval.store.records import RunInfo
from mfmeval.store.run_store import RunStore

SCORE = "score"
MAX_TAG_VALUES = 25

_READABLE = (*COLUMNS, *ON_REQUEST)


@dataclass(frozen=True, slots=True)
class Cases:
    """How rows fall into cases, of which each may have several repeats."""

    of_row: Codes
    first_row: Codes
    groups: Codes
    """One for each case."""

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Cases":
        of_row = pd.factorize(rows["case_id"])[0]
        first_row = np.unique(of_row, return_index=True)[1]
        return cls(of_row, first_row, pd.factorize(rows["group"], sort=True)[0][first_row])

    @property
    def weights(self) -> Floats:
        """One for each row, so that every case weighs 1."""
        return 1.0 / np.bincount(self.of_row)[self.of_row]

    def average(self, values: Any) -> Floats:
        """Each case's mean over those of its repeats that have a value."""
        numbers = np.asarray(values, dtype=float)
        known, size = np.isfinite(numbers), len(self.first_row)
        counts = np.bincount(self.of_row[known], minlength=size)
        sums = np.bincount(self.of_row[known], numbers[known], size)
        return np.where(counts, sums / np.maximum(counts, 1), np.nan)


@dataclass(frozen=True, slots=True, kw_only=True)
class Undirected(Metric):
    """A figure of a user's scorer, of which it is not known whether higher is better."""


def benchmark_of(info: RunInfo) -> Benchmark | None:
    """The run's benchmark, if it has one and that is installed."""
    if info.benchmark is None or info.benchmark not in registry.names("suites"):
        return None
    benchmark: Benchmark = registry.load("suites", info.benchmark)
    return benchmark


def metrics_for(info: RunInfo, kinds: Iterable[str]) -> dict[str, Metric]:
    """The mean score, then the metrics of these kinds, the benchmark and the suite, by name."""
    score = Metric(
        name=SCORE,
        description="mean score",
        values=scores,
        chance=_chance,
        constant=partial(best_constant, section=info.section),
    )
    found = [score, *(metric for kind in sorted(set(kinds)) for metric in _declared(kind))]
    if benchmark := benchmark_of(info):
        found += benchmark.metrics
    found += build_metrics(info.metrics, section=info.section, parts=info.parts)
    return {metric.name: metric for metric in found}


def check_own_metric(metric: Metric, known: Mapping[str, Metric]) -> None:
    """Raises `InputError` unless a user's object can be computed and shown beside the known."""
    if not (isinstance(metric.name, str) and metric.name):
        raise InputError("a Metric needs a text as its name.")
    problems = [unknown("column", x, _READABLE) for x in metric.columns if x not in _READABLE]
    if known.get(metric.name, metric) != metric:
        problems.append("the run already has a metric of that name. Choose another.")
    if [callable(x) for x in (metric.values, metric.weighted) if x is not None] != [True]:
        problems.append("give it one function of the rows, as either values or weighted.")
    if problems:
        raise InputError(f"metric {metric.name!r}: {problem}" for problem in problems)


def find_metric(name: str | Metric, info: RunInfo, rows: pd.DataFrame) -> Metric:
    """A metric that applies to these rows, or else the mean of a key of their `metrics`."""
    known = metrics_for(info, rows["kind"].unique())
    if isinstance(name, Metric):
        check_own_metric(name, known)
        return name
    if name in known:
        return known[name]
    keys = {key for figures in rows["metrics"] for key in figures}
    if name not in keys and name != info.metric:
        raise InputError(unknown("metric", name, keys | set(known)))
    values = _row_figures(rows, name)
    is_share = not np.any((values < 0) | (values > 1))
    kind = Undirected if by_scorer(rows)[~np.isnan(values)].any() else Metric
    return kind(
        name=name,
        description=f"mean {name}",
        values=partial(_row_figures, name=name),
        bounds=(0.0, 1.0) if is_share else intervals.UNBOUNDED,
    )


def with_columns(store: RunStore, rows: pd.DataFrame, metrics: Iterable[Metric]) -> pd.DataFrame:
    """The rows with the large columns that these metrics need."""
    missing = sorted({name for metric in metrics for name in metric.columns} - set(rows.columns))
    if not missing:
        return rows
    fetched = store.results(result_ids=rows["result_id"], columns=missing)
    return pd.concat([rows, fetched.set_axis(rows.index)], axis=1)


def usable(metric: Metric, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that a metric gets: finished ones, and for a kind's metric only of that kind."""
    kept = ~(rows["status"].isin(INCOMPLETE) | _withheld(rows, metric)) & of_its_kinds(metric, rows)
    rows = rows if kept.all() else rows[kept]
    return (rows if metric.applies is None else rows[metric.applies(rows)]).reset_index(drop=True)


def of_its_kinds(metric: Metric, rows: pd.DataFrame) -> NDArray[np.bool_]:
    """For a kind's metric the rows of the kinds that declare it, and for any other all rows."""
    declared = {kind: _declared(kind) for kind in rows["kind"].unique()}
    if not any(metric in own for own in declared.values()):
        return np.ones(len(rows), dtype=bool)
    kinds = [kind for kind, own in declared.items() if metric.name in (m.name for m in own)]
    return rows["kind"].isin(kinds).to_numpy()


def estimate(metric: Metric, rows: pd.DataFrame) -> Estimate:
    """A metric on one variant's rows, clustered by group. Every case weighs the same."""
    rows = usable(metric, rows)
    if rows.empty:
        return Estimate(None, note=intervals.NO_CASES)
    cases = Cases.of(rows)
    if metric.values is not None:
        return intervals.mean(cases.average(row_values(metric, rows)), cases.groups, metric.bounds)
    groups = cases.groups[cases.of_row]
    return jackknife.estimate(statistic(metric, rows), groups, metric.bounds, cases.weights)


def value_of(metric: Metric, rows: pd.DataFrame) -> float | None:
    """The value of `estimate` alone. The interval of a metric that is no mean is slow."""
    if metric.weighted is None or metric.values is not None:
        return estimate(metric, rows).value
    rows = usable(metric, rows)
    if rows.empty:
        return None
    value = jackknife.value_at(statistic(metric, rows), Cases.of(rows).weights)
    return value if np.isfinite(value) else None


def columns(found: Estimate) -> dict[str, Any]:
    """An estimate as the cells of a table's row."""
    return {name: getattr(found, name) for name in ("value", "low", "high", "n", "groups", "note")}


def tags_to_show(cases: Collection[Mapping[str, str]]) -> list[str]:
    """The tags that divide the cases, but not into too many parts to read."""
    values, holders = defaultdict(set), defaultdict[str, int](int)
    for tags in cases:
        for tag, value in tags.items():
            values[tag].add(str(value))
            holders[tag] += 1
    return [
        tag
        for tag in sorted(values)
        if len(values[tag]) <= MAX_TAG_VALUES
        and (len(values[tag]) > 1 or holders[tag] < len(cases))
    ]


def split_by_tag(tags: Iterable[dict[str, str]], tag: str) -> dict[str, Codes]:
    """The positions that hold each value of a tag, with numbers in their own order."""
    positions = defaultdict(list)
    for position, own in enumerate(tags):
        if tag in own:
            positions[str(own[tag])].append(position)
    return {value: np.array(positions[value]) for value in sorted(positions, key=natural_order)}


def natural_order(text: str) -> tuple[float, str]:
    is_number = text.isascii() and text.removeprefix("-").replace(".", "", 1).isdigit()
    return float(text) if is_number else np.inf, text


def _declared(kind: str) -> tuple[Metric, ...]:
    return registry.checker_for(kind).metrics if kind in registry.names("checkers") else ()


def _row_figures(rows: pd.DataFrame, name: str) -> Floats:
    figures = (own.get(name) for own in rows["metrics"])
    return np.array([x if isinstance(x, int | float) else np.nan for x in figures], dtype=float)


def _withheld(rows: pd.DataFrame, metric: Metric) -> "pd.Series[bool]":
    """Failures where no answer could have scored: their zeros alone are no score.

    That includes answers that a rule could fail but not pass, such as plans with no scene.
    """
    status = rows["status"]
    unscored = status == Status.UNSCORED
    if not unscored.any():
        return unscored
    alike = [rows["kind"], rows["expected"].isna()]
    failed = (rows["score"] == 0) if metric.name == SCORE else status.isin(UNANSWERED)
    could_pass = ~failed | by_scorer(rows)
    any_scored = ((status == Status.SCORED) & could_pass).groupby(alike).transform("any")
    return failed & unscored.groupby(alike).transform("any") & ~any_scored


def by_scorer(rows: pd.DataFrame) -> NDArray[np.bool_]:
    """The rows that a user's own function scored."""
    return np.fromiter(
        (BY_SCORER in figures for figures in rows["metrics"].to_numpy()), bool, len(rows)
    )


def scores(rows: pd.DataFrame) -> Floats:
    return rows["score"].to_numpy(dtype=float)


def _scored_cases(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~np.isnan(scores(rows))].drop_duplicates("case_id")


def _chance(rows: pd.DataFrame) -> float | None:
    """A guess at a case with no known chance level, such as an open question, counts as 0."""
    chances = _scored_cases(rows)["chance"]
    return float(chances.fillna(0).mean()) if chances.notna().any() else None


def best_constant(rows: pd.DataFrame, section: str | None) -> float | None:
    """The score of always giving the commonest gold answer of each kind in each section."""
    cases = _scored_cases(rows)
    # Rows share their equal JSON values, so identity finds the cases that count alike.
    alike = {
        x: np.fromiter(map(id, cases[x].to_numpy(object)), np.int64)
        for x in ("expected", "metrics")
    }
    sections = [tags.get(section) for tags in cases["tags"].to_numpy()]
    keys = pd.DataFrame(alike | {"kind": cases["kind"].to_numpy(), "section": sections})
    unit = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    _, first, sizes = np.unique(unit, return_index=True, return_counts=True)
    total = constant_total(cases.iloc[first], section, range(len(first)), sizes.tolist())
    return None if total is None else total / len(cases)
