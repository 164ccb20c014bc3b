"""Plans are read as models write them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfmeval.household.execution import MAX_STEPS, check_without_scene
from mfmeval.household.plan_parser import numbered, read_plan
from mfmeval.household.world import ACTIONS, Step

PLAN = ["navigate_to(apple.1)", "grasp(apple.1)", "place_onTop(apple.1, table)"]
GO, TAKE, PUT = PLAN


@pytest.mark.parametrize(
    "reply",
    [
        f"1. {GO}\n2. {TAKE}\n3. {PUT}",
        f"{GO}\r\n{TAKE}\r\n{PUT}\r\n",
        f"{GO}; {TAKE} -> {PUT}.",
        f"1) {GO} 2) {TAKE} 3) {PUT}",
        f"First {GO}, then {TAKE} and finally {PUT}.",
        f"Plan: {GO}, {TAKE}, {PUT}",
        f"Answer: {GO}, {TAKE}, {PUT}",
        f"### Plan\n- **{GO}**\n- `{TAKE}`\n* {PUT}  # done",
        f"**Step 1:** {GO}\n**Step 2:** {TAKE}\n**Step 3:** {PUT}",
        "1. Navigate\\_To (apple.1)\n2. GRASP (apple.1)\n3. place on top (apple.1,table)",
        "```python\nrobot.navigate_to('apple.1')\nrobot.grasp(obj=\"apple.1\")\n"
        "robot.place_on_top('apple.1', 'table')\n```",
        "```python\n# go over, so that grasp(apple.1) works\n" + "\n".join(PLAN) + "\n```",
        "1. navigate_to apple.1\n2. grasp apple.1\n3. place_onTop apple.1 table",
        "(navigate_to apple.1)\n(grasp apple.1)\n(place_onTop apple.1 table)",
        f"| # | Action | Why |\n|---|---|---|\n"
        f"| 1 | {GO} | far |\n| 2 | {TAKE} | x |\n| 3 | {PUT} | y |",
        f"1. Go to the apple (red): {GO}\n2. Pick it up - {TAKE}\n3. Put it down: {PUT}",
        f"1. Go there\n   {GO}\n2. Take it\n   {TAKE}\n3. Put it down\n   {PUT}",
        f"Step 1: {GO}\n- Action: {GO}\nStep 2: {TAKE}\n- Action: {TAKE}\nStep 3: {PUT}",
        f"1. {GO} - needed before {TAKE}\n2. {TAKE}\n3. {PUT}",
        f"1. {GO}\nPreconditions: if apple.1 is far (on the table).\n"
        f"Postconditions: {TAKE} works.\n\n"
        f"2. {TAKE}\nPreconditions: reachable(apple.1)\n\n3. {PUT}\nPostconditions: done",
        f"1. {GO}\n  - Preconditions:\n    - far(apple.1)\n    - open(door)\n2. {TAKE}\n3. {PUT}",
        f"I will use {TAKE} on the object(s).\n1. {GO}\n2. {TAKE}\n3. {PUT}\nIf so, bye.",
        f"1. {GO}\n2. {TAKE}\n3. {PUT}\n\nNotes:\n1. {TAKE} needs a hand.\n- {GO} is first.",
        f"1. {TAKE}\n2. {GO}\nWait, that is wrong.\n\nFinal plan:\n1. {GO}\n2. {TAKE}\n3. {PUT}",
        f"1. {GO}\n2. {TAKE}\n3. {PUT}\n\nIn short:\n```\n{GO}\n{TAKE}\n{PUT}\n```",
        f"Part one\n1. {GO}\n2. {TAKE}\nPart two\n1. {PUT}",
        f"Reasoning:\n1. Far.\n2. If far, I must walk.\n\nPlan:\n1. {GO}\n2. {TAKE}\n3. {PUT}",
        f"1. It is far.\n2. If it is far, I must walk.\n\n1. {GO}\n2. {TAKE}\n3. {PUT}",
        f'1. {GO}\n2. {TAKE}\n3. {PUT}\n{{"name": "tidy"}}',
        json.dumps(PLAN),
        f"```json\n{json.dumps({'plan': PLAN}, indent=2)}\n```",
        json.dumps({"answer": numbered(PLAN)}),
        json.dumps({f"step {n}": step for n, step in enumerate(PLAN)}),
        '[["navigate_to", "apple.1"], ["grasp", "apple.1"], ["place_onTop", "apple.1", "table"]]',
        '{"steps": [{"step": 1, "action": "navigate_to", "args": ["apple.1"], "why": "open(x)"},'
        '{"action": "grasp", "object": "apple.1"},'
        '{"function": "place_onTop", "parameters": {"arg1": "apple.1", "arg2": "table"}}]}',
        '{"action": "navigate_to", "object": "apple.1"}\n{"action": "grasp", "object": "apple.1"}\n'
        '{"action": "place_onTop", "object": "apple.1", "target": "table"}',
        str(PLAN),
    ],
)
def test_every_way_of_writing_a_plan_gives_the_same_steps(reply):
    assert read_plan(reply) == PLAN


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (f"1. {GO}\n2. pick_up(apple.1)", "unknown_action"),
        (f"1. {GO}\n2. lift (apple.1)", "unknown_action"),
        (f"1. {GO}\n2. grasp(apple.1, table)", "wrong_arguments"),
        (f"1. {GO}\n2. grasp()", "wrong_arguments"),
        (f"1. {GO}\n2. wait(a while)", "wrong_arguments"),
        (f"1. {GO}\n2. If the fridge is closed, open(fridge)", "conditional_branch"),
        (f"1. {GO}\n2. open(fridge) (if it is closed)", "conditional_branch"),
        (f"1. {GO}\n2. Repeat for the other apples", "conditional_branch"),
        (f"{GO}\nfor apple in apples:\n    grasp(apple)", "conditional_branch"),
        (json.dumps([GO, {"if": "closed", "then": ["open(fridge)"]}]), "conditional_branch"),
        (f'1. {GO}\n2. __import__("os")\n3. system("true")', "unknown_action"),
    ],
)
def test_a_bad_step_is_kept_so_that_it_fails(reply, fault):
    failure = check_without_scene(read_plan(reply))
    assert (failure.step, failure.type) == (1, fault)


@pytest.mark.parametrize(
    "reply", ["", "[]", "I cannot see the object(s).", "1. Tidy up (quickly).", "If only I knew."]
)
def test_a_reply_with_no_call_is_no_plan(reply):
    assert read_plan(reply) == []


def test_a_step_that_is_really_repeated_stays():
    assert read_plan("1. toggle(tap)\n2. toggle(tap)") == ["toggle(tap)"] * 2
    assert read_plan("toggle(tap)\ntoggle(tap)") == ["toggle(tap)"] * 2


NAMES = st.from_regex(r"[a-z]{1,8}(_[a-z]{1,5})?(\.[1-9])?", fullmatch=True)
STEPS = st.sampled_from(list(ACTIONS)).flatmap(
    lambda action: st.tuples(*[NAMES] * ACTIONS[action]).map(lambda args: str(Step(action, args)))
)


@given(st.lists(STEPS, min_size=1, max_size=8))
def test_a_written_plan_reads_back(plan):
    assert read_plan(numbered(plan)) == read_plan(json.dumps(plan)) == plan


PIECES = [*ACTIONS, *'()[]{}",:\n 1-', "if ", "Note:", "Plan:", "```", '"action":', "1. ", "\ud800"]


@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gets_a_verdict(text):
    plan = read_plan(text)
    failure = check_without_scene(plan)
    assert failure is None or failure.step is None or failure.step < len(plan)


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "piece", ["(", "grasp(", "a", "open(a) ", "open(a) if ", "[", '{"plan":', " ", "1.", "Plan:\n"]
)
def test_a_huge_reply_is_read_in_bounded_time(piece):
    assert len(read_plan(piece * (150_000 // len(piece)))) <= MAX_STEPS + 1


FAN = "1. navigate_to(fan)\n2. toggle(fan)"


@pytest.mark.parametrize(
    "reply",
    [
        f"{FAN}\n3. Do not toggle(lamp)",
        f"{FAN}\n3. (Skip toggle(lamp))",
        f"{FAN}\n\ntoggle(lamp) is not needed.",
        "```python\nnavigate_to(fan)\n# open(fan)  # not needed\ntoggle(fan)\n```",
        f"1. toggle(fan)\n\nThat fails. Here is the final plan:\n{FAN}",
        f"1. toggle(fan)\nOops, that fails. Let me redo it:\n{FAN}",
        f"1. toggle(lamp)\nActually the lamp is on. Revised:\n{FAN}",
        f"{FAN}\nVerification:\n- navigate_to(fan): near it\n- toggle(fan): on",
        f"{FAN}\nAlternatively:\n1. navigate_to(bed)\n2. navigate_to(fan)\n3. toggle(fan)",
        f"Initial state:\n- ontop(fan, table)\n{FAN}",
    ],
)
def test_remarks_drafts_and_alternatives_are_not_steps(reply):
    assert read_plan(reply) == ["navigate_to(fan)", "toggle(fan)"]
