"""Keeps the reports of runs and studies ready for the viewer. A large one takes seconds."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from mfmeval.files.lock import is_locked
from mfmeval.store.database import stamp_of
from mfmeval.store.run_store import FILE_NAME

T = TypeVar("T")

_PATIENCE_SECONDS = 0.1
_REST = 2
"""While a run goes on, a report is followed by a pause this many times as long as it took."""


@dataclass
class _Job(Generic[T]):
    stamp: object
    earlier: T | None
    outcome: "Future[T]" = field(default_factory=Future)
    rests_until: float = 0

    def work(self, build: Callable[[], T]) -> None:
        start = time.monotonic()
        try:
            built = build()
        except Exception as error:
            self.outcome.set_exception(error)
        else:
            self.rests_until = start + (1 + _REST) * (time.monotonic() - start)
            self.outcome.set_result(built)


class Reports(Generic[T]):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: dict[Path, _Job[T]] = {}

    def latest(
        self, folder: Path, runs: Sequence[Path], build: Callable[[], T]
    ) -> tuple[T | None, bool]:
        """The newest report that is ready, if one is, and whether the runs have changed since."""
        running = any(map(is_locked, runs))
        stamp = running, [stamp_of(run / FILE_NAME) for run in runs]
        with self._lock:
            job = self._jobs.get(folder)
            rests = job is not None and running and time.monotonic() < job.rests_until
            if job is None or (job.outcome.done() and job.stamp != stamp and not rests):
                earlier = job.outcome.result() if job and not job.outcome.exception() else None
                job = self._jobs[folder] = _Job(stamp, earlier)
                threading.Thread(target=job.work, args=(build,), daemon=True).start()
        if not wait([job.outcome], _PATIENCE_SECONDS).done:
            return job.earlier, True
        if job.outcome.exception():
            self._jobs.pop(folder, None)
        return job.outcome.result(), job.stamp != stamp
