"""The report's section on `violation` cases: curves, scores, and the paper's tables."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
import pandas as pd

from mfmeval.analysis.metrics import Cases
from mfmeval.core.display import Section, Table
from mfmeval.core.metric import Estimate, Floats
from mfmeval.physics.metrics import LABEL, SCORE, has_probability
from mfmeval.physics.published import STATISTICS, paper_results
from mfmeval.plots.charts import bin_of, curves, histogram
from mfmeval.plots.drawing import MAX_SERIES, Point, first_few
from mfmeval.report.sections import table
from mfmeval.text.numbers import Notes, number

_BINS = 10
_TASKS = {"vd": "Detection", "vi": "Identification"}


def physics_section(
    rows: Mapping[str, pd.DataFrame], estimates: Mapping[str, Mapping[str, Estimate]]
) -> Section | None:
    scored = ((name, own[[SCORE in x for x in own["metrics"]]]) for name, own in rows.items())
    spreads, lines, calibrations = [], {}, {}
    drawn, more = first_few(((name, own) for name, own in scored if len(own)), 2 * MAX_SERIES)
    if not drawn:
        return None
    for name, own in drawn:
        scores, labels = (
            np.array([x.get(key, np.nan) for x in own["metrics"]], float) for key in (SCORE, LABEL)
        )
        known = np.isfinite(labels)
        classes = {"normal": labels == 0, "with a failure": labels == 1, "unlabelled": ~known}
        series = {label: scores[kept] for label, kept in classes.items() if kept.any()}
        spreads.append(histogram(f"{name}: violation scores", "Violation score", series))
        if len(np.unique(labels[known])) == 2:
            auc = Notes().cell(estimates[name]["vd_auc"], marked=False)
            weights = Cases.of(own[known]).weights
            lines[f"{name}: AUC {auc}"] = roc(labels[known], scores[known], weights)
            if has_probability(own).any():
                brier = Notes().cell(estimates[name]["vd_brier"], marked=False)
                points = reliability(labels[known], scores[known], weights)
                calibrations[f"{name}: Brier {brier}"] = points
    charts = (
        ("ROC", ("Normal clips flagged", "Failures flagged"), lines),
        ("Reliability", ("Violation score", "Share with a failure"), calibrations),
    )
    figures = [
        curves(title, axes, dict(islice(own.items(), first, first + MAX_SERIES)), diagonal=True)
        for title, axes, own in charts
        for first in range(0, len(own), MAX_SERIES)
    ]
    said = "A higher score points to a failure. Replies with no verdict have none and are left out."
    tables = [one for task in _TASKS for one in _beside_the_paper(task, estimates)]
    return Section(
        "Physics", introduction=f"{said} {more}".strip(), tables=tables, figures=figures + spreads
    )


def _beside_the_paper(task: str, estimates: Mapping[str, Mapping[str, Estimate]]) -> list[Table]:
    names, notes = [f"{task}_{statistic}" for statistic in STATISTICS], Notes()
    rows = [
        [variant, "this run's", *(notes.cell(own.get(name, Estimate(None))) for name in names)]
        for variant, own in estimates.items()
        if own.get(names[0], Estimate(None)).value is not None
    ]
    if not rows:
        return []
    rows += [[method, "other", *map(number, own)] for method, own in paper_results()[task].items()]
    caveat = "The paper's figures are from its own gameplay clips, so they do not rank this run."
    if task == "vi":
        caveat += " It also counts identification in a way that it does not describe."
    title = f"{_TASKS[task]}, beside the PhysiXFails paper"
    return table(title, ["Method", "Clips", *names], rows, notes, more_notes=[caveat], folded=True)


def reliability(labels: Floats, scores: Floats, weights: Floats) -> list[Point]:
    """For each tenth of the scale: its clips' mean score, and the share that is faulty."""
    bins = bin_of(scores, _BINS)
    total, said, faulty = (np.bincount(bins, weights * x) for x in (1, scores, labels))
    return [(x / n, y / n) for n, x, y in zip(total, said, faulty, strict=True) if n]


def roc(labels: Floats, scores: Floats, weights: Floats) -> list[Point]:
    """A point for each distinct score, so that ties make a slope and not a step."""
    level = np.unique(-scores, return_inverse=True)[1]
    false, true = (np.cumsum(np.bincount(level, weights * (labels == side))) for side in (0, 1))
    return [(0, 0), *zip((false / false[-1]).tolist(), (true / true[-1]).tolist(), strict=True)]
