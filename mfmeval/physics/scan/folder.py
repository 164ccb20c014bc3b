"""Finds a scan's folder by what its recordings hold, and keeps the reports on other recordings."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from mfmeval.core.errors import MediaError, MfmevalError, log
from mfmeval.engine.folder import RUNS, holds_run
from mfmeval.media.files import digest_of
from mfmeval.physics.taxonomy import slug
from mfmeval.store.records import RunInfo
from mfmeval.store.run_store import RunStore, open_run
from mfmeval.text.numbers import listed

FINDINGS_FILE, PAGE_FILE = "findings.jsonl", "timeline.html"
SHOWN_FILE = re.compile(r"timeline(?:-\d+)?\.html|(?:frames|clips)/[0-9a-f]+\.(?:jpeg|png|mp4)")
"""The files that make up a scan's pages."""
INFO = RunInfo("scan")
_NOTE = "scan"


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    place: str
    """Its whole path, or its address without credentials."""
    digest: str | None
    """None for what can be read only once."""

    @classmethod
    def of(cls, name: str) -> "Source":
        if "://" in name or name == "-":
            return cls(name, name, None)
        path, content = Path(name).resolve(), None
        with suppress(OSError, MediaError):  # the scan says what is wrong
            content = digest_of(path) if path.is_file() or path.is_dir() else None
        return cls(name, str(path), content)


@dataclass(frozen=True, slots=True)
class LastScan:
    """Both are empty for a scan by the first release."""

    sources: Sequence[Source] = ()
    outcome: str | None = None
    """None until its reports are written."""


def is_scan(store: RunStore) -> bool:
    return store.suite_info == INFO and not store.database.query("SELECT 1 FROM cases LIMIT 1")


def last_scan(store: RunStore) -> LastScan:
    noted = store.noted(_NOTE) or {"sources": (), "outcome": None}
    return LastScan([Source(**one) for one in noted["sources"]], noted["outcome"])


def note_scan(store: RunStore, scan: LastScan) -> None:
    store.note(_NOTE, asdict(scan))


def default_folder(sources: Sequence[Source]) -> Path:
    """Named after the first recording. Another one of that name gets a number."""
    name = f"scan-{slug(Path(sources[0].name).stem)[:60] or 'input'}"
    numbered = (RUNS / f"{name}-{number}" for number in count(2))
    known = [RUNS / name, *sorted(RUNS.glob(f"{name}-[0-9]*"))]
    held = {path: _sources_in(path) for path in known if holds_run(path)}
    for part in ("place", "digest"):
        own = {getattr(one, part) for one in sources} - {None}
        for path, earlier in held.items():
            if own & {getattr(one, part) for one in earlier}:
                return path
    if not held.get(RUNS / name):
        return RUNS / name
    free = next(path for path in numbered if not path.exists())
    log.warning("%s is the scan of another recording, so this one goes to %s.", RUNS / name, free)
    return free


def _sources_in(folder: Path) -> Sequence[Source]:
    with suppress(MfmevalError), open_run(folder) as store:
        return last_scan(store).sources
    return ()


def keep_other_reports(store: RunStore, sources: Sequence[Source]) -> None:
    """Those in the folder get a number, unless they are on recordings that are scanned again."""
    earlier = last_scan(store).sources
    reports = [x for x in (store.path / PAGE_FILE, store.path / FINDINGS_FILE) if x.is_file()]
    again = {one.digest for one in sources if one.digest}
    if not reports or (earlier and all(one.digest in again for one in earlier)):
        return
    names = ([x.with_stem(f"{x.stem}-{number}") for x in reports] for number in count(1))
    kept = next(own for own in names if not any(map(Path.exists, own)))
    for report, name in zip(reports, kept, strict=True):
        report.rename(name)
    log.warning(
        "The last scan in %s may have been of other video. Its reports are kept as %s.",
        *(store.path, listed([path.name for path in kept])),
    )
