"""Lets a command outlast its reader, and end in good order when a scheduler tells it to."""

import errno
import io
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, TextIO

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_ECHO_SECONDS = 10
"""`timeout` and a closing terminal send their signal twice. That must not end the clean-up."""


@contextmanager
def endings_as_interrupts() -> Iterator[None]:
    """SIGTERM and SIGHUP act as Ctrl+C does, unless they are ignored, as under `nohup`."""
    last = -float("inf")

    def interrupt(_: int, frame: FrameType | None) -> None:
        nonlocal last
        if time.monotonic() - last < _ECHO_SECONDS:
            return
        last, handler = time.monotonic(), signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [one for one in _ENDINGS if is_main and signal.getsignal(one) is signal.SIG_DFL]
    for one in taken:
        signal.signal(one, interrupt)
    try:
        yield
    finally:
        for one in taken:
            signal.signal(one, signal.SIG_DFL)


class _Output(io.FileIO):
    """Once its pipe or terminal has gone, what is written goes nowhere."""

    ends_the_command = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            is_terminal_gone = error.errno == errno.EIO and not self.seekable()
            if not (isinstance(error, ConnectionError) or is_terminal_gone):
                raise
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self.fileno())
        if self.ends_the_command:
            sys.exit()
        return len(data)


def outlast_readers() -> None:
    """A closed pipe then changes neither a command's work nor its exit code."""
    if sys.stdout is sys.__stdout__:
        sys.stdout = _forgiving(sys.stdout)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _forgiving(sys.stderr)


def end_with_the_reader() -> None:
    """For a command whose only work is its standard output."""
    if isinstance(raw := getattr(getattr(sys.stdout, "buffer", None), "raw", None), _Output):
        raw.ends_the_command = True


def _forgiving(stream: TextIO | None) -> TextIO:
    """The encoding may lack a character of a tag, so those are escaped."""
    if not isinstance(stream, io.TextIOWrapper):  # it was closed from the start
        return open(os.devnull, "w", encoding="utf-8")
    if not isinstance(getattr(stream.buffer, "raw", stream.buffer), io.FileIO):  # Windows's console
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False)),
        stream.encoding,
        "backslashreplace",
        line_buffering=stream.line_buffering or stream.write_through,
    )
