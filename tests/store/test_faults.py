"""Killed processes, full disks and damaged stores."""

import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from contextlib import closing

import pytest

import mfmeval
from tests.support.processes import Command
from tests.support.servers import OpenAIServer
from tests.support.sums import Scripted, asked, solve, statuses, write_sums

IN_FLIGHT = 4


@pytest.fixture(autouse=True)
def in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def arguments(suite, server):
    return ["run", suite, "-m", server.spec(), "--concurrency", IN_FLIGHT, "--out", "out"]


def start(suite, server, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "mfmeval", *map(str, arguments(suite, server))],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def interrupt(suite, server, after, how):
    """Signal a run once the server has had this many more requests."""
    reached, target = threading.Event(), server.count + after

    def counting(call):
        if call.number >= target:
            reached.set()
        return solve(call)

    server.handler = counting
    process = Command(*arguments(suite, server))
    assert reached.wait(120)
    process.send_signal(how)
    assert "Traceback" not in process.wait().stderr
    return process.returncode


def test_twenty_kills_leave_each_row_once_and_repeat_only_what_was_in_flight(tmp_path):
    suite, dice = write_sums(tmp_path, 800), random.Random(0)
    with OpenAIServer(latency=0.02) as server:
        for kills in range(1, 21):
            assert interrupt(suite, server, dice.randrange(20), signal.SIGKILL) == -signal.SIGKILL
            assert server.count - len({asked(c.text) for c in server.calls}) <= kills * IN_FLIGHT
        assert "error" in set(mfmeval.load_results("out")["status"])
        run = mfmeval.run(suite, server.spec(), out="out")
    assert Counter(mfmeval.load_results("out")["case_id"]) == Counter(f"s{n}" for n in range(800))
    assert (statuses(run), run.results["score"].mean()) == ({"scored": 800}, 0.75)
    assert server.count <= 800 + 20 * IN_FLIGHT


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_exits_with_130_and_resumes(tmp_path, how):
    suite = write_sums(tmp_path, 300)
    with OpenAIServer(latency=0.02) as server:
        assert interrupt(suite, server, 30, how) == 130
        assert mfmeval.run(suite, server.spec(), out="out").complete
    assert server.count <= 300 + IN_FLIGHT


def test_a_full_disk_stops_the_run_with_a_message_and_loses_nothing(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    suite = write_sums(tmp_path, 300)
    with OpenAIServer(lambda call: "Hm. " * 500 + "Answer: " + solve(call)) as server:
        with start(suite, server, preexec_fn=small_disk) as process:
            message = process.stderr.read()
        assert (process.returncode, "Traceback" in message) == (3, False)
        assert "full" in message and 0 < server.count < 300
        assert mfmeval.run(suite, server.spec(), out="out").results["score"].mean() == 0.75
    assert server.count <= 300 + IN_FLIGHT


def protect(folder):
    """Makes a run read-only. Returns the start of a command that has to respect that."""
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    # Root ignores permissions unless it gives up that power.
    drop = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    return [*drop, sys.executable, "-m", "mfmeval"]


@pytest.mark.parametrize("lost", [[], ["run.db-shm"]])
def test_a_killed_run_can_be_read_whole_from_a_read_only_folder(tmp_path, lost):
    with OpenAIServer(latency=0.05) as server:
        interrupt(write_sums(tmp_path, 300), server, 100, signal.SIGKILL)
    shutil.copytree("out", "archive", ignore=lambda *_: lost)
    command = protect(tmp_path / "archive")
    read = subprocess.run([*command, "export", "archive"], capture_output=True, text=True)
    assert read.stdout == mfmeval.export("out", "jsonl", "rows.jsonl").read_text(), read.stderr
    assert '"scored"' in read.stdout


def test_a_read_only_run_can_be_read_and_is_not_written(tmp_path):
    suite = write_sums(tmp_path)
    mfmeval.run(suite, "baseline:oracle", out="out")
    command = protect(tmp_path / "out")
    read = subprocess.run([*command, "export", "out"], capture_output=True, text=True)
    assert len(read.stdout.splitlines()) == 12, read.stderr
    arguments = ["run", suite, "-m", "baseline:random", "--out", "out"]
    written = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert (written.returncode, "cannot write to out" in written.stderr) == (2, True)


def test_a_second_process_on_one_run_is_refused_but_may_read(tmp_path, cli):
    suite = write_sums(tmp_path)
    mfmeval.run(suite, "baseline:oracle", out="out")

    def meanwhile(request):
        done = cli("run", suite, "-m", "baseline:random", "--out", "out", code=2)
        assert "another mfmeval is writing" in done.stderr
        return str(len(mfmeval.load_results("out")))

    run = mfmeval.run(suite, Scripted(meanwhile), out="out", limit=1)
    assert list(run.results["reply"]) == ["13"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"junk" * 30 + data[120:],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
    ],
)
def test_a_damaged_store_is_named_and_left_as_it_is(tmp_path, damage):
    suite, store = write_sums(tmp_path), tmp_path / "out/run.db"
    mfmeval.run(suite, Scripted(), out="out")
    store.write_bytes(damaged := damage(store.read_bytes()))
    for use in (
        lambda: mfmeval.run(suite, Scripted(), out="out"),
        lambda: mfmeval.load_results("out"),
    ):
        with pytest.raises(mfmeval.InputError, match="damaged"):
            use()
    assert store.read_bytes() == damaged


def test_a_store_from_a_newer_version_is_refused_untouched(tmp_path):
    suite, store = write_sums(tmp_path), tmp_path / "out/run.db"
    mfmeval.run(suite, Scripted(), out="out")
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = store.read_bytes()
    with pytest.raises(mfmeval.InputError, match="newer mfmeval"):
        mfmeval.run(suite, Scripted(), out="out")
    assert store.read_bytes() == before


def test_a_file_system_without_shared_memory_runs_and_resumes(tmp_path, monkeypatch):
    """SQLite's own dot-file layer has no shared memory, as a cluster's home folder has none."""
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda file, **options: connect(f"{file}&vfs=unix-dotfile", **options)
    )
    suite = write_sums(tmp_path)

    def answer(request):
        assert not (tmp_path / "out/run.db-wal").exists()
        return "1"

    assert statuses(mfmeval.run(suite, Scripted(answer), out="out")) == {"scored": 12}
    assert mfmeval.run(suite, Scripted(answer), out="out").calls == 0
