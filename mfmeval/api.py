"""The public Python API. Nothing else in the package is public."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import ParamSpec, TypeVar, get_type_hints

import pandas as pd

from mfmeval.analysis.compare import compare
from mfmeval.analysis.primary import check_metric
from mfmeval.analysis.race import referee
from mfmeval.auditing.audit import audit
from mfmeval.auditing.stored_labels import import_labels
from mfmeval.core.case import Case, Media
from mfmeval.core.checker import Checker, Score
from mfmeval.core.display import AnswerStep, Section, Table
from mfmeval.core.errors import (
    CaseError,
    InputError,
    MfmevalError,
    Problems,
    RetryError,
    SlowDownError,
    StopRunError,
)
from mfmeval.core.metric import Estimate, Metric
from mfmeval.core.model import Model, ModelInfo
from mfmeval.core.request import Image, Message, Reply, Request, Sampling, Video, Visual
from mfmeval.core.strategy import Ask, Attempt, Question, Strategy
from mfmeval.core.suite import Benchmark, Importer, Published, Recorded, Suite
from mfmeval.engine.argument_types import check_types
from mfmeval.engine.blocking import run_blocking
from mfmeval.engine.dry_run import Forecast, forecast
from mfmeval.engine.execute import execute
from mfmeval.engine.options import Place, Places, RunOptions, ScoreOptions, ScoringOptions
from mfmeval.engine.plan import Plan, make_plan
from mfmeval.engine.preflight import preflight
from mfmeval.engine.validation import validate
from mfmeval.files.text import warn_once_per_file
from mfmeval.report.catalogue import entries
from mfmeval.report.export import export
from mfmeval.report.imports import import_logs
from mfmeval.report.merged import merge
from mfmeval.report.rows import read_rows
from mfmeval.report.run import Run, conclude
from mfmeval.report.study import Study, study, warn_of_share
from mfmeval.store.run_store import open_run
from mfmeval.suites.data_sets import load_benchmark
from mfmeval.suites.loading import load_suite

__all__ = [
    "AnswerStep",
    "Ask",
    "Attempt",
    "Benchmark",
    "Case",
    "CaseError",
    "Checker",
    "Estimate",
    "Image",
    "Importer",
    "InputError",
    "Media",
    "Message",
    "Metric",
    "MfmevalError",
    "Model",
    "ModelInfo",
    "Published",
    "Question",
    "Recorded",
    "Reply",
    "Request",
    "RetryError",
    "Run",
    "Sampling",
    "Score",
    "Section",
    "SlowDownError",
    "StopRunError",
    "Strategy",
    "Study",
    "Suite",
    "Table",
    "Video",
    "Visual",
    "audit",
    "catalogue",
    "compare",
    "dry_run",
    "export",
    "import_labels",
    "import_logs",
    "load_benchmark",
    "load_results",
    "load_suite",
    "merge",
    "run",
    "score",
    "study",
    "validate",
]

P = ParamSpec("P")
Options = TypeVar("Options")
Result = TypeVar("Result")

_CHECKED_WHEN_READ = ("suite", "where")


def _takes(
    options: Callable[P, Options],
) -> Callable[[Callable[[Options], Result]], Callable[P, Result]]:
    """Lets a function of one options object be called with the fields of that object."""

    def decorate(function: Callable[[Options], Result]) -> Callable[P, Result]:
        @wraps(function)
        def called(*args: P.args, **kwargs: P.kwargs) -> Result:
            try:
                given = inspect.signature(called).bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{function.__name__}(): {error}") from None
            make: Callable[..., Options] = options
            return function(make(**check_types(checked, given.arguments)))

        hints = get_type_hints(options)
        checked = {name: hint for name, hint in hints.items() if name not in _CHECKED_WHEN_READ}
        parameters = inspect.signature(options).parameters.values()
        called.__signature__ = inspect.signature(function).replace(  # type: ignore[attr-defined]
            parameters=[p.replace(annotation=hints[p.name]) for p in parameters]
        )
        return called

    return decorate


@_takes(RunOptions)
def run(options: RunOptions) -> Run:
    """Run each model with each prompt over a suite, as `mfmeval run` does.

    Raises `InputError` before any call. Later faults raise nothing: see `Run.complete`.
    """
    plan = _checked_plan(options)
    done = conclude(run_blocking(execute(plan, referee)), options.metric)
    warn_of_share(plan)
    return done


@_takes(RunOptions)
def dry_run(options: RunOptions) -> list[Forecast]:
    """What `run` would ask with the same arguments, by variant. It calls and writes nothing."""
    return run_blocking(forecast(_checked_plan(options)))


@_takes(ScoreOptions)
def score(options: ScoreOptions) -> Run:
    """Score replies that were made elsewhere, as `mfmeval score` does."""
    shared = {field.name: getattr(options, field.name) for field in fields(ScoringOptions)}
    plan = _checked_plan(RunOptions(models=(), **shared), options.replies)
    return conclude(run_blocking(execute(plan)), options.metric)


def load_results(run: Place) -> pd.DataFrame:
    """All rows of a stored run, with the columns of an export. Nothing is rescored."""
    with open_run(run) as store:
        return read_rows(store)


def catalogue() -> pd.DataFrame:
    """What `mfmeval list` shows, a row an entry."""
    return pd.DataFrame({"type": kind, **one} for kind, own in entries().items() for one in own)


@warn_once_per_file()
def _checked_plan(options: RunOptions, replies: Places | None = None) -> Plan:
    problems = Problems()
    plan = make_plan(options, problems, replies)
    with problems.gather():
        check_metric(plan)
    problems += run_blocking(preflight(plan))
    problems.check()
    return plan
