"""What `run` and `score` return: one command's rows, with their summary."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from mfmeval.analysis.summary import Summary, summarize
from mfmeval.engine.execution import Account
from mfmeval.report.rows import read_rows
from mfmeval.store.run_store import open_run


@dataclass(frozen=True)
class Run:
    """Wherever a run's folder is asked for, this will do."""

    path: Path
    summary: Summary = field(repr=False)
    _account: Account = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each case, model, prompt and repeat, with the columns of an export."""
        with open_run(self.path) as store:
            return read_rows(store, self._account.result_ids)

    @property
    def complete(self) -> bool:
        """False if a row is `error` or `unjudged`, or a further judge gave no verdict."""
        return self.summary.complete and not self._account.unheard

    @property
    def stopped(self) -> str | None:
        """Why the run ended early, if it did."""
        return self._account.stopped

    @property
    def calls(self) -> int:
        """The calls to models and judges that were not stored already."""
        return self._account.calls

    @property
    def cost(self) -> float | None:
        """What those calls cost in US dollars, as far as prices are known."""
        return self._account.cost

    def _repr_html_(self) -> str:
        return self.summary.table().to_html(index=False)


def conclude(account: Account, metric: str | None) -> Run:
    with open_run(account.path) as store:
        summary = summarize(store, store.results(result_ids=account.result_ids), metric=metric)
    return Run(account.path, summary, account)
