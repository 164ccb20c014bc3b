"""`mfmeval export`."""

from pathlib import Path
from typing import Annotated

import typer

from mfmeval.cli.app import app
from mfmeval.cli.console import say


@app.command()
def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    format: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="jsonl, csv, parquet, markdown, latex, html, plots, sheet or submission.",
        ),
    ] = "jsonl",
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="By default text is printed, and the rest joins the run."
        ),
    ] = None,
) -> None:
    """Write a run's rows, tables, plots or labelling sheet."""
    from mfmeval.report.export import export

    if path := export(run, format.lower(), out):
        say(str(path))
