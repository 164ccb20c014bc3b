"""Writes a fresh household suite: pictures, questions with exact answers, and tasks to plan."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from mfmeval.core.case import Case, Media
from mfmeval.core.errors import InputError, unknown
from mfmeval.core.hashing import digest_bytes
from mfmeval.core.registry import checker_for
from mfmeval.core.suite import Suite
from mfmeval.files.new_folder import new_folder
from mfmeval.household.hard.questions import HardCases, hard_task
from mfmeval.household.questions import CaseBuilder, Painter
from mfmeval.household.tasks import draw_task, recipes
from mfmeval.suites.loading import load_suite
from mfmeval.suites.write import write_suite

DESCRIPTIONS = {
    "standard": "Drawn rooms: questions on eight aspects of household tasks, and plans to execute.",
    "hard": "Cluttered homes: long plans, counting, spatial reference and wrong steps.",
}


def generate_household(
    out: str | os.PathLike[str],
    count: int = 40,
    seed: int = 0,
    *,
    level: str = "standard",
    progress: Callable[[], None] = lambda: None,
) -> Suite:
    """Write `count` tasks into a new or empty folder. A larger count holds the smaller ones."""
    if count < 1:
        raise InputError("the count must be at least 1.")
    if level not in DESCRIPTIONS:
        raise InputError(unknown("level", level, DESCRIPTIONS))
    with new_folder(out) as folder:
        (folder / "images").mkdir()

        def save(paint: Painter) -> Media:
            picture = paint()
            path = folder / "images" / f"{digest_bytes(picture)[:12]}.png"
            path.write_bytes(picture)
            return Media(path)

        cases = []
        for own in tasks_as_cases(count, seed, save, level):
            cases += own
            progress()
        suite = Suite(name=Path(out).resolve().name, cases=cases, section="aspect")
        write_suite(suite, folder, DESCRIPTIONS[level])
    return load_suite(Path(out))


def tasks_as_cases(
    count: int, seed: int, save: Callable[[Painter], Media], level: str = "standard"
) -> Iterator[list[Case]]:
    """Each task's cases in turn."""
    draws = Counter[str]()

    def balanced_draw(series: str, size: int) -> int:
        """Each round of a series gives every number below `size` once, in a random order."""
        turn, position = divmod(draws[series], size)
        draws[series] += 1
        return Random(f"{seed} {series} {turn}").sample(range(size), size)[position]

    for index in range(count):
        if level == "hard":
            random, name = Random(f"hard {seed} {index}"), f"s{seed}-h{index + 1}"
            yield list(HardCases(hard_task(random), name, random, balanced_draw, save).cases())
            continue
        kind = list(recipes())[balanced_draw("task", len(recipes()))]
        random = Random(f"{seed} {index}")
        task, name = draw_task(recipes()[kind], random), f"s{seed}-t{index + 1}"
        cases = CaseBuilder(task, name, {"task_type": kind}, random, balanced_draw, save).cases()
        # With its reference plans written down, a later planner cannot change the suite.
        yield [replace(c, answer=checker_for(c.kind).prepare(c).answer) for c in cases]
