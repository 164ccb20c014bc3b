"""`mfmeval audit`."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer

from mfmeval.cli.app import Json, Same, Without, app, example, option
from mfmeval.cli.console import show, show_json, warn


@app.command(
    epilog=example(
        "audit runs/demo --labels labels.csv --probe",
        "audit ratings.csv --human 'human_*' --judge gpt4",
    )
)
def audit(
    source: Annotated[
        Path, typer.Argument(metavar="RUN|TABLE", help="A run folder, or a table of ratings.")
    ],
    labels: Annotated[
        list[Path] | None, option("FILE", "A filled sheet, to read without storing it.")
    ] = None,
    probe: Annotated[
        bool, typer.Option("--probe", help="Test the run's judges for bias: about 400 calls each.")
    ] = False,
    epsilon: Annotated[
        float,
        option(
            "X", "How far a judge may trail a human and still pass the alternative-annotator test."
        ),
    ] = 0.2,
    human: Annotated[
        list[str] | None,
        option(
            "COL", "A human rater's column, or their name if each row is one rating. May be a glob."
        ),
    ] = None,
    judge: Annotated[
        list[str] | None, option("COL", "A judge's column or name, as for --human.")
    ] = None,
    item: Annotated[str | None, option("COL", "The table's column that names the items.")] = None,
    group: Annotated[
        str | None, option("COL", "The table's column that groups items which are not independent.")
    ] = None,
    by: Annotated[
        list[str] | None,
        option("COL", "Break the results down by this column of a table or tag of a run."),
    ] = None,
    without: Without = None,
    same: Same = None,
    json: Json = False,
) -> None:
    """Check a judge against human ratings, and correct its score."""
    from mfmeval.auditing.audit import audit
    from mfmeval.report.audit import audit_section

    found = audit(
        source,
        labels=labels or (),
        probe=probe,
        epsilon=epsilon,
        human=human or (),
        judge=judge or (),
        item=item,
        group=group,
        by=by or (),
        without=without or (),
        same=same or (),
    )
    if json:
        show_json({f.name: getattr(found, f.name) for f in fields(found) if f.name != "points"})
    else:
        show(audit_section(found, by_tag=bool(by)))
    for warning in found.warnings:
        warn(f"Warning: {warning}")
