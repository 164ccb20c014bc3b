"""The authors' own simulator. Run it with LANGUAGE_TABLE=CHECKOUT pytest -m language_table."""

import os

import numpy as np
import pytest

import mfmeval

pytestmark = pytest.mark.language_table


@pytest.fixture
def suite(request):
    if "language_table" not in request.config.getoption("markexpr").split():
        pytest.skip("runs only with -m language_table")
    return mfmeval.load_suite(f"language-table:{os.environ['LANGUAGE_TABLE']},episodes=1")


@pytest.mark.parametrize("family", range(5))
def test_the_authors_policy_wins_when_its_moves_are_given_as_replies(suite, tmp_path, family):
    from mfmeval.benchmarks.games.table_simulator import TableSimulator

    case, twin = suite.cases[family], TableSimulator(os.environ["LANGUAGE_TABLE"])
    twin.reset(seed=0, options=case.context["options"])
    twin.table.get_control_frequency = lambda: 10.0
    moves, done = [], False
    while not done and len(moves) < 200:
        move = twin.planner._get_action_for_block_target(twin.table.compute_state())
        moves.append(np.clip(move, -0.1, 0.1).astype(float).round(4).tolist())
        done = twin.step(np.float32(moves[-1]))[2]
    replies = iter(moves)

    class Model:
        def generate(self, request):
            return "dx = {}, dy = {}".format(*next(replies))

    for _ in range(2):  # the second time, every picture is one that has a stored reply
        run = mfmeval.run(suite, Model(), where={"task": case.tags["task"]}, out=tmp_path)
        assert list(run.results.score) == [1]
