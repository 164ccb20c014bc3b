"""The tables of a run's summary, and the warnings that go with them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace

from mfmeval.analysis.contrasts import FEW, Place, Ranking, Standing
from mfmeval.analysis.metrics import natural_order
from mfmeval.analysis.missing import with_note
from mfmeval.analysis.ranking import FEWER_CASES
from mfmeval.analysis.summary import Figure, Summary, Usage, VariantSummary
from mfmeval.analysis.verdict import sentence_of
from mfmeval.core.display import Section, Table
from mfmeval.core.metric import Estimate
from mfmeval.core.results import FORMAT_FAILURES, INCOMPLETE, WAITING, Status
from mfmeval.report.sections import INTERVALS, metric_title, short_names, table, with_variants_down
from mfmeval.stats.intervals import Bounds
from mfmeval.text.numbers import MISSING, Notes, count, dollars, listed, number

PUBLISHED = "Published"
PUBLISHED_IN_BRIEF = 12
MAX_SYSTEMS_ACROSS = 6
BOUNDS_COLUMN = "Bounds"
BASELINE_COLUMNS = (BOUNDS_COLUMN, "n", "Chance", "Best constant")
USAGE_COLUMNS = ("Tokens in", "Tokens out", "Cost")

_ByTag = dict[tuple[str, str], dict[str, dict[str, Estimate]]]
"""By tag and metric, then by the tag's value, then by variant."""


def overview(summary: Summary) -> Section:
    """What a run ends with in the terminal: the report's first tables and its warnings."""
    notes = Notes()
    scores = leaderboard(summary, notes, in_full=False) if summary.variants else []
    return Section(
        summary.suite,
        introduction=f"{summary.suite}: {size_of(summary)}",
        tables=[*scores, *by_tag(summary, notes)],
        sentences=list(warnings(summary)),
    )


def size_of(summary: Summary) -> str:
    return f"{count(summary.cases, 'case')} in {count(summary.groups, 'group')}. {INTERVALS}"


@dataclass(frozen=True, slots=True, kw_only=True)
class _Compared(Summary):
    """Its variants are in the order of a comparison."""


def as_compared(summary: Summary, found: Ranking) -> Summary:
    """With the order that paired tests give, and their mark on a figure from fewer cases."""
    own = {variant.variant: variant for variant in summary.variants}

    def marked(place: Place) -> VariantSummary:
        variant = own.pop(place.name)
        if place.estimate and FEWER_CASES in (place.estimate.note or ""):
            return replace(variant, primary=with_note(variant.primary, FEWER_CASES))
        return variant

    variants = [marked(place) for place in found.places if place.name in own]
    same = _Compared(**{one.name: getattr(summary, one.name) for one in fields(summary)})
    return replace(same, variants=(*variants, *own.values()))


def ranking(summary: Summary) -> list[VariantSummary]:
    """Best first. Every table has this order, and every chart takes its colours in it.

    Rows with no score count against their variant here, so that losing rows gains no place.
    Variants that a race dropped come after the others.
    """

    def rank(variant: VariantSummary) -> tuple[bool, bool, float]:
        figure = variant.primary
        value = figure.value if figure.worst is None else figure.worst
        return value is None, variant.partial, (value or 0) * (-1 if figure.higher_is_better else 1)

    if isinstance(summary, _Compared):
        return list(summary.variants)
    return sorted(summary.variants, key=rank)


def leaderboard(summary: Summary, notes: Notes, *, in_full: bool) -> list[Table]:
    ranked = ranking(summary)
    header = ["Variant", title_of(ranked[0].primary), *BASELINE_COLUMNS]
    rows = [[v.variant, *against_baselines(v.primary, notes)] for v in ranked]
    return [
        *table("Leaderboard", header, rows, notes),
        *_replies(ranked, notes),
        *_other_metrics(ranked, notes),
        *_published(summary, in_full),
    ]


def sentence(variant: VariantSummary) -> str:
    """A variant's figure, with what it should be read against."""
    figure = variant.primary
    against = [count(figure.n, "case")]
    for name, value in (("chance", figure.chance), ("the best constant answer", figure.constant)):
        against += [f"{name} gets {number(value)}"] * (value is not None)
    cell, note = Notes().cell(figure, marked=False), figure.note and sentence_of(figure.note)
    return f"{title_of(figure)}: {cell} on {'; '.join(against)}. {note or ''}".strip()


def title_of(figure: Figure) -> str:
    return metric_title(figure.metric, figure.higher_is_better)


def against_baselines(figure: Figure, notes: Notes) -> list[str]:
    baselines = number(figure.chance), number(figure.constant)
    return [notes.cell(figure), bounds_cell(figure.bounds), count(figure.n), *baselines]


def bounds_cell(bounds: Bounds | None, *, signed: bool = False) -> str:
    """How far rows with no score could move a value."""
    if bounds is None:
        return MISSING
    low, high = (None if end is None else number(end, signed=signed) for end in bounds)
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else f"at most {high}" if high else "not known"


def usage_cells(usage: Usage) -> list[str]:
    return [count(usage.input_tokens), count(usage.output_tokens), dollars(usage.cost)]


def status_counts(statuses: Mapping[str, int], waiting: int) -> str:
    shown = {**statuses, Status.ERROR: statuses[Status.ERROR] - waiting, WAITING: waiting}
    return ", ".join(f"{n:,} {status}" for status, n in shown.items() if n) or MISSING


def labels_of(summary: Summary) -> dict[str, str]:
    """By the variants' names, best first."""
    return _names(ranking(summary))


def names_table(names: Mapping[str, str]) -> list[Table]:
    rows = [[label, name] for name, label in names.items() if label != name]
    return table("Full names", ["Label", "Variant"], rows, folded=True)


def _names(ranked: Sequence[VariantSummary]) -> dict[str, str]:
    return short_names((v.variant, v.model, v.prompt) for v in ranked)


def _replies(ranked: Sequence[VariantSummary], notes: Notes) -> list[Table]:
    names = _names(ranked)
    rows = [
        [
            names[v.variant],
            status_counts(v.statuses, v.waiting),
            notes.cell(v.answered if v.score.value is not None else None),
            *usage_cells(v.usage),
        ]
        for v in ranked
    ]
    header = ["Variant", "Replies", "Score when answered", *USAGE_COLUMNS]
    all_scored = all(sum(v.statuses.values()) == v.statuses[Status.SCORED] for v in ranked)
    return table("Replies", header, rows, notes, folded=all_scored or len(rows) > FEW)


def _other_metrics(ranked: Sequence[VariantSummary], notes: Notes) -> list[Table]:
    names = list(_names(ranked).values()) if len(ranked) > 1 else [MISSING]
    figures = [{v.score.metric: v.score, **v.metrics} for v in ranked]
    rows = [
        [title_of(own[metric]), name, *against_baselines(own[metric], notes)]
        for metric in figures[0]
        if metric != ranked[0].primary.metric
        and any(x[metric].value is not None or x[metric].bounds for x in figures)
        for name, own in zip(names, figures, strict=True)
    ]
    header = ["Metric", "Variant", "Value", *BASELINE_COLUMNS]
    return table("Other metrics", header, rows, notes, folded=True)


def _published(summary: Summary, in_full: bool) -> list[Table]:
    """A paper's table in its own shape if that fits, or else a list of its figures."""
    figures = list(summary.published)
    whole = [x for x in figures if x.section is None]
    cells = {(x.metric, x.system): number(x.value) for x in whole}
    metrics, systems = (list(dict.fromkeys(key[axis] for key in cells)) for axis in (0, 1))
    is_grid = len(metrics) > 1 and len(figures) == len(metrics) * len(systems) == len(cells)
    if is_grid and len(systems) <= MAX_SYSTEMS_ACROSS:
        rows = [[metric, *(cells[metric, system] for system in systems)] for metric in metrics]
        return table(PUBLISHED, ["Metric", *systems], rows, folded=True)
    if not in_full:
        primary = [x for x in whole if x.metric == summary.metric]
        figures = (primary or whole or figures)[:PUBLISHED_IN_BRIEF]
    rows = [[x.system, x.section or MISSING, x.metric, number(x.value)] for x in figures]
    hidden = len(summary.published) - len(rows)
    more = [f"The report has {count(hidden, 'more published figure')}."] if hidden else []
    header = ["System", "Section", "Metric", "Value"]
    return table(PUBLISHED, header, rows, more_notes=more, folded=True)


def slices(summary: Summary) -> _ByTag:
    found: _ByTag = defaultdict(lambda: defaultdict(dict))
    for v in summary.variants:
        for part in v.by_tag:
            found[part.tag, part.metric][part.value][v.variant] = part.estimate
    return {
        key: {value: parts[value] for value in sorted(parts, key=natural_order)}
        for key, parts in found.items()
        if any(x.value is not None for own in parts.values() for x in own.values())
    }


def by_tag(summary: Summary, notes: Notes) -> list[Table]:
    names, tables = labels_of(summary), list[Table]()
    for (tag, metric), parts in slices(summary).items():
        rows = []
        for value, own in parts.items():
            sizes = sorted(estimate.n for estimate in own.values())
            n = " to ".join(map(count, dict.fromkeys([sizes[0], sizes[-1]])))
            rows.append([value, n, *(notes.cell(own.get(variant)) for variant in names)])
        header = [tag, "n", *names.values()]
        tables += table(f"{metric} by {tag}", header, rows, notes, folded=bool(tables))
    return list(map(with_variants_down, tables))


def warnings(summary: Summary, *, running: bool = False) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    if running:
        yield incomplete("run", summary.variants, running=True)
    for v in summary.variants:
        own = dict.fromkeys(figure.warning for figure in (v.score, *v.metrics.values()))
        yield from (f"Warning for {v.variant}: {warning}" for warning in own if warning)
        if (unscored := v.statuses[Status.UNSCORED]) and v.score.value is not None:
            yield (
                f"Warning for {v.variant}: its score leaves out {unscored:,} of "
                f"{count(sum(v.statuses.values()), 'row')}, which are unscored. A --judge can "
                "grade them."
            )
        if v.outdated:
            yield f"{v.variant} leaves out {count(v.outdated, 'case')} edited since it answered."
        graders = [*v.judges, "exact match"] if v.exact_match else v.judges
        if len(graders) > 1 and not running:
            yield (
                f"Warning for {v.variant}: its rows were graded in different ways, by "
                f"{' and '.join(graders)}. Run all of its cases again with one judge."
            )
    if dropped := [v.variant for v in summary.variants if v.partial]:
        yield (
            f"A race dropped {listed(dropped)}. Such a score is partial: it rests on fewer cases, "
            "and having been dropped for it, tends to be too poor. The same command without --race "
            "completes the run."
        )
    yield from summary.notes
    if running:  # the rest is advice on what to run next
        return
    if summary.graded_differently:
        yield f"Warning: {summary.graded_differently}."
    if swaps := summary.unread_could_swap:
        unread = {
            v.variant: sum(v.statuses[status] for status in FORMAT_FAILURES)
            for v in summary.variants
        }
        first, second = swaps[0]
        more = f", as could {count(len(swaps) - 1, 'other pair')}" if len(swaps) > 1 else ""
        yield (
            f"Unread replies could change the ranking: {first} has {unread[first]:,} that are "
            f"unparsed or truncated and {second} has {unread[second]:,}, so the two could change "
            f"places{more}. Read some in `mfmeval view`. A --judge reads unparsed replies, and a "
            "higher max_tokens prevents truncated ones."
        )
    if len({v.primary.n for v in summary.variants}) > 1:
        yield "The variants differ in n. A comparison uses only the cases that they share."
    if undecided := sum(v.exact_match for v in summary.variants):
        yield (
            f"Scores are by exact match: the rules could not decide {undecided:,} of the replies, "
            "and no judge saw them. Add --judge MODEL to have them read."
        )
    if not summary.complete:
        yield incomplete("run", summary.variants, running=False)


def incomplete(what: str, variants: Sequence[VariantSummary | Standing], *, running: bool) -> str:
    """The warning for a run or a study with rows that have no score."""
    totals = {status.value: sum(v.statuses[status] for v in variants) for status in INCOMPLETE}
    left = status_counts(totals, sum(v.waiting for v in variants))
    if running and left == MISSING:
        return f"The {what} is in progress, so these scores may still change."
    if running:
        return (
            f"The {what} is in progress. These figures leave out the rows that had no score yet "
            f"({left}), and their bounds say how far those could move them."
        )
    return (
        f"The {what} is incomplete: some rows have no score ({left}). Each value leaves them out, "
        "and its bounds say how far they could move it. The same command tries them again, or "
        "reads them again if they come from a file."
    )
