"""`mfmeval study` and `mfmeval merge`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mfmeval.cli.app import Exit, Json, app, example, option
from mfmeval.cli.console import say, show, show_json, warn
from mfmeval.cli.outcome import race_facts, what_the_race_did, what_went_wrong
from mfmeval.report.bill import bill_facts, what_it_cost
from mfmeval.report.terminal import wrapped
from mfmeval.text.json import to_plain
from mfmeval.text.numbers import count, dollars

if TYPE_CHECKING:
    from mfmeval.engine.dry_run import Forecast
    from mfmeval.report.study import Study


@app.command(epilog=example("study study.yaml --dry-run", "study study.yaml --shard 2/8"))
def study(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="YAML with the keys suites, models and prompts.")
    ],
    out: Annotated[
        str | None, option("DIR", "The study's folder [runs/NAME, beside the file].")
    ] = None,
    shard: Annotated[
        str | None, option("I/N", "Run only this share of the cases, from 1/N to N/N.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the file, and count its calls and their cost.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run the models, prompts and suites of a study file. Run it again to resume."""
    from mfmeval import api

    if dry_run:
        _show_forecasts(api.study(file, out=out, shard=shard, dry_run=True), as_json)
        return
    done = api.study(file, out=out, shard=shard)
    bill = done._bill
    facts = {name: getattr(done, name) for name in ("calls", "cost", "stopped", "shard")}
    facts |= bill_facts(bill)
    share = [f"These figures are of shard {done.shard} alone."] if done.shard else []
    _show(done, [*share, *what_it_cost(bill, done.total_cost)], facts if as_json else None)


@app.command(epilog=example("merge runs/erqa-shard-* --out runs/erqa"))
def merge(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Runs of one suite, or studies' folders.")
    ],
    out: Annotated[str, option("DIR", "The folder of the merged run or study.")],
    as_json: Json = False,
) -> None:
    """Join shards, or other runs of one suite, into one run. They are left as they are."""
    from mfmeval import api

    done = api.merge(*runs, out=out)
    found = f"{count(len(done.gaps), 'gap')} and {count(len(done.conflicts), 'conflict')}"
    facts = {"gaps": done.gaps, "conflicts": done.conflicts}
    cost = [f"Its calls have cost {dollars(done.total_cost)}."] if done.total_cost else []
    _show(done, [f"Merged, with {found}.", *cost], facts if as_json else None)


def _show(done: "Study", sentences: Sequence[str], facts: Mapping[str, Any] | None) -> None:
    """`facts` are for JSON, which then takes the place of the tables."""
    from mfmeval.report.across import study_sections
    from mfmeval.report.scores import overview

    runs = list(done.runs.values())
    is_single = runs[0].path == done.path
    if facts is not None:
        each = [
            to_plain(run.summary) | {"complete": run.complete} | race_facts(run) for run in runs
        ]
        own = each[0] if is_single else {"study": done.path, "report": done.report, "runs": each}
        show_json({**own, **facts, "total_cost": done.total_cost, "complete": done.complete})
    else:
        if is_single or not any(run.summary.variants for run in runs):
            sections = [overview(run.summary) for run in runs]
        else:
            sections = study_sections([run.path for run in runs])
        for section in sections:
            show(section)
            say()
        races = [line for run in runs for line in what_the_race_did(run)]
        page = "open its report.html, or " if done.report else ""
        where = f"It is in {done.path}: {page}use `mfmeval view {done.path}`."
        say(wrapped(" ".join([*races, *sentences, where])))
    for line in dict.fromkeys(line for run in runs for line in what_went_wrong(run)):
        warn(line)
    if not done.complete:
        raise typer.Exit(Exit.INCOMPLETE)


def _show_forecasts(by_suite: Mapping[str, Sequence["Forecast"]], as_json: bool) -> None:
    from mfmeval.report.forecast import estimated_costs, forecast_section

    named = [
        replace(f, variant=f"{suite}: {f.variant}") for suite in by_suite for f in by_suite[suite]
    ]
    if as_json:
        variants = [
            {"suite": suite} | {key: value for key, value in vars(f).items() if key != "request"}
            for suite, own in by_suite.items()
            for f in own
        ]
        totals = {"calls": sum(f.calls for f in named), **estimated_costs(named)}
        show_json({**totals, "variants": variants})
    else:
        show(forecast_section(named))
