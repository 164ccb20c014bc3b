"""The Phy-Q score on the released play data, and tasks built from the authors' layout."""

import shutil
import zipfile

import gymnasium
import numpy as np
import pandas as pd
import pytest

import mfmeval
from mfmeval import InputError, load_suite
from mfmeval.benchmarks.phy_q import _TESTED
from tests.support.episodes import Player, write_rows

AGENTS = "playdata/broad_generalization_all_agents.csv"
LEVEL = """<?xml version="1.0" encoding="utf-16"?>
<Level><Birds><Bird type="BirdRed" /><Bird type="BirdBlue" /></Birds></Level>"""


@pytest.fixture(scope="module")
def folder(reference):
    return reference / "benchmarks" / "phy_q"


@pytest.fixture
def clone(folder, tmp_path):
    """Two tasks of each tested template, and one of a template for training."""
    shutil.copytree(folder / "playdata", tmp_path / "clone" / "playdata")
    (tmp_path / "clone" / "tasks").mkdir()
    with zipfile.ZipFile(tmp_path / "clone/tasks/generated_tasks.zip", "w") as archive:
        for name in [f"{template}_{n}" for template in _TESTED for n in (1, 2)] + ["2_1_3_1"]:
            archive.writestr(f"generated_tasks/{name[:5].replace('_', '/')}/{name}.xml", LEVEL)
    return tmp_path / "clone"


def test_the_agents_pass_rates_give_the_published_scores(folder, tmp_path):
    done = mfmeval.score(f"phy-q:{folder},by=scenario", folder / AGENTS, out=tmp_path)
    scores = {variant.model: variant.primary.value for variant in done.summary.variants}
    assert scores == pytest.approx(
        {
            "Human": 100, "Bambirds": 13.59, "Eagle\u2019s Wing": 12.11, "D-DDQN-Image": 8.76,
            "Relational-Symbolic": 8.40, "Datalab": 6.71, "D-DDQN-Symbolic": 6.42,
            "Relational-Image": 6.05, "Pig Shooter": -1.60, "Random Agent": 0,
        },
        abs=0.005,
    )  # fmt: skip
    assert done.summary.variants[1].primary.n == 13
    norms = pd.DataFrame(c.reference for c in load_suite(f"phy-q:{folder},by=scenario").cases[2:])
    assert norms.eval("(chance - human) / sd").mean() == pytest.approx(-7.366, abs=0.0005)


def test_the_players_files_give_the_published_human_rates(folder, tmp_path):
    players = folder / "playdata" / "human_player_data"
    done = mfmeval.score(f"phy-q:{folder},by=scenario", players, out=tmp_path)
    published = pd.read_csv(folder / "playdata/broad_generalisation_human.csv")
    rates = done.results.groupby("case_id")["score"]
    assert rates.size().tolist() == [19] * 15
    assert rates.mean().tolist() == pytest.approx(list(1 - published["fail_rate"]), abs=1e-9)
    assert rates.std(ddof=0).tolist() == pytest.approx(published["sd_human_pass_rate"], abs=1e-9)
    assert done.summary.variants[0].score.value == pytest.approx(0.8288, abs=5e-5)
    assert done.summary.variants[0].primary.value == pytest.approx(100)


def test_episodes_give_the_score_of_their_scenarios_pass_rates(clone, tmp_path):
    suite = f"phy-q:{clone},split=all"
    cases = load_suite(suite).cases
    rows = pd.DataFrame({"case_id": [c.id for c in cases], "template": [c.group for c in cases]})
    rows["reward"] = np.random.default_rng(0).integers(2, size=len(rows))
    rows = rows.drop(index=[8, 30])  # two templates are left with one task
    rows.to_csv(tmp_path / "episodes.csv")
    rates = rows[rows["template"] != "2_1_3"].groupby("template")["reward"].mean()
    rates = rates.groupby(rates.index.str[:3]).mean().rename("pass_rate").rename_axis("category")
    rates.to_csv(tmp_path / "rates.csv")
    by_task = mfmeval.score(suite, tmp_path / "episodes.csv", out=tmp_path / "a")
    by_rate = mfmeval.score(f"{suite},by=scenario", tmp_path / "rates.csv", out=tmp_path / "b")
    found = by_task.summary.variants[0].primary
    assert found.value == pytest.approx(by_rate.summary.variants[0].primary.value)
    assert found.low < found.value < found.high


def test_there_is_no_phy_q_score_while_a_scenario_is_missing(clone, tmp_path):
    cases = load_suite(f"phy-q:{clone}").cases
    rows = [{"case_id": case.id, "reward": 1} for case in cases if not case.id.startswith("3_8")]
    done = mfmeval.score(f"phy-q:{clone}", write_rows(tmp_path / "e.jsonl", rows), out=tmp_path)
    assert (done.summary.variants[0].primary.value, done.summary.variants[0].score.value) == (
        None, 1,
    )  # fmt: skip


class Slingshot(gymnasium.Env):
    """A stand-in for the game, in which the second bird destroys the pigs."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012
    action_space = gymnasium.spaces.Box(
        np.array([-200, -200, 0]), np.array([200, 200, 100]), dtype=int
    )
    observation_space = gymnasium.spaces.Box(0, 255, (48, 64, 3), np.uint8)

    def __init__(self, render_mode):
        self.render_mode, self.shots = render_mode, 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        assert options["level"][:5] in _TESTED
        return np.zeros((48, 64, 3), np.uint8), {}

    def step(self, action):
        self.shots += 1
        return np.zeros((48, 64, 3), np.uint8), int(self.shots == 2), False, False, {}


def test_a_task_is_played_with_a_shot_for_each_bird(clone, tmp_path):
    gymnasium.register("StandInSlingshot-v0", Slingshot)
    player, prompt = Player('{"dx": -140, "dy": -140, "tap": 0}'), "play,env=StandInSlingshot-v0"
    done = mfmeval.run(f"phy-q:{clone}", [player], prompts=[prompt], limit=1, out=tmp_path / "run")
    assert (done.results["score"].tolist(), len(player.requests)) == ([1], 2)


def test_an_archive_with_a_damaged_member_name_is_named(clone):
    file = clone / "tasks/generated_tasks.zip"
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("né.xml", LEVEL)
    file.write_bytes(file.read_bytes().replace("né".encode(), b"n\xff\xff"))
    with pytest.raises(InputError, match=r"generated_tasks\.zip: cannot be read"):
        load_suite(f"phy-q:{clone}")


def test_a_partial_download_is_named(folder, clone):
    with pytest.raises(InputError, match=r"no tasks/generated_tasks\.zip.*github.*by=scenario"):
        load_suite(f"phy-q:{folder}")
    (clone / "tasks/generated_tasks.zip").write_text("version https://git-lfs")
    with pytest.raises(InputError, match=r"generated_tasks\.zip: cannot be read"):
        load_suite(f"phy-q:{clone}")
    (clone / "tasks/generated_tasks").mkdir()
    (clone / "tasks/generated_tasks/1_01_01_00001.xml").write_text(LEVEL, "utf-16")
    with pytest.raises(InputError, match="no generated task of the templates 1_1_2, 1_2_1"):
        load_suite(f"phy-q:{clone}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("category,pass_rate\n2_01,61.5", "csv:2: 61.5 is not a share"),
        ("category,pass_rate\n2_01_02,0.5", "csv:2: the category '2_1_2' is none of"),
        ("category,pass_rate\n2_1,0.5\n2_01,0.6", "csv:3: the category 2_1 is given twice"),
    ],
)
def test_a_wrong_pass_rate_is_refused(folder, tmp_path, text, message):
    (tmp_path / "rates.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        mfmeval.score(f"phy-q:{folder},by=scenario", tmp_path / "rates.csv", out=tmp_path / "run")
