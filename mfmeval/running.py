"""`run`, `dry_run` and `score`.

pandas and the statistics take a second to import. They are left out here, so that the command line
makes its first call that much sooner, and imports them while it waits for replies.
"""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from importlib import import_module
from typing import ParamSpec, TypeVar, get_type_hints

import mfmeval
from mfmeval.core.errors import Problems
from mfmeval.engine.argument_types import check_types
from mfmeval.engine.blocking import run_blocking
from mfmeval.engine.dry_run import Forecast, forecast
from mfmeval.engine.execute import execute
from mfmeval.engine.options import Places, RunOptions, ScoreOptions, ScoringOptions
from mfmeval.engine.plan import Plan, make_plan
from mfmeval.engine.preflight import preflight
from mfmeval.engine.race import Referee
from mfmeval.files.text import warn_once_per_file

P = ParamSpec("P")
Options = TypeVar("Options")
Result = TypeVar("Result")

_CHECKED_WHEN_READ = ("suite", "where")
_FOR_THE_SUMMARY = ("pandas", "mfmeval.report.run", "scipy.special")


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
def run(options: RunOptions) -> "mfmeval.Run":
    """Run each model with each prompt over a suite, as `mfmeval run` does.

    Raises `InputError` before any call. Later faults raise nothing: see `Run.complete`.
    """
    return _carry_out(_checked_plan(options))


@_takes(RunOptions)
def dry_run(options: RunOptions) -> list[Forecast]:
    """What `run` would ask with the same arguments, by variant. It calls and writes nothing."""
    return run_blocking(forecast(_checked_plan(options)))


@_takes(ScoreOptions)
def score(options: ScoreOptions) -> "mfmeval.Run":
    """Score replies that were made elsewhere, as `mfmeval score` does."""
    shared = {field.name: getattr(options, field.name) for field in fields(ScoringOptions)}
    return _carry_out(_checked_plan(RunOptions(models=(), **shared), options.replies))


@warn_once_per_file()
def _checked_plan(options: RunOptions, replies: Places | None = None) -> Plan:
    problems = Problems()
    plan = make_plan(options, problems, replies)
    if options.metric is not None or plan.folder.metric or plan.suite.metrics:
        from mfmeval.analysis.primary import check_metric

        with problems.gather():
            check_metric(plan)
    problems += run_blocking(preflight(plan))
    problems.check()
    return plan


def _carry_out(plan: Plan) -> "mfmeval.Run":
    referee: Referee | None = None
    if plan.options.race:
        from mfmeval.analysis import race

        referee = race.referee
    # Other models import libraries in threads of their own, which is unsafe beside this.
    only_hosted = all(model.is_hosted for model in (*plan.models, *plan.judges))
    imports = map(import_module, _FOR_THE_SUMMARY if only_hosted else ())
    stats = run_blocking(execute(plan, referee, meanwhile=imports))

    from mfmeval.report.run import conclude

    done = conclude(stats, plan.options.metric)
    plan.warn_of_share()
    return done
