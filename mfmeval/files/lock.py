"""The lock that a command holds on a folder while it writes there."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mfmeval.core.errors import InputError

_FILE_NAME = "run.lock"
_PATIENCE_SECONDS = 0.5
"""Longer than `is_locked` holds it."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates the folder if need be."""
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / _FILE_NAME, timeout=_PATIENCE_SECONDS, thread_local=False)
            stack.enter_context(lock)
        except Timeout:
            raise InputError(
                f"another mfmeval is writing to {folder}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"cannot write to {folder}: {error.strerror}. Use a folder that you can write to."
            ) from None
        yield


def is_locked(folder: Path) -> bool:
    """Whether a command is at work there. It needs no right to write, and outlives no process."""
    if sys.platform == "win32":  # there the file goes with the lock
        return (folder / _FILE_NAME).exists()
    import fcntl

    try:
        with (folder / _FILE_NAME).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
