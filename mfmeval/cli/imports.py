"""`mfmeval import`."""

from typing import Annotated

import typer

from mfmeval.cli.app import Json, app, example, option
from mfmeval.cli.outcome import show_run


@app.command(
    "import",
    epilog=example(
        "import logs/gpt.eval logs/gemini.eval --out runs/mmmu",
        "import marks.csv,case=qid,score=mark,scale=1-5,model=my-model",
    ),
)
def import_(
    logs: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG...",
            help="A log of Inspect AI, lmms-eval or VLMEvalKit, or a table of cases and scores.",
        ),
    ],
    out: Annotated[str | None, option("DIR", "The run's folder [runs/TASK].")] = None,
    as_json: Json = False,
) -> None:
    """Make a run from another tool's results, with its own scores."""
    from mfmeval.api import import_logs

    show_run(import_logs(*logs, out=out), None, as_json)
