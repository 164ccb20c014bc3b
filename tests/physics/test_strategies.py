import json
import re
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
import pytest

import mfmeval
from mfmeval import InputError, ModelInfo, Reply
from mfmeval.physics.sections import reliability
from mfmeval.physics.taxonomy import load_taxonomy
from tests.support.entry_points import strategy
from tests.support.recordings import faults_in, write_recording

DETECTING = ["caption-general", "devil-style", "phygeneval-style", "videophy-style"]
DETECTING += ["videoscore-style"]
IDENTIFYING = ["caption-contextual", "caption-specific"]
IDENTIFYING += ["custom-few-shot", "custom-freeform", "custom-rules"]
ALL = DETECTING + IDENTIFYING


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    write_recording(folder / "normal.mp4", 2)
    write_recording(folder / "one.mp4", 2, [("weightlessness", 0.9, 1.4)])
    (folder / "labels.csv").write_text("clip,label\nnormal,none\none,weightlessness\n")
    return f"physixfails:{folder}"


class Scripted:
    """Replies by a function of the request's text and of the faults in its frames."""

    def __init__(self, answer):
        self.info, self.answer, self.requests = (
            ModelInfo(identity={"name": "scripted"}, local=True),
            answer,
            [],
        )

    async def generate(self, request):
        self.requests.append(request)
        reply = self.answer(request.text, faults_in(image.data for image in request.images))
        return Reply(reply) if isinstance(reply, str) else reply


def honest(text, faults):
    """Answers each prompt as one would who sees the fault."""
    if "Does anything in this video break" in text:
        return f"Yes\nCategories: {faults[0]}" if faults else "No"
    if "Is the caption true" in text:
        broken = faults and ("hangs or drifts" in text or "every law" in text)
        return "No" if broken else "Yes"
    if "Which grade" in text:
        return "D" if faults else "A"
    if "How natural" in text:
        return "A" if faults else "D"
    if "Rate the video" in text:
        return "1" if faults and "physics" in text else "4"
    if "Could everything" in text or "Do the frames fit" in text:
        return "No" if faults else "Yes"
    if "Does the frame show" in text:
        statement = re.search(r"Statement: (\w+)", text)[1]
        return "Yes" if (statement in ("Moment", "Broken")) == bool(faults) else "No"
    if "A video has this caption" in text:
        return "Broken." if "broke" in text else "Fine." if "obeys" in text else "Moment."
    return "A bar slides."


def attempts(suite, model, prompts, **options):
    """By prompt, its attempt at the normal clip and at the faulty one.

    One variant runs them all, since summarising a variant takes longer than running it.
    """

    async def each_in_turn(question, ask):
        found = {name: await strategy(name, **options)(question, ask) for name in prompts}
        details = {
            name: {"answer": one.answer, "reply": [one.reply.text, one.reply.stop], **one.details}
            for name, one in found.items()
        }
        return replace(found[prompts[0]], details={"attempts": details})

    with TemporaryDirectory() as out:
        done = mfmeval.run(suite, model, each_in_turn, out=out, progress=False)
        return {
            name: [own["attempts"][name] for own in done.results["details"]] for name in prompts
        }


def answers(found):
    return {prompt: [attempt["answer"] for attempt in own] for prompt, own in found.items()}


def test_a_model_that_sees_the_fault_is_right_under_every_strategy(suite):
    assert answers(attempts(suite, Scripted(honest), ALL)) == {
        name: [False, ["weightlessness"] if name in IDENTIFYING else True] for name in ALL
    }


@pytest.mark.parametrize("name", ["videophy-style", "videoscore-style", "phygeneval-style"])
def test_a_methods_caption_rounds_name_the_category(suite, name):
    def answer(text, faults):
        is_at_issue = "hangs or drifts" in text or "every law" in text
        if "A video has this caption" in text:  # the method's own statements carry the law on
            return (
                honest("A video has this caption" + text.splitlines()[-1], faults)
                + " It hangs or drifts." * is_at_issue
            )
        return honest(text, faults if is_at_issue else [])

    options = {"keyframes": 5} if name == "phygeneval-style" else {}
    for own in ("general", "specific", "contextual"):
        found = answers(attempts(suite, Scripted(answer), [name], round=own, **options))
        assert found == {name: [False, own == "general" or ["weightlessness"]]}, own


def test_the_brier_score_and_the_reliability_plot_use_the_stated_probabilities(suite, tmp_path):
    def answer(text, faults):
        return json.dumps({"violation": bool(faults), "probability": 0.7 if faults else 0.1})

    done = mfmeval.run(suite, [Scripted(answer)], out=tmp_path, progress=False)
    assert done.summary.variants[0].metrics["vd_brier"].value == pytest.approx((0.09 + 0.01) / 2)
    page = (tmp_path / "report.html").read_text()
    assert "Reliability" in page and re.search(r"DEVIL-Gemini.{0,99}other.{0,99}0\.692", page, re.S)
    labels, scores = np.array([0, 1, 1, 1.0]), np.array([0.21, 0.29, 0.95, 1])
    assert np.allclose(reliability(labels, scores, np.ones(4)), [(0.25, 0.5), (0.975, 1)])


def test_a_run_says_when_its_frames_miss_a_failure(tmp_path, caplog):
    write_recording(tmp_path / "one.mp4", 2, [("weightlessness", 0.9, 1.4)])
    (tmp_path / "labels.csv").write_text("clip,label,start,end\none,weightlessness,0.9,1.4\n")
    for frames in (8, 2):
        out = tmp_path / f"run{frames}"
        mfmeval.run(f"physixfails:{tmp_path}", Scripted(honest), frames=frames, out=out)
        assert ("cannot see the failure in 1 clip, such as one" in caplog.text) == (frames == 2)


def test_a_run_reports_identification_only_where_it_was_asked_for(suite, tmp_path):
    prompts = ["caption-specific", "devil-style"]
    done = mfmeval.run(suite, [Scripted(honest)], prompts, out=tmp_path, progress=False)
    figures = [variant.metrics for variant in done.summary.variants]
    assert [(own["vd_auc"].value, own["vi_auc"].value) for own in figures] == [(1, 1), (1, None)]


def test_the_verdict_of_a_detector_or_baseline_stands_under_every_strategy(suite):
    model = Scripted(lambda text, faults: '{"violation": true, "probability": 0.7}')
    assert answers(attempts(suite, model, ALL)) == {name: [True, True] for name in ALL}
    # One call a clip, and two strategies open with the same request for a description.
    assert len(model.requests) == 2 * (len(ALL) - 1)


def test_no_prompt_depends_on_the_label(suite):
    model = Scripted(lambda text, faults: honest(text, []))
    attempts(suite, model, ALL)
    normal, faulty = [], []
    for request in (r for r in model.requests if len(r.images) == 8):
        is_faulty = faults_in(image.data for image in request.images)
        (faulty if is_faulty else normal).append(request.text)
    assert sorted(normal) == sorted(faulty)
    for category in load_taxonomy():
        assert sum(category.definition in text for text in normal if "Caption:" in text) == 2


@pytest.mark.parametrize("reply", [Reply("Nice day."), Reply("", "length"), Reply("", "blocked")])
def test_a_step_without_an_answer_is_never_a_verdict(suite, reply):
    found = attempts(suite, Scripted(lambda *_: reply), ALL)
    outcomes = {(one["answer"], *one["reply"]) for own in found.values() for one in own}
    assert outcomes == {(None, reply.text, reply.stop)}


def test_one_unread_category_leaves_the_clip_unanswered(suite):
    model = Scripted(lambda text, faults: "Hmm." if "shadow" in text else "Yes")
    assert answers(attempts(suite, model, ["caption-specific"])) == {"caption-specific": [None] * 2}


@pytest.mark.parametrize(
    ("prompt", "probabilities", "score"),
    [
        ("videophy-style", {"yes": 0.3, "no": 0.7}, 0.7),
        ("caption-general", {"yes": 0.8, "no": 0.2}, 0.2),
        ("videoscore-style", {"1": 0.5, "2": 0.0, "3": 0.5, "4": 0.0}, 2 / 3),
    ],
)
def test_probabilities_give_a_graded_score(suite, prompt, probabilities, score):
    model = Scripted(lambda *_: Reply("Well", "length", probabilities))
    attempt = attempts(suite, model, [prompt])[prompt][0]
    assert attempt["violation_score"] == pytest.approx(score)
    assert attempt["answer"] == (score > 0.5)


def test_phygeneval_looks_at_the_frame_that_it_retrieved(suite):
    model = Scripted(honest)
    attempts(suite, model, ["phygeneval-style"], keyframes=4)
    ordered = [r for r in model.requests if "before, during and after" in r.text]
    (faulty,) = (r for r in ordered if faults_in(image.data for image in r.images))
    assert [image.time for image in faulty.images] == [0, 1.25, 1.875]


def test_a_users_categories_are_the_ones_asked_about(suite, tmp_path):
    own = [{"id": "weightlessness", "definition": "Crates hover."}]
    (tmp_path / "own.json").write_text(json.dumps({"replace": True, "categories": own}))
    model = Scripted(lambda *_: "Yes")
    attempts(f"{suite},taxonomy={tmp_path / 'own.json'}", model, IDENTIFYING)
    texts = [request.text for request in model.requests]
    assert sum("Crates hover." in text for text in texts) == 2 * len(IDENTIFYING)
    assert not any("clipping" in text for text in texts)


def test_other_kinds_are_refused_before_any_call(reference, tmp_path):
    model = Scripted(honest)
    with pytest.raises(InputError, match="physixfails:PATH"):
        mfmeval.run(reference / "physics/cases.jsonl", [model], ["devil-style"], out=tmp_path)
    assert not model.requests


class Judge:
    """Passes every reply, and keeps what it was shown."""

    def __init__(self):
        self.shown = []

    def generate(self, request):
        self.shown.append(request.text)
        return "Score: 1"


def test_a_judges_verdicts_reach_the_metrics_of_detection_or_a_note_says_otherwise(suite, tmp_path):
    model = Scripted(lambda text, faults: "The bar drifts off." if faults else "No")
    (variant,) = mfmeval.run(suite, model, judges=Judge(), out=tmp_path).summary.variants
    names = ("vd_accuracy", "vd_recall", "vd_tp", "vd_fn")
    assert [variant.metrics[name].value for name in names] == [1, 1, 1, 0]
    assert "rules alone" not in (variant.primary.note or "")
    (variant,) = mfmeval.run(suite, model, metric="physical_score", out=tmp_path).summary.variants
    assert "changed the score of 1 row, but physical_score goes by" in variant.primary.note
    for metric, is_noted in (("vd_auc", True), ("vd_f1", False)):
        (variant,) = mfmeval.run(suite, model, metric=metric, out=tmp_path).summary.variants
        assert ("rules alone" in (variant.primary.note or "")) == is_noted


def test_a_judge_sees_the_rating_that_decided_though_the_others_read_alike(suite, tmp_path):
    model, judge = Scripted(lambda text, faults: "2"), Judge()
    mfmeval.run(suite, model, "videoscore-style", judges=judge, judge_all=True, out=tmp_path)
    decided = model.requests[0].text.strip().splitlines()[-2]
    assert judge.shown and all(decided in text for text in judge.shown)
    assert not all(decided in request.text for request in model.requests)


def test_a_judge_sees_what_several_stages_came_to(suite, tmp_path):
    judge = Judge()
    mfmeval.run(
        suite, Scripted(honest), "phygeneval-style", judges=judge, judge_all=True, out=tmp_path
    )
    meanings = sorted(re.findall(r"stands for this answer: ([\w ]+)", "".join(judge.shown)))
    assert meanings == ["a violation", "no violation"]
