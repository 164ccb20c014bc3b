"""Times a command, and serves it a model on loopback, for the benchmarks beside this file."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

MFMEVAL = [sys.executable, "-m", "mfmeval"]


class Measured(NamedTuple):
    wall: float
    cpu: float
    mib: float
    output: str

    def __str__(self):
        return f"{self.wall:.2f} | {self.cpu:.2f} | {self.mib:.0f}"


def measure(command, *, cwd=None, env=None, codes=(0,)):
    """Start-up included. Keep the caller small: a child's peak memory starts from its parent's."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=os.environ | (env or {}),
            stdout=out,
            stderr=errors,
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        out.seek(0)
        if child.returncode not in codes:
            errors.seek(0)
            sys.exit(f"{command} exited with {child.returncode}:\n{errors.read()[-3000:]}")
        return Measured(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, out.read())


@contextmanager
def served(latency):
    """A chat-completions server in a process of its own. Gives its URL."""
    command = [sys.executable, "-m", "tests.support.servers", "--latency", str(latency)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as server:
        try:
            yield server.stdout.readline().decode().strip()
        finally:
            server.terminate()


def calls_to(url):
    with urlopen(url.removesuffix("/v1") + "/stats") as answer:
        return json.load(answer)["calls"]
