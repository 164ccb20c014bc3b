"""MFE-ETP loads as released, and is reported as in its paper."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mfmeval
from mfmeval import InputError
from mfmeval.household.aspects import ASPECTS, METRICS, PUBLISHED
from mfmeval.household.mfe_etp import FOLDERS
from tests.support.entry_points import checker


@pytest.fixture(scope="module")
def release(reference, tmp_path_factory):
    """The excerpt, with a small picture under each name."""
    root = tmp_path_factory.mktemp("mfe-etp")
    for file in (reference / "mfe-etp" / "release").glob("data/*/data.json"):
        (root / "data" / file.parent.name).mkdir(parents=True)
        shutil.copyfile(file, root / "data" / file.parent.name / "data.json")
    paths = {m.path for case in mfmeval.load_suite(f"mfe-etp:{root}").cases for m in case.media}
    for shade, path in enumerate(sorted(paths)):
        path.parent.mkdir(exist_ok=True)
        Image.new("RGB", (16, 16), (shade % 16 * 16, shade // 16 * 16, 0)).save(path)
    return root


def records(root, folder):
    return json.loads((root / "data" / folder / "data.json").read_text())


def write_predictions(root, out, reply=lambda record: record["response"]):
    for file in root.glob("data/*/data.json"):
        if FOLDERS[file.parent.name] != "planning":
            rows = [
                {
                    "sample_id": r["sample_id"],
                    "pred_response": reply(r),
                    "gt_response": r["response"],
                }
                for r in records(root, file.parent.name)["data"]
            ]
            (out / file.parent.name).mkdir(parents=True)
            (out / file.parent.name / "pred.json").write_text(json.dumps(rows))


def test_the_oracle_scores_100_and_the_report_is_table_1(release, tmp_path, capsys):
    run = mfmeval.run(f"mfe-etp:{release}", ["baseline:oracle", "baseline:majority"], out=tmp_path)
    oracle, majority = run.summary.variants
    assert (oracle.primary.metric, oracle.primary.value, oracle.primary.n) == ("EQA.Agg", 1, 84)
    for metric in METRICS:
        figure = majority.metrics[metric.name]
        assert figure.value == pytest.approx(figure.constant)
        assert figure.low <= figure.value <= figure.high
    mfmeval.export(run, "markdown")
    assert "| OU.Agg | 0.104 | 0.296 | 0.123 | 0.465 | 0.259 | 0.488 |" in capsys.readouterr().out


@pytest.mark.parametrize("layout", ["release", "later"])
def test_the_authors_own_answers_score_100_by_rules_alone(reference, tmp_path, layout):
    root = reference / "mfe-etp" / layout
    write_predictions(root, tmp_path / "results" / "gpt4v")
    run = mfmeval.score(f"mfe-etp:{root}", tmp_path / "results", out=tmp_path / "run")
    rows = run.results[run.results.kind != "plan"]
    assert set(rows.model) == {"gpt4v"} and len(rows) == {"release": 84, "later": 24}[layout]
    # Only the misspelt "grabble" is not one of its case's options.
    assert set(rows.case_id[rows.score != 1]) <= {"property/15"}


def test_predictions_for_other_data_or_of_no_known_aspect_are_refused(release, tmp_path):
    stray, suite = tmp_path / "pred.json", f"mfe-etp:{release}"
    stray.write_text('[{"sample_id": 0.0, "pred_response": "peach", "gt_response": "Peach."}]')
    with pytest.raises(InputError, match="aspect=object_type"):
        mfmeval.score(suite, stray, out=tmp_path / "run")
    with pytest.raises(InputError, match="case goal/0 has 'No'"):
        mfmeval.score(suite, f"{stray},aspect=goal", out=tmp_path / "run")
    rows = mfmeval.score(suite, f"{stray},aspect=object_type", out=tmp_path / "run").results
    assert list(rows.score.dropna()) == [1]


def test_plans_are_read_from_the_authors_trial_folder(release, tmp_path):
    folder = tmp_path / "task_planning" / "trial1"
    folder.mkdir(parents=True)
    plan = "1. grasp (bow.1)\nPreconditions: near.\nPostconditions: held.\n\n2. grasp (bow.2)"
    rows = [{"sample_id": 0, "prompt": "...", "pred_response": plan}]
    (folder / "pred.json").write_text(json.dumps(rows))
    found = mfmeval.score(f"mfe-etp:{release}", folder, out=tmp_path / "run").results
    assert list(found.answer.dropna()) == [["grasp(bow.1)", "grasp(bow.2)"]]


class Recorder:
    def __init__(self, reply):
        self.reply, self.requests = reply, []

    def generate(self, request):
        self.requests.append(request)
        return self.reply


class Judge(Recorder):
    pass


def test_the_prompt_is_the_authors_and_the_judge_gives_half_marks(release, tmp_path):
    model, judge = Recorder("Something else."), Judge("Score: 0.5")
    for folder in ("property", "object_type"):
        suite = f"mfe-etp:{release / 'data' / folder}"
        run = mfmeval.run(suite, [model], judges=[judge], out=tmp_path / folder)
        assert set(run.results.score) == {0.5}
    data = records(release, "property")
    record = data["data"][0]
    expected = (
        data["metadata"]["task_instruction"][record["task_instruction_id"]]
        + record["task_instance"]["context"]
        + f"Choice list:{record['task_instance']['choice_list']}. Your answer is:"
    )
    request = next(request for request in model.requests if request.text == expected)
    assert [isinstance(part, str) for part in request.parts()] == [True, False]
    assert "similar look and use" in judge.requests[-1].text
    assert not any(request.images for request in judge.requests)


def test_every_irregular_record_gets_its_format(release):
    cases = {case.id: case for case in mfmeval.load_suite(f"mfe-etp:{release}").cases}
    expected = {
        "type/8": ("open", "1.Faucet 2.Soap 3.Scrub_brush 4.Rag"),
        "property/15": ("multi_choice", ["C", "D"]),
        "property/19": ("multi_choice", []),
        "spatial/8": ("number", 6),
        "spatial/47": ("yes_no", "no"),
        "spatial/74": ("single_choice", "B"),
        "temporal/0": ("sorting", [4, 2, 5, 6, 3, 7, 9, 10, 1, 8]),
        "operation/25": ("single_choice", "D"),
        "sequence/34": ("multi_choice", ["A", "B", "C", "D"]),
        "planning/88": ("plan", None),
    }
    assert {name: (cases[name].kind, cases[name].answer) for name in expected} == expected
    assert cases["sequence/15"].choices[2] == "Place the book in the carton"
    assert cases["sequence/15"].question == "Task description: Put the books in the carton."
    assert {len(c.choices) for c in cases.values() if c.tags["aspect"] == "sequence"} == {4}
    assert cases["temporal/58"].media[0].path.name == "defrosting_freezer_2.jpg"


def test_validate_names_the_doubtful_items(release):
    found = mfmeval.validate(f"mfe-etp:{release}").doubts
    named = {doubt.split(":")[0].removeprefix("case ") for doubt in found if doubt[:5] == "case "}
    assert named == {
        *(f"type/{n}" for n in (22, 127, 128)),
        *(f"property/{n}" for n in (5, 15, 101)),
        *(f"relevant/{n}" for n in (0, 7, 12)),
        *(f"sequence/{n}" for n in (30, 34, 35, 65)),
        *("spatial/2", "spatial/7", "temporal/45"),
    }


def test_the_file_published_with_a_trailing_comma_loads(reference, tmp_path):
    published = reference / "mfe-etp/later/as_published/task_related_object.json.txt"
    (tmp_path / "task_related_object").mkdir()
    shutil.copyfile(published, tmp_path / "task_related_object" / "data.json")
    assert len(mfmeval.load_suite(f"mfe-etp:{tmp_path}").cases) == 3


@pytest.mark.parametrize("system", sorted({figure.system for figure in PUBLISHED}))
def test_table_1_s_aspect_scores_give_its_aggregates(system):
    table = {figure.metric: figure.value for figure in PUBLISHED if figure.system == system}
    sizes = dict(zip(ASPECTS, (176, 154, 280, 60, 50, 52, 92, 50), strict=True))
    rows = pd.DataFrame(
        {"tags": {"aspect": aspect}, "score": table[aspect]}
        for aspect, size in sizes.items()
        for _ in range(size)
    )
    for metric in (metric for metric in METRICS if metric.weighted):
        own = rows[metric.applies(rows)]
        value = metric.weighted(own)(np.ones(len(own)))
        # The aspects' scores and the aggregate are each rounded by up to 0.0005.
        assert value == pytest.approx(table[metric.name], abs=0.001), metric.name


FIELD = st.none() | st.integers(-1, 2) | st.text("AB,. 12no", max_size=6)
FIELD |= st.lists(st.sampled_from(["a.jpg", "../a.jpg", "A.x", ""]), max_size=3)
INSTANCE = st.fixed_dictionaries(
    {"context": FIELD | st.just("Q"), "images_path": FIELD | st.just(["a.jpg"])},
    optional={"choice_list": FIELD},
)


@given(folder=st.sampled_from(sorted(FOLDERS)), instance=INSTANCE, response=FIELD)
def test_any_record_is_read_or_refused(tmp_path, folder, instance, response):
    record = {"sample_id": 0, "task_instruction_id": 0, "task_instance": instance}
    document = {
        "metadata": {"task_instruction": ["Do."]},
        "data": [record | {"response": response}],
    }
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / folder / "data.json").write_text(json.dumps(document))
    try:
        (case,) = mfmeval.load_suite(f"mfe-etp:{tmp_path / folder}").cases
    except InputError as error:
        assert "record 1" in str(error) or "/0" in str(error)
    else:
        assert all(".." not in medium.path.parts for medium in case.media)


@pytest.mark.parametrize(
    ("reply", "score"), [("Refrigerator", 1), ("1. refrigerator", 1), ("2.Refrigerator", 0)]
)
def test_the_one_numbered_object_may_be_named_without_its_number(reference, reply, score):
    cases = mfmeval.load_suite(f"mfe-etp:{reference}/mfe-etp/release").cases
    case = next(case for case in cases if case.reference.get("response") == "1.Refrigerator")
    assert checker("open").check(case, mfmeval.Attempt(mfmeval.Reply(reply), reply)).value == score
