"""`mfmeval view` and `mfmeval label`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from mfmeval.cli.app import app, example, option
from mfmeval.cli.console import say, warn
from mfmeval.core.errors import InputError
from mfmeval.text.numbers import count, listed

LOOPBACK = "127.0.0.1"

Host = Annotated[
    str,
    option(
        "ADDRESS",
        "Where to listen. If it is not loopback, visitors need the token that is printed.",
    ),
]
Port = Annotated[
    int | None, option("N", "By default the first free port from 8350.", min=0, max=65535)
]


@app.command(epilog=example("view", "view runs/demo --port 9000"))
def view(
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="A run's folder, or a folder of runs.")
    ] = Path("runs"),
    host: Host = LOOPBACK,
    port: Port = None,
) -> None:
    """Browse runs in a web browser, also while one is in progress."""
    from mfmeval.web.server import serve
    from mfmeval.web.viewer import viewer

    serve(viewer(run), host, port, partial(_announce, "Open it in a browser. Ctrl+C stops."))


@app.command(
    epilog=example(
        "label runs/demo --rater alex --limit 100",
        "label runs/demo --rater alex --import labels.csv",
    )
)
def label(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    rater: Annotated[
        str,
        option("NAME", "Your name. Give the same one again to resume. A file's own names stand."),
    ],
    file: Annotated[
        Path | None,
        option(
            "FILE", "Store a filled sheet or Label Studio's export, and serve no page.", "--import"
        ),
    ] = None,
    rubric: Annotated[
        str | None, option("NAME", "The rubric to rate by, if not the run's.")
    ] = None,
    limit: Annotated[int | None, option("N", "How many replies to rate [200].", min=1)] = None,
    seed: Annotated[
        int | None,
        option("N", "Raters with the same seed get the same sample [0].", min=0, max=2**31),
    ] = None,
    host: Host = LOOPBACK,
    port: Port = None,
) -> None:
    """Rate a blind random sample of a run's replies in a web browser, or import ratings."""
    if file is not None:
        if (limit, seed, host, port) != (None, None, LOOPBACK, None):
            raise InputError(
                "--import serves no page, so it takes no --limit, --seed, --host or --port."
            )
        return _import(run, file, rater, rubric)
    from mfmeval.web.rating import rating_page
    from mfmeval.web.server import serve

    advice = "Open it in a browser. Each rating is stored at once, so Ctrl+C loses nothing."
    page = rating_page(run, rater, limit or 200, seed or 0, rubric)
    return serve(page, host, port, partial(_announce, advice))


def _import(run: Path, file: Path, rater: str, rubric: str | None) -> None:
    from mfmeval.auditing.stored_labels import import_labels

    found = import_labels(run, file, rater=rater, rubric=rubric)
    details = {
        "Already stored": found.unchanged,
        "In place of another rating": found.changed,
        "Skipped by the raters": found.skipped,
    }
    say(
        f"Stored {count(sum(found.ratings.values()), 'rating')} by {listed(list(found.ratings))}."
        + "".join(f" {what}: {number:,}." for what, number in details.items() if number)
    )
    warn("They now count in `mfmeval audit`, in `mfmeval compare` and in each new report.")


def _announce(advice: str, address: str) -> None:
    say(address)
    sys.stdout.flush()
    warn(advice)
