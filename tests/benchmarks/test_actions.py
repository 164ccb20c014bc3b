"""Reading an action out of a reply."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfmeval.benchmarks.games.actions import read_action
from mfmeval.benchmarks.games.game import Control

CONTROLS = [Control(name, 0, 1) for name in ("x", "y", "size")]
ACTION = {"x": 0.5, "y": 0.25, "size": 1}


@pytest.mark.parametrize(
    "reply",
    [
        '{"x": 0.5, "y": 0.25, "size": 1}',
        '```json\n{\n  "size": 1.0,\n  "y": ".25",\n  "x": 5e-1\n}\n```',
        "**X** = 0.5, **Y** = 0.25 and size = 1.",
        '{"x": 0.9, "y": 0.9, "size": 0.9} failed, so: {"x": 0.5, "y": 0.25, "size": 1}',
        '{"x": 0.5, "y": 0.25, "size": 1} because the ball is at x = 0.7.',
        '{"action": {"x": 0.5, "y": 0.25, "size": 1, "why": "it tips"}}',
        '{"x": 0.5, "y": 0.25, "why": "it tips the bar", "size": 1}',
        "- x: 0.5\n- y: 0.25\n- size: 1",
        "I will drop it on the left.\nAction: (0.5, 0.25, 1)",
        "0.5 0.25 1",
    ],
)
def test_an_action_is_read_in_the_forms_that_models_write(reply):
    assert read_action(reply, CONTROLS, True) == ACTION


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Drop a ball on the left.",
        '{"x": ..., "y": ..., "size": ...}',
        '{"x": 0.5, "y": 0.25}',
        '{"x": 0.5, "y": 0.25} or {"size": 1}',
        '{"x": 0.9, "y": 0.9, "size": 0.9} failed, so: {"x": 0.5, "y": 0.25}',
        "The goal is at x = 0.5, y = 0.25. A big ball has size = 1.",
        "x = 0,5, y = 0,25, size = 1",
        "x = 1/2, y = 1/4, size = 1",
        "x = 50%, y = 25%, size = 100%",
        '{"x": 1e999, "y": 0, "size": 0}',
        "0.5 0.25 1 0.3",
    ],
)
def test_an_action_is_never_pieced_together_or_guessed(reply):
    assert read_action(reply, CONTROLS, True) is None


def test_a_reply_that_was_cut_off_counts_only_a_closed_action():
    assert read_action('{"x": 0.5, "y": 0.25, "size": 0.1', CONTROLS, False) is None
    assert read_action("0.5 0.25 0.1", CONTROLS, False) is None
    assert read_action(json.dumps(ACTION) + " because", CONTROLS, False) == ACTION


def test_a_value_out_of_range_is_read_as_it_is():
    assert read_action("x=128, y=\N{MINUS SIGN}3, size=2", CONTROLS, True) == {
        "x": 128, "y": -3, "size": 2,
    }  # fmt: skip


@given(st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=3))
def test_any_action_survives_json(values):
    action = dict(zip(ACTION, values, strict=True))
    assert read_action(json.dumps(action), CONTROLS, True) == action


@given(st.lists(st.sampled_from([*'xy{}":=,.-e0159 \n', "size"]) | st.text(max_size=3)))
def test_any_text_gives_a_whole_action_or_none(pieces):
    action = read_action("".join(pieces), CONTROLS, True)
    assert action is None or (list(action) == list(ACTION) and math.isfinite(sum(action.values())))


@pytest.mark.timeout(60)
@pytest.mark.parametrize("unit", ["x=1 ", "1 ", "1", "x", "x:", " ", "{", '"x": 1, "a": "', "1,"])
def test_a_long_reply_takes_linear_time(unit):
    assert read_action(unit * 100_000 + "!", CONTROLS, True) is None
