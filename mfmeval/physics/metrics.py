"""Metrics of violation detection (VD) and identification (VI).

A clip with a failure is the positive class, and a higher score speaks for a failure. Verdicts
are the method's own: no threshold is fitted here. A clip with no answer counts as wrong and as
not flagged; it has no score, so AUC and the correlations leave it out.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mfmeval.core.metric import Estimate, Floats, Metric, MonotoneMetric, Rows, Weighted
from mfmeval.physics.taxonomy import categories_in, load_taxonomy
from mfmeval.stats import scores

SCORE = "violation_score"
LABEL = "violation_label"
CATEGORY_SCORE = "violation_score:"
"""With a category's id, a key of a row's `metrics`, as the two above are."""

Mask: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Decisions:
    """Yes-or-no decisions: one a clip for VD, and one for each clip and category for VI."""

    row: NDArray[np.intp]
    truth: Floats
    flagged: Floats
    score: Floats


def _detections(rows: Rows) -> Decisions:
    truth, flagged = (
        _where(own, bool).astype(float) for own in (rows["expected"], _verdicts(rows))
    )
    return Decisions(np.arange(len(rows)), truth, flagged, _stored_values(rows, SCORE))


def _verdicts(rows: Rows) -> NDArray[Any]:
    """Each reply's answer, or what a judge's grade of the reply shows it to be."""
    answers = rows["answer"].to_numpy(object, copy=True)
    grades = np.asarray(rows.get("judge_score", ()), dtype=float)
    for index in np.flatnonzero(np.isfinite(grades)).tolist():
        gold, is_right = rows["expected"].iat[index], bool(grades[index] >= 0.5)
        if gold is not None and (is_right or answers[index] is not None):
            answers[index] = bool(gold) == is_right
    return answers


def _identifications(rows: Rows, only: str | None = None) -> Decisions:
    asked = {key for own in rows["metrics"] for key in own if key.startswith(CATEGORY_SCORE)}
    known = {key.removeprefix(CATEGORY_SCORE) for key in asked}
    names = [only] if only else sorted(known.union(*map(categories_in, rows["expected"])))

    def marks(side: str) -> Floats:
        named = list(map(categories_in, rows[side]))
        return np.array([name in own for name in names for own in named], dtype=float)

    score = np.array([_stored_values(rows, CATEGORY_SCORE + name) for name in names]).ravel()
    row = np.tile(np.arange(len(rows)), len(names))
    return Decisions(row, marks("expected"), marks("answer"), score)


def _where(column: Any, holds: Callable[[Any], Any]) -> Mask:
    return np.fromiter(map(holds, column.tolist()), bool, len(column))


def _stored_values(rows: Rows, key: str) -> Floats:
    return np.array([own.get(key, np.nan) for own in rows["metrics"]], dtype=float)


def _labelled(rows: Rows) -> Mask:
    return _where(rows["expected"], lambda gold: gold is not None)


def _answered(rows: Rows) -> Mask:
    return _where(rows["answer"], lambda answer: answer is not None)


def _identified(rows: Rows, only: str | None = None) -> Mask:
    """The clips whose categories are known, if the suite has any and the method was asked."""
    present = {name for gold in rows["expected"].tolist() for name in categories_in(gold)}
    keys = (key for own in rows["metrics"] for key in own)
    if (only in present if only else present) and any(k.startswith(CATEGORY_SCORE) for k in keys):
        return _where(rows["expected"], lambda gold: gold is not None and gold is not True)
    return np.zeros(len(rows), dtype=bool)


def _by_failure_count(metric: Metric, several: bool) -> Metric:
    """A metric on the normal clips with those of one failure, or with those of several."""
    name, whole = "multiple" if several else "single", metric.applies
    assert whole is not None

    def applies(rows: Rows) -> Mask:
        counts = np.array([len(categories_in(gold)) for gold in rows["expected"]], dtype=int)
        faulty = counts > 1 if several else counts == 1
        normal = _where(rows["expected"], lambda gold: gold is False)
        return whole(rows) & (faulty | normal) & faulty.any()

    description = f"{metric.description}, with {name} failures only"
    return replace(metric, name=f"{metric.name}:{name}", description=description, applies=applies)


def _fill_detections(rows: Rows, unknown: Mask, right: bool) -> Rows:
    """The unknown clips get the right or the wrong verdict, and a score beyond all others."""
    beyond = 2 * float(np.nanmax(np.abs(_stored_values(rows, SCORE)), initial=1))
    answers, figures = rows["answer"].to_numpy(object, copy=True), rows["metrics"].tolist()
    for index, faulty in zip(np.flatnonzero(unknown), rows["expected"][unknown], strict=True):
        answers[index] = flagged = bool(faulty) == right
        figures[index] = {SCORE: beyond if flagged else -beyond}
    return rows.assign(answer=answers, metrics=figures)


def _with_bounds(metric: Metric) -> Metric:
    own = {field.name: getattr(metric, field.name) for field in fields(Metric)}
    return MonotoneMetric(**own, fill=_fill_detections)


def _inverted(found: Estimate) -> str | None:
    """Warns of an AUC under 0.5. With no interval (all resamples agree), ten clips are enough."""
    reach = found.value if found.high is None and found.n >= 10 else found.high
    if reach is None or reach >= 0.5:
        return None
    return (
        "its AUC is clearly under 0.5, so it ranks normal clips above faulty ones. Check the "
        "direction of its scores, and whether it follows something else, such as a clip's source."
    )


def _binary(
    name: str, decide: Callable[[Rows], Decisions], applies: Callable[[Rows], Mask], of: str
) -> Iterator[Metric]:
    """Precision, recall, F1, AUC and the two correlations of some decisions."""

    def weighted(statistic: Callable[..., Weighted], side: str, rows: Rows) -> Weighted:
        made = decide(rows)
        value = statistic(made.truth, getattr(made, side))
        return lambda weights: value(weights[made.row])

    def flagging_all(statistic: Callable[..., Weighted], rows: Rows) -> float:
        truth = decide(rows.drop_duplicates("case_id")).truth
        return statistic(truth, np.ones_like(truth))(np.ones_like(truth))

    for statistic in (scores.precision, scores.recall, scores.f1):
        yield Metric(
            name=name.format(statistic.__name__),
            description=f"{statistic.__name__.replace('f1', 'F1')} of {of}",
            weighted=partial(weighted, statistic, "flagged"),
            applies=applies,
            constant=partial(flagging_all, statistic),
        )
    for short, title, statistic in (
        ("auc", "ROC AUC", scores.roc_auc),
        ("pearson", "Pearson correlation", scores.pearson),
        ("spearman", "Spearman correlation", scores.spearman),
    ):
        is_auc = short == "auc"
        yield Metric(
            name=name.format(short),
            description=f"{title} of {of}, on the answered clips",
            weighted=partial(weighted, statistic, "score"),
            applies=lambda rows: applies(rows) & _answered(rows),
            bounds=(0.0 if is_auc else -1.0, 1.0),
            chance=_half if is_auc else lambda rows: 0.0,
            constant=_half if is_auc else None,
        )


def _half(rows: Rows) -> float:
    return 0.5


def _accuracy(
    name: str, of: str, answers: Callable[[Rows], Any], form: Callable[[Any], Any], **rest: Any
) -> Metric:
    """The share of clips whose answer is the gold one, when both are put in a form."""

    def values(rows: Rows) -> Floats:
        sides = zip(answers(rows), rows["expected"], strict=True)
        return np.array([a is not None and form(a) == form(g) for a, g in sides], dtype=float)

    def constant(rows: Rows) -> float:
        counts = Counter(map(form, rows.drop_duplicates("case_id")["expected"]))
        return max(counts.values()) / counts.total()

    return Metric(name=name, description=of, values=values, constant=constant, **rest)


def _count(name: str, truth: bool, flagged: bool) -> Metric:
    def weighted(rows: Rows) -> Weighted:
        made = _detections(rows)
        cell = (made.truth == truth) & (made.flagged == flagged)
        return lambda weights: float(weights @ cell)

    return Metric(
        name=f"vd_{name}",
        description=f"{'faulty' if truth else 'normal'} clips {'flagged' if flagged else 'passed'}",
        higher_is_better=truth == flagged,
        weighted=weighted,
        applies=lambda rows: _labelled(rows) & _where(_verdicts(rows), lambda v: v is not None),
        bounds=(0.0, None),
    )


def _paired(rows: Rows) -> Floats:
    """For each faulty clip, the share of its matched normal clips that score below it."""
    made, normal = _detections(rows), defaultdict(list)
    pairs = [(r.get("pair"), n) for r, n in zip(rows["reference"], rows["repeat"], strict=True)]
    for pair, truth, score in zip(pairs, made.truth, made.score, strict=True):
        if pair[0] is not None and not truth:
            normal[pair].append(score)
    values = np.full(len(rows), np.nan)
    for index in np.flatnonzero(made.truth):
        if others := normal.get(pairs[index]):
            signs = np.sign(made.score[index] - np.array(others))
            values[index] = np.nan_to_num((signs + 1) / 2).mean()
    return values


def has_probability(rows: Rows) -> Mask:
    """The labelled clips with a score, unless some score lies outside 0 to 1."""
    given = _stored_values(rows, SCORE)
    return np.asarray(_labelled(rows) & np.isfinite(given) & ~((given < 0) | (given > 1)).any())


def _metrics() -> Iterator[Metric]:
    accuracy = _accuracy(
        "vd_accuracy", "right verdicts", _verdicts, bool, applies=_labelled, chance=_half
    )
    yield _with_bounds(accuracy)
    detection = {m.name: m for m in _binary("vd_{}", _detections, _labelled, "detection")}
    # A share of the faulty clips alone, whose interval then holds near 0 and 1 too.
    detection["vd_recall"] = Metric(
        name="vd_recall",
        description="faulty clips that are flagged",
        values=lambda rows: _detections(rows).flagged,
        applies=lambda rows: _where(rows["expected"], bool),
        constant=lambda rows: 1.0,
    )
    for name in ("vd_precision", "vd_recall", "vd_f1", "vd_auc"):
        detection[name] = _with_bounds(detection[name])
    yield from (detection | {"vd_auc": replace(detection["vd_auc"], warning=_inverted)}).values()
    yield Metric(
        name="vd_paired_accuracy",
        description="matched pairs in which the faulty clip scores higher; a tie counts half",
        values=_paired,
        applies=_labelled,
        columns=("reference",),
        chance=_half,
        constant=_half,
    )
    yield Metric(
        name="vd_brier",
        description="Brier score: the mean squared gap between the violation score and the label",
        higher_is_better=False,
        values=lambda rows: (_stored_values(rows, SCORE) - _detections(rows).truth) ** 2,
        applies=has_probability,
        constant=lambda rows: float(_detections(rows.drop_duplicates("case_id")).truth.var()),
    )
    yield from (_count("tp", True, True), _count("fp", False, True))
    yield from (_count("tn", False, False), _count("fn", True, False))
    exact = "exactly the right categories"
    yield _accuracy("vi_accuracy", exact, itemgetter("answer"), json.dumps, applies=_identified)
    naming = {m.name: m for m in _binary("vi_{}", _identifications, _identified, "identification")}
    yield from naming.values()
    for metric in (detection["vd_recall"], detection["vd_auc"], naming["vi_f1"]):
        yield from (_by_failure_count(metric, several) for several in (False, True))
    for category in load_taxonomy().ids:
        decide = partial(_identifications, only=category)
        applies = partial(_identified, only=category)
        own = _binary(f"vi_{{}}:{category}", decide, applies, f"identifying {category}")
        yield next(metric for metric in own if metric.name.startswith("vi_f1"))
    yield Metric(
        name="physical_score",
        description="how physical the method finds the clips: 1 less their mean violation score",
        values=lambda rows: 1 - _stored_values(rows, SCORE),
        # VideoScore's regression may stray a little past its scale.
        applies=lambda rows: np.full(
            len(rows), not any(abs(_stored_values(rows, SCORE) - 0.5) > 1)
        ),
        bounds=(None, None),
    )


METRICS = tuple(_metrics())
