"""VirtualHome's programs are read in the forms that models write, and run with two hands."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mfmeval
from mfmeval import Attempt, InputError, Reply
from mfmeval.household.virtualhome.programs import read_program
from tests.support.damage import damaged_json, texts_of
from tests.support.entry_points import checker

OBJECTS = {
    1: ("kitchen", "", ""),
    2: ("bedroom", "", ""),
    65: ("character", "", ""),
    10: ("fridge", "CAN_OPEN", "CLOSED"),
    11: ("milk", "GRABBABLE POURABLE", ""),
    12: ("cup", "GRABBABLE RECIPIENT", ""),
    13: ("cup", "GRABBABLE RECIPIENT", ""),
    14: ("table", "", ""),
    15: ("television", "HAS_SWITCH HAS_PLUG LOOKABLE", "OFF PLUGGED_OUT"),
    16: ("chair", "SITTABLE", ""),
}
EDGES = [(65, "INSIDE", 2), (11, "INSIDE", 10), (12, "ON", 14), (13, "ON", 14)]
EDGES += [(n, "INSIDE", 1) for n in range(10, 17)]
PROGRAM = """\
[WALK] <fridge> (1.10)
[OPEN] <fridge> (1.10)
[GRAB] <milk> (1.11)
[WALK] <table> (1.14)
[GRAB] <cup> (1.12)
[POUR] <milk> (1.11) <cup> (1.12)
[DRINK] <cup> (1.12)
[FIND] <cup> (2.13)
[FIND] <television> (1.15)
[FIND] <chair> (1.16)
"""
MILK = "WALK(fridge) OPEN(fridge) GRAB(milk)"


def edge(first, relation, second):
    return {"from_id": first, "relation_type": relation, "to_id": second}


@pytest.fixture
def release(tmp_path):
    nodes = [
        {"id": number, "class_name": kind, "category": "Rooms" if number < 3 else "Props"}
        | {"properties": properties.split(), "states": states.split()}
        for number, (kind, properties, states) in OBJECTS.items()
    ]
    graph = {"nodes": nodes, "edges": [edge(*x) for x in EDGES]}
    goal = {"actions": ["POUR", "DRINK|EAT"], "goal": [edge(65, "HOLDS_LH", 12)]}
    files = {
        "data/executable_programs/scene/file7_1.txt": f"Drink\nI drink milk.\n\n\n{PROGRAM}",
        "data/init_and_final_graphs/scene/file7_1.json": json.dumps(
            {"init_graph": graph, "final_graph": graph}
        ),
        "resources/task_state_LTL_formula_accurate.json": json.dumps(
            {"scene_1": {"Drink": {"7_1": {"vh_goal": goal}}}}
        ),
    }
    for name, text in files.items():
        (path := tmp_path / "eai" / name).parent.mkdir(parents=True)
        path.write_text(text)
    return tmp_path / "eai"


@pytest.fixture
def suite(release):
    return mfmeval.load_suite(f"virtualhome:{release}")


def check(case, reply):
    return checker("plan").check(case, Attempt(Reply(reply), read_program(reply)))


@pytest.mark.parametrize(
    "reply",
    [
        "[WALK] <cup> (12)\n[PUTIN] <cup> (12) <fridge> (10)\n[WALK] <cup> (12)\n[STANDUP]",
        "Plan:\n1. **[Walk] <cup> (1.12)**\n2. `[PutIn] <cup>(12) <fridge>(10)`\n"
        "3. <char0> [walk] <cup> (12)\n4. [StandUp]",
        '```json\n{"WALK": ["cup", "12"], "PUTIN": ["cup", 12, "fridge", 10],\n'
        '"WALK": ["cup", "12"], "STANDUP": []}',
        "[{'WALK': ['cup.12']}, {'PUTIN': ['cup.12', 'fridge.10']}, {'WALK': ['cup.12']}, "
        "{'STANDUP': []}]",
        '{"FIND": ["milk"]} No, rather:\n{"WALK": ["cup.12"], "PUTIN": ["cup.12", "fridge.10"], '
        '"WALK": ["cup.12"], "STANDUP": [],}',
        '["[WALK] <cup> (12)", "[PUTIN] <cup> (12) <fridge> (10)", "[WALK] <cup> (12)", '
        '"[STANDUP]"]',
        "1. WALK cup.12\n2. PUT IN(cup.12, fridge.10)\n3. WALK(cup.12)\n4. STANDUP",
        '{"WALK": "cup.12", "PUTIN": ["cup.12", "fridge.10"], "WALK": "cup.12", "STANDUP": []}',
        "First WALK(cup.12), then PUTIN(cup.12, fridge.10) and WALK(cup.12). Last, STANDUP().",
        "1. walk(cup.12)\n2. put_in(cup.12, fridge.10)\n3. WALK(cup, 12)\n4. STANDUP()",
    ],
)
def test_every_form_gives_the_same_steps(reply):
    steps = ["WALK(cup.12)", "PUTIN(cup.12, fridge.10)", "WALK(cup.12)", "STANDUP()"]
    assert read_program(reply) == steps


@pytest.mark.parametrize("reply", ['{"WALK": ["cup"], "GRAB": ["cu', "I cannot [see] it."])
def test_json_that_breaks_off_and_prose_are_no_plan(reply):
    assert read_program(reply) == []


@pytest.mark.parametrize(
    ("plan", "step", "fault"),
    [
        ("FLY(fridge)", 0, "unknown_action"),
        ("WALK(table) PUTIN(cup.12)", 1, "wrong_arguments"),
        ("WALK(cup.11)", 0, "unknown_object"),
        ("WALK(table) GRAB(table)", 1, "affordance"),
        ("WALK(kitchen) GRAB(cup.12)", 1, "not_in_reach"),
        (f"{MILK} WALK(table) GRAB(cup.12) GRAB(cup.13)", 5, "hand_full"),
        ("WALK(table) GRAB(cup.12) GRAB(cup.13) WALK(fridge) OPEN(fridge)", 4, "hand_full"),
        ("WALK(table) DRINK(cup.12)", 1, "hand_empty"),
        ("WALK(fridge) GRAB(milk)", 1, "missing_step"),
        ("WALK(fridge) GRAB(milk) OPEN(fridge)", 1, "wrong_order"),
        ("WALK(television) SWITCHON(television)", 1, "missing_step"),
        ("WALK(television) WATCH(television)", 1, "missing_step"),
        ("WALK(chair) SIT(chair) WALK(table)", 2, "missing_step"),
        (
            "WALK(table) GRAB(cup.12) WALK(chair) PUTBACK(cup.12, chair) SIT(chair)",
            4,
            "missing_step",
        ),
        (f"{MILK} OPEN(fridge)", 3, "redundant_step"),
        (f"{MILK} WALK(table) GRAB(cup) DRINK(cup) POUR(milk, cup)", None, "missing_step"),
        (f"WALK(cup) GRAB(cup) {MILK} POUR(milk, cup) DRINK(cup)", None, "missing_step"),
    ],
)
def test_the_first_fault_is_named(suite, plan, step, fault):
    failure = check(suite.cases[0], plan).details["failure"]
    assert (failure["step"], failure["type"]) == (step, fault)


def test_the_oracle_wins_at_once_and_turn_by_turn(suite, tmp_path):
    run = mfmeval.run(suite, ["baseline:oracle"], ["direct", "closed-loop"], out=tmp_path / "run")
    assert list(run.results.case_id) == ["7_1"] * 2 and list(run.results.score) == [1, 1]


def test_each_turn_describes_the_home_as_it_is_now(suite, tmp_path):
    script, texts = ["[OPEN] <fridge> (10)", *PROGRAM.splitlines()[:7], "done"], []

    class Model:
        def generate(self, request):
            texts.append(request.text)
            return script[len(texts) - 1]

    run = mfmeval.run(suite, [Model()], ["closed-loop"], out=tmp_path / "run")
    assert list(run.results.score) == [1] and run.results.metrics[0]["executable"] == 0
    assert "Refused: the character is not near fridge.10" in texts[1]
    assert ["right hand, milk.11" in text for text in texts[3:5]] == [False, True]


def test_a_damaged_release_is_named(release, suite):
    with pytest.raises(InputError, match="not a home"):
        checker("plan").prepare(replace(suite.cases[0], context={"virtualhome": []}))
    next(release.rglob("file7_1.json")).write_text("{}")
    with pytest.raises(InputError, match=r"file7_1\.json is not an init_graph"):
        mfmeval.load_suite(f"virtualhome:{release}")
    with pytest.raises(InputError, match="holds no task_state"):
        mfmeval.load_suite(f"virtualhome:{release / 'data'}")


def test_real_programs_succeed_and_real_plans_end_as_their_authors_found(reference):
    folder = reference / "plans" / "virtualhome"
    cases = mfmeval.load_suite(f"virtualhome:{folder}").cases
    outcomes = json.loads((folder / "gpt-4o_error_info.json").read_text())
    outputs = json.loads((folder / "gpt-4o_outputs.json").read_text())
    replies = {row["identifier"]: row["llm_output"] for row in outputs}
    assert [check(case, "\n".join(case.answer)).value for case in cases] == [1, 1, 1]
    ours = {case.id: check(case, replies[case.id]).metrics["executable"] for case in cases}
    assert [ours[x] for x in ("11_1", "125_2")] == [
        outcomes[x]["executable"] for x in ("11_1", "125_2")
    ]
    assert all(len(read_program(text)) == text.count('": [') for text in replies.values())


@given(st.lists(st.tuples(st.sampled_from(["WALK", "GRAB"]), st.sampled_from(list(OBJECTS)))))
def test_a_program_comes_back_from_a_script_and_from_json(steps):
    named = [(verb, OBJECTS[number][0], number) for verb, number in steps]
    script = "\n".join(f"[{verb}] <{kind}> (1.{n})" for verb, kind, n in named)
    members = ", ".join(f'"{verb}": ["{kind}", {n}]' for verb, kind, n in named)
    calls = [f"{verb}({kind}.{n})" for verb, kind, n in named]
    assert read_program(script) == read_program(f"{{{members}}}") == calls


@given(texts_of(*'[]<>(){}",:. \n1', "WALK(", "[GRAB] ", "<cup>", '"OPEN": [', "fridge", "SLEEP"))
def test_any_text_is_a_program_that_fails(suite, text):
    assert check(suite.cases[0], text).value == 0


def test_a_very_long_name_is_no_object(suite):
    assert check(suite.cases[0], f"WALK(a{'1' * 200_000}x)").value == 0


@pytest.mark.parametrize("name", ["file7_1.json", "task_state*.json"])
@settings(max_examples=15)
@given(data=st.data())
def test_a_damaged_release_gives_a_case_or_our_own_error(release, name, data):
    original = (path := next(release.rglob(name))).read_text()
    path.write_text(json.dumps(data.draw(damaged_json(json.loads(original)))))
    try:
        with suppress(InputError):
            assert check(mfmeval.load_suite(f"virtualhome:{release}").cases[0], PROGRAM).value <= 1
    finally:
        path.write_text(original)
