"""Finds the runs, studies and scans in a folder, and describes each for the viewer's first page."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from mfmeval.core.errors import MfmevalError
from mfmeval.store.progress import Progress, together
from mfmeval.store.run_store import FILE_NAME, RunStore, open_run
from mfmeval.store.scans import FINDINGS_FILE, PAGE_FILE, is_scan, last_scan
from mfmeval.text.numbers import count, listed
from mfmeval.web.outline import outline_of, progress_of

RUN, STUDY, SCAN = "Run", "Study", "Scan"

_DEPTH = 4


@dataclass(frozen=True, slots=True)
class Entry:
    kind: str
    name: str
    changed: datetime
    links: Sequence[tuple[str, str]] = ()
    """Titles with their addresses. The first is its main page."""
    about: str = ""
    variants: Sequence[str] = ()
    outcome: str = ""
    progress: Progress | None = None
    problem: str = ""


def find_runs(place: Path) -> dict[str, Path]:
    """The folders of runs and scans by their names: the place itself, or those within it."""
    folder = place.parent if place.name == FILE_NAME else place
    if (folder / FILE_NAME).is_file():
        return {name_of(folder.resolve().name): folder.resolve()}
    found = {}
    for parent, inner, files in os.walk(folder, followlinks=True):
        path = Path(parent).relative_to(folder)
        if FILE_NAME in files:
            found[name_of(path.as_posix())] = Path(parent)
        if FILE_NAME in files or len(path.parts) == _DEPTH:
            inner.clear()
        inner[:] = sorted(name for name in inner if not name.startswith("."))
    return found


def name_of(path: str) -> str:
    return path.encode(errors="replace").decode()


def study_of(name: str, store: RunStore, place: Path) -> str | None:
    """The name of the study that a run is part of, if that lies within the place."""
    is_part = any(command.get("study") for command in store.commands())
    if not is_part or store.path.resolve() in (place.resolve(), place.resolve().parent):
        return None
    return name.rpartition("/")[0] or "."


def address(name: str, page: str) -> str:
    return f"/runs/{quote(name)}/{page}"


def study_address(name: str) -> str:
    return "/study" if name == "." else f"/study?name={quote(name, safe='')}"


def studies_of(runs: Mapping[str, Path], place: Path) -> dict[str, dict[str, Path]]:
    """Each one's runs, by their names."""
    studies: dict[str, dict[str, Path]] = {}
    for name, run in runs.items():
        with suppress(MfmevalError), open_run(run) as store:  # its own entry says what is wrong
            if study := study_of(name, store, place):
                studies.setdefault(study, {})[name] = run
    return studies


def entries(place: Path) -> list[Entry]:
    """The latest first."""
    found = find_runs(place)
    alone = {name: _entry(name, folder) for name, folder in found.items()}
    studies = [
        _study(study, place, [alone.pop(name) for name in runs])
        for study, runs in studies_of(found, place).items()
    ]
    return sorted([*studies, *alone.values()], key=lambda one: one.changed, reverse=True)


def _study(name: str, place: Path, runs: Sequence[Entry]) -> Entry:
    suites = [(one.name.rpartition("/")[2], address(one.name, "cases")) for one in runs]
    return Entry(
        STUDY,
        name_of(place.resolve().name) if name == "." else name,
        max(one.changed for one in runs),
        [("Report", study_address(name)), *suites],
        about=count(len(runs), "suite"),
        progress=together(one.progress for one in runs if one.progress),
        problem=" ".join(one.problem for one in runs if one.problem),
    )


def _entry(name: str, folder: Path) -> Entry:
    entry = Entry(RUN, name, datetime.fromtimestamp((folder / FILE_NAME).stat().st_mtime))
    try:
        with open_run(folder, mapped=True) as store:
            entry = replace(entry, progress=progress_of(folder))
            if is_scan(store):
                return _scan(entry, store)
            return replace(
                entry,
                links=[("Cases", address(name, "cases")), ("Report", address(name, "report"))],
                about=store.info.suite,
                variants=list(outline_of(store).labels.values()),
            )
    except MfmevalError as error:
        return replace(entry, problem=str(error))


def _scan(entry: Entry, store: RunStore) -> Entry:
    last, findings = last_scan(store), store.path / FINDINGS_FILE
    earlier = sorted(store.path.glob("timeline-[0-9]*.html"), key=lambda x: x.stat().st_mtime)
    outcome = last.outcome or ""
    if not last.sources and findings.is_file():
        found = count(len(findings.read_bytes().splitlines()), "finding")
        outcome = f"{found}. The timeline says how much was checked."
    links = [("Timeline", address(entry.name, PAGE_FILE))]
    links += [(f"Earlier: {page.stem}", address(entry.name, page.name)) for page in earlier]
    about = listed([one.name for one in last.sources]) if last.sources else ""
    return replace(entry, kind=SCAN, links=links, about=about, outcome=outcome)
