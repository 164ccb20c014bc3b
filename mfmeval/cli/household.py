"""`mfmeval generate household` and `mfmeval regress`."""

from pathlib import Path
from typing import Annotated

import typer

from mfmeval.cli.app import Exit, Json, app, example, generate, option
from mfmeval.cli.console import progress_bar, say, show, show_json, warn
from mfmeval.text.numbers import count as counted


@generate.command("household", epilog=example("generate household --out rooms --count 100"))
def household(
    out: Annotated[Path, option("DIR", "A new or empty folder.")],
    count: Annotated[
        int,
        option("N", "How many tasks. Each has 14 cases, and 20 tasks cover every type of task."),
    ] = 40,
    seed: Annotated[int, option("N", "The same seed gives the same tasks.")] = 0,
    level: Annotated[
        str, option("standard|hard", "A hard task has three cluttered rooms and 5 cases.")
    ] = "standard",
) -> None:
    """Draw rooms, with tasks to plan and questions on eight aspects of them."""
    from mfmeval.household.generate import generate_household

    with progress_bar("Drawing", count) as advance:
        suite = generate_household(out, count, seed, level=level, progress=advance)
    say(f"Wrote {counted(len(suite.cases), 'case')} on {counted(count, 'task')} to {out}.")


@app.command(epilog=example("regress runs/household"))
def regress(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run of household or mfe-etp.")],
    json: Json = False,
) -> None:
    """Show how planning success on household tasks depends on each aspect's score."""
    from mfmeval.household import regression
    from mfmeval.household.sections import regression_section

    found = regression.regress(run)
    if json:
        published = regression.PUBLISHED
        show_json({"variants": found.variants, "complete": found.complete, "published": published})
    else:
        show(regression_section(found))
    if not found.complete:
        warn("The run is incomplete: rows with no score are left out.")
        raise typer.Exit(Exit.INCOMPLETE)
