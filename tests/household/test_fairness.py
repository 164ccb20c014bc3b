"""A plan fails for what the model was told or shown, and for nothing else."""

from importlib.util import find_spec

import pytest

import mfmeval
from tests.household.test_checker import FETCH, SCENE, STORE, case, check

BEHAVIOR = f"behavior:{find_spec('bddl').submodule_search_locations[0]}"


@pytest.fixture(scope="module")
def household():
    return {case.id: case for case in mfmeval.load_suite("household").cases}


def test_a_lid_that_is_drawn_may_be_opened_or_left(household):
    blend = household["s0-t4/planning-tu"]
    first = next(n for n, step in enumerate(blend.answer) if step.endswith(", blender)"))
    opened = [*blend.answer[:first], "open(blender)", *blend.answer[first:]]
    assert [check("\n".join(plan), blend).value for plan in (blend.answer, opened)] == [1, 1]


@pytest.mark.parametrize(
    "extra", ["slice(pear)", "grasp(pear) navigate_to(bed) place_onTop(pear, bed)"]
)
def test_other_objects_are_neither_moved_nor_changed(household, extra):
    lights = household["s0-t15/planning-ou"]
    plan = "navigate_to(lamp) toggle(lamp) navigate_to(fan) toggle(fan)"
    assert check(plan, lights).value == 1
    assert "(unchanged pear)" in check(f"{plan} {extra}", lights).details["failure"]["reason"]


def test_a_thing_that_is_put_back_is_unchanged():
    own = case("(open fridge) (unchanged bowl)")
    lift, rest = "navigate_to(table) grasp(bowl)", "navigate_to(fridge) open(fridge)"
    assert check(f"{lift} place_onTop(bowl, table) {rest}", own).value == 1
    assert check(f"{lift} {rest}", own).value == 0


def test_a_debatable_property_lets_a_step_run():
    plan = f"navigate_to(table) open(bowl) {FETCH.partition(' ')[2]} {STORE}"
    assert check(plan).details["failure"]["type"] == "affordance"
    assert check(plan, case(scene=SCENE | {"debatable": {"bowl": ["openable"]}})).value == 1


def test_a_step_that_comes_before_its_turn_is_out_of_order():
    reference = {
        "goal": "(inside apple.1 fridge)",
        "order": [["(open fridge)", "(holding apple.1)"]],
    }
    own = case(reference=reference, answer=["wait(1)"])
    failure = check(f"{FETCH} {STORE}", own).details["failure"]
    assert (failure["step"], failure["type"]) == (1, "wrong_order")
    plan = f"navigate_to(fridge) open(fridge) {FETCH} place_inside(apple.1, fridge)"
    assert check(plan, own).value == 1


def test_no_real_behavior_plan_fails_on_an_untold_property(reference, tmp_path):
    replies = reference / "plans" / "behavior" / "translated_replies.jsonl"
    results = mfmeval.load_results(mfmeval.score(BEHAVIOR, replies, out=tmp_path))
    reasons = [x["failure"]["reason"] for x in results.details if x.get("failure")]
    assert results.score.sum() == 165
    # The prompt says that the grill is fixed in place, and what is closed.
    assert [x for x in reasons if not x.endswith("closed") and "ends without" not in x] == [
        "grill.1 cannot be picked up"
    ]
