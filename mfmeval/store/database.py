"""One SQLite connection to a `run.db`, with every failure turned into a message."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mfmeval.core.errors import InputError, MfmevalError, StopRunError
from mfmeval.store.schema import APPLICATION_ID, FORMAT_VERSION, SCHEMA

_BUSY_SECONDS = 30
_MAPPED_BYTES = 2**30
# A write-ahead log needs memory shared between processes, which these cannot give across hosts.
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "9p", "fuse")


class Database:
    """Safe to share between threads. Statements commit at once, outside `transaction`."""

    def __init__(self, path: Path, *, create: bool = False, mapped: bool = False) -> None:
        """`mapped` makes scans of a large run quicker, but counts the file as memory in use."""
        self.path = path
        self._lock = threading.RLock()
        self._logging_ahead = False
        with self._explained():
            self._connection = self._connect("mode=rwc" if create else "mode=rw")
            try:
                self._check_format(create)
                if mapped and not _on_network(path):  # there, a failed read would kill the process
                    self._pragma(f"mmap_size = {_MAPPED_BYTES}")
            except BaseException:
                self._connection.close()
                raise

    def _connect(self, query: str) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.absolute().as_uri()}?{query}",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )

    def _pragma(self, text: str) -> Any:
        row = self._connection.execute(f"PRAGMA {text}").fetchone()
        return row and row[0]

    def _check_format(self, create: bool) -> None:
        try:
            application = self._pragma("application_id")
        except sqlite3.OperationalError:
            # A read-only folder cannot hold the log's index. With no log, none is needed.
            if create or Path(f"{self.path}-wal").exists():
                raise
            self._connection.close()
            self._connection = self._connect("immutable=1")
            application = self._pragma("application_id")
        if create and not self._pragma("schema_version"):
            self._connection.executescript(
                f"BEGIN; {SCHEMA} PRAGMA application_id = {APPLICATION_ID}; "
                f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )
        elif application != APPLICATION_ID:
            raise InputError(f"{self.path} is empty, or is not a run of mfmeval.")
        elif (version := self._pragma("user_version")) > FORMAT_VERSION:
            raise InputError(
                f"{self.path} was written by a newer mfmeval (format {version}; this one reads "
                f"up to {FORMAT_VERSION}). Upgrade mfmeval. The run has not been changed."
            )

    def prepare_for_many_writes(self) -> None:
        """Check the file, then switch to a write-ahead log where the file system allows one."""
        with self._lock, self._explained():
            if self._pragma("quick_check(1)") != "ok":
                raise self._damaged()
            if not _on_network(self.path):
                with suppress(sqlite3.OperationalError):
                    self._logging_ahead = self._try_log()
            if self._logging_ahead:
                self._pragma("synchronous = NORMAL")

    def _try_log(self) -> bool:
        if self._pragma("journal_mode = WAL") != "wal":
            return False
        try:
            self._pragma("schema_version")  # the first read maps the shared memory
        except sqlite3.OperationalError:
            self._connection.close()
            self._connection = self._connect("mode=rw")
            # Only an exclusive connection can leave the log without that memory.
            for step in (
                "locking_mode = EXCLUSIVE",
                "journal_mode = DELETE",
                "locking_mode = NORMAL",
            ):
                self._pragma(step)
            return False
        return True

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._lock:
            try:
                return self._connection.execute(sql, values).fetchall()
            except sqlite3.DatabaseError as error:
                raise self._explain(error) from error

    def chunks(self, sql: str, values: Sequence[Any] = ()) -> Iterator[list[Any]]:
        """The rows of a large query, a few thousand at a time."""
        with self._lock, self._explained():
            cursor = self._connection.execute(sql, values)
            while rows := cursor.fetchmany(4096):
                yield rows

    def write_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction():
            self._connection.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._explained():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def close(self) -> None:
        with self._lock:
            if self._logging_ahead:
                # Leave one file, which opens on any file system. A viewer may prevent that.
                with suppress(sqlite3.DatabaseError):
                    self._pragma("busy_timeout = 0")
                    self._pragma("journal_mode = DELETE")
            self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def _explain(self, error: sqlite3.DatabaseError) -> MfmevalError:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                return self._damaged()
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                return InputError(
                    f"cannot write to {self.path}: it or its folder is read-only. "
                    "Copy the run to a folder that you can write to."
                )
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                return StopRunError(
                    f"cannot write to {self.path} ({error}): the disk or your quota is probably "
                    "full. What was stored is safe. Free some space and run the command again."
                )
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                return StopRunError(f"another program keeps {self.path} locked. Close it first.")
        return InputError(f"cannot use {self.path}: {error}")

    def _damaged(self) -> InputError:
        return InputError(
            f"{self.path} is damaged, and has been left as it is. Restore a copy, or salvage it "
            "with: sqlite3 run.db .recover | sqlite3 recovered.db"
        )


def _on_network(path: Path) -> bool:
    try:
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    except (OSError, ValueError):
        return False
    real = path.resolve()
    holding = [mount for mount in reversed(mounts) if real.is_relative_to(mount[1])]
    nearest = max(holding, key=lambda mount: len(mount[1]), default=None)
    return nearest is not None and nearest[2].startswith(_NETWORK_FILE_SYSTEMS)
