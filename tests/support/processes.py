"""Runs the real command in a process of its own, forked from one that has the libraries loaded.

Importing them takes most of a short command's time. mfmeval itself is imported afresh each time.
"""

import itertools
import multiprocessing
import os
import runpy
import signal
import sqlite3
import sys
import tempfile
from pathlib import Path

_LIBRARIES = [
    *("aiohttp", "anthropic", "av", "genai_prices.data", "google.genai", "jinja2", "jsonschema"),
    *("matplotlib.figure", "openai", "pandas", "PIL.Image", "rich.console", "scipy.stats", "typer"),
]
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(_LIBRARIES)


def _die_in_sqlite(steps, beginning, outputs):
    """Kill this process at the nth statement with that beginning. Else it leaves their number."""
    connect, count = sqlite3.connect, itertools.count(1)

    def step(statement):
        if not statement.lstrip().startswith(beginning):
            return
        if (reached := next(count)) == steps:
            os.kill(os.getpid(), signal.SIGKILL)
        tally.seek(0)
        tally.write(b"%d" % reached)

    def traced(*given, **options):
        connection = connect(*given, **options)
        connection.set_trace_callback(step)
        return connection

    tally = Path(outputs, "statements").open("wb", buffering=0)  # noqa: SIM115
    sqlite3.connect = traced


def _main(arguments, folder, environment, outputs, killed_after, among):
    if killed_after is not None:
        _die_in_sqlite(killed_after, among, outputs)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # also if the tests run under nohup
    for number, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(Path(outputs, name), os.O_WRONLY | os.O_CREAT), number)
    sys.path[0:0] = [str(folder)]  # as `python -m` does
    sys.argv = ["mfmeval", *arguments]
    runpy.run_module("mfmeval", run_name="__main__")


class Command:
    """Like a `subprocess.Popen`. It has `returncode`, `stdout` and `stderr` after `wait`."""

    def __init__(self, *arguments, cwd=None, killed_after=None, among=""):
        """`killed_after` is a number of SQL statements. With 0, `wait` only counts them."""
        self._outputs = tempfile.TemporaryDirectory()
        given = list(map(str, arguments)), cwd or os.getcwd(), dict(os.environ), self._outputs.name
        self._process = _context.Process(target=_main, args=(*given, killed_after, among))
        self._process.start()

    def send_signal(self, number):
        os.kill(self._process.pid, number)

    def wait(self):
        try:
            self._process.join()
        finally:
            self._process.kill()
        self.returncode = self._process.exitcode
        with self._outputs as folder:
            self.stdout, self.stderr = (Path(folder, n).read_text() for n in ("stdout", "stderr"))
            tally = Path(folder, "statements")
            self.statements = int(tally.read_text() or 0) if tally.exists() else None
        return self
