"""What is refused before any call, and what a dry run tells."""

from pathlib import Path

import pytest

import mfmeval
from tests.support.sums import Scripted, statuses, write_cases, write_sums


def test_all_problems_come_at_once_and_nothing_is_called_or_written(tmp_path):
    suite = write_sums(tmp_path / "sums", pictures=True)
    (suite.parent / "2.png").unlink()
    (suite.parent / "3.png").write_bytes(b"not a picture")
    (tmp_path / "typo.jinja").write_text("Hello\n{{ qestion }}")
    model = Scripted()
    with pytest.raises(mfmeval.InputError) as raised:
        models, prompts = [model, "openai:a,temprature=0", "opnai:a"], ["typo.jinja", "cott"]
        mfmeval.run(suite, models, prompts, metric="f2")
    expected = ["'temperature'", "'openai'", "'cot'", "'f2'", "2.png", "3.png", "typo.jinja:2"]
    assert len(raised.value.problems) == len(expected)
    assert all(any(part in problem for problem in raised.value.problems) for part in expected)
    assert model.requests == [] and not Path("runs").exists()


def test_a_variable_that_only_a_late_case_lacks_is_found_first(tmp_path):
    rows = [{"id": str(n), "question": "1 + 1?", "context": {"room": n}} for n in range(30)]
    rows[-1]["context"] = {}
    (tmp_path / "room.jinja").write_text("{{ room }} {{ question }}")
    with pytest.raises(mfmeval.InputError, match=r"'room' is undefined.*case 29"):
        mfmeval.run(
            write_cases(tmp_path, [row | {"kind": "open"} for row in rows]),
            Scripted(),
            "room.jinja",
        )


@pytest.mark.parametrize(
    "settings",
    [
        {"limit": 0},
        {"repeats": 0},
        {"frames": 0},
        {"concurrency": -1},
        {"max_cost": float("nan")},
        {"workers": 2},
    ],
)
def test_settings_out_of_range_are_refused(tmp_path, settings):
    with pytest.raises(mfmeval.InputError, match=next(iter(settings)).replace("_", "-")):
        mfmeval.run(write_sums(tmp_path), Scripted(), **settings)


def test_a_text_only_model_is_refused_media_but_runs_blind(tmp_path):
    suite = write_sums(tmp_path, pictures=True)
    with pytest.raises(mfmeval.InputError, match="text only"):
        mfmeval.run(suite, Scripted(images=False))
    assert mfmeval.run(suite, Scripted(images=False), "blind").complete


def test_damage_found_later_fails_that_case_only(tmp_path):
    suite = write_sums(tmp_path, 5, pictures=True)
    (tmp_path / "2.png").write_bytes((tmp_path / "2.png").read_bytes()[:-30])
    run = mfmeval.run(suite, Scripted())
    assert statuses(run) == {"scored": 4, "error": 1}
    assert "2.png" in run.results["error"].iloc[2]


def test_a_dry_run_counts_new_and_stored_calls_and_makes_none(tmp_path):
    suite, model = write_sums(tmp_path / "sums", pictures=True), Scripted()
    [votes] = mfmeval.dry_run(suite, model, "self-consistency", repeats=2)
    assert (votes.rows, votes.calls, len(votes.request.images)) == (24, 120, 1)
    assert model.requests == [] and not Path("runs").exists()
    mfmeval.run(suite, model, limit=5)
    [direct] = mfmeval.dry_run(suite, model)
    assert (direct.calls, direct.stored) == (7, 5)
    assert mfmeval.run(suite, model).calls == 7


def test_a_suite_made_in_python_is_checked_like_a_file():
    case = mfmeval.Case(id="a", kind="single_choice", question="?", choices=("x", "y"), answer="y")
    run = mfmeval.run(mfmeval.Suite(name="mine", cases=[case]), "baseline:oracle")
    assert list(run.results["expected"]) == ["B"]
    with pytest.raises(mfmeval.InputError, match="duplicate id"):
        mfmeval.run(mfmeval.Suite(name="mine", cases=[case, case]), "baseline:oracle")


def test_a_model_in_a_file_is_asked_again_when_the_file_changes(tmp_path):
    suite, spec = write_sums(tmp_path, 3), "python:mine.py:Constant,say=2"
    source = (
        "class Constant:\n def __init__(s, say: int): s.say = say\n def generate(s, r): return "
    )
    for reply, calls, right in (("str(s.say)", 3, 1), ("str(s.say)", 0, 1), ("str(-s.say)", 3, 0)):
        (tmp_path / "mine.py").write_text(source + reply)
        run = mfmeval.run(suite, spec)
        assert (run.calls, run.results["score"].sum()) == (calls, right)
