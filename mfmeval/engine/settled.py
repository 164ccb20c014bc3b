"""Lets a command pass over the rows that it could only fill again as they are.

A row belongs to one content of its case. All else that its outcome rests on is hashed, for each
source, and noted with the rows when a command ends. Whatever cannot be hashed, such as a user's own
code or a judge's reading, rules a source or a case out: its rows are built and scored afresh.
"""

import os
import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

from mfmeval.core.checker import Checker
from mfmeval.core.hashing import digest
from mfmeval.core.registry import checker_for
from mfmeval.engine.cases import PlannedCase
from mfmeval.engine.plan import Plan
from mfmeval.engine.sources import ModelSource, Source
from mfmeval.files.resources import DATA, PROMPTS
from mfmeval.prompting.strategy import TemplateStrategy
from mfmeval.store.progress import SETTLED
from mfmeval.store.writer import RunWriter

_SELF_CONTAINED = ("open", "single_choice", "multi_choice", "yes_no", "sorting", "number")
"""The kinds whose checkers are mfmeval's own, and read no file."""


class Settled:
    def __init__(
        self, plan: Plan, store: RunWriter, variants: Mapping[Source, tuple[int, int]]
    ) -> None:
        self._store = store
        self._names = {one: f"{m}/{p}/{one.repeat}" for one, (m, p) in variants.items()}
        may_skip = not (plan.scorer or plan.judges or plan.judge_setups or store.has_verdicts())
        checkers = {kind: _identity(checker_for(kind)) for kind in _SELF_CONTAINED}
        may_skip &= all(name.startswith("mfmeval.") for name in checkers.values())
        shared = digest(checkers, _contexts(plan)) if may_skip else None
        self._stamps = {one: _stamp(one, shared) if shared else None for one in variants}
        self._noted = store.noted(SETTLED) or {}
        self._rows = {one: set[int]() for one in variants}

    def begin(self) -> None:
        """What no longer holds is forgotten before any row changes."""
        for source, name in self._names.items():
            stamp, spans = self._noted.get(name, (None, ()))
            if stamp and stamp == self._stamps[source]:
                self._rows[source] = {
                    row for first, last in spans for row in range(first, last + 1)
                }
            elif self._noted.pop(name, None):
                self._store.note(SETTLED, self._noted)

    def holds(self, source: Source, result_id: int) -> bool:
        return result_id in self._rows[source]

    def add(self, source: Source, planned: PlannedCase, result_id: int) -> None:
        """A row that this command has given an outcome with no error."""
        if self._stamps[source] and planned.case.kind in _SELF_CONTAINED:
            self._rows[source].add(result_id)

    def end(self) -> None:
        """Once the rows are stored."""
        for source, rows in self._rows.items():
            if rows:
                self._noted[self._names[source]] = self._stamps[source], _spans(rows)
        self._store.note(SETTLED, self._noted)


def _identity(checker: Checker) -> str:
    return f"{type(checker).__module__}.{type(checker).__name__} {checker.version}"


def _contexts(plan: Plan) -> list[tuple[str, str]]:
    """A case's hash sorts the keys of its context, and a template shows them in their order."""
    cases = (one.case for one in plan.stored_cases if one.case.kind in _SELF_CONTAINED)
    return [(case.id, repr(case.context)) for case in cases if case.context]


def _stamp(source: Source, shared: str) -> str | None:
    if not isinstance(source, ModelSource) or source.baseline or source.prompt.examples:
        return None
    if type(source.prompt.prompt.strategy) is not TemplateStrategy:
        return None
    own, model = source.settings, source.model
    asking = own.model_key, dict(model.defaults), repr(own.sampling), own.native_video, own.seed
    return digest(_CODE, source.key, shared, *asking, model.info.probabilities)


def _code() -> str:
    """Changes with any of mfmeval's own files, since its version stays the same in a clone."""
    files: list[str] = []
    for root in (Path(__file__).parents[1], PROMPTS):
        for folder, inner, names in os.walk(root):
            inner[:] = set(inner) - {"__pycache__", DATA.name}
            files += [os.path.join(folder, name) for name in names]
    stamps = [(name, (own := os.stat(name)).st_size, own.st_mtime_ns) for name in sorted(files)]
    return digest(stamps, platform.python_version(), version("jinja2"))


_CODE = _code()
"""Taken on import, since the files may be upgraded under a program that goes on running."""


def _spans(rows: Iterable[int]) -> list[tuple[int, int]]:
    runs = groupby(enumerate(sorted(rows)), lambda pair: pair[1] - pair[0])
    return [((own := [row for _, row in run])[0], own[-1]) for _, run in runs]
