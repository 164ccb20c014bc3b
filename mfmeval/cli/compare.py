"""`mfmeval compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mfmeval.cli.app import Exit, Json, Same, Without, app, example, option
from mfmeval.cli.console import show, show_json, warn
from mfmeval.core.errors import InputError
from mfmeval.files.lock import is_locked
from mfmeval.text.json import to_plain

if TYPE_CHECKING:
    from mfmeval.analysis.contrasts import Gate

_EXAMPLES = (
    "compare runs/demo --baseline direct",
    "compare runs/study --factor prompt",
    "compare runs/old runs/new --baseline old --fail-if-worse --margin 0.02",
)
_Runs = Annotated[
    list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders that hold runs.")
]
_Baseline = Annotated[
    str | None,
    option(
        "VARIANT",
        "Compare each variant only with this one. Any unique part of its name is enough. "
        "With --factor, it is a value of the factor.",
    ),
]
_Factor = Annotated[
    str | None,
    option("model|prompt|OPTION", "Pool the effect of this over all else that varies."),
]
_Only = Annotated[
    list[str] | None, option("GLOB", "Keep the variants whose name, model or prompt fits this.")
]
_Metric = Annotated[str | None, option("NAME", "The metric to compare, if not the suite's own.")]
_By = Annotated[list[str] | None, option("TAG", "Break the pairs down by this tag.")]
_Pairs = Annotated[bool, typer.Option("--pairs", help="Show every pair, also of many variants.")]
_Gate = Annotated[
    bool,
    typer.Option(
        "--fail-if-worse", help="Exit with 1 if one is shown to be worse than --baseline."
    ),
]
_Margin = Annotated[float | None, option("X", "How much worse passes, in the metric's units [0].")]
_Format = Annotated[str | None, option("FORMAT", "markdown, latex, csv or plots, for a paper.")]
_Out = Annotated[Path | None, option("PATH", "Where --format writes, in place of the terminal.")]


@app.command(epilog=example(*_EXAMPLES))
def compare(
    runs: _Runs,
    baseline: _Baseline = None,
    factor: _Factor = None,
    only: _Only = None,
    metric: _Metric = None,
    by: _By = None,
    pairs: _Pairs = False,
    fail_if_worse: _Gate = False,
    margin: _Margin = None,
    format: _Format = None,
    out: _Out = None,
    without: Without = None,
    same: Same = None,
    json: Json = False,
) -> None:
    """Test whether one prompt or model is really better than another."""
    from mfmeval.analysis.compare import Query, compare_runs
    from mfmeval.analysis.raters import RaterChoice
    from mfmeval.report.comparison import comparison_section

    _check_output(format := format and format.lower(), out, bool(json or pairs or by))
    query = Query(
        baseline=baseline,
        by=by or (),
        factor=factor,
        only=only or (),
        fail_if_worse=fail_if_worse,
        margin=margin,
        raters=RaterChoice.of(without or (), same or ()),
        pairs=pairs or json,
        tags=json,
    )
    found = compare_runs(runs, metric, query)
    for run in filter(is_locked, dict.fromkeys(side.run for side in found.sides)):
        warn(f"Warning: {run} is in progress, so these figures will change.")
    if json:
        show_json(to_plain(found))
    elif format is not None:
        from mfmeval.report.export import export

        export(found, format, out)
        for note in found.notes:  # not every format has a place for them
            warn(note)
    else:
        show(comparison_section(found, in_detail=bool(by), standalone=True))
    if found.gate:
        _end_with(found.gate)


def _check_output(format: str | None, out: Path | None, wants_more: bool) -> None:
    if format is None:
        if out is not None:
            raise InputError("--out needs --format, to say what to write.")
        return
    from mfmeval.report.export import check_comparison_format

    if wants_more:
        raise InputError("--format writes a paper's tables, and takes no --json, --pairs or --by.")
    check_comparison_format(format, out)


def _end_with(gate: "Gate") -> None:
    for sentence in gate.sentences:
        warn(sentence)
    if gate.failed:
        raise typer.Exit(Exit.GATE_FAILED)
    if not gate.judged:
        raise typer.Exit(Exit.INCOMPLETE)
