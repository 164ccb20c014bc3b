"""A second command passes over finished rows, and notices whatever could change one."""

import json
import signal

import pytest
from PIL import Image

import mfmeval
from mfmeval.engine import settled, work
from mfmeval.scoring.checkers import Number
from tests.support.processes import Command
from tests.support.servers import OpenAIServer
from tests.support.sums import Scripted, solve, write_cases, write_sums

CASES = 6


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives the calls that a command made, and the rows that it scored."""
    monkeypatch.chdir(tmp_path)
    suite, scored, grade = write_sums(tmp_path, CASES, pictures=True), [], work.grade_by_rules
    (tmp_path / "mine.jinja").write_text("{{ question }}")
    monkeypatch.setattr(work, "grade_by_rules", lambda *all: scored.append(1) or grade(*all))

    def command(prompt="mine.jinja", **options):
        scored.clear()
        done = mfmeval.run(suite, Scripted(), prompt, **{"out": "out"} | options)
        return done.calls, len(scored)

    return command


def edit_case(folder, **fields):
    rows = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
    write_cases(folder, [rows[0] | fields, *rows[1:]])


def test_finished_rows_are_passed_over_and_stay_as_they_are(run):
    assert [run(limit=2), run(), run(limit=3), run(repeats=2)] == [(2, 2), (4, 4), (0, 0), (6, 6)]
    before = mfmeval.load_results("out")
    assert run() == (0, 0) and before.equals(mfmeval.load_results("out"))


def test_an_edited_case_or_picture_is_noticed(run, tmp_path):
    run()
    edit_case(tmp_path, answer=99)
    assert run() == (0, 1) and mfmeval.load_results("out")["score"].sum() == CASES - 1
    edit_case(tmp_path, question="Now: 0 + 1?")
    assert run() == (1, 1)
    Image.new("RGB", (32, 32), "white").save(tmp_path / "1.png")
    assert run() == (1, 1)


def test_another_order_of_a_contexts_keys_is_noticed(run, tmp_path):
    (tmp_path / "mine.jinja").write_text("{{ context }} {{ question }}")
    edit_case(tmp_path, context={"things": {"cup": 1, "pan": 2}})
    assert [run(), run()] == [(CASES, CASES), (0, 0)]
    edit_case(tmp_path, context={"things": {"pan": 2, "cup": 1}})
    assert run()[0] == 1


def test_an_edited_template_or_another_seed_is_noticed(run, tmp_path):
    run()
    (tmp_path / "mine.jinja").write_text("Think. {{ question }}")
    assert [run(), run(), run(seed=1)] == [(CASES, CASES), (0, 0), (CASES, CASES)]


def test_a_strategy_always_runs_since_it_may_read_anything(run, tmp_path):
    async def noted(question, ask):
        reply = await ask(mfmeval.Request.user((tmp_path / "note").read_text(), question.text))
        return mfmeval.Attempt(reply, question.read(reply))

    (tmp_path / "note").write_text("One.")
    assert [run(noted), run(noted)] == [(CASES, CASES), (0, CASES)]
    (tmp_path / "note").write_text("Two.")
    assert run(noted) == (CASES, CASES)


def test_examples_are_noticed_when_another_case_changes(run, tmp_path):
    run("few-shot")
    edit_case(tmp_path, answer=99)
    calls, scored = run("few-shot")
    assert calls > 0 and scored == CASES


def test_a_scorer_always_runs_and_the_rules_come_back_after_it(run, tmp_path):
    run()
    for value in (0.25, 0.5):
        (tmp_path / "mine.py").write_text(f"def score(case, reply):\n    return {value}\n")
        assert run(scorer="mine.py:score") == (0, CASES)
        assert set(mfmeval.load_results("out")["score"]) == {value}
    assert run(rules_only=True) == (0, CASES) and set(mfmeval.load_results("out")["score"]) == {1}


def test_a_new_version_of_a_checker_or_of_mfmeval_is_noticed(run, monkeypatch):
    run()
    monkeypatch.setattr(Number, "version", "99")
    assert [run(), run()] == [(0, CASES), (0, 0)]
    monkeypatch.setattr(settled, "_CODE", "later")
    assert [run(), run()] == [(0, CASES), (0, 0)]


def test_an_edited_mask_is_noticed(tmp_path):
    case = {"kind": "points", "question": "Where?", "reference": {"mask": "mask.png"}}
    suite, scores = write_cases(tmp_path, [case]), []
    for box in ((0, 0, 5, 5), (5, 5, 10, 10)):
        (mask := Image.new("L", (10, 10))).paste(255, box)
        mask.save(tmp_path / "mask.png")
        done = mfmeval.run(suite, Scripted(lambda _: "[(0.2, 0.2)]"), out=tmp_path / "out")
        scores += done.results["score"].tolist()
    assert scores == [1, 0]


def test_a_merged_run_is_scored_afresh_since_its_rows_have_other_numbers(run):
    run(shard="1/2", out="one")
    mfmeval.merge("one", out="out")
    calls, scored = run()
    assert 0 < calls < scored == CASES


def test_a_killed_command_with_a_scorer_leaves_no_row_that_passes_for_settled(tmp_path):
    suite, out = write_sums(tmp_path, 600), tmp_path / "out"
    (tmp_path / "zero.py").write_text("def score(case, reply):\n    return 0\n")
    with OpenAIServer(solve) as server:
        mfmeval.run(suite, server.spec(), out=out)
        line = (
            "run",
            suite,
            "-m",
            server.spec(),
            "--out",
            out,
            "--scorer",
            tmp_path / "zero.py:score",
        )
        killed = Command(*line, killed_after=550, among="UPDATE results SET status")
        assert killed.wait().returncode == -signal.SIGKILL
        assert mfmeval.load_results(out)["score"].mean() < 0.75
        again = mfmeval.run(suite, server.spec(), out=out, rules_only=True)
    assert again.results["score"].mean() == 0.75
