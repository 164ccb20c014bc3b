"""Reads the output of the official physics tools, and any table of clip and score or verdict."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any, Literal

from mfmeval.core.errors import InputError, read_each
from mfmeval.core.request import Reply
from mfmeval.core.strategy import Attempt
from mfmeval.core.suite import Recorded, Suite
from mfmeval.files.cells import is_missing, parse_number
from mfmeval.files.tables import Table, read_table
from mfmeval.physics import labels
from mfmeval.physics.base_strategy import THRESHOLD, scored
from mfmeval.physics.checker import CATEGORY_SCORES
from mfmeval.physics.labels import CATEGORY_COLUMNS, CLIP_COLUMNS, LABEL_COLUMNS
from mfmeval.physics.metrics import SCORE
from mfmeval.physics.taxonomy import Taxonomy, taxonomy_of
from mfmeval.suites.cells import structure
from mfmeval.text.spec import build

_SCORE_COLUMNS = (SCORE, "score", "anomaly_score", "probability")
_VERDICT_COLUMNS = ("verdict", "prediction", "predicted")
_TOOL_COLUMNS = ("rule", "caption", "naturalness", "ans", "model")
_DEVIL_GRADES = ("completely", "clearly", "moderately", "slightly", "almost")
_NO_ANSWER = Attempt(Reply(""))

Reader = Callable[[dict[str, Any]], Attempt]


@dataclass(frozen=True, kw_only=True)
class Options:
    clip: str | None = None
    column: str | None = None
    """Where the scores or verdicts are. A glob takes several columns, each as a model."""
    higher: Literal["violation", "physical"] | None = None
    threshold: float | None = None
    task: Literal["pc", "sa"] | None = None


@dataclass(frozen=True)
class Source:
    """One method's results in a table."""

    read: Reader
    model: str | None = None
    prompt: str | None = None
    worst_counts: bool = False
    """Whether a clip may have several rows, of which the least physical one is taken."""


def import_scores(path: Path, suite: Suite, options: Mapping[str, str]) -> list[Recorded] | None:
    cases = [case for case in suite.cases if case.kind == "violation"]
    if not cases or path.is_dir():
        return None
    if path.suffix.lower() in (".pickle", ".pkl", ".npy"):
        raise InputError(f"{path}: a pickle can run code, so it is not read. Save it as JSON.")
    given = build(Options, options=options, where=path.name)
    known = (*CLIP_COLUMNS, *LABEL_COLUMNS, *CATEGORY_COLUMNS, *_SCORE_COLUMNS, *_VERDICT_COLUMNS)
    optional = (*known, *_TOOL_COLUMNS, "reply")
    table, sources = _videocon(path, given), None
    if table is not None:
        sources = [Source(partial(_on_scale, "2", 0, 1), "videocon-physics", given.task)]
    else:
        table = read_table(path, expect=[given.clip] if given.clip else (), optional=optional)
        if "reply" in table.columns:
            return None
    clips = _ClipFinder(suite)
    table = _as_rows(table, clips)
    sources = sources or _tool_sources(table, given)
    if sources and (given.column or given.higher or given.threshold is not None):
        raise InputError(f"{path}: {sources[0].model} has its own column, direction and threshold.")
    sources = sources or _user_sources(table, given, taxonomy_of(cases[0].context))
    column = given.clip or table.first_column(("case_id", *CLIP_COLUMNS, "0"))
    if column is None:
        raise labels.no_column(table, "the clips", "Name it with clip=COLUMN.")
    return [one for source in sources for one in _recorded(table, column, source, clips)]


class _ClipFinder:
    """Finds a case by its id, or by as much of its clip's path as both sides share."""

    def __init__(self, suite: Suite) -> None:
        self._ids = {case.id for case in suite.cases}
        self._by_ending: dict[str, set[str]] = defaultdict(set)
        self._example = suite.cases[0].id
        for case in suite.cases:
            for name in (case.id, *(media.path.as_posix() for media in case.media[:1])):
                for ending in _endings(name):
                    self._by_ending[ending].add(case.id)

    def __contains__(self, name: str) -> bool:
        return any(ending in self._by_ending for ending in _endings(name))

    def find(self, name: str) -> str:
        if name in self._ids:
            return name
        found = next((self._by_ending[e] for e in _endings(name) if e in self._by_ending), None)
        if found is None:
            raise InputError(f"the suite has no clip {name!r:.200}. One is {self._example!r}.")
        if len(found) > 1:
            first, second, *_ = sorted(found)
            raise InputError(f"{name!r} could be {first!r} or {second!r}. Add its folder.")
        return next(iter(found))


def _endings(name: str) -> list[str]:
    """The longest comes first."""
    parts = labels.without_suffix(name).split("/")[-8:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _recorded(table: Table, column: str, source: Source, clips: _ClipFinder) -> Iterator[Recorded]:
    found: dict[tuple[str, str | None], Attempt] = {}

    def add(row: dict[str, Any]) -> None:
        model = source.model or (str(row["model"]) if row.get("model") else None)
        key, attempt = (clips.find(labels.clip_name(row.get(column))), model), source.read(row)
        earlier = found.setdefault(key, attempt)
        if source.worst_counts:
            found[key] = max(earlier, attempt, key=lambda one: one.details.get(SCORE, -1))
        elif earlier != attempt:
            raise InputError(f"an earlier row gives {key[0]!r} another result. Remove one.")

    read_each(table.records(), add)
    return (Recorded(case, one, model, source.prompt) for (case, model), one in found.items())


def _as_rows(table: Table, clips: _ClipFinder) -> Table:
    """A JSON object from clip to score, as a row for each clip."""
    is_mapping = table.typed and len(table.rows) == 1 and not table.first_column(CLIP_COLUMNS)
    if not (is_mapping and any(name in clips for name in table.columns)):
        return table
    rows = [{"clip": name, "score": score} for name, score in table.rows[0].items()]
    return replace(table, columns=["clip", "score"], rows=rows, lines=table.lines * len(rows))


def _videocon(path: Path, given: Options) -> Table | None:
    """VideoCon-Physics writes no header, and its prompt of several lines in the middle."""
    with suppress(InputError):
        table = read_table(path, header=False)
        if table.columns == ["0", "1", "2"] and "\n" in table.rows[0]["1"] and not given.clip:
            parse_number(table.rows[0]["2"])
            return table
    return None


def _tool_sources(table: Table, given: Options) -> list[Source]:
    columns = set(table.columns)
    if {"videopath", "rule", "score"} <= columns:
        read = partial(_videophy2, 2, 0, 1)  # 0 is a broken rule, 1 a followed one
        return [Source(read, "videophy2-autoeval", "rule", worst_counts=True)]
    if {"videopath", "caption", "score"} <= columns and not given.higher:
        if given.task is None:
            raise InputError(
                f"{table.path}: VideoPhy-2 writes the same columns for both of its tasks. Add "
                "task=pc for physical commonsense, or task=sa for semantic adherence."
            )
        return [Source(partial(_videophy2, 0, 1, 5), "videophy2-autoeval", given.task)]
    if {"id", "ans"} <= columns:
        return [Source(partial(_videoscore, given.task), "videoscore", given.task or "pc")]
    if {"video_name", "naturalness"} <= columns:
        return [Source(_devil, "devil", "naturalness")]
    finals = [name for name in table.columns if name.endswith("_average")]
    if "video" in columns and "physical_laws" in columns:
        return [Source(partial(_on_scale, name, 0, 3), "phygeneval", name) for name in finals]
    return []


def _graded(value: float, worst: float, best: float) -> Attempt:
    return scored(Reply(f"{value:g}"), (best - value) / (best - worst))


def _on_scale(column: str, worst: float, best: float, row: dict[str, Any]) -> Attempt:
    if is_missing(row.get(column)):
        return _NO_ANSWER
    if not worst <= (value := parse_number(row[column])) <= best:
        raise InputError(f"{value:g} is not on the tool's scale of {worst:g} to {best:g}.")
    return _graded(value, worst, best)


def _videophy2(no_answer: int, worst: int, best: int, row: dict[str, Any]) -> Attempt:
    """It writes 0 for a reply that it could not read, and 2 for a rule that it cannot judge."""
    if not is_missing(row["score"]) and parse_number(row["score"]) == no_answer:
        return Attempt(Reply(str(no_answer)))
    return _on_scale("score", worst, best, row)


def _videoscore(task: str | None, row: dict[str, Any]) -> Attempt:
    """Factual consistency, or alignment with the caption. Its values stray outside 1 to 4."""
    aspects = structure(cell) if isinstance(cell := row.get("ans"), str) else cell
    if not isinstance(aspects, list) or len(aspects) != 5:
        raise InputError("ans should be a list of VideoScore's five aspects.")
    return _graded(parse_number(aspects[3 if task == "sa" else 4]), 1, 4)


def _devil(row: dict[str, Any]) -> Attempt:
    word = str(row.get("naturalness")).lower().partition(" ")[0]
    if word in _DEVIL_GRADES:
        return _graded(_DEVIL_GRADES.index(word) / 4, 0, 1)
    return _on_scale("naturalness", 0, 1, row)


def _user_sources(table: Table, given: Options, taxonomy: Taxonomy) -> list[Source]:
    """A user's table: named columns if it has any, else a column of verdicts for each model."""
    verdict = table.first_column(_VERDICT_COLUMNS)
    score = table.first_column(_SCORE_COLUMNS)
    taken = (*CLIP_COLUMNS, *LABEL_COLUMNS, *CATEGORY_COLUMNS, given.clip)
    wide = [name for name in table.columns if name not in taken and _holds_verdicts(table, name)]
    wide = wide if len(wide) > 1 else []  # one such column may as well say "is plausible"
    if given.column:
        wide = [name for name in table.columns if fnmatch(name.lower(), given.column.lower())]
    elif verdict or score or (not wide and (verdict := table.first_column(["violation"]))):
        # Beside a column of labels, one of categories is the label's too.
        labelled = table.first_column(set(LABEL_COLUMNS) - {verdict})
        named = None if labelled else table.first_column(CATEGORY_COLUMNS)
        return [Source(_ResultReader(table, given, taxonomy, verdict, score, named).read)]
    if not wide:
        raise labels.no_column(table, "scores or verdicts", "Name it with column=COLUMN.")
    sources = []
    for name in wide:
        is_score = given.threshold is not None or _holds_numbers(table, name)
        cells = _ResultReader(table, given, taxonomy, *((None, name) if is_score else (name, None)))
        sources.append(Source(cells.read, name if len(wide) > 1 or not given.column else None))
    return sources


def _filled(table: Table, column: str) -> list[Any]:
    return [row[column] for row in table.rows if not is_missing(row.get(column))]


def _holds_verdicts(table: Table, column: str) -> bool:
    """Most cells decide, so that a slip in one is reported and does not hide the column."""
    read = [labels.truth(cell) is not None for cell in _filled(table, column)]
    return bool(read) and 2 * sum(read) >= len(read) and not _holds_numbers(table, column)


def _holds_numbers(table: Table, column: str) -> bool:
    with suppress(InputError):
        return any(_numbers(cell) for cell in _filled(table, column) if labels.truth(cell) is None)
    return False


def _numbers(cell: Any) -> list[float]:
    """A score, or one for each part of a clip."""
    cell = (structure(cell) or cell) if isinstance(cell, str) else cell
    if isinstance(cell, list) and cell:
        return [number for part in cell for number in _numbers(part)]
    return [parse_number(cell)]


class _ResultReader:
    """Reads a row's verdict, its score, or both. A threshold is never taken from the rows."""

    def __init__(
        self,
        table: Table,
        given: Options,
        taxonomy: Taxonomy,
        verdict: str | None,
        score: str | None,
        categories: str | None = None,
    ) -> None:
        self._taxonomy, self._threshold = taxonomy, given.threshold
        self._verdict, self._score, self._categories = verdict, score, categories
        self._physical = given.higher == "physical"
        if score not in (None, SCORE, "anomaly_score") and given.higher is None:
            raise InputError(
                f"{table.path}: say what a higher {score} means, as in "
                f"{table.path.name},higher=violation or {table.path.name},higher=physical."
            )
        cells = _filled(table, verdict) if verdict else []
        self._identifies = bool(categories) or any(labels.truth(cell) is None for cell in cells)

    def read(self, row: dict[str, Any]) -> Attempt:
        cells = {k: row.get(k) for k in (self._verdict, self._score, self._categories) if k}
        blank = [is_missing(cells[name]) for name in (self._verdict, self._score) if name]
        if all(blank):
            return _NO_ANSWER
        if any(blank):
            raise InputError(f"give both {self._verdict} and {self._score}, or pick a column=NAME.")
        named = cells.get(self._categories or "")
        details: dict[str, Any] = {} if self._identifies else {CATEGORY_SCORES: None}
        if self._score:
            value = (min if self._physical else max)(_numbers(cells[self._score]))
            details[SCORE] = 1 - value if self._physical else value
        if self._score and (self._threshold is not None or not self._verdict):
            answer = self._is_violation(value) and labels.combine(True, named, self._taxonomy)
        else:
            answer = labels.combine(cells[self._verdict or ""], named, self._taxonomy)
            if self._physical and not self._score and isinstance(answer, bool):
                answer = not answer
        details.setdefault(SCORE, float(bool(answer)))
        text = ", ".join(
            c if isinstance(c, str) else json.dumps(c) for c in cells.values() if c != ""
        )
        return Attempt(Reply(text), answer, None, details)

    def _is_violation(self, value: float) -> bool:
        if self._threshold is None and not 0 <= value <= 1:
            raise InputError(
                "a score is not from 0 to 1, so add threshold=X. Choose it on other clips."
            )
        threshold = THRESHOLD if self._threshold is None else self._threshold
        return value <= threshold if self._physical else value >= threshold
