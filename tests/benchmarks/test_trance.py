"""TRANCE's steps are carried out, so that any that reach the end state are right."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mfmeval
from mfmeval import Attempt, InputError, Reply
from tests.support.damage import damaged_json
from tests.support.entry_points import checker


def thing(x, y, **other):
    usual = {"size": "small", "color": "red", "material": "metal", "shape": "cube"}
    return usual | other | {"position": [x, y]}


FEWER = settings(max_examples=25)
START = [thing(0, 0), thing(10, 0), thing(0, 15, size="large")]
END = [thing(10, 0, color="gray"), thing(30, 0), START[2]]
STEPS = [[1, "position", ["behind", 2]], [0, "position", ["behind", 1]], [0, "color", "gray"]]


@pytest.fixture
def release(tmp_path):
    def record(number, end, steps):
        pictures = {f"Camera_{view}": f"{view}.png" for view in ("Center", "Left", "Right")}
        states = [{"objects": objects, "images": pictures} for objects in (START, end)]
        named = [dict(zip(("obj_idx", "attr", "val"), step, strict=True)) for step in steps]
        return json.dumps({"idx": number, "states": states, "transformations": named})

    lines = [record(0, END, STEPS), record(1, [thing(0, 0, color="gray"), *START[1:]], STEPS[2:])]
    (tmp_path / "data.jsonl").write_text("\n".join(lines))
    return f"trance:{tmp_path}"


@pytest.mark.parametrize(
    ("reply", "score", "loose", "distance"),
    [
        (STEPS, 1, 1, 0),
        ([STEPS[2], [1, "position", ["behind_left", "2"]], STEPS[1]], 1, 1, 0),
        ({"steps": [{"object": 0, "attribute": "Colour", "value": "grey"}]}, 0, 0, 2),
        ([STEPS[1], STEPS[0], STEPS[2]], 0, 1, 0),
        ([STEPS[0], STEPS[0], *STEPS[1:]], 0, 0, 1),
        ([*STEPS, [-1, "color", "red"], [0, "color", "pink"]], 0, 1, 0),
        ("I cannot tell.", 0, 0, 3),
    ],
)
def test_steps_are_scored_by_the_state_that_they_reach(
    release, answer, reply, score, loose, distance
):
    run = answer(
        f"{release},split=all", lambda case: json.dumps(case.answer if case.id == "1" else reply)
    )
    figures = {name: 2 * x.value for name, x in run.summary.variants[0].metrics.items()}
    assert list(run.results.score) == [score, 1] and figures["loose_accuracy"] == loose + 1
    assert (figures["distance"], figures["relative_distance"]) == pytest.approx(
        (distance, distance / 3)
    )


J, FIRST = json.dumps(STEPS), json.dumps(STEPS[:1])


@pytest.mark.parametrize(
    ("reply", "steps"),
    [
        (f'{J} The step {{"object": 0, "attribute": "color", "value": "gray"}} is clear.', STEPS),
        (f"Answer: {J}\nNote: without the rest it would be {FIRST}", STEPS),
        (f"Perhaps {FIRST}. No: {J}", STEPS),
        ("\n".join(f"Step {n}: {json.dumps([x])}" for n, x in enumerate(STEPS, 1)), STEPS),
        (repr(STEPS), STEPS),
        ('[["Object 1", "position", "behind, 2"]]', STEPS[:1]),
        ('[[1, "position", {"distance": 2.0, "direction": "behind"}]]', STEPS[:1]),
        (f'Draft: {J} No. [{{"object": 3, "attribute": "col', None),
        (f'Draft: {J} Final: [{{"object": 3, "attribute": "color", "value": red}}]', None),
    ],
)
def test_the_steps_that_a_reply_settles_on_are_read(reply, steps):
    assert checker("transformation").read(reply, None) == steps


def test_settings_and_splits_choose_the_samples(release):
    def ids(options):
        return [case.id for case in mfmeval.load_suite(f"{release},{options}").cases]

    assert ids("split=train,setting=basic") == ["1"]
    assert ids("split=all,setting=view")[:3] == ["0/center", "0/left", "0/right"]
    with pytest.raises(InputError, match="use split=all"):
        ids("setting=event")


def test_the_authors_sample_runs_with_its_pictures(reference, tmp_path):
    suite = f"trance:{reference}/benchmarks/trance/example.json,setting=view"
    assert not mfmeval.validate(suite).doubts
    assert list(mfmeval.run(suite, "baseline:oracle", out=tmp_path).results.score) == [1, 1, 1]


@FEWER
@given(data=st.data())
def test_a_damaged_record_gives_a_case_that_can_be_scored_or_our_own_error(release, tmp_path, data):
    record = json.loads((tmp_path / "data.jsonl").read_text().splitlines()[0])
    (path := tmp_path / "one.json").write_text(json.dumps(data.draw(damaged_json(record))))
    with suppress(InputError):
        (case,) = mfmeval.load_suite(f"trance:{path},split=all").cases
        assert checker(case.kind).check(case, Attempt(Reply(""), case.answer)).value in (0, 1)


@FEWER
@given(damaged_json(STEPS))
def test_steps_come_back_and_damaged_ones_give_a_score_or_no_answer(release, steps):
    case = mfmeval.load_suite(f"{release},split=all").cases[0]
    own = checker(case.kind)
    assert own.read(f"{json.dumps(steps)}\nAnswer: {json.dumps(STEPS)}", None) == STEPS
    if (answer := own.read(json.dumps(steps), None)) is not None:
        assert own.check(case, Attempt(Reply(""), answer)).value == (answer == STEPS)
