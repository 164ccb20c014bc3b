"""CLEVRER, ComPhy, CRAFT and CRIPP-VQA: how questions are posed, scored and submitted."""

import json

import pytest

import mfmeval
from mfmeval import Case, InputError
from mfmeval.benchmarks import craft, cripp_vqa
from mfmeval.benchmarks.scene_questions import VOCABULARY
from mfmeval.benchmarks.video_qa import counts, with_word
from tests.support.releases import LETTERS, text


def by_id(spec):
    return {case.id: case for case in mfmeval.load_suite(spec).cases}


def submitted(run):
    return json.loads((mfmeval.export(run, "submission") / "submission.json").read_text())


@pytest.mark.parametrize(
    ("pick", "options", "questions"),
    [
        (lambda case: ", ".join(LETTERS[: len(case.choices)]), 1115, 26),
        (lambda _: "None", 1141, 30),
    ],
)
def test_real_clevrer_questions_give_the_check_values(pick, options, questions, reference, answer):
    file = reference / "benchmarks/clevrer/valid-orig-small.json"
    found = answer(f"clevrer:{file}", pick).summary.variants[0]
    assert (found.score.value, found.score.n) == (pytest.approx(questions / 564), 564)
    assert found.metrics["per_option"].value == pytest.approx(options / 2256)
    assert found.metrics["per_option"].constant == pytest.approx(1141 / 2256)


def test_options_are_pooled_and_no_answer_gets_all_of_them_wrong(release, answer):
    said = {"explanatory": "A", "predictive": "B", "counterfactual": "Hard to say."}
    run = answer(f"clevrer:{release('clevrer')}", lambda c: said.get(c.tags["reasoning"], "A"))
    pooled = run.summary.variants[0].metrics["per_option"]
    assert (pooled.value, pooled.n) == (pytest.approx((2 + 2 + 0) / 8), 6)


def test_withheld_answers_change_nothing_in_how_a_question_is_posed(release):
    release("clevrer", split="test")
    root = release("clevrer")
    posed = [
        [(c.kind, c.question, c.choices) for c in by_id(f"clevrer:{root},split={split}").values()]
        for split in ("validation", "test")
    ]
    assert posed[0] == posed[1]
    assert [kind for kind, *_ in posed[0][:4]] == ["single_choice"] * 3 + ["yes_no"]


def test_a_clevrer_submission_holds_words_and_a_verdict_for_each_choice(release, answer):
    said = {"0": "C", "1": "rubber", "2": "?", "3": "Yes.", "4": "A, C", "5": "?", "6": "none"}
    spec = f"clevrer:{release('clevrer', split='test')},split=test"
    run = answer(spec, lambda case: said[case.id[-1]])
    assert run.summary.variants[0].score.value is None
    scenes = submitted(run)
    questions = scenes[0]["questions"]
    assert [scene["scene_index"] for scene in scenes] == [10000, 10001]
    assert [q["answer"] for q in questions[:4]] == ["2", "rubber", "error", "yes"]
    assert [[choice["answer"] for choice in q["choices"]] for q in questions[4:]] == [
        ["correct", "wrong", "correct"],
        ["error", "error"],
        ["wrong", "wrong", "wrong"],
    ]


def test_the_authors_comphy_submission_is_written_back(reference, answer, tmp_path):
    file = reference / "benchmarks/comphy/test_submit_first200.json"
    original, scenes, said = json.loads(file.read_text()), [], {}
    for scene in original:
        questions = []
        for question in scene["questions"]:
            choices = question.get("choices", [])
            picks = [c["answer"] == "correct" for c in choices]
            picked = [name for name, pick in zip(LETTERS[: len(picks)], picks, strict=True) if pick]
            failed = any(c["answer"] == "error" for c in choices)
            for choice in choices if failed else ():  # a reply answers all choices or none
                choice["answer"] = "error"
            reply = question.get("answer", "?" if failed else ", ".join(picked) or "None")
            said[f"{scene['scene_index']}/{question['question_id']}"] = reply
            blank = [{"choice_id": c["choice_id"], "choice": f"{c['choice_id']}!"} for c in choices]
            questions.append(question | {"question": "What?", "answer": None, "choices": blank})
        scenes.append(scene | {"questions": questions})
    text(tmp_path / "comphy/test.json", scenes)
    run = answer(f"comphy:{tmp_path / 'comphy'},split=test", lambda case: said[case.id])
    assert submitted(run) == original


def test_comphy_shows_four_references_and_takes_a_pair_in_either_order(release, answer):
    spec = f"comphy:{release('comphy')}"
    shown = [media.path.stem for media in by_id(spec)["10001/0"].media]
    assert shown == [f"sim_10001{end}" for end in ("_0", "_1", "_2", "_3", "")]
    run = answer(spec, lambda case: "The red and the green.")
    assert run.results.set_index("case_id").score["10000/0"] == 1
    assert submitted(run)[0]["questions"][0]["answer"] == "red and green"


def test_a_question_without_choices_earns_no_point_but_is_submitted(release, answer):
    spec = f"comphy:{release('comphy')}"
    assert "10000/4" not in by_id(spec)
    assert "10000/4" in mfmeval.load_suite(spec).doubts[0]
    assert submitted(answer(spec, lambda case: "A"))[0]["questions"][4]["choices"] == []


@pytest.mark.parametrize(
    ("file", "vocabulary"),
    [
        ("craft/readme_examples.json", craft.WORDS),
        ("comphy/page_examples.json", VOCABULARY),
        ("cripp_vqa/page_examples.json", cripp_vqa.WORDS),
    ],
)
def test_the_authors_example_questions_are_known_by_their_wording(file, vocabulary, reference):
    listed = json.loads((reference / "benchmarks" / file).read_text())
    asked = (q for entry in listed for q in entry.get("questions", [entry]))
    records = [q for q in asked if "answer" in q and q["kind"] != "planning"]
    vocabulary = vocabulary | {"count": counts()}
    for record in records:
        case = Case(id="", kind="open", question=record["question"])
        labelled, withheld = (with_word(case, r, vocabulary) for r in (record, {}))
        assert (labelled.kind, labelled.choices) == (withheld.kind, withheld.choices)
        assert (labelled.kind == "open") == (" and " in record["answer"])
    assert len(records) > 5


def test_craft_takes_its_split_from_the_split_file(release):
    root = release("craft")
    cases = by_id(f"craft:{root}")
    assert list(cases) == [f"1/{index}" for index in range(5)]
    assert (cases["1/1"].choices[-1], cases["1/1"].answer) == ("7", "H")
    assert (cases["1/4"].answer, cases["1/4"].tags["reasoning"]) == ("yes", "explanatory")
    text(root / "split_info_hard.json", {"test": [{"video_index": 9, "question_index": 0}]})
    with pytest.raises(InputError, match="not in it, such as 9/0"):
        by_id(f"craft:{root},setting=hard")


def test_one_wrong_cripp_option_costs_only_its_own_question(release, answer):
    spec = f"cripp-vqa:{release('cripp-vqa')}"
    assert len(by_id(spec)) == 8  # example 3 is for training

    def reply(case):
        if case.id == "remove/4501/0":
            return "A, B"
        return case.answer if isinstance(case.answer, str) else case.answer[0]

    found = answer(spec, reply).summary.variants[0]
    assert (found.score.value, found.metrics["per_option"].value) == pytest.approx((7 / 8, 11 / 12))


def test_craft_takes_the_released_video_beside_its_downsampled_copy(release):
    folder = release("craft")
    before = [case.media for case in mfmeval.load_suite(f"craft:{folder}").cases]
    for video in list(folder.rglob("*.mpg")):
        (copies := folder / "downsampled" / "1-fps" / video.parent.name).mkdir(
            parents=True, exist_ok=True
        )
        (copies / f"{video.stem}.mp4").touch()
    assert [case.media for case in mfmeval.load_suite(f"craft:{folder}").cases] == before
