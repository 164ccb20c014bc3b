"""A scan's findings as a table, with its totals."""

from mfmeval.core.display import Section
from mfmeval.physics.scan.findings import Scan, clock
from mfmeval.report.sections import table
from mfmeval.text.numbers import count, dollars


def scan_section(scan: Scan) -> Section:
    rows = [
        [
            *(found.video, clock(found.start), clock(found.end)),
            found.category + " (accepted)" * found.accepted,
            *(f"{found.confidence:.2f}", found.explanation),
        ]
        for found in scan.findings
    ]
    header = ["Video", "Start", "End", "Category", "Confidence", "Explanation"]
    windows = sum(recording.windows for recording in scan.recordings)
    checked = sum(len(recording.scores) for recording in scan.recordings)
    price = f" for {dollars(scan.cost)}" if scan.cost else ""
    totals = (
        f"{scan.outcome} {checked:,} of {count(windows, 'window')} checked, with "
        f"{count(scan.calls, 'new call')}{price}."
    )
    return Section("Scan", tables=table("Findings", header, rows), sentences=[totals])
