"""`mfmeval export`."""

from pathlib import Path
from typing import Annotated

import typer

from mfmeval.cli.app import app, example, option
from mfmeval.cli.console import say

_BY_SUFFIX = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".md": "markdown",
    ".tex": "latex",
    ".html": "html",
}


@app.command(epilog=example("export runs/demo --out rows.csv", "export runs/demo --format latex"))
def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    format: Annotated[
        str | None,
        option(
            "NAME",
            "jsonl, csv, parquet, markdown, latex, html, plots, sheet, labels or submission.",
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

    format = format or _BY_SUFFIX.get(out.suffix.lower() if out else "", "jsonl")
    if path := export(run, format.lower(), None if out == Path("-") else out):
        say(str(path))
