"""`mfmeval run` and `mfmeval score`."""

from typing import Annotated, Any

import typer

from mfmeval.cli.app import Json, app, example, option
from mfmeval.cli.options import with_options
from mfmeval.cli.outcome import check_gate, show_forecasts, show_run
from mfmeval.engine.options import RunOptions, ScoreOptions

Suite = Annotated[
    str,
    typer.Argument(
        metavar="SUITE",
        help="A table[,FIELD=COLUMN...], a folder, a suite file, a name, or BENCHMARK:PATH.",
    ),
]
FailUnder = Annotated[float | None, option("X", "Exit with 1 if a variant's metric is worse.")]


@app.command(epilog=example("run cases.jsonl -m openai:gpt-6.2-sol -p direct -p cot --limit 100"))
@with_options(RunOptions)
def run(
    suite: Suite,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show a request and count the calls, but make none.")
    ] = False,
    fail_under: FailUnder = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Run models over a suite. Run the same command again to resume."""
    from mfmeval import running

    check_gate(fail_under)
    if dry_run:
        show_forecasts(running.dry_run(suite, **options), as_json)
    else:
        show_run(running.run(suite, **options), fail_under, as_json)


@app.command(epilog=example("score cases.jsonl --replies replies.csv,model=my-model"))
@with_options(ScoreOptions)
def score(
    suite: Suite, fail_under: FailUnder = None, as_json: Json = False, **options: Any
) -> None:
    """Score replies that were made elsewhere. It needs no media."""
    from mfmeval import running

    check_gate(fail_under)
    show_run(running.score(suite, **options), fail_under, as_json)
