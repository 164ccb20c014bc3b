"""The answer of a study: its runs side by side, for the terminal and as one page."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from mfmeval.analysis import factors
from mfmeval.analysis.compare import Query, compare_variants
from mfmeval.analysis.contrasts import Comparison, Ranking
from mfmeval.analysis.ranking_verdict import called
from mfmeval.analysis.variants import read_variants
from mfmeval.core.display import Section, Table
from mfmeval.core.errors import InputError
from mfmeval.core.results import INCOMPLETE
from mfmeval.files.lock import is_locked
from mfmeval.report import figures, rankings
from mfmeval.report.comparison import ranked_section, while_running
from mfmeval.report.export import REPORT_FILE, write_page
from mfmeval.report.layout import templates
from mfmeval.report.page import fitted_to_page, slug
from mfmeval.report.scores import incomplete, names_table
from mfmeval.report.sections import name_labels, relabelled
from mfmeval.store.run_store import FILE_NAME, now, open_run
from mfmeval.text.numbers import Notes, count, listed

TITLE = "Study"
ROWS_ON_SCREEN = 15
"""For the factors' values and the variants together."""
FEWEST_VARIANTS = 5


@dataclass(frozen=True)
class _Answer:
    variants: Comparison
    by_factor: Sequence[Comparison]
    warnings: Sequence[str]

    @property
    def size(self) -> str:
        suites = {side.suite for side in self.variants.sides}
        variants = self.variants.rankings[0].places
        return f"{count(len(variants), 'variant')} on {count(len(suites), 'suite')}."

    @property
    def labels(self) -> dict[str, str]:
        return {place.name: place.label for place in self.variants.rankings[0].places}

    @property
    def verdicts(self) -> list[tuple[str, str]]:
        """Each question with its answer."""
        asked = [(f"Which {one.factor}?", one.verdict) for one in self.by_factor]
        return [*asked, ("Which variant?", self.variants.verdict)]

    def factor_tables(self, notes: Notes) -> list[Table]:
        every = [ranking for one in self.by_factor for ranking in one.rankings]
        alike: dict[tuple[str, ...], list[Ranking]] = {}
        for ranking in every:
            alike.setdefault(tuple(ranking.metrics), []).append(ranking)
        title = "Each factor, pooled over the others"
        return [
            table
            for own in alike.values()
            for table in rankings.factors_table(own, rankings.titled(title, own[0], every), notes)
        ]

    def suite_tables(self, notes: Notes, rows: int) -> list[Table]:
        every = self.variants.rankings
        titles = [rankings.titled("Variants", one, every) for one in every]
        each = zip(every, titles, strict=True)
        return [x for one in each for x in rankings.suite_table(*one, notes, rows_kept=rows)]


def study_sections(runs: Sequence[Path]) -> list[Section]:
    """What a study ends with in the terminal. It fits one screen, and the report has the rest."""
    try:
        answer, notes = _answer(runs), Notes()
    except InputError as error:
        return [Section(TITLE, sentences=[f"No comparison is possible: {error}"])]
    pooled, names = answer.factor_tables(notes), rankings.names_note(answer.variants)
    rows = max(ROWS_ON_SCREEN - sum(len(table.rows) for table in pooled), FEWEST_VARIANTS)
    return [
        Section(
            TITLE,
            introduction=" ".join(filter(None, [answer.size, rankings.INTERVALS, names])),
            tables=[*answer.suite_tables(notes, rows), *pooled],
            sentences=[
                *answer.warnings,
                *(rankings.scope(one.rankings) for one in answer.by_factor[:1]),
                *map(" ".join, answer.verdicts),
            ],
        )
    ]


@dataclass(frozen=True, slots=True)
class StudyReport:
    name: str
    size: str
    answers: Sequence[tuple[str, str]]
    warnings: Sequence[str]
    sections: Mapping[str, Section]
    labels: Collection[str]
    """Of the variants and of the factors' values."""
    written: str


def build_study_report(folder: Path, runs: Sequence[Path]) -> StudyReport:
    name = folder.resolve().name
    try:
        answer = _answer(runs)
    except InputError as error:
        return StudyReport(name, "", [], [f"No comparison is possible: {error}"], {}, (), now())
    sections, is_cut = fitted_to_page({slug(one.title): one for one in _page_sections(answer)})
    cut = "Tables are cut short in this page. `mfmeval compare` has them whole."
    models = name_labels(side.model for side in answer.variants.sides)
    warnings = relabelled([*answer.warnings, *[cut] * is_cut], models | answer.labels)
    every = (one for found in (answer.variants, *answer.by_factor) for one in found.rankings)
    labels = {called(one.factor, place.label) for one in every for place in one.places}
    return StudyReport(name, answer.size, answer.verdicts, warnings, sections, labels, now())


def write_study_report(folder: Path, runs: Sequence[Path]) -> Path:
    """Write one page for all of these runs into the folder. It links to each run's own report."""
    pages = {run.name: Path(os.path.relpath(run / REPORT_FILE, folder)) for run in runs}
    links = [
        (name, "./" + quote(os.fsencode(page.as_posix())))
        for name, page in pages.items()
        if (folder / page).is_file()
    ]
    template = templates().get_template("study.html.jinja")
    html = template.render(report=build_study_report(folder, runs), links=links)
    write_page(html, folder / REPORT_FILE)
    return folder / REPORT_FILE


def _page_sections(answer: _Answer) -> Iterator[Section]:
    notes, variants = Notes(), answer.variants
    if tables := answer.factor_tables(notes):
        first = answer.by_factor[0].rankings
        yield Section(
            "Factors",
            introduction=f"{rankings.scope(first)} {rankings.INTERVALS}",
            tables=tables,
            figures=list(figures.of_ranking(first[0], first)),
        )
    drawn = [figures.of_averages(one, variants.rankings) for one in variants.rankings]
    ranked = ranked_section(variants)
    tables = [*ranked.tables, *names_table(answer.labels)]
    yield replace(ranked, title="Variants", sentences=(), tables=tables, figures=drawn)
    for one in answer.by_factor:
        drawn = list(figures.of_comparison(one, None))
        yield replace(ranked_section(one), sentences=[one.verdict], figures=drawn)


def _has_rows(run: Path) -> bool:
    with open_run(run) as store:
        return store.size() > 0


def _answer(runs: Sequence[Path]) -> _Answer:
    running = any(map(is_locked, runs))
    held = [run for run in runs if (run / FILE_NAME).is_file() and _has_rows(run)]
    sides = read_variants(held, in_folder=True)
    variants, by_factor, left_out = compare_variants(sides), [], []
    varying = factors.varying([side.parts for side in sides])
    for factor in varying if len(varying) > 1 else ():  # a lone factor's values are the variants
        try:
            by_factor.append(compare_variants(sides, Query(factor=factor)))
        except InputError as error:
            left_out.append(f"The effect of {factor} is not shown: {error}")
    notes = dict.fromkeys(note for one in (variants, *by_factor) for note in one.notes)
    warnings = [*rankings.warnings(variants), *notes, *left_out]
    if empty := [run.name for run in runs if run not in held]:
        warnings.append(f"Warning: every average leaves out {listed(empty)}, with no results yet.")
    if running or any(side.statuses[status] for side in variants.sides for status in INCOMPLETE):
        warnings.append(incomplete("study", variants.sides, running=running))
    if running:
        variants, *by_factor = map(while_running, (variants, *by_factor))
    return _Answer(variants, by_factor, warnings)
