"""BEHAVIOR-100's own definitions become planning cases."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

import mfmeval
from mfmeval import InputError
from mfmeval.household.checker import PlanChecker

PACKAGE = Path(find_spec("bddl").submodule_search_locations[0])
UNREACHABLE = {
    "organizing_school_stuff": "undid another condition",
    "preserving_food": "no heatSource",
}


def test_all_100_load_and_all_but_two_have_a_plan_that_replays(tmp_path):
    suite = mfmeval.load_suite(f"behavior:{PACKAGE}")
    results = mfmeval.run(suite, ["baseline:oracle"], out=tmp_path).results
    assert len(results) == 100
    assert set(results.case_id[results.score != 1]) == set(UNREACHABLE)
    for case in suite.cases:
        doubts = PlanChecker().doubts(case)
        assert UNREACHABLE[case.id] in doubts[0] if case.id in UNREACHABLE else doubts == []


def test_a_broken_definition_or_download_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no activity_definitions"):
        mfmeval.load_suite(f"behavior:{tmp_path}")
    folder = tmp_path / "activity_definitions" / "making_tea"
    shutil.copytree(PACKAGE / "activity_definitions" / "making_tea", folder)
    with pytest.raises(InputError, match=r"hierarchy_owned\.json"):
        mfmeval.load_suite(f"behavior:{tmp_path}")
    shutil.copy(next(PACKAGE.rglob("hierarchy_owned.json")), tmp_path)
    assert [case.id for case in mfmeval.load_suite(f"behavior:{tmp_path}").cases] == ["making_tea"]
    (folder / "problem0.bddl").write_text("(define (problem making_tea)")
    with pytest.raises(InputError, match=r"making_tea.*never closed"):
        mfmeval.load_suite(f"behavior:{tmp_path}")
