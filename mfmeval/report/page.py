"""Builds the sections that apply to a run, and writes them as one page."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape

import pandas as pd

from mfmeval.analysis.compare import compare
from mfmeval.analysis.contrasts import Comparison
from mfmeval.analysis.summary import Summary, summarize
from mfmeval.auditing.audit import audit_ratings
from mfmeval.auditing.ratings_run import read_run_ratings
from mfmeval.core.display import Section, Table
from mfmeval.core.errors import InputError
from mfmeval.core.metric import Metric
from mfmeval.core.results import INCOMPLETE
from mfmeval.files.lock import is_locked
from mfmeval.report import figures, scores
from mfmeval.report.audit import audit_section, main_judges
from mfmeval.report.comparison import comparison_section, while_running
from mfmeval.report.failures import Failure, sample_failures
from mfmeval.report.kinds import kind_sections
from mfmeval.report.layout import templates
from mfmeval.report.sections import name_labels, relabelled, table
from mfmeval.store import progress
from mfmeval.store.run_store import RunStore, now
from mfmeval.text.numbers import Notes, count, listed, shorten

MAX_TABLE_BYTES = 4_000_000
"""Of a page's tables together. All else has a bound of its own, which keeps it under 10 MB."""
ERRORS_LISTED = 10

_MARKUP_BYTES = 60
_FRAME_BYTES = 3000
"""For a table's title and notes."""
_CELL_WIDTH, _HEADING_WIDTH = 300, 60


@dataclass(frozen=True, slots=True)
class Report:
    summary: Summary
    answers: Sequence[tuple[str, str]]
    """What a page opens with: questions, each with its answer."""
    warnings: Sequence[str]
    sections: Mapping[str, Section]
    """By the name of their anchor and of their plots' files."""
    wrong: int
    """The rows with less than full marks."""
    failures: Sequence[Failure]
    written: str

    @property
    def labels(self) -> list[str]:
        return list(scores.labels_of(self.summary).values())

    @property
    def size(self) -> str:
        return scores.size_of(self.summary)


def build_report(
    store: RunStore,
    rows: pd.DataFrame | None = None,
    summary: Summary | None = None,
    metric: Metric | None = None,
) -> Report:
    """`rows` and `summary` are of the whole run, for a caller that has them already.

    `metric` is the primary one, if that is an object which the run does not hold.
    """
    running = is_locked(store.path)
    rows = store.results() if rows is None else rows
    summary, notes = summary or summarize(store, rows, metric=metric), Notes()
    compared, comparison = _comparison(summary, metric, running)
    summary = scores.as_compared(summary, compared.rankings[0]) if compared else summary
    found = {
        "leaderboard": _leaderboard(summary, notes),
        "comparison": comparison,
        "tags": _if_any("By tag", scores.by_tag(summary, notes)),
        "judges": _judges(store),
    }
    if found["judges"] and (board := found["leaderboard"]):
        automatic = "These are the automatic scores. Judges has them corrected by the human labels."
        automatic += " The order is that of Comparison." * bool(compared)
        found["leaderboard"] = replace(board, sentences=[automatic])
    for section in kind_sections(store, rows, summary):
        name = slug(section.title)
        is_free = name and name not in (*found, "errors", "failures")
        found[name if is_free else f"{name}-{len(found)}"] = section
    found["errors"] = _if_any("Rows with no score", _errors(store, rows))
    wrong = rows[rows["score"] < 1]
    return Report(
        summary=summary,
        answers=[
            (f"So far: {x.lower()}" if running else x, y) for x, y in _answers(summary, compared)
        ],
        warnings=list(scores.warnings(summary, running=running)),
        sections={name: section for name, section in found.items() if section},
        wrong=len(wrong),
        failures=sample_failures(store, wrong, scores.labels_of(summary)),
        written=now(),
    )


def _answers(summary: Summary, compared: Comparison | None) -> Iterator[tuple[str, str]]:
    if compared:
        yield "Which is best?", compared.verdict
    elif len(summary.variants) == 1:
        yield "How good is it?", scores.sentence(summary.variants[0])


def slug(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower(), flags=re.ASCII)[:120].strip("-")


def _if_any(title: str, tables: Sequence[Table]) -> Section | None:
    return Section(title, tables=tables) if tables else None


def _leaderboard(summary: Summary, notes: Notes) -> Section | None:
    if not summary.variants:
        return None
    tables = scores.leaderboard(summary, notes, in_full=True)
    return Section("Leaderboard", tables=tables, figures=list(figures.of_scores(summary)))


def _comparison(
    summary: Summary, metric: Metric | None, running: bool
) -> tuple[Comparison | None, Section | None]:
    if len(summary.variants) < 2:
        return None, None
    try:
        found = compare(summary.run, metric=metric or summary.metric, pairs=False)
    except InputError as error:
        return None, Section("Comparison", sentences=[f"No comparison is possible: {error}"])
    found = while_running(found) if running else found
    drawn = list(figures.of_comparison(found, summary.section))
    unsaid = tuple(note for note in found.notes if note not in summary.notes)
    section = comparison_section(replace(found, notes=unsaid))
    *others, verdict = section.sentences
    if len(found.sides) > 2:  # the pairs' verdict names no leader
        found = replace(found, verdict=found.rankings[0].verdict)
        found = while_running(found) if running else found
    return found, replace(section, sentences=[verdict, *others], figures=drawn)


def _judges(store: RunStore) -> Section | None:
    if not store.has_labels() or not len((ratings := read_run_ratings(store)).value):
        return None
    found = audit_ratings(store.path.name, replace(ratings, slices={}))
    section = audit_section(found, in_full=True)
    main = main_judges(found)
    drawn = [figure for judge in main for figure in figures.of_judge(found, judge)]
    raters = f"The ratings come from {count(len(found.humans.raters), 'rater')}."
    if 0 < len(main) < len(found.judges):
        raters += f" The plots show only {listed([one.name for one in main])}."
    return replace(section, sentences=[raters, *section.sentences, *found.warnings], figures=drawn)


def _errors(store: RunStore, rows: pd.DataFrame) -> list[Table]:
    ids = rows["result_id"][rows["status"].isin(INCOMPLETE) & ~progress.waiting(store, rows)]
    if ids.empty:
        return []
    failed = store.results(result_ids=ids, columns=["case_id", "status", "error"])
    reasons = failed.groupby(["status", "error"], sort=False)["case_id"].agg(["first", "size"])
    commonest = reasons.nlargest(ERRORS_LISTED, "size").reset_index().to_numpy()
    cells = [[status, count(size), first, error] for status, error, first, size in commonest]
    return table("Commonest reasons", ["Status", "Rows", "Such as", "Reason"], cells)


def to_html(report: Report) -> str:
    return templates().get_template("report.html.jinja").render(report=for_page(report))


def for_page(report: Report) -> Report:
    """The report with labels for all names, and its tables cut to a page's size."""
    names = scores.labels_of(report.summary)
    sections = {
        key: replace(own, sentences=relabelled(own.sentences, names))
        for key, own in report.sections.items()
    }
    if board := sections.get("leaderboard"):
        first, *others = board.tables
        first = replace(first, rows=[[names[name], *cells] for name, *cells in first.rows])
        tables = [first, *others, *scores.names_table(names)]
        sections["leaderboard"] = replace(board, tables=tables)
    sections, is_cut = fitted_to_page(sections)
    cut = (
        "Tables are cut short in this page. `mfmeval export RUN --format markdown` has them whole."
    )
    models = name_labels(variant.model for variant in report.summary.variants)
    return replace(
        report,
        answers=[(asked, relabelled([answer], names)[0]) for asked, answer in report.answers],
        warnings=relabelled([*report.warnings, *[cut] * is_cut], models | names),
        sections=sections,
    )


def fitted_to_page(sections: Mapping[str, Section]) -> tuple[dict[str, Section], bool]:
    """The sections with their tables cut to a page's size, and whether that took anything away."""
    room = MAX_TABLE_BYTES

    def fitted(whole: Table) -> Iterator[Table]:
        nonlocal room
        kept, room = [], room - _FRAME_BYTES
        headings = [shorten(x, _HEADING_WIDTH) for x in whole.header]  # each cell repeats its own
        for row in (whole.header, *whole.rows):
            cells = [x if len(x) <= _CELL_WIDTH else shorten(x, _CELL_WIDTH) for x in row]
            room -= sum(
                _MARKUP_BYTES + len(escape(x).encode(errors="replace")) for x in cells + headings
            )
            if room < 0:
                break
            kept.append(cells)
        if kept:
            yield replace(whole, header=kept[0], rows=kept[1:])

    kept = {
        name: replace(section, tables=[cut for whole in section.tables for cut in fitted(whole)])
        for name, section in sections.items()
    }
    return kept, room < 0
