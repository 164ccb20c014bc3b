"""After `kill -9` at a seeded moment, the same command gives the uninterrupted result."""

import json
import random
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import mfmeval
from tests.support.logs import inspect_sample, write_inspect
from tests.support.processes import Command
from tests.support.servers import OpenAIServer
from tests.support.sums import asked, write_sums

KILLS = 3
IN_FLIGHT = 4
FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture
def server():
    def answer(call):
        n = asked(call.text) if "+ 1" in call.text else 0
        return str(n + 1 if n % 4 and call.model != "weak" else 0)

    with OpenAIServer(answer) as server:
        yield server


def study(folder, server, **keys):
    suites = [str(write_sums(folder / name, size)) for name, size in (("a", 30), ("b", 31))]
    keys |= {"suites": suites, "models": [server.spec("good"), server.spec("weak")]}
    (folder / "study.yaml").write_text(json.dumps(keys | {"concurrency": IN_FLIGHT}))
    return ["study", folder / "study.yaml"]


def race(folder, server):
    models = ["-m", server.spec("good"), "-m", server.spec("weak"), "--concurrency", IN_FLIGHT]
    return ["run", write_sums(folder, 120), *models, "--race"]


def batch(folder, server):
    return ["run", write_sums(folder, 20), "-m", server.spec(), "--batch"]


def merge(folder, server):
    file = study(folder, server)[1]
    return ["merge", *(mfmeval.study(file, shard=f"{n}/2").path for n in (1, 2))]


def imports(folder, server):
    samples = [[inspect_sample(n, "CI"[n % k == 0]) for n in range(20)] for k in (2, 3)]
    logs = (
        write_inspect(folder / f"{n}.eval", own, model=f"m{n}") for n, own in enumerate(samples)
    )
    return ["import", *logs]


def migration(folder, server):
    return ["run", shutil.copytree(FORMAT_1, folder / "old") / "sums", "-m", "baseline:oracle"]


def result(out):
    """Every row, and what a race or a report made of them."""
    found = {}
    for store in sorted(out.rglob("run.db")):
        rows = mfmeval.export(store, "jsonl", out.with_suffix(".jsonl")).read_text().splitlines()
        page = (
            store.with_name("report.html")
            .read_text()
            .partition("Written 2")[0]
            .replace(out.name, "")
        )
        found[store.relative_to(out)] = sorted(rows), page
    return found


@pytest.mark.parametrize("prepare", [study, race, batch, merge, imports, migration])
def test_the_same_command_finishes_what_a_kill_left(tmp_path, server, prepare):
    arguments = prepare(tmp_path, server)

    def attempt(name, killed_after=None):
        if prepare is migration and not (tmp_path / name).exists():
            (tmp_path / name).mkdir()
            shutil.copy(FORMAT_1 / "run.db", tmp_path / name)
        return Command(*arguments, "--out", tmp_path / name, killed_after=killed_after).wait()

    before = server.count
    whole, dice = attempt("out-whole", 0), random.Random(prepare.__name__)
    assert whole.returncode == 0 and result(tmp_path / "out-whole"), whole.stderr
    needed, part = server.count - before, whole.statements // KILLS
    for number in range(KILLS):  # one in each third, the last of which has some slack
        before, moment = server.count, dice.randrange(part * number, part * (number + 1) - 20) + 1
        assert attempt(f"out{number}", moment).returncode == -signal.SIGKILL
        again = attempt(f"out{number}")
        assert again.returncode == 0, (moment, again.stderr)
        assert result(tmp_path / f"out{number}") == result(tmp_path / "out-whole"), moment
        assert server.count - before <= needed + 2 * IN_FLIGHT * (prepare is not batch), moment


def test_a_kill_at_the_end_of_a_migration_leaves_the_earlier_format_whole(tmp_path):
    def attempt(name, killed_after):
        out = shutil.copytree(FORMAT_1, tmp_path / name)
        arguments = "run", out / "sums", "-m", "baseline:oracle", "--out", out
        return Command(*arguments, killed_after=killed_after, among="PRAGMA user_version =").wait()

    last = attempt("whole", 0).statements  # those before it are in copies for reading
    assert attempt("killed", last).returncode == -signal.SIGKILL

    def dump(folder):
        with closing(sqlite3.connect(folder / "run.db")) as store:
            return list(store.iterdump())

    assert dump(tmp_path / "killed") == dump(shutil.copytree(FORMAT_1, tmp_path / "before"))
