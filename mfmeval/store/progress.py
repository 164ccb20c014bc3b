"""How far a run has come, and whether a command is still at work on it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mfmeval.core.results import NOT_ASKED, Status
from mfmeval.files.lock import is_locked
from mfmeval.store.run_store import RunStore

if TYPE_CHECKING:
    import pandas as pd

COMMAND = "command"
"""Notes the rows of a command, those done and those failed. It is emptied when the command ends."""
SETTLED = "settled"
"""Notes the rows that a command need not fill again, by their numbers in this store."""


@dataclass(frozen=True, slots=True)
class Progress:
    """The rows are those of the command that is at work or was cut short, or else all."""

    running: bool
    rows: int
    done: int
    failed: int
    calls: int
    """Stored replies of models and judges. They can be far ahead of the rows."""
    cost: float | None
    reason: str = ""
    """The commonest one why rows failed, once the run has ended."""


def read_progress(store: RunStore) -> Progress:
    running = is_locked(store.path)  # asked first, so that a run that ends now is not stopped short
    [(calls, cost)] = store.database.query(
        """SELECT sum(replies), sum(cost) FROM (SELECT count(*) AS replies, sum(cost) AS cost
        FROM calls UNION ALL SELECT 0, sum(cost) FROM bill)"""
    )
    if (noted := store.noted(COMMAND)) and (running or noted[1] < noted[0]):
        return Progress(running, noted[0], noted[1], noted[2], calls, cost)
    present = "case_row NOT IN (SELECT id FROM cases WHERE NOT current)"
    [(rows, done, failed)] = store.database.query(
        f"""SELECT count(*), count(*) FILTER (WHERE error IS NOT ?1),
        count(*) FILTER (WHERE error != ?1) FROM results WHERE {present}""",
        [NOT_ASKED],
    )
    commonest = f"""SELECT error FROM results WHERE error != ? AND {present}
        GROUP BY error ORDER BY count(*) DESC LIMIT 1"""
    reasons = store.database.query(commonest, [NOT_ASKED]) if failed and not running else ()
    return Progress(running, rows, done, failed, calls, cost, reasons[0][0] if reasons else "")


def waiting(store: RunStore, rows: "pd.DataFrame") -> "pd.Series[bool]":
    """Which of these rows had no outcome when they were read. They may have one by now."""
    if not (unfinished := rows["status"] == Status.ERROR).any():
        return unfinished
    sql = f"SELECT id FROM results WHERE status = '{Status.ERROR}' AND error IS NOT ?"
    failed = [result_id for (result_id,) in store.database.query(sql, [NOT_ASKED])]
    return unfinished & ~rows["result_id"].isin(failed)


def waiting_by_variant(store: RunStore, rows: "pd.DataFrame") -> Counter[str]:
    return Counter(rows["variant"][waiting(store, rows)])


def together(parts: Iterable[Progress]) -> Progress:
    own = list(parts)
    costs = [one.cost for one in own if one.cost is not None]
    return Progress(
        running=any(one.running for one in own),
        rows=sum(one.rows for one in own),
        done=sum(one.done for one in own),
        failed=sum(one.failed for one in own),
        calls=sum(one.calls for one in own),
        cost=sum(costs) if costs else None,
        reason=max(own, key=lambda one: one.failed).reason if own else "",
    )
