"""Writes a scan down: as a document for programs, as a timeline page, and as JUnit XML."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from mfmeval.physics.scan.findings import Finding, Recording, Scan, Stretch, clock
from mfmeval.plots.pages import environment
from mfmeval.store.scans import FINDINGS_FILE, PAGE_FILE
from mfmeval.text.json import to_json

MAX_BARS = 500

_JUNIT_NAME = "mfmeval scan"
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def as_document(scan: Scan) -> dict[str, Any]:
    kept = ("video", "seconds", "windows", "unchecked", "skipped")
    return {
        **{name: getattr(scan, name) for name in ("model", "prompt", "window", "complete")},
        "findings": scan.findings,
        "videos": [{name: getattr(one, name) for name in kept} for one in scan.recordings],
        "calls": scan.calls,
        "cost": scan.cost,
        "out": scan.path,
        "page": scan.path / PAGE_FILE,
    }


def write_reports(scan: Scan) -> None:
    """Write the findings and the page into the scan's folder."""
    lines = "".join(to_json(finding) + "\n" for finding in scan.findings)
    (scan.path / FINDINGS_FILE).write_text(lines, encoding="utf-8")
    pages = environment(Path(__file__).parent)
    pages.filters["clock"] = clock
    page = pages.get_template("timeline.html.jinja").render(scan=scan, bars=_bars)
    (scan.path / PAGE_FILE).write_text(page, encoding="utf-8", errors="replace")


def _bars(recording: Recording) -> list[tuple[float, float, float]]:
    """The windows' scores. In a long recording a bar stands for the highest of several."""
    scores, size = recording.scores, math.ceil(len(recording.scores) / MAX_BARS) or 1
    runs = (scores[first : first + size] for first in range(0, len(scores), size))
    return [(run[0][0], run[-1][1], min(max(0, *(w[2] for w in run)), 1)) for run in runs]


def write_junit(scan: Scan, path: Path) -> None:
    """A suite for each video. A finding is a failure, and an unchecked stretch an error."""
    _write_junit(scan.recordings, path)


def withdraw_junit(path: Path) -> None:
    """An earlier scan's file becomes an error, which stays if this scan cannot write its own."""
    if path.is_file():
        with path.open("rb") as file:
            is_a_scans = _JUNIT_NAME.encode() in file.read(200)
        if is_a_scans:
            gap = Stretch(0, None, "the scan did not finish.")
            _write_junit([Recording(video="scan", unchecked=[gap])], path)


def _write_junit(recordings: Sequence[Recording], path: Path) -> None:
    root = ElementTree.Element("testsuites", name=_JUNIT_NAME)
    for recording in recordings:
        suite = ElementTree.SubElement(root, "testsuite", name=recording.video)
        for name, outcome, message in _tests(recording):
            test = ElementTree.SubElement(suite, "testcase", classname=recording.video, name=name)
            if outcome:
                ElementTree.SubElement(test, outcome, message=message).text = message
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        element.attrib |= {key: str(len(list(element.iter(tag)))) for key, tag in counted.items()}
    ElementTree.indent(root)
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n', encoding="utf-8")


def _tests(recording: Recording) -> list[tuple[str, str | None, str]]:
    tests: list[tuple[str, str | None, str]] = [
        (
            f"{found.category} at {clock(found.start)}",
            "skipped" if found.accepted else "failure",
            _message(found),
        )
        for found in recording.findings
    ]
    tests += [
        (f"unchecked from {clock(gap.start)} to {clock(gap.end)}", "error", gap.reason)
        for gap in recording.unchecked
    ]
    return tests or [("no physics failure found", None, "")]


def _message(found: Finding) -> str:
    lead = f"{'Accepted: ' * found.accepted}{found.category}"
    span = f"from {clock(found.start)} to {clock(found.end)}"
    return f"{lead} {span}, confidence {found.confidence:.2f}. {found.explanation}".strip()
