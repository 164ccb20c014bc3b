"""`mfmeval regress`."""

from pathlib import Path
from typing import Annotated

import typer

from mfmeval.cli.app import Exit, Json, app
from mfmeval.cli.console import say, show_json, show_table, warn
from mfmeval.cli.figures import Footnotes, count, number, sentence


@app.command()
def regress(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run of household or mfe-etp.")],
    json: Json = False,
) -> None:
    """Regress planning success on the aspects' scores, task by task."""
    from mfmeval.household import regression

    found = regression.regress(run)
    if json:
        published = regression.PUBLISHED
        show_json({"variants": found.variants, "complete": found.complete, "published": published})
    else:
        sentence(
            "The change in a task's planning success as its score on an aspect goes from 0 to 1. "
            "Brackets hold 95% intervals."
        )
        for variant in found.variants:
            notes = Footnotes()
            say(f"\n{variant.variant}: {count(variant.tasks, 'task')}")
            rows = [
                [aspect, notes.cell(own, signed=True), own.n, number(published, signed=True)]
                for (aspect, own), published in zip(
                    variant.coefficients.items(), regression.PUBLISHED.values(), strict=True
                )
            ]
            show_table(["Aspect", "Coefficient", "Tasks", "Published (GPT-4V on MFE-ETP)"], rows)
            notes.show()
    if not found.complete:
        warn("The run is incomplete: rows with no score are left out.")
        raise typer.Exit(Exit.INCOMPLETE)
