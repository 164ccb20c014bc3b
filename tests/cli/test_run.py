"""The run commands as scripts use them: streams, exit codes and formats."""

import csv
import io
import json
import subprocess
import sys

import pandas as pd
import pytest

import mfmeval
from tests.support.servers import Http, OpenAIServer
from tests.support.sums import Scripted, asked, solve, write_cases, write_sums

CONTRACT = {
    *("case_id", "kind", "group", "tags", "model", "prompt", "repeat", "status", "reply"),
    *("answer", "expected", "score", "confidence", "rule_score", "judge", "judge_score", "metrics"),
}


def test_exit_codes_rank_incomplete_above_a_failed_gate(tmp_path, cli):
    suite = write_sums(tmp_path / "sums")
    with OpenAIServer(lambda c: solve(c) if asked(c.text) else Http(400, "Too odd.")) as server:
        done = cli("run", suite, "-m", server.spec(), "--fail-under", 0.9, code=3)
        assert "incomplete" in done.stdout and "Too odd" in done.stderr
        server.handler = solve
        cli("run", suite, "-m", server.spec(), "--fail-under", 0.9, code=1)
        done = cli("run", suite, "-m", server.spec(), "--fail-under", 0.75, "--json")
    document = json.loads(done.stdout)
    estimate = document["variants"][0]["score"]
    assert (document["format_version"], document["calls"], document["complete"]) == (1, 0, True)
    assert estimate["low"] < estimate["value"] == 0.75 < estimate["high"]


def test_a_dry_run_prints_the_request_and_the_number_of_calls(tmp_path, cli):
    suite = write_sums(tmp_path, pictures=True)
    shown = cli("run", suite, "-m", "openai:gpt-4o", "-p", "cot", "--dry-run").stdout
    assert all(
        part in shown for part in ("0 + 1?", "step by step", "<image/", "12 new model calls")
    )


def test_validate_names_doubts_and_fails_on_missing_media(tmp_path, cli):
    twins = [{"id": n, "question": "Same?", "answer": n} for n in ("yes", "no")]
    assert "asks the same as" in cli("validate", write_cases(tmp_path, twins)).stdout
    done = cli("validate", write_sums(tmp_path, media=["gone.png"]), "--json", code=2)
    assert "gone.png" in done.stderr and json.loads(done.stdout)["cases"] == 12


def test_list_shows_what_can_be_named(cli):
    listed = json.loads(cli("list", "--json").stdout)
    names = {
        kind: {one["name"] for one in own}
        for kind, own in listed.items()
        if kind != "format_version"
    }
    assert {"demo", "household", "physics"} <= names["suites"] and "circular" in names["prompts"]
    assert len(names["benchmarks"]) == 11 + 16 + 5
    assert mfmeval.catalogue()["description"].str.len().min() > 0


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mfmeval", "--help"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"pandas", "numpy", "jinja2", "PIL", "av", "openai", "torch", "starlette"}


@pytest.fixture
def stored(tmp_path):
    replies = ["=1+1", "-2", "@SUM(A1)\nü", "4"]
    model = Scripted(lambda request: replies[asked(request.text)])
    return mfmeval.run(write_sums(tmp_path, 4), model, out=tmp_path / "out"), replies


def test_jsonl_and_parquet_hold_the_contracts_columns_and_exact_replies(stored, cli, tmp_path):
    run, replies = stored
    rows = [
        json.loads(line) for line in cli("export", "out", "--format", "jsonl").stdout.splitlines()
    ]
    table = pd.read_parquet(mfmeval.export(run, "parquet"))
    assert set(rows[0]) >= CONTRACT and set(table) >= CONTRACT
    assert [row["reply"] for row in rows] == list(table["reply"]) == replies
    assert (rows[3]["answer"], rows[3]["score"], rows[3]["judge"]) == (4, 1, None)


def test_no_reply_becomes_a_formula_in_csv(stored, tmp_path):
    text = mfmeval.export(stored[0], "csv", tmp_path / "new/rows.csv").read_text()
    replies = [row["reply"] for row in csv.DictReader(io.StringIO(text))]
    assert replies == ["'=1+1", "-2", "'@SUM(A1)\nü", "4"]


def test_an_export_cannot_overwrite_the_store_or_pick_an_unknown_format(stored):
    run, _ = stored
    for format, out in (("jsonl", run.path / "run.db"), ("xml", None), ("submission", None)):
        with pytest.raises(mfmeval.InputError):
            mfmeval.export(run, format, out)
    assert len(mfmeval.load_results(run)) == 4


def test_a_terminal_that_knows_only_ascii_still_gets_the_summary(tmp_path, cli):
    suite = write_cases(tmp_path / "café", [{"question": "?", "answer": "yes"}])
    done = cli("run", suite, "-m", "baseline:oracle", env={"PYTHONIOENCODING": "ascii"})
    assert "caf\\xe9: 1 case" in done.stdout
