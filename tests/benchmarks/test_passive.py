"""What holds for each of the eleven passive benchmarks."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mfmeval
from mfmeval import InputError
from mfmeval.benchmarks import catalogue
from tests.support.damage import damaged_json
from tests.support.entry_points import benchmark
from tests.support.releases import BUILDERS, text

TASKS = [*BUILDERS, "bongard,task=describe", "cater,task=actions", "cater,task=compositions"]


class Constant:
    def __init__(self):
        self.requests = []

    def generate(self, request):
        self.requests.append(request)
        return "Yes"


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    root = tmp_path_factory.mktemp("releases")
    for name, build in BUILDERS.items():
        build(root / name)
    return root


@pytest.mark.parametrize("task", TASKS)
def test_the_oracle_is_perfect_and_no_constant_answer_is(task, releases, tmp_path):
    name, model = task.partition(",")[0], Constant()
    models = ["baseline:oracle", "baseline:majority", model]
    run = mfmeval.run(f"{name}:{releases}/{task}", models, out=tmp_path, progress=False)
    oracle, *constants = run.summary.variants
    perfect = 1.0 if oracle.primary.higher_is_better else 0.0
    assert run.complete
    assert (oracle.primary.value, oracle.score.value) == (pytest.approx(perfect), 1)
    assert all(abs(own.primary.value - perfect) > 0.01 for own in constants)
    assert all(request.images for request in model.requests)
    told = "\n".join(request.text for request in model.requests)
    assert not re.search(r"vcom|\.(png|mp4|avi|mpg)|" + re.escape(str(releases)), told)


@pytest.mark.parametrize("name", BUILDERS)
@pytest.mark.parametrize("folder", ["", "absent"])
def test_a_wrong_folder_gets_the_missing_file_and_where_to_get_it(name, folder, tmp_path):
    with pytest.raises(InputError, match=r"no \S+.*Get it from http"):
        mfmeval.load_suite(f"{name}:{tmp_path / folder}")


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("bongard", "pngs/all-no-sol/pbp12.png"),
        ("craft", "split_info_random.json"),
        ("space", "stability/video/2.avi"),
        ("cophy", "CoPhy_224/blocktowerCF/3/2/cd/states.npy"),
        ("intphys", "dev/O2/01/3/status.json"),
        ("cater", "all_actions/videos/CATER_new_000001.avi"),
        ("clevrer", "videos/video_10000-11000/video_10001.mp4"),
        ("comphy", "videos/sim_10001_2.mp4"),
        ("cripp-vqa", "counterfactual_gt.json"),
        ("physion", "Physion/Drape/mp4s-redyellow/test10-redyellow_0001_img.mp4"),
    ],
)
def test_a_partial_download_stops_before_any_call(name, lost, release, tmp_path):
    root, model = release(name), Constant()
    (root / lost).unlink()
    with pytest.raises(InputError, match="Get it from http") as raised:
        mfmeval.run(f"{name}:{root}", model, out=tmp_path / "run", progress=False)
    assert lost.rpartition("/")[2] in str(raised.value)
    assert not model.requests


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("bongard", "scripts/create_problem2.py"),
        ("craft", "dataset_minimal.json"),
        ("craft", "split_info_random.json"),
        ("shapestacks", "splits/default/test.txt"),
        ("space", "contact/test.json"),
        ("cophy", "splits/blocktowerCF_test_3_normal.txt"),
        ("intphys", "dev/O1/01/1/status.json"),
        ("cater", "all_actions/lists/localize/val.txt"),
        ("clevrer", "questions/validation.json"),
        ("comphy", "val.json"),
        ("cripp-vqa", "descriptive_gt.json"),
        ("cripp-vqa", "counterfactual_gt.json"),
        ("physion", "Physion/labels.csv"),
    ],
)
@settings(max_examples=30)
@given(data=st.data())
def test_a_damaged_file_gives_cases_or_an_input_error(name, file, releases, data):
    path = releases / name / file
    original = path.read_text()
    if path.suffix == ".json":
        damaged = json.dumps(data.draw(damaged_json(json.loads(original))))
    else:
        cut = data.draw(st.integers(0, len(original)))
        damaged = original[:cut] + data.draw(st.text(max_size=8)) + original[cut + 3 :]
    text(path, damaged)
    try:
        assert mfmeval.load_suite(f"{name}:{releases / name}").cases
    except InputError as error:
        assert name in str(error) or str(error).startswith("case ")
    finally:
        text(path, original)


def test_the_catalogue_has_the_surveys_sixteen_in_its_four_groups():
    listed = mfmeval.catalogue().dropna(subset=catalogue.GROUPS).set_index("name")
    survey = listed.dropna(subset="variable types")
    members = survey[catalogue.GROUPS].explode().value_counts().to_dict()
    assert members == {"interactive": 5, "concept recognition": 8, "world model": 9, "language": 5}
    assert (len(survey), len(listed)) == (16, 16 + 11 + 1)
    assert set(listed[catalogue.GROUPS].explode()) == set(members)
    assert listed[["download", "licence", "verified", "evidence"]].map(bool).all(axis=None)


@pytest.mark.parametrize("name", BUILDERS)
def test_cases_narrow_only_what_their_benchmark_declares(name, releases):
    facts = benchmark(name).facts
    for case in mfmeval.load_suite(f"{name}:{releases / name}").cases:
        for tag, fact in (("concept", catalogue.CONCEPTS), ("reasoning", catalogue.REASONING)):
            assert set(case.tags.get(tag, facts[fact][0]).split(", ")) <= set(facts[fact])
