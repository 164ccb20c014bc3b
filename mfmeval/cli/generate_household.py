"""`mfmeval generate household`."""

from pathlib import Path
from typing import Annotated

import typer

from mfmeval.cli.app import generate
from mfmeval.cli.bar import progress_bar
from mfmeval.cli.console import say
from mfmeval.cli.figures import count as counted


@generate.command("household")
def household(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    count: Annotated[
        int, typer.Option(metavar="N", help="Tasks, of 14 cases each. Every 20 cover all types.")
    ] = 40,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same tasks.")] = 0,
) -> None:
    """Drawn rooms, with questions on eight aspects and tasks to plan."""
    from mfmeval.household.generate import generate_household

    with progress_bar("Drawing", count) as advance:
        suite = generate_household(out, count, seed, progress=advance)
    say(f"Wrote {counted(len(suite.cases), 'case')} on {counted(count, 'task')} to {out}.")
