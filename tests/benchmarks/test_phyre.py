"""PHYRE's files, folds and metric, and our simulator against the official one."""

import json
import lzma
import zipfile
from contextlib import suppress
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mfmeval
from mfmeval import InputError, load_suite
from mfmeval.benchmarks.games import figures
from mfmeval.benchmarks.games.ball_puzzle import BallPuzzle
from mfmeval.benchmarks.phyre import folds
from scripts.replay_puzzles import phyre_records, replay
from tests.support.episodes import ledge_task, thrift, write_tasks, write_wheel

LEDGE = thrift({"tasks": [ledge_task()]})


@pytest.fixture(scope="module")
def folder(reference):
    return reference / "benchmarks" / "phyre"


def test_the_simulator_gives_the_official_statuses(folder):
    """Every solved and every invalid action, and one in ten of the rest."""
    records = list(phyre_records(folder))
    unsolved = (record for record in records if record[3] == "played")
    rare = [record for record in records if record[3] != "played"]
    counts = replay([*rare, *islice(unsolved, 0, None, 10)])["all"]
    assert (len(records), counts["solved"]) == (6674, 34)
    assert counts["refused matched"] == counts["refused"]
    assert counts["played matched"] >= 0.99 * counts["played"]
    assert counts["solved matched"] >= 0.9 * counts["solved"]


def test_the_recorded_statuses_give_the_official_auccess(folder, tmp_path):
    suite = f"phyre:{folder},split=all,per_template=1"
    done = mfmeval.score(suite, folder / "random_attempts.csv", out=tmp_path)
    variant = done.summary.variants[0]
    assert done.complete and variant.primary.n == 25
    assert variant.primary.value == pytest.approx(0.16906187802055975, abs=1e-12)
    assert variant.score.value == pytest.approx(0.44)
    # These attempts were random, so they test the chance level too.
    assert variant.primary.chance == pytest.approx(variant.primary.value, abs=0.02)
    assert variant.score.chance == pytest.approx(variant.score.value, abs=0.03)


@pytest.mark.parametrize("tier", ["ball", "two_balls"])
@pytest.mark.parametrize("setup", ["within", "cross"])
def test_fold_zero_is_the_official_one(folder, tier, setup):
    official = json.loads((folder / "fold0.json").read_text())[f"{tier}_{setup}_template"]
    ids = json.loads((folder / "task_ids.json").read_text())[tier]
    assert folds(ids, setup, 0) == {split: sorted(own) for split, own in official.items()}
    assert folds(ids, setup, 1) != folds(ids, setup, 0)
    cases = load_suite(f"phyre:{folder},tier={tier},setup={setup}").cases
    assert {case.id for case in cases} < set(official["test"])
    assert cases[0].tags["setup"] == f"{tier}, {setup}-template, {len(cases)} of 500 tasks"


def test_our_pictures_show_the_official_scenes(folder):
    for case in load_suite(f"phyre:{folder},split=all,per_template=1").cases:
        official = Image.open(folder / "initial_scenes" / f"{case.id.replace(':', '_')}.png")
        chart = BallPuzzle(case.context["scene"]).start()[0]
        side = figures.CHART_SIDE
        ours = chart.crop((32, 16, 32 + side, 16 + side)).resize((256, 256), Image.NEAREST)
        theirs = np.asarray(official.convert("RGB"), int)
        alike = np.abs(np.asarray(ours, int) - theirs).max(axis=2) < 8
        assert alike[(theirs < 255).any(axis=2)].mean() > 0.7, case.id
        assert alike.mean() > 0.95, case.id


def test_the_wheel_its_task_file_and_json_give_the_same_cases(folder, tmp_path):
    tasks = json.loads((folder / "tasks_ball.json").read_text())["tasks"][::20]
    (tmp_path / "tasks.bin.lzma").write_bytes(lzma.compress(thrift({"tasks": tasks}), preset=0))
    write_wheel(tmp_path, tasks)
    expected = load_suite(write_tasks(tmp_path, *tasks).replace(",", "/tasks_ball.json,")).cases
    for place in (tmp_path, tmp_path / "tasks.bin.lzma"):
        assert load_suite(f"phyre:{place},split=all").cases == expected


def test_only_the_whole_test_split_is_named_like_the_published_figures(tmp_path):
    write_tasks(tmp_path, *(ledge_task(f"{t:05}:{n:03}") for t in range(25) for n in range(100)))
    whole, short = (load_suite(f"phyre:{tmp_path}{more}").cases for more in ("", ",attempts=10"))
    assert (len(whole), whole[0].tags["setup"]) == (500, "ball, within-template")
    assert short[0].tags["setup"] == "ball, within-template, 10 attempts"
    assert short[0].reference["chance"] < whole[0].reference["chance"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, "", "1 of the 2,500 tasks.*folds are unknown.*github.com"),
        ({}, ",tier=two_balls", "no phyre-.*tasks_two_balls.json in it.*pip download"),
        ({}, ",split=all,attempts=101", "attempts should be a whole number from 1 to 100"),
        ({}, ",fold=10", "fold should be from 0 to 9"),
        ({"relationships": [7]}, ",split=all", "00000:000.*goal is not that two objects touch"),
        ({"bodyId1": 9}, ",split=all", "not a phyre scene"),
        ({"scene": {}}, ",split=all", "'bodies' is missing"),
    ],
)
def test_a_wrong_download_or_option_is_named(tmp_path, change, options, message):
    write_tasks(tmp_path, ledge_task() | change)
    with pytest.raises(InputError, match=message):
        load_suite(f"phyre:{tmp_path}{options}")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("phyre-0.whl", lambda: b"<html>", "not a whole PHYRE wheel"),
        ("tasks.bin.lzma", lambda: lzma.compress(LEDGE)[:-40], "cut off"),
        ("tasks.bin.lzma", lambda: lzma.compress(b"other"), "not PHYRE's"),
        ("tasks.bin.lzma", lambda: lzma.compress(LEDGE[:200]), "damaged"),
        ("tasks.bin.lzma", lambda: lzma.compress(bytes(2**26 + 9), preset=0), "more than 64 MiB"),
        ("tasks_ball.json", lambda: b"[1]", "this should be"),
    ],
)
def test_a_damaged_task_file_is_named(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data())
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_suite(f"phyre:{tmp_path},split=all")


def test_a_wheel_with_a_damaged_member_name_is_named(tmp_path):
    with zipfile.ZipFile(file := tmp_path / "phyre-0.whl", "w") as wheel:
        wheel.writestr("né.py", "")
    file.write_bytes(file.read_bytes().replace("né".encode(), b"n\xff\xff"))
    with pytest.raises(InputError, match="not a whole PHYRE wheel"):
        load_suite(f"phyre:{tmp_path},split=all")


@given(st.dictionaries(st.integers(0, len(LEDGE) - 1), st.integers(0, 255), max_size=4))
def test_any_bytes_give_a_scene_that_can_be_played_or_our_own_error(tmp_path, changes):
    data = bytes(changes.get(at, byte) for at, byte in enumerate(LEDGE))
    (tmp_path / "tasks.bin.lzma").write_bytes(lzma.compress(data, preset=0))
    with suppress(InputError):
        (case,) = load_suite(f"phyre:{tmp_path},split=all").cases
        assert BallPuzzle(case.context["scene"]).act({"x": 0.1, "y": 0.2, "size": 0.1}).feedback
