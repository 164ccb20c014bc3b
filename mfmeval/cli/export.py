"""`mfmeval export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mfmeval.cli.app import app, example, option
from mfmeval.cli.console import say
from mfmeval.cli.surroundings import end_with_the_reader


@app.command(epilog=example("export runs/demo --out rows.csv", "export runs/demo --format latex"))
def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    format: Annotated[
        str | None,
        option(
            "NAME",
            "jsonl, csv, tsv, xlsx, parquet, markdown, latex, html, plots, sheet, labels or "
            "submission. By default it follows --out.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        option(
            "PATH", "Without it, text formats are printed and the others go into the run's folder."
        ),
    ] = None,
) -> None:
    """Write a run's rows, tables, plots, labelling sheet or labels."""
    from mfmeval.report.export import export
    from mfmeval.report.suffixes import format_for

    end_with_the_reader()
    format = format.lower() if format else format_for(out)
    if path := export(run, format, None if out == Path("-") else out):
        say(str(path))
    sys.stdout.flush()  # now, since Python would report an exit from its own last flush
