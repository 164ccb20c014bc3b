"""`mfmeval scan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mfmeval.cli.app import Exit, Json, app, example, option
from mfmeval.cli.console import say, show, show_json, warn
from mfmeval.cli.options import with_options
from mfmeval.physics.scan.options import ScanOptions
from mfmeval.report.terminal import plain

if TYPE_CHECKING:
    from mfmeval.physics.scan.findings import Finding, Recording, Scan
    from mfmeval.physics.scan.plan import ScanPlan

MAX_GAPS_SHOWN = 10


@app.command(epilog=example("scan gameplay.mp4 -m openai:gpt-6.2-sol --junit report.xml"))
@with_options(ScanOptions)
def scan(
    videos: Annotated[
        list[str],
        typer.Argument(metavar="VIDEO...", help="Files, folders, stream URLs, or - for a pipe."),
    ],
    junit: Annotated[Path | None, option("FILE", "Also write JUnit XML.", dir_okay=False)] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find physics failures in recordings. Run the same command again to resume."""
    from mfmeval.physics.scan import reports
    from mfmeval.physics.scan.plan import plan_scan
    from mfmeval.physics.scan.section import scan_section
    from mfmeval.store.scans import PAGE_FILE

    if junit:
        reports.withdraw_junit(junit)
    done = _watched(plan_scan(videos, ScanOptions(**options)))
    if junit:
        reports.write_junit(done, junit)
    if as_json:
        show_json(reports.as_document(done))
    else:
        show(scan_section(done))
        say(f"Timeline: {done.path / PAGE_FILE}")
    _show_gaps(done)
    if not done.complete:
        raise typer.Exit(Exit.INTERRUPTED if done.interrupted else Exit.INCOMPLETE)
    if not all(finding.accepted for finding in done.findings):
        raise typer.Exit(Exit.GATE_FAILED)


def _watched(plan: "ScanPlan") -> "Scan":
    """Shows how far it has come, and each finding as it begins."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from mfmeval.physics.scan.findings import clock
    from mfmeval.physics.scan.scanner import scan

    with Live(console=Console(stderr=True), transient=True, redirect_stdout=False) as live:

        def watch(recording: "Recording", begun: "list[Finding]") -> None:
            live.update(Text(plain(f"{recording.video}: {clock(recording.seconds)} checked")))
            for finding in begun:
                warn(f"{finding.video}: {finding.category} from {clock(finding.start)}")

        return scan(plan, watch)


def _show_gaps(done: "Scan") -> None:
    from mfmeval.physics.scan.findings import clock

    for recording in done.recordings:
        for gap in recording.unchecked[:MAX_GAPS_SHOWN]:
            span = f"from {clock(gap.start)} to {clock(gap.end)}"
            warn(f"{recording.video}: unchecked {span}: {gap.reason}")
        if (more := len(recording.unchecked) - MAX_GAPS_SHOWN) > 0:
            warn(f"{recording.video}: {more:,} more unchecked stretches are on the timeline.")
    if not done.complete:
        warn("The scan is incomplete. Run the same command again to resume: no reply is lost.")
