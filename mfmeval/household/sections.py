"""The household pack's tables: how plans end, and what planning success goes with."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mfmeval.analysis.metrics import Cases
from mfmeval.core.display import Section
from mfmeval.core.results import INCOMPLETE
from mfmeval.household.regression import PUBLISHED, Regressions
from mfmeval.plots.charts import forest
from mfmeval.report.sections import table, with_variants_down
from mfmeval.stats import intervals
from mfmeval.text.numbers import Notes, count, number

_SUCCEEDED, _UNREAD, _UNTESTED = "succeeded", "no plan was read", "no fault found without a scene"


def plans_section(rows: Mapping[str, pd.DataFrame]) -> Section | None:
    finished = {name: own[~own["status"].isin(INCOMPLETE)] for name, own in rows.items()}
    ended = {
        name: list(map(_ending, own["details"], own["metrics"]))
        for name, own in finished.items()
        if len(own)
    }
    if not ended:
        return None
    totals = Counter(ending for own in ended.values() for ending in own)
    endings = sorted(totals, key=lambda ending: (ending != _SUCCEEDED, -totals[ending]))
    shares = []
    for name, own in ended.items():
        cases = Cases.of(finished[name])
        marks = (cases.average([x == ending for x in own]) for ending in endings)
        shares.append([intervals.mean(mark, cases.groups) for mark in marks])
    by_ending, notes = list(zip(endings, zip(*shares, strict=True), strict=True)), Notes()
    figure = forest(
        "How plans end",
        by_ending,
        series=list(ended),
        spans=(0,),
        bars=True,
        note="Shares of plans, with 95% intervals.",
    )
    header = ["Ending", *(f"{name} ({count(len(own), 'plan')})" for name, own in ended.items())]
    cells = [[ending, *map(notes.cell, own)] for ending, own in by_ending]
    tables = list(map(with_variants_down, table("How plans end", header, cells, notes)))
    said = "A plan counts under its first fault."
    return Section("Plans", introduction=said, tables=tables, figures=[figure])


def _ending(details: Mapping[str, Any], metrics: Mapping[str, float]) -> str:
    if failure := details.get("failure"):
        return str(failure["type"]).replace("_", " ")
    if "steps" not in details:
        return _UNREAD
    return _SUCCEEDED if "plan_success" in metrics else _UNTESTED


def regression_section(found: Regressions) -> Section:
    notes, tables = Notes(), []
    header = ["Aspect", "Coefficient", "Tasks", "Published (GPT-4V on MFE-ETP)"]
    for fit in found.variants:
        rows = [
            [aspect, notes.cell(x, signed=True), count(x.n), number(PUBLISHED[aspect], signed=True)]
            for aspect, x in fit.coefficients.items()
        ]
        tables += table(f"{fit.variant}: {count(fit.tasks, 'task')}", header, rows, notes)
    said = (
        "The change in a task's planning success as its score on an aspect goes from 0 to 1. "
        "Brackets hold 95% intervals."
    )
    return Section("Regression", introduction=said, tables=tables)
