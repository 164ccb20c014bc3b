"""The hard level is exact, gives nothing away in its words, and shows all that it asks about."""

import io
from collections import Counter
from dataclasses import replace
from itertools import chain
from pathlib import Path
from random import Random

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import mfmeval
from mfmeval import Attempt, Media, Reply
from mfmeval.household.generate import tasks_as_cases
from mfmeval.household.hard.questions import HardCases, hard_task
from mfmeval.household.room import read_room
from mfmeval.household.scenes import scene_of
from tests.support.entry_points import checker


def unpainted(count, seed):
    return list(chain(*tasks_as_cases(count, seed, lambda _: Media(Path("unpainted")), "hard")))


@pytest.fixture(scope="module")
def shipped():
    return mfmeval.load_suite("household-hard")


def plans(cases):
    return [case for case in cases if case.kind == "plan"]


def check(case, plan):
    return checker("plan").check(case, Attempt(Reply(""), plan))


def test_every_reference_plan_of_ten_seeds_succeeds_and_needs_all_its_steps():
    for case in plans(case for seed in range(10) for case in unpainted(4, seed)):
        assert 15 <= len(case.answer) <= 40 and check(case, case.answer).value == 1, case.id
        assert check(case, case.answer[:-1]).value == 0, case.id


def test_the_shipped_suite_is_seed_0(shipped):
    assert len({case.group for case in shipped.cases}) == 40
    assert [(c.id, c.question, c.choices, c.answer) for c in shipped.cases[:25]] == [
        (c.id, c.question, c.choices, c.answer) for c in unpainted(5, 0)
    ]
    assert not mfmeval.validate(shipped).doubts


def test_no_letter_is_right_more_often_than_another(shipped):
    for aspect in ("counting", "reference", "wrong-step", "correction"):
        answers = Counter(case.answer for case in shipped.cases if case.tags["aspect"] == aspect)
        assert len(answers) == 4 and max(answers.values()) <= 12, aspect


def test_every_option_of_a_count_could_have_been_the_answer(shipped):
    [case] = [c for c in shipped.cases if c.tags["aspect"] == "counting" and len(c.choices) < 4][:1]
    task = hard_task(Random(f"hard 0 {int(case.group.partition('-h')[2]) - 1}"))
    drawn = [
        HardCases(task, "h", Random(0), lambda *_, n=n: n, lambda _: Media(Path("x"))).counting()
        for n in range(len(case.choices))
    ]
    assert [(one.choices, one.answer) for one in drawn] == [(case.choices, x) for x in "ABC"]
    assert len({one.question for one in drawn}) == 3


def test_every_dot_can_be_seen_apart_from_the_others(shipped):
    for case in plans(shipped.cases):
        room, seen = read_room(case.context["room"], scene_of(case.context)), 0
        for medium in case.media:
            pixels = np.asarray(Image.open(medium.path).convert("RGB")).astype(int)
            blots, _ = ndimage.label(np.abs(pixels - (0, 0, 204)).max(axis=2) < 60)
            seen += sum(np.bincount(blots.ravel())[1:] >= 15)
        assert seen == sum(room.dots.values()), case.id


def test_closed_doors_hide_things_until_they_are_opened(shipped, tmp_path):
    def hidden(case):
        scene = scene_of(case.context)
        return [(x, door) for x in scene.properties if (door := scene.shut_around(scene.start, x))]

    case = next(filter(hidden, plans(shipped.cases)))
    (name, door), requests = hidden(case)[0], []
    script = [f"navigate_to({name})", "navigate_to(pizza)"]
    script += [f"navigate_to({door})", f"open({door})", f"grasp({name})"]

    class Model:
        def generate(self, request):
            requests.append(request)
            return [*script, "done"][len(requests) - 1]

    run = mfmeval.run(replace(shipped, cases=[case]), [Model()], ["closed-loop"], out=tmp_path)
    feedback = [turn["feedback"] for turn in run.results.details[0]["turns"]]
    assert feedback[0] == feedback[1] and "has been in view" in feedback[0]
    assert name in feedback[3] and feedback[4] == "Carried out."

    def blue(pictures):
        pixels = [
            np.asarray(Image.open(picture).convert("RGB")).astype(int) for picture in pictures
        ]
        return np.sum(np.abs(np.stack(pixels) - (0, 0, 204)).max(axis=3) < 60)

    in_play = blue(io.BytesIO(image.data) for image in requests[0].images)
    assert in_play < blue(medium.path for medium in case.media) - 100
