"""A comparison's tables as a paper prints them, in Markdown or LaTeX, and their numbers as CSV."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TextIO

from mfmeval.analysis.contrasts import Comparison, Place, Ranking
from mfmeval.analysis.metrics import columns
from mfmeval.analysis.ranking import FEWER_CASES
from mfmeval.analysis.ranking_verdict import UNCLEAR, WORSE
from mfmeval.analysis.summary import PARTIAL, Figure
from mfmeval.analysis.verdict import of_labels
from mfmeval.core.metric import Estimate
from mfmeval.files.cells import as_text_cell
from mfmeval.plots.drawing import printable
from mfmeval.report import markup, rankings
from mfmeval.report.sections import INTERVALS
from mfmeval.text.numbers import MISSING, Notes, listed, number, p_value

DAGGER, MINUS = "\N{DAGGER}", "\N{MINUS SIGN}"


class _Cell(NamedTuple):
    text: str
    small: str = ""
    """What follows the text, such as its interval."""
    bold: bool = False


@dataclass(frozen=True)
class _Table:
    name: str
    caption: str
    rows: Sequence[Sequence[_Cell]]
    """The header is the first."""


class _Column(NamedTuple):
    ranking: Ranking
    suite: str | None
    """None for the average."""

    @property
    def title(self) -> str:
        if self.suite is None:
            return rankings.score_title(self.ranking)
        return rankings.suite_title(self.ranking, self.suite)

    def place(self, name: str) -> Place | None:
        return next((place for place in self.ranking.places if place.name == name), None)

    def figure(self, place: Place) -> Figure | None:
        return place.estimate if self.suite is None else place.by_suite[self.suite]

    def standing(self, place: Place) -> str | None:
        """The verdict, in the column that was tested."""
        return place.standing if self.suite is None or len(self.ranking.metrics) == 1 else None

    def best(self) -> set[str]:
        """A partial score cannot be the best. There is none among scores that were given
        unalike, or if the highest is on fewer cases or loses its paired test."""
        found = self.ranking
        unlike = self.suite in found.graded_differently if self.suite else found.graded_differently
        values = {
            place.name: round(figure.worst * (1 if found.higher_is_better else -1), 12)
            for place in found.places
            if (figure := self.figure(place)) and figure.worst is not None
            if PARTIAL not in (figure.note or "")
        }
        if any(place.corrected for place in found.places):  # the automatic scores settle nothing
            return set()
        if unlike or not found.direction_known or len(found.places) < 2:
            return set()
        highest = max(values.values(), default=0)
        top = [place for place in found.places if values.get(place.name) == highest]
        notes = (figure.note or "" for figure in map(self.figure, top) if figure)
        if any(FEWER_CASES in note for note in notes) or WORSE in map(self.standing, top):
            return set()
        return {place.name for place in top}


def _columns(found: Comparison) -> list[_Column]:
    return [
        _Column(one, suite)
        for one in found.rankings
        for suite in (*one.metrics, *[None] * (len(one.metrics) > 1))
    ]


def _entrants(found: Comparison) -> dict[str, str]:
    """Their labels by name, in the order of the first ranking."""
    places = [(one, place) for one in found.rankings for place in one.places]
    partial = {place.name for _, place in places if place.partial}
    return {
        x.name: rankings.label_of(one, replace(x, partial=x.name in partial)) for one, x in places
    }


def _cell(found: Estimate | None, notes: Notes, *, percent: bool, signed: bool = False) -> _Cell:
    def text(x: float) -> str:
        return f"{100 * x:{'+' if signed else ''}z.1f}" if percent else number(x, signed=signed)

    if found is None:
        return _Cell(MISSING)
    ends = [text(end) for end in (found.low, found.high) if end is not None]
    small = f" [{', '.join(ends)}]" * (len(ends) == 2) + notes.mark(found.note)
    return _Cell("undefined" if found.value is None else text(found.value), small)


def _scores(found: Comparison) -> _Table:
    notes, shown, factor = Notes(), _columns(found), found.rankings[0].factor
    header = [factor.capitalize(), *(x.title + " (%)" * x.ranking.is_share for x in shown)]
    labelled = [one for one in found.rankings if any(place.corrected for place in one.places)]
    header += [
        rankings.titled(f"{rankings.CORRECTED} (%)", one, found.rankings) for one in labelled
    ]
    rows, best = [list(map(_Cell, header))], [column.best() for column in shown]
    for name, label in _entrants(found).items():
        rows.append([_Cell(label)])
        for column, bold in zip(shown, best, strict=True):
            place = column.place(name)
            cell = _cell(
                column.figure(place) if place else None, notes, percent=column.ranking.is_share
            )
            dagger = DAGGER * bool(place and column.standing(place) == UNCLEAR)
            rows[-1].append(_Cell(cell.text + dagger, cell.small, name in bold))
        for one in labelled:
            place = _Column(one, None).place(name)
            rows[-1].append(_cell(place.corrected if place else None, notes, percent=True))
    suites = [suite for one in found.rankings for suite in one.metrics]
    texts = {cell.text for row in rows for cell in row}
    tests = [x.against for one in found.rankings for x in one.places if x.against]
    reference = f"the baseline, {found.baseline}" if found.baseline else "the leader"
    caption = [
        f"Scores by {factor} on {listed(suites)}. {INTERVALS} {rankings.names_note(found)}".strip(),
        *["The best value in a column is bold, which is no test."] * any(best),
        *[f"{DAGGER} marks what a paired test cannot tell from {reference}, at the 5% level."]
        * any(text.endswith(DAGGER) for text in texts),
        *["Suites weigh equally in an average, and only that is tested."]
        * any(x.suite is None for x in shown),
        *[f"{MISSING} marks a gap, which leaves no average."] * (MISSING in texts),
        *(
            f"{listed(list(x.graded_differently))}: not all were graded alike."
            for x in found.rankings
            if x.graded_differently
        ),
        *[f"{rankings.CORRECTED} is the score that human raters would have given."]
        * bool(labelled),
        *of_labels(tests),
        *(*map(rankings.sizes, found.rankings), *found.notes, *notes.take()),
    ]
    return _Table(f"{factor}s on {' '.join(suites)}", " ".join(caption), rows)


def _effects(found: Comparison, ranking: Ranking) -> _Table:
    notes, suites = Notes(), list(ranking.metrics)
    titles = [rankings.suite_title(ranking, suite) for suite in suites]
    effects = rankings.shown_effects(found, ranking)
    is_corrected = any(x.corrected for x in effects)
    header = [
        "Effect",
        ("Corrected difference" if is_corrected else "Difference") + " (points)" * ranking.is_share,
        "Pairs",
        "Holm p",
    ]
    rows = [
        [
            _Cell(rankings.effect_title(ranking, x)),
            _cell(x.tested, notes, percent=ranking.is_share, signed=True)._replace(
                bold=bool(x.higher)
            ),
            *(_Cell(str(x.pooled)), _Cell(p_value(x.p_holm))),
        ]
        for x in effects
    ]
    caption = [
        f"The effect of {found.factor} on {listed(titles)}, pooled over pairs of variants that",
        f"differ in that alone. {INTERVALS} A difference is bold if it is shown at the 5% level.",
        *of_labels(effects),
        *(rankings.scope([ranking]), *notes.take()),
    ]
    name = f"effect of {found.factor} on {' '.join(suites)}"
    return _Table(name, " ".join(caption), [list(map(_Cell, header)), *rows])


def _tables(found: Comparison) -> list[_Table]:
    return [_scores(found), *(_effects(found, one) for one in found.rankings if found.factor)]


def _write_markdown(found: Comparison, out: TextIO) -> None:
    def written(cell: _Cell) -> str:
        text, small = markup.as_markdown(cell.text), markup.as_markdown(cell.small)
        return f"{f'**{text}**' if cell.bold else text} {small}".rstrip()

    for table in _tables(found):
        out.writelines(markup.markdown_table([list(map(written, row)) for row in table.rows]))
        out.write(f"\n{markup.as_markdown(table.caption)}\n")
    out.write(f"\n{markup.as_markdown(found.verdict)}\n")


def _write_latex(found: Comparison, out: TextIO) -> None:
    def escaped(text: str) -> str:
        signed = markup.as_latex(re.sub(r"(?<![^\s\[])-(?=\d)", MINUS, text))
        return signed.replace(MINUS, "$-$").replace(DAGGER, r"$^\dagger$")

    def written(cell: _Cell) -> str:
        text = rf"\textbf{{{escaped(cell.text)}}}" if cell.bold else escaped(cell.text)
        return text + (rf" {{\scriptsize {escaped(cell.small)}}}" if cell.small else "")

    out.write(f"{markup.PACKAGES}% {printable(found.verdict)}\n")
    for table in _tables(found):
        rows = [list(map(written, row)) for row in table.rows]
        out.writelines(markup.latex_table(rows, escaped(table.caption), table.name))


def _score_records(found: Comparison) -> Iterator[dict[str, Any]]:
    shown = _columns(found)
    for name in _entrants(found):
        record: dict[str, Any] = {"variant": name}
        for column in shown:
            place = column.place(name)
            cells = columns((place and column.figure(place)) or Estimate(None, note="a gap"))
            title = rankings.titled(
                column.title, column.ranking, found.rankings if column.suite is None else ()
            )
            record |= {title if x == "value" else f"{title} {x}": cells[x] for x in cells}
            if any(x.corrected for x in column.ranking.places):
                record |= _corrected(place.corrected if place else None, f"{title} corrected")
            if place and (standing := column.standing(place)):
                record[f"{title} verdict"] = standing
        yield record


def _corrected(found: Estimate | None, title: str) -> dict[str, float | None]:
    own = found or Estimate(None)
    return {title: own.value, f"{title} low": own.low, f"{title} high": own.high}


def _effect_records(found: Comparison) -> Iterator[dict[str, Any]]:
    shown = [(one, x) for one in found.rankings for x in rankings.shown_effects(found, one)]
    is_corrected = any(effect.corrected for _, effect in shown)
    for one, effect in shown:
        each = [
            ("all", " ".join(effect.suites), effect),
            *((x.by, x.name, x) for x in effect.parts),
        ]
        for by, name, own in each:
            named = {"factor": effect.factor, "first": own.first, "second": own.second}
            tested = {x: getattr(own, x) for x in ("pooled", "p", "p_holm", "better", "withheld")}
            titles = {"suites": "; ".join(rankings.suite_title(one, x) for x in own.suites)}
            found_here = (
                named | {"by": by, "name": name} | columns(own.difference) | tested | titles
            )
            yield (
                found_here | _corrected(own.corrected, "corrected") if is_corrected else found_here
            )


def _write_csv(found: Comparison, out: TextIO) -> None:
    """At full precision and in the metric's own units, for a program to read."""
    records = list(_effect_records(found) if found.factor else _score_records(found))
    rows = [list(records[0]), *(record.values() for record in records)] if records else []
    cells = ([as_text_cell(x) if isinstance(x, str) else x for x in row] for row in rows)
    csv.writer(out).writerows(cells)


WRITERS: dict[str, Callable[[Comparison, TextIO], None]] = {
    "markdown": _write_markdown,
    "latex": _write_latex,
    "csv": _write_csv,
}
