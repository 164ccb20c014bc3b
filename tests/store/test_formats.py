"""Runs stored by earlier releases open whole. Never edit or remake a fixture."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import mfmeval
from mfmeval.store.migrations import MIGRATIONS
from tests.support import internals
from tests.support.servers import OpenAIServer
from tests.support.sums import asked


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
def stored(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / f"format-{request.param}", tmp_path / "run")


@pytest.fixture(params=range(2, len(MIGRATIONS) + 1))
def features(request, tmp_path):
    """A folder for each feature that stores something of its own, with the commands' inputs."""
    fixture = Path(__file__).parent / f"format-{request.param}-features"
    return shutil.copytree(fixture, tmp_path, dirs_exist_ok=True)


def test_every_row_reads_as_it_was_written(stored):
    assert_as_written(stored)


def assert_as_written(stored):
    def rows(path):
        return [json.loads(line) for line in path.read_text().splitlines()]

    now = rows(mfmeval.export(stored, "jsonl", stored / "now.jsonl"))
    for row, then in zip(now, rows(stored / "expected.jsonl"), strict=True):
        assert {column: row[column] for column in then} == then


def test_requests_verdicts_and_labels_are_there_and_can_be_analysed(stored):
    [call] = internals.stored(stored, "calls", 2)
    assert (call.request.text, call.request.messages[0].parts[0].start) == ("1 + 1?", 0.5)
    assert set(internals.stored(stored, "verdicts")["judge"]) == {"judge"}
    labels = internals.stored(stored, "labels")
    assert labels[["rater", "value", "note"]].values.tolist() == [["script", 0, "ñ"]]
    assert len(mfmeval.compare(stored).pairs) == 1
    assert "mock/mine@1" in mfmeval.export(stored, "html").read_text()


@pytest.mark.parametrize("frames", [None, 8])
def test_it_resumes_without_buying_a_reply_again(stored, frames):
    with OpenAIServer("6") as server:
        model, prompt = server.spec(name="mock"), stored / "sums/mine.jinja"
        run = mfmeval.run(stored / "sums", model, prompt, out=stored, frames=frames)
    assert [asked(call.text) for call in server.calls] == [5]
    assert run.complete and len(mfmeval.load_results(run)) == 12 + 6 * bool(frames)


def test_a_default_that_an_old_run_spelled_out_can_be_left_out(tmp_path):
    """The first release made this run with `--frames 8` and `detail=auto`."""
    stored = shutil.copytree(Path(__file__).parent / "format-1-spelled", tmp_path / "run")
    with OpenAIServer("6") as server:
        suite = Path(__file__).parent / "format-1/sums"
        run = mfmeval.run(suite, server.spec(name="mock"), out=stored)
    assert (server.count, set(run.results["reply"])) == (0, {"1"})


@pytest.mark.parametrize("name", ["episode", "pictures", "race", "judged", "scan", "batch"])
def test_each_features_run_opens_whole_and_buys_nothing_again(features, cli, name):
    code = {"scan": 1, "batch": 3}.get(name, 0)
    if name != "scan":
        assert_as_written(features / name)
    line = json.loads((features / "commands.json").read_text())[name]
    with OpenAIServer("0") as server:
        specs = {model: server.spec(model, name=model) for model in re.findall(r"{(\w+)}", line)}
        done = cli(*line.format(**specs).split(), "--out", name, code=code)
    assert not server.calls and not server.batches
    # This server has never heard of the batch that the run is waiting for.
    assert ("forget_batches=true" in done.stderr) == (name == "batch")
    if code == 0:
        assert_as_written(features / name)


def test_an_episodes_requests_come_back_whole(features):
    calls = internals.stored(features / "episode", "calls", 1)
    expected = json.loads((features / "episode/requests.json").read_text())
    assert [call.request.text for call in calls] == expected


def test_the_newest_fixtures_have_a_row_in_every_table(tmp_path):
    filled, every = set(), set()
    for number, path in enumerate(Path(__file__).parent.glob(f"format-{len(MIGRATIONS)}*/**/*.db")):
        with closing(sqlite3.connect(shutil.copy(path, tmp_path / str(number)))) as store:
            for (name,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
                every.add(name)
                filled.update(name for _ in store.execute(f"SELECT 1 FROM {name} LIMIT 1"))
    assert filled == every != set()
