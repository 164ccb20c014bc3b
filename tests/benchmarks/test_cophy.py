"""CoPhy, and the `trajectory` kind."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfmeval
from mfmeval import InputError, Question
from mfmeval.benchmarks.trajectory import TrajectoryChecker
from tests.support.clips import numbers
from tests.support.releases import text

CHECKER = TrajectoryChecker()
CONTEXT = {"start": {"red": [0, 0], "blue": [1, 1]}, "steps": 4}
QUESTION = Question(kind="trajectory", text="Where?", reader=CHECKER, context=CONTEXT)
PATHS = {"red": [[2, 1, 0.5], [4, 2, 1]], "blue": []}
# One of two objects moves 0.1 or 0.2 a step, along two of three axes, for four steps.
STILL = np.mean([0.1**2, 0.2**2]) * np.mean(np.arange(1, 5) ** 2) * (2 / 3) / 2


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        (f"So:\n```json\n{json.dumps(PATHS)}\n```", PATHS),
        (json.dumps({"answer": PATHS}), PATHS),
        ('{"Blue": [], "RED": [[4, 2, 1], [0, 9, 9], [2, 1, 0.5]], "green": 1}', PATHS),
        ('{"red": [], "blue": []} No: ' + json.dumps(PATHS) + " [1]", PATHS),
        (json.dumps(PATHS) + ' No: {"red": [[1, 1]], "blue": []}', None),
        (json.dumps(PATHS) + ' No: {"answer": {"Red": [[1, 1]], "Blue": []}}', None),
        ('{"red": [[4, 2, 1]]}', None),
        ('{"red": [[5, 2, 1]], "blue": []}', None),
        ('{"red": [[1, 2, 1], [1, 3, 1]], "blue": []}', None),
        ('{"red": [[1, 1e200, 1]], "blue": []}', None),
        ('{"red": [[1, NaN, 1]], "blue": []}', None),
        ('{"red": [[1, true, 1]], "blue": []}', None),
        ('{"red": [[1, 2, 1]], "blue": [[1, 2,', None),
    ],
)
def test_a_reply_needs_a_whole_path_for_every_object(reply, read):
    assert CHECKER.read(reply, QUESTION) == read


@given(st.lists(st.sampled_from(['{"red":', ',"blue":', *"[],}", "1", "[[1,2,3]]", "x"])))
def test_any_reply_gives_paths_or_nothing(pieces):
    read = CHECKER.read("".join(pieces), QUESTION)
    assert read is None or read.keys() == PATHS.keys()


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"context": {"steps": 4}}, "context.start"),
        ({"context": CONTEXT | {"steps": 10**9}}, "context.steps"),
        ({"answer": {"red": []}}, "each object"),
    ],
)
def test_a_broken_trajectory_case_is_refused(change, problem, tmp_path):
    case = {"kind": "trajectory", "question": "Where?", "context": CONTEXT, "answer": PATHS}
    assert mfmeval.load_suite(text(tmp_path / "good.jsonl", case)).cases[0].answer == PATHS
    with pytest.raises(InputError, match=problem):
        mfmeval.load_suite(text(tmp_path / "bad.jsonl", case | change))


@pytest.mark.parametrize("reply", ['{"red": [], "blue": []}', "No idea."])
def test_no_answer_has_the_error_of_copying_the_first_frame(reply, release, answer):
    found = answer(f"cophy:{release('cophy')}", lambda case: reply).summary.variants[0]
    assert (found.primary.value, found.primary.constant) == pytest.approx((STILL, STILL))
    assert (found.primary.n, found.score.value) == (2, 0)


def test_steps_that_are_left_out_lie_on_a_straight_line(release, answer):
    def last_only(case):
        return json.dumps({name: path[-1:] for name, path in case.answer.items()})

    found = answer(f"cophy:{release('cophy')}", last_only).summary.variants[0]
    assert (found.primary.value, found.score.value) == (pytest.approx(0), 1)


@pytest.mark.parametrize(
    ("scene", "subset", "slots", "start"),
    [
        ("balls", "2", 9, {"red": [1, 2], "blue": [0, 0]}),
        ("collision", "normal", 4, {"yellow": [1, 2, 3], "blue": [0, 0, 1]}),
    ],
)
def test_each_scene_has_its_own_slots_and_axes(scene, subset, slots, start, release):
    root = release("cophy", scene=scene, subset=subset, slots=slots)
    assert mfmeval.load_suite(f"cophy:{root},scene={scene}").cases[0].context["start"] == start


def test_a_model_learns_nothing_of_the_outcome_but_its_first_frame(release, tmp_path):
    class Watcher:
        def generate(self, request):
            requests.append(request)
            return "?"

    requests = []
    mfmeval.run(f"cophy:{release('cophy')}", Watcher(), out=tmp_path / "run", progress=False)
    assert numbers(requests[0].images) == [0, 1, 2, 3, 4, 0]
    assert len({request.text for request in requests}) == 1  # the two differ only in outcome


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: np.save(file, np.array([Trap()]), allow_pickle=True),
        lambda file: file.write_bytes(pickle.dumps(Trap())),
        lambda file: file.write_bytes(file.read_bytes()[:200]),
        lambda file: file.write_bytes(file.read_bytes().replace(b"(5,", b"((,")),
        lambda file: np.save(file, np.ones((5, 9, 13))),
        lambda file: np.save(file, np.full((5, 4, 13), np.nan)),
        lambda file: np.save(file, np.zeros((5, 4, 13))),
    ],
)
def test_a_pickle_or_a_damaged_state_file_is_refused(spoil, release):
    root = release("cophy")
    spoil(root / "CoPhy_224/blocktowerCF/3/2/cd/states.npy")
    with pytest.raises(InputError, match=r"2/cd/states\.npy"):
        mfmeval.load_suite(f"cophy:{root}")


@pytest.mark.parametrize(
    ("options", "folder", "first"),
    [
        ("", "blocktowerCF/3", 24929),
        (",scene=balls", "ballsCF/2", 1511),
        (",scene=collision", "collisionCF", 16936),
    ],
)
def test_the_released_split_lists_name_the_examples(options, folder, first, reference, tmp_path):
    (tmp_path / "splits").symlink_to(reference / "benchmarks/cophy/splits")
    (tmp_path / folder).mkdir(parents=True)
    with pytest.raises(InputError, match=f"txt:1: .*{folder}/{first}/ab"):
        mfmeval.load_suite(f"cophy:{tmp_path}{options}")
