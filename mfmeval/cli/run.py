"""`mfmeval run` and `mfmeval score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mfmeval.cli.app import Json, app

Suite = Annotated[
    str,
    typer.Argument(
        metavar="SUITE", help="A case file, its folder, a built-in name, or BENCHMARK:PATH."
    ),
]


def _option(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


Judges = Annotated[
    list[str] | None,
    _option(
        "--judge", metavar="MODEL", help="Grades what rules cannot. The first gives the score."
    ),
]
Rubric = Annotated[
    str | None, _option(metavar="RUBRIC", help="The judge's rubric: a built-in name or a file.")
]
JudgeAll = Annotated[bool, typer.Option("--judge-all", help="Have every reply judged.")]
Out = Annotated[Path | None, _option(metavar="DIR", help="The run's folder [runs/SUITE].")]
Concurrency = Annotated[
    int | None, _option(metavar="N", help="The most requests in flight for each model.")
]
MaxCost = Annotated[
    float | None, _option(metavar="USD", help="Stop before this command spends more.")
]
FailUnder = Annotated[
    float | None, _option(metavar="X", help="Exit with 1 if a variant's metric is worse.")
]
Metric = Annotated[
    str | None, _option(metavar="NAME", help="The primary metric, if not the suite's own.")
]


@app.command()
def run(
    suite: Suite,
    models: Annotated[
        list[str], _option("-m", "--model", metavar="MODEL", help="provider:name[,key=value...]")
    ],
    prompts: Annotated[
        list[str] | None,
        _option("-p", "--prompt", metavar="PROMPT", help="A built-in name or a template's path."),
    ] = None,
    judges: Judges = None,
    rubric: Rubric = None,
    judge_all: JudgeAll = False,
    out: Out = None,
    limit: Annotated[int | None, _option(metavar="N", help="Run a seeded sample of cases.")] = None,
    seed: Annotated[int, _option(metavar="N", help="Seeds that sample and the models.")] = 0,
    repeats: Annotated[int, _option(metavar="N", help="Answer each case this often.")] = 1,
    frames: Annotated[int | None, _option(metavar="N", help="Frames from each clip [8].")] = None,
    concurrency: Concurrency = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show a request and count the calls, but make none.")
    ] = False,
    max_cost: MaxCost = None,
    fail_under: FailUnder = None,
    metric: Metric = None,
    ray: Annotated[
        str | None, _option(metavar="ADDRESS", help="Run the models on a Ray cluster, or 'local'.")
    ] = None,
    workers: Annotated[int | None, _option(metavar="N", help="Replicas on Ray [1].")] = None,
    as_json: Json = False,
) -> None:
    """Run models over a suite. The same command again resumes."""
    from mfmeval import api
    from mfmeval.cli.outcome import check_gate, show_forecasts, show_run

    check_gate(fail_under)
    settings: dict[str, Any] = {
        "judges": judges or (),
        "rubric": rubric,
        "judge_all": judge_all,
        "out": out,
        "limit": limit,
        "seed": seed,
        "repeats": repeats,
        "frames": frames,
        "concurrency": concurrency,
        "max_cost": max_cost,
        "metric": metric,
        "ray": ray,
        "workers": workers,
    }
    if dry_run:
        show_forecasts(api.dry_run(suite, models, prompts or (), **settings), as_json)
    else:
        show_run(api.run(suite, models, prompts or (), **settings), fail_under, as_json)


@app.command()
def score(
    suite: Suite,
    replies: Annotated[
        str, _option(metavar="FILE", help="Rows of case_id and reply, or another tool's output.")
    ],
    judges: Judges = None,
    rubric: Rubric = None,
    judge_all: JudgeAll = False,
    out: Out = None,
    concurrency: Concurrency = None,
    max_cost: MaxCost = None,
    fail_under: FailUnder = None,
    metric: Metric = None,
    as_json: Json = False,
) -> None:
    """Score replies that were made elsewhere. It needs no media."""
    from mfmeval import api
    from mfmeval.cli.outcome import check_gate, show_run

    check_gate(fail_under)
    done = api.score(
        suite,
        replies,
        judges=judges or (),
        rubric=rubric,
        judge_all=judge_all,
        out=out,
        concurrency=concurrency,
        max_cost=max_cost,
        metric=metric,
    )
    show_run(done, fail_under, as_json)
