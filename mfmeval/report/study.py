"""Runs a study file, and gives what it ends with: a run for each suite, and one report."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_type_hints, overload

from mfmeval.analysis.primary import check_metric
from mfmeval.analysis.race import referee
from mfmeval.core.errors import Problems, located, log
from mfmeval.engine.argument_types import check_types
from mfmeval.engine.blocking import run_blocking
from mfmeval.engine.calls.ledger import Bill
from mfmeval.engine.dry_run import Forecast, forecast
from mfmeval.engine.execute import execute_all
from mfmeval.engine.folder import RUNS, holds_run, runs_in
from mfmeval.engine.options import Place
from mfmeval.engine.plan import Plan
from mfmeval.engine.shards import Shard, parse_shard, shard_suffix
from mfmeval.engine.study_file import Settings, StudyFile, read_study
from mfmeval.engine.study_plan import plan_study
from mfmeval.files.paths import user_path
from mfmeval.files.text import warn_once_per_file
from mfmeval.report.across import write_study_report
from mfmeval.report.run import Run, conclude
from mfmeval.store.records import Charge
from mfmeval.store.run_store import open_run
from mfmeval.text.numbers import count
from mfmeval.text.spec import named_file


@dataclass(frozen=True)
class Study:
    """Wherever a study's folder is asked for, this will do."""

    path: Path
    runs: Mapping[str, Run]
    """By the name of each suite's folder."""
    report: Path | None
    """None if it could not be written, or a shard has no cases."""
    shard: str | None
    """I/N, if it holds only that share of the cases."""

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def complete(self) -> bool:
        return all(run.complete for run in self.runs.values())

    @property
    def stopped(self) -> str | None:
        """Why the study ended early, if it did."""
        return next((run.stopped for run in self.runs.values() if run.stopped), None)

    @property
    def calls(self) -> int:
        """The calls to models and judges that were not stored already."""
        return self._bill.calls

    @property
    def cost(self) -> float | None:
        """What those calls cost in US dollars, as far as prices are known."""
        return self._bill.charge.cost

    @property
    def total_cost(self) -> float | None:
        """Likewise, with the calls of earlier commands."""
        return _total(run._stats.total_cost for run in self.runs.values())

    @property
    def _bill(self) -> Bill:
        bills = [run._stats.bill for run in self.runs.values()]
        return Bill(
            calls=sum(bill.calls for bill in bills),
            judge_calls=sum(bill.judge_calls for bill in bills),
            charge=sum((bill.charge for bill in bills), Charge()),
            judge_cost=_total(bill.judge_cost for bill in bills),
            failed_calls=sum(bill.failed_calls for bill in bills),
            failed_cost=_total(bill.failed_cost for bill in bills),
            unpriced={name for bill in bills for name in bill.unpriced},
        )


def _total(costs: Iterable[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known else None


@overload
def study(
    file: Place,
    *,
    out: Place | None = ...,
    shard: str | None = ...,
    progress: bool = ...,
    dry_run: Literal[False] = ...,
) -> Study: ...
@overload
def study(
    file: Place, *, out: Place | None = ..., shard: str | None = ..., dry_run: Literal[True]
) -> dict[str, list[Forecast]]: ...
def study(
    file: Place,
    *,
    out: Place | None = None,
    shard: str | None = None,
    progress: bool = True,
    dry_run: bool = False,
) -> Study | dict[str, list[Forecast]]:
    """Run a study file, as `mfmeval study` does. A dry run gives each suite's forecasts.

    Raises `InputError` before any call. Meanwhile the working folder is that of the file.
    """
    check_types(get_type_hints(study), locals())
    problems = Problems()
    with warn_once_per_file():
        with named_file(file) as path:
            read = read_study(path, problems)
        share = _shard(read.settings, shard, problems)
        folder = user_path(out) if out is not None else _own_folder(path, read.settings, share)
        if folder.is_file() or holds_run(folder):
            problems.append(
                f"{folder} is a file or a single run, not a study. Choose another --out."
            )
        whole = folder.absolute()
        # Users' own classes and plug-ins read paths too, so nothing less makes them all relative.
        with chdir(path.parent):
            plans = _checked_plans(read, whole, share, problems)
            if dry_run:
                return {plan.folder.path.name: run_blocking(forecast(plan)) for plan in plans}
            if not progress:
                plans = [replace(p, options=replace(p.options, progress=False)) for p in plans]
            done = run_blocking(execute_all(plans, referee))
    runs = [conclude(replace(stats, path=folder / stats.path.name)) for stats in done]
    for run, plan in zip(runs, plans, strict=True):
        plan.warn_of_share()
        _warn_of_earlier_rows(run)
    by_name = {run.path.name: run for run in runs}
    return Study(folder, by_name, study_report(folder, runs), plans[0].options.shard)


def _shard(settings: Settings, given: str | None, problems: Problems) -> Shard | None:
    with problems.gather():
        if given is not None or "shard" not in settings.options:
            return parse_shard(given)
        with located(settings.lines["shard"]):
            return parse_shard(settings.options["shard"])
    return None


def _own_folder(file: Path, settings: Settings, shard: Shard | None) -> Path:
    """Beside the file, so that the study resumes from any working folder."""
    if "out" in settings.options:
        named = os.path.normpath(file.parent / user_path(settings.options["out"]))
        return Path(f"{os.path.abspath(named) if shard else named}{shard_suffix(shard)}")
    plain, apart = (
        file.parent / RUNS / f"{file.stem}{mark}{shard_suffix(shard)}" for mark in ("", "-study")
    )
    return apart if runs_in(apart) or holds_run(plain) else plain


def _checked_plans(
    read: StudyFile, folder: Path, shard: Shard | None, problems: Problems
) -> list[Plan]:
    planned = plan_study(read, folder, shard, problems)
    for listed, plan in planned:
        line = listed.settings.lines.get("metric", listed.line)
        with problems.gather(), located(f"{line}: {plan.suite.name}"):
            check_metric(plan)
    problems.sort(key=_line_number)
    problems.check()
    return [plan for _, plan in planned]


def _line_number(problem: str) -> int:
    return int(found[1]) if (found := re.search(r":(\d{1,9}): ", problem)) else 0


def _warn_of_earlier_rows(run: Run) -> None:
    with open_run(run) as store:
        if (further := store.size() - len(run._stats.result_ids)) > 0:
            log.warning(
                "Warning: %s also holds %s that the file no longer asks for. The study's tables "
                "and report include them, and --json does not. `mfmeval compare --only` leaves "
                "variants out; to leave cases out, use a new --out.",
                *(run.path, count(further, "row")),
            )


def study_report(folder: Path, runs: Sequence[Run]) -> Path | None:
    is_answered = any(run.summary.variants for run in runs)
    try:
        return write_study_report(folder, [run.path for run in runs]) if is_answered else None
    except Exception as error:  # whatever it is, it must not cost a finished study its result
        log.warning(
            "Warning: the report of %s could not be written, so any that is there is out of date "
            "(%s: %s). The runs themselves are stored.",
            *(folder, type(error).__name__, error),
        )
        return None
