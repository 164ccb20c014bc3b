"""What a folder notes about the scan it holds, and the files that the scan leaves there."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from mfmeval.store.records import RunInfo
from mfmeval.store.run_store import RunStore

FINDINGS_FILE, PAGE_FILE = "findings.jsonl", "timeline.html"
SHOWN_FILE = re.compile(r"timeline(?:-\d+)?\.html|(?:frames|clips)/[0-9a-f]+\.(?:jpeg|png|mp4)")
"""The files that make up a scan's pages."""
SCAN_INFO = RunInfo("scan")
_NOTE = "scan"


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    place: str
    """Its whole path, or its address without credentials."""
    digest: str | None
    """None for what can be read only once."""


@dataclass(frozen=True, slots=True)
class LastScan:
    """All of it is empty for a scan by the first release."""

    sources: Sequence[Source] = ()
    asked: str = ""
    """The hash of the model and of all else that decides its verdicts."""
    seen: Sequence[str] = ()
    """The digests of all recordings that the folder has been used for."""
    outcome: str | None = None
    """None until its reports are written."""


def is_scan(store: RunStore) -> bool:
    return store.suite_info == SCAN_INFO and not store.database.query("SELECT 1 FROM cases LIMIT 1")


def last_scan(store: RunStore) -> LastScan:
    noted = store.noted(_NOTE) or {"sources": ()}
    return LastScan(**noted | {"sources": [Source(**one) for one in noted["sources"]]})


def note_scan(store: RunStore, scan: LastScan) -> None:
    store.note(_NOTE, asdict(scan))
