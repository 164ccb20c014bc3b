"""How far a run has come, and whether a command is still at work on it."""

from collections.abc import Iterable
from dataclasses import dataclass

from mfmeval.core.results import NOT_ASKED
from mfmeval.files.lock import is_locked
from mfmeval.store.run_store import RunStore


@dataclass(frozen=True, slots=True)
class Progress:
    running: bool
    rows: int
    waiting: int
    failed: int
    calls: int
    """Stored replies of models and judges. They can be far ahead of the rows."""
    cost: float | None

    @property
    def done(self) -> int:
        return self.rows - self.waiting


def read_progress(store: RunStore) -> Progress:
    running = is_locked(store.path)  # asked first, so that a run that ends now is not stopped short
    [counts] = store.database.query(
        """SELECT count(*), count(*) FILTER (WHERE error = ?1), count(*) FILTER (WHERE error != ?1)
        FROM results WHERE case_row NOT IN (SELECT id FROM cases WHERE NOT current)""",
        [NOT_ASKED],
    )
    [spent] = store.database.query(
        """SELECT sum(is_reply), sum(cost) FROM (SELECT count(*) AS is_reply, sum(cost) AS cost
        FROM calls UNION ALL SELECT 0, sum(cost) FROM bill)"""
    )
    return Progress(running, *counts, *spent)


def together(parts: Iterable[Progress]) -> Progress:
    own = list(parts)
    costs = [one.cost for one in own if one.cost is not None]
    return Progress(
        running=any(one.running for one in own),
        rows=sum(one.rows for one in own),
        waiting=sum(one.waiting for one in own),
        failed=sum(one.failed for one in own),
        calls=sum(one.calls for one in own),
        cost=sum(costs) if costs else None,
    )
