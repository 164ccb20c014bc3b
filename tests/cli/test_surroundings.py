"""Commands under a scheduler, and in pipes whose readers leave."""

import os
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import psutil
import pytest

import mfmeval
from tests.support.entry_points import command
from tests.support.needs import missing
from tests.support.processes import Command
from tests.support.recordings import observer, write_recording
from tests.support.servers import Http, OpenAIServer
from tests.support.sums import solve, statuses, write_sums

MFMEVAL = [sys.executable, "-m", "mfmeval"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def unread(*arguments, both=True):
    """Runs a command into a pipe that nobody reads."""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        errors = pipe if both else subprocess.PIPE
        return subprocess.run([*MFMEVAL, *map(str, arguments)], stdout=pipe, stderr=errors)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(("gate", "code"), [(0.7, 0), (0.8, 1)])
def test_a_closed_pipe_changes_neither_a_row_nor_the_exit_code(tmp_path, gate, code):
    suite = write_sums(tmp_path, pictures=True)  # so few tokens for a picture bring a warning
    with OpenAIServer(lambda call: solve(call) if call.number else Http(500)) as server:
        done = unread("run", suite, "-m", server.spec(), "--out", "out", "--fail-under", gate)
        assert done.returncode == code
        assert set(mfmeval.load_results("out")["status"]) == {"scored"}
        assert statuses(mfmeval.run(suite, server.spec(), out="out")) == {"scored": 12}
    assert server.count == 13


@pytest.mark.parametrize("cases", [1, 300])
def test_an_export_ends_quietly_with_its_reader(tmp_path, cases):
    run = mfmeval.run(write_sums(tmp_path, cases), "baseline:oracle")
    done = unread("export", run.path, both=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_output_that_cannot_be_written_is_still_an_error(tmp_path):
    run = mfmeval.run(write_sums(tmp_path), "baseline:oracle")
    with open("/dev/full", "w") as full:
        done = subprocess.run([*MFMEVAL, "export", run.path], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode and b"No space left" in done.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_scan_that_is_ended_leaves_no_earlier_all_clear(tmp_path, how):
    clean = write_recording(tmp_path / "clean.mp4", 6)
    faulty = write_recording(tmp_path / "faulty.mp4", 300, [("weightlessness", 1, 3)])
    with OpenAIServer(observer, latency=0.05) as server:
        options = ["-m", server.spec(), "--junit", "junit.xml", "--concurrency", 1]
        command("scan", clean, *options)
        process = Command("scan", faulty, *options)
        until(lambda: server.count > 12)
        for _ in range(2):
            process.send_signal(how)
        assert process.wait().returncode == (130 if how == signal.SIGTERM else -how)
    counts = ElementTree.parse("junit.xml").getroot().attrib
    assert (counts["errors"], counts["failures"]) == ("1", str(int(how == signal.SIGTERM)))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_generator_that_is_ended_leaves_no_worker_and_nothing_in_the_way(tmp_path, how):
    pytest.importorskip("mujoco")
    with subprocess.Popen([*MFMEVAL, "generate", "physics", "--out", "clips"]) as process:
        until(lambda: process.poll() is not None or any(tmp_path.rglob("*.mp4")))
        if process.returncode == 2:
            missing("OpenGL")
        refused = command("generate", "household", "--out", "clips", "--count", 1, code=2)
        assert "another mfmeval is writing" in refused.stderr
        workers = psutil.Process(process.pid).children()
        process.send_signal(how)
    assert process.returncode == (130 if how == signal.SIGTERM else -how)
    until(lambda: not any(map(is_alive, workers)))
    command("generate", "household", "--out", "clips", "--count", 1)
    assert not [path for path in (tmp_path / "clips").rglob("*") if "unfinished" in str(path)]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_under_nohup_a_hang_up_is_ignored(tmp_path):
    with OpenAIServer(solve, latency=0.02) as server:
        line = ["run", str(write_sums(tmp_path, 30)), "-m", server.spec(), "--concurrency", "1"]
        with subprocess.Popen(["nohup", *MFMEVAL, *line], stdout=subprocess.DEVNULL) as process:
            until(lambda: server.count)
            process.send_signal(signal.SIGHUP)
    assert (process.returncode, server.count) == (0, 30)
