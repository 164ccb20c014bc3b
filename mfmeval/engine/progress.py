"""Shows how far a run has come, on standard error: a bar on a terminal, else an occasional line."""

import sys
import time
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from mfmeval.engine.calls.gateway import Gateway
from mfmeval.store.records import Charge

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

_QUIET_SECONDS = 15.0


class Progress:
    def __init__(self, *, shown: bool) -> None:
        self.rows = Counter[str]()
        """The `total`, those `done` and those `failed`."""
        self._gateways: list[Gateway] = []
        self._shown = shown
        self._bar: Bar | None = None
        self._printed = time.monotonic()
        self._start = (self._printed, 0)

    def __enter__(self) -> Self:
        if self._shown and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            from rich.console import Console
            from rich.progress import BarColumn, TextColumn
            from rich.progress import Progress as Bar

            columns = BarColumn(24), TextColumn("{task.description}", markup=False)
            console = Console(stderr=True)
            self._bar = Bar(*columns, console=console, auto_refresh=False, transient=True)
            self._bar.add_task("")
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def add(self, gateway: Gateway) -> None:
        self._gateways.append(gateway)

    def show(self) -> None:
        now, done = time.monotonic(), self.rows["done"]
        # Rows that replay from the store say nothing about the pace.
        if not any(gateway.ledger.bill.calls for gateway in self._gateways):
            self._start = (self._start[0], done)
        if self._bar:
            task = self._bar.task_ids[0]
            self._bar.update(
                task, total=self.rows["total"], completed=done, description=self._line(now)
            )
            self._bar.refresh()
        elif self._shown and now - self._printed >= _QUIET_SECONDS * (20 if self._batches else 1):
            self._printed = now
            with suppress(OSError):  # nobody may be reading any more
                print(self._line(now), file=sys.stderr, flush=True)

    @property
    def _batches(self) -> int:
        return sum(gateway.running_batches for gateway in self._gateways)

    def _line(self, now: float) -> str:
        (began, replayed), done, total = self._start, self.rows["done"], self.rows["total"]
        facts = [f"{done:,}/{total:,} rows"]
        if batches := self._batches:
            facts.append(f"waiting for {batches} batch{'es' * (batches > 1)}")
        elif done > replayed:
            left = (now - began) / (done - replayed) * (total - done)
            facts.append(f"ETA {timedelta(seconds=round(left))}")
        spent = sum((gateway.ledger.bill.charge for gateway in self._gateways), Charge())
        counts = {
            "tokens": (spent.input_tokens or 0) + (spent.output_tokens or 0),
            "retries": self._gateways[0].clients.retries,
            "failed": self.rows["failed"],
        }
        facts += [f"{number:,} {noun}" for noun, number in counts.items() if number]
        if spent.cost is not None:
            facts.append(f"${spent.cost:.4f}")
        return ", ".join(facts)
