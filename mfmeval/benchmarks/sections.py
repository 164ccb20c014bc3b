"""The benchmarks' tables and plots: puzzles solved by attempt, and a model's profile."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from mfmeval.analysis.metrics import Cases
from mfmeval.benchmarks.profile import Facet, ModelProfile, Profile
from mfmeval.core.display import Section, Table
from mfmeval.plots.charts import curves
from mfmeval.plots.radar import radar
from mfmeval.report.scores import BASELINE_COLUMNS, against_baselines
from mfmeval.report.sections import table
from mfmeval.stats import intervals
from mfmeval.text.numbers import MISSING, Notes

_ATTEMPTS_LISTED = (1, 10)


def episodes_section(rows: Mapping[str, pd.DataFrame]) -> Section | None:
    """For puzzles, which can be tried several times."""
    scored = {name: own[own["score"].notna()] for name, own in rows.items()}
    attempts = (x.get("solved_at", 0) for own in scored.values() for x in own["metrics"])
    if not (last := int(max(attempts, default=0))):
        return None
    lines, notes, cells = {}, Notes(), []
    listed = [n for n in _ATTEMPTS_LISTED if n < last] + [last]
    for name, own in scored.items():
        solved = np.array([x.get("solved_at", np.inf) for x in own["metrics"]])
        only_pass_rate_is_known = (np.isinf(solved) & (own["score"] > 0)).any()
        if own.empty or only_pass_rate_is_known:
            continue
        cases = Cases.of(own)
        lines[name] = [(n, cases.average(solved <= n).mean()) for n in range(last + 1)]
        within = (intervals.mean(cases.average(solved <= n), cases.groups) for n in listed)
        cells.append([name, *map(notes.cell, within)])
    if not lines:
        return None
    title = "Solved within so many attempts"
    figure = curves(title, ("Attempts", "Share solved"), lines)
    tables = table(title, ["Variant", *map(str, listed)], cells, notes)
    return Section("Episodes", tables=tables, figures=[figure])


def profile_section(found: Profile) -> Section:
    notes, axes = Notes(), [facet.name for facet in found.models[0].facets]
    series = {model.model: [facet.skill for facet in model.facets] for model in found.models}
    return Section(
        "Profile",
        introduction="Skill is 0 at chance and 1 when perfect. Brackets hold 95% intervals.",
        tables=[one for model in found.models for one in _model_tables(model, notes)],
        figures=[radar("Skill above chance", axes, series)],
    )


def _model_tables(model: ModelProfile, notes: Notes) -> Iterator[Table]:
    rows = [
        [
            *(own.suite, own.prompt, own.figure.metric, *against_baselines(own.figure, notes)),
            own.gap or notes.cell(own.skill),
        ]
        for own in model.results
    ]
    header = ["Suite", "Prompt", "Metric", "Value", *BASELINE_COLUMNS, "Skill"]
    yield from table(f"{model.model} by suite", header, rows, notes)
    for by in dict.fromkeys(facet.by for facet in model.facets):
        rows = [_facet_row(facet, notes) for facet in model.facets if facet.by == by]
        header = [by.capitalize(), "Skill", "From", "Left out"]
        yield from table(f"{model.model} by {by}", header, rows, notes)


def _facet_row(facet: Facet, notes: Notes) -> list[str]:
    by_reason = defaultdict(list)
    for benchmark, reason in facet.left_out.items():
        by_reason[reason].append(benchmark)
    left_out = "; ".join(f"{reason}: {', '.join(names)}" for reason, names in by_reason.items())
    used = ", ".join(facet.benchmarks)
    return [facet.name, notes.cell(facet.skill), used or MISSING, left_out or MISSING]
