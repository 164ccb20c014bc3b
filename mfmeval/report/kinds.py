"""Asks each kind's checker how its cases are shown. A faulty checker costs only its own part."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any, TypeVar

import pandas as pd

from mfmeval.analysis.summary import Summary
from mfmeval.core import registry
from mfmeval.core.case import Answer, Case, lettered
from mfmeval.core.display import AnswerStep, Section, Table
from mfmeval.core.errors import log
from mfmeval.core.request import Image
from mfmeval.core.results import INCOMPLETE
from mfmeval.media.encode import to_image, to_pil
from mfmeval.plots.drawing import Drawing
from mfmeval.report.scores import labels_of, ranking
from mfmeval.report.sections import marked_partial
from mfmeval.store.run_store import RunStore
from mfmeval.text.numbers import count

T = TypeVar("T")

_warn_once = cache(log.warning)


def kind_sections(store: RunStore, rows: pd.DataFrame, summary: Summary) -> Iterator[Section]:
    labels = labels_of(summary)
    names = {v.variant: marked_partial(labels[v.variant], v.partial) for v in ranking(summary)}
    estimates = {names[v.variant]: {v.score.metric: v.score, **v.metrics} for v in ranking(summary)}

    def section(kind: str, hook: Callable[..., Section | None]) -> Section | None:
        own = rows[rows["kind"] == kind].reset_index(drop=True)
        wanted = getattr(registry.checker_for(kind), "report_columns", ())
        if columns := [name for name in wanted if name not in own]:
            own = own.join(store.results(result_ids=own["result_id"], columns=columns))
        positions = own.groupby("variant").indices
        variants = {names[name]: own.iloc[positions[name]] for name in names if name in positions}
        found = hook(variants, estimates)
        return (
            None if found is None else _plain_section(found, own["status"].isin(INCOMPLETE).sum())
        )

    for kind in sorted(rows["kind"].unique()):
        found, fault = _ask(kind, "report_section", partial(section, kind))
        if fault:
            yield Section(f"Cases of the kind {kind}", sentences=[fault])
        elif found:
            yield found


def answer_text(case: Case, answer: Answer) -> str:
    """An answer for a reader: a letter comes with its option. Empty if there is none."""
    if answer is None:
        return ""
    text, _ = _ask(case.kind, "answer_text", lambda hook: str(hook(case, answer) or ""))
    return text or _usual_text(case, answer)


def answer_steps(case: Case, details: Mapping[str, Any]) -> dict[str, list[AnswerStep]]:
    def lists(hook: Any) -> dict[str, list[AnswerStep]]:
        found = hook(case, details)
        return {str(title): list(map(_plain_step, own)) for title, own in found.items() if own}

    return _ask(case.kind, "answer_steps", lists)[0] or {}


def has_answer_picture(case: Case) -> bool:
    return bool(_ask(case.kind, "answer_picture", bool)[0])


def answer_picture(case: Case, answer: Answer, picture: Image) -> Image:
    """The case's first picture with the gold answer, and this one, drawn on it, if the kind can."""

    def drawn(hook: Any) -> Image:
        return to_image(hook(case, answer, to_pil(picture)))

    return _ask(case.kind, "answer_picture", drawn)[0] or picture


def _ask(kind: str, name: str, use: Callable[[Any], T]) -> tuple[T | None, str | None]:
    """What `use` makes of a checker's optional method, if it has that; or else what went wrong."""
    if kind not in registry.names("checkers"):
        return None, None
    try:
        hook = getattr(registry.checker_for(kind), name, None)
        return None if hook is None else use(hook), None
    except Exception as error:  # a plug-in can raise anything
        fault = f"{name} of the kind {kind!r} failed, and is left out"
        fault += f" ({type(error).__name__}: {error})."
        _warn_once(f"Warning: {fault}")
        return None, fault


def _usual_text(case: Case, answer: Answer) -> str:
    if isinstance(answer, list):
        return "; ".join(_usual_text(case, one) for one in answer) or "(none of them)"
    if not isinstance(answer, str):
        return json.dumps(answer, ensure_ascii=False)
    return lettered(case.choices).get(answer, answer)


def _plain_section(section: Section, unfinished: int) -> Section:
    """With plain `str` for every text, so that no value can pass for markup or fail later."""
    if not all(isinstance(figure, Drawing) for figure in section.figures):
        raise TypeError("`figures` is for mfmeval's own plots")
    caution = f" This section does not allow for the {count(unfinished, 'row')} with no score."
    return Section(
        str(section.title),
        introduction=f"{section.introduction}{caution * bool(unfinished)}".strip(),
        tables=list(map(_plain_table, section.tables)),
        sentences=list(map(str, section.sentences)),
        figures=section.figures,
    )


def _plain_table(table: Table) -> Table:
    header, *rows = (list(map(str, row)) for row in (table.header, *table.rows))
    if not header or any(len(row) != len(header) for row in rows):
        raise ValueError(f"the table {table.title!r} needs a header, and rows of its length")
    notes = list(map(str, table.notes))
    return Table(str(table.title), header, rows, notes=notes, folded=bool(table.folded))


def _plain_step(step: AnswerStep) -> AnswerStep:
    request = None if step.request is None else int(step.request)
    mark = step.mark if step.mark in ("right", "wrong", "unreached") else None
    return AnswerStep(
        str(step.text), note=str(step.note), mark=mark, request=request, name=str(step.name)
    )
