"""A card shows what a question asks, and not what it shares with others."""

import pytest

import mfmeval
from mfmeval.report.gist import Preambles

LONG = "You are shown a kitchen from above, " * 4 + "in which a robot is at work. "


@pytest.mark.parametrize("suite", ["household", "household-hard"])
def test_no_household_card_opens_with_the_legend(suite):
    questions = [case.question for case in mfmeval.load_suite(suite).cases]
    gists = list(map(Preambles(questions).gist, questions))
    assert not any("Dark blots" in gist or "You control" in gist for gist in gists)
    assert all("?" in gist[:150] for gist in gists if "?" in gist)


@pytest.mark.parametrize(
    ("questions", "gist"),
    [
        ([f"{LONG}Where is cup {n}?" for n in range(2)], "… Where is cup 0?"),
        (["Look closely. Where is the cup?"] * 9, "Look closely. Where is the cup?"),
        ([f"Which is closer?\nA. {n} B. 2" for n in range(9)], "Which is closer?\nA. 0 B. 2"),
        ([f"A ball falls. Is it {n} m up?" for n in range(3)], "A ball falls. Is it 0 m up?"),
        ([f"Answer briefly. Is it {n} m up?" for n in range(9)], "… Is it 0 m up?"),
        ([f"请看图。杯子{n}在哪里" for n in range(9)], "… 杯子0在哪里"),
        ([f"{LONG}\nWhat is left?\nBe brief."], "… What is left?\nBe brief."),
        (["Look.", *(f"Look. Find {n}." for n in range(9))], "Look."),
        ([""], ""),
        ([f"Count the cubes. Ignore the {n}." for n in range(9)], "Count the cubes. Ignore the 0."),
        ([f"Select a step.\nA. cup {n}" for n in range(9)], "Select a step.\nA. cup 0"),
        ([f"{LONG}It stops. Why does it?"], "… It stops. Why does it?"),
        ([f"{LONG}Choose its next step."], "… Choose its next step."),
    ],
)
def test_only_a_shared_beginning_is_dropped_and_never_the_question(questions, gist):
    assert Preambles(questions).gist(questions[0]) == gist
