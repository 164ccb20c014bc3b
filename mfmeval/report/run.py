"""What `run` and `score` return: one command's rows, with their summary."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from mfmeval.analysis.summary import Summary, summarize
from mfmeval.core.errors import log
from mfmeval.core.metric import Metric
from mfmeval.engine.work import RaceResult, RunStats
from mfmeval.report.export import REPORT_FILE, write_report
from mfmeval.report.page import build_report
from mfmeval.report.rows import read_rows
from mfmeval.report.scores import labels_of
from mfmeval.store.run_store import RANKING, RunStore, open_run


@dataclass(frozen=True)
class Run:
    """Wherever a run's folder is asked for, this will do."""

    path: Path
    summary: Summary = field(repr=False)
    _stats: RunStats = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each case, model, prompt and repeat, with the columns of an export."""
        with open_run(self.path) as store:
            return read_rows(store, self._stats.result_ids)

    @property
    def complete(self) -> bool:
        """False if a row is `error` or `unjudged`, or a further judge gave no verdict."""
        return self.summary.complete and not self._stats.missing_verdicts

    @property
    def stopped(self) -> str | None:
        """Why the run ended early, if it did."""
        return self._stats.stopped

    @property
    def calls(self) -> int:
        """The calls to models and judges that were not stored already."""
        return self._stats.calls

    @property
    def cost(self) -> float | None:
        """What those calls cost in US dollars, as far as prices are known."""
        return self._stats.cost

    @property
    def race(self) -> RaceResult | None:
        """With `race=True`: its `survivors`, and the variants that were `dropped`."""
        return self._stats.race

    def _repr_html_(self) -> str:
        return self.summary.table().to_html(index=False)


def conclude(stats: RunStats, metric: str | Metric | None = None) -> Run:
    """Summarise the command's rows, and write the report of the whole run."""
    own = metric if isinstance(metric, Metric) else None  # the run holds any other
    with open_run(stats.path) as store:
        rows = store.results(result_ids=stats.result_ids)
        summary = summarize(store, rows, metric=own)
        try:
            _report(store, rows, summary, own)
        except Exception as error:  # whatever it is, it must not cost a finished run its result
            log.warning(
                "Warning: %s could not be written, so any that is there is out of date (%s: %s). "
                "The run itself is stored.",
                *(store.path / REPORT_FILE, type(error).__name__, error),
            )
    return Run(stats.path, summary, stats)


def _report(store: RunStore, rows: pd.DataFrame, summary: Summary, metric: Metric | None) -> None:
    if len(rows) != store.size():
        rows = store.results()
        summary = summarize(store, rows, metric=metric)
    report = build_report(store, rows, summary, metric)
    write_report(report, store.path / REPORT_FILE)
    store.note(RANKING, list(labels_of(report.summary)))
