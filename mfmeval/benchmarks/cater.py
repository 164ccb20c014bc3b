"""CATER: which actions occur, in which order, and where the hidden snitch ends up."""

from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.release import Videos, lines, locate
from mfmeval.core.case import Case, Media, letter, letters
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.metric import Floats, Metric, Rows, Weighted
from mfmeval.core.suite import Benchmark, Published, Suite
from mfmeval.stats.scores import ratio

DOWNLOAD = "https://cmu.box.com/s/w1baekogh29fgu3zg7gr6k446xdalgf2 (lists.zip and videos.zip)"
SIDE = 6

_SLIDES, _LIFTED, _ROTATES = "slides", "is picked up and placed", "rotates"
ACTIONS = tuple(
    f"{thing} {move}"
    for thing, moves in (
        ("a sphere", (_SLIDES, _LIFTED)),
        ("the snitch", (_SLIDES, _LIFTED, _ROTATES)),
        ("a cylinder", (_LIFTED, _SLIDES, _ROTATES)),
        ("a cube", (_SLIDES, _LIFTED, _ROTATES)),
        ("a cone", ("is put over another object", _LIFTED, _SLIDES)),
    )
    for move in moves
)
# In the authors' numbering, which drops "b after a" once "a before b" is listed.
COMPOSITIONS = tuple(
    f"{first} {relation} {second}"
    for (i, first), (j, second) in product(enumerate(ACTIONS), repeat=2)
    for relation in ("before", "while", "after")
    if i < j or (i == j and relation != "after")
)

# The authors' first camera, from (x, y, 1) at the snitch's height to (right, up, scale).
_CAMERA = np.array(
    [(1.4503, 1.6376, -0.0251), (-1.0346, 0.9163, 0.8883), (-0.6592, 0.5839, 10.583)]
)


def _cell(number: int) -> str:
    y, x = divmod(number, SIDE)
    right, up, scale = _CAMERA @ (x - 2.5, y - 2.5, 1)
    return f"x={x}, y={y} ({(1 + right / scale) / 2:.0%} across, {(1 - up / scale) / 2:.0%} down)"


CELLS = tuple(map(_cell, range(SIDE * SIDE)))

_SNITCH = "The snitch is the small golden object made of rings. "
_TASKS = {
    "actions": ("max2action", "actions_present", ACTIONS, "Which of these happen in the video?"),
    "compositions": (
        "max2action",
        "actions_order_uniq",
        COMPOSITIONS,
        'Which of these happen in the video? "While" means any overlap in time.',
    ),
    "localize": (
        "all_actions",
        "localize",
        CELLS,
        "Cones may cover it and carry it along. The floor is a grid of 6 by 6 cells; each option "
        "says where the cell's centre is in the first frame. In which cell is the snitch when the "
        "video ends?",
    ),
}


def load(
    path: Path,
    task: Literal["localize", "actions", "compositions"] = "localize",
    split: Literal["train", "val"] = "val",
) -> Suite:
    variant, folder, classes, question = _TASKS[task]
    usual = f"lists/{folder}/{split}.txt"
    file = locate(path, f"{variant}/{usual}", usual, download=DOWNLOAD)
    found = Videos(file.parent.parent.parent / "videos")
    known = {str(number): letter(number) for number in range(len(classes))}
    single = task == "localize"

    def make_case(line: str) -> Case:
        name, _, listed = line.partition(".avi")
        name = name.rpartition("/")[2]
        answer = [known.get(number) for number in listed.replace(",", " ").split()]
        if ".avi" not in line or None in answer or (single and len(answer) != 1):
            wanted = "one class" if single else "classes joined by commas, each"
            raise InputError(
                f"this should be NAME.avi, a space and {wanted} from 0 to {len(classes) - 1}."
            )
        return Case(
            id=name,
            kind="single_choice" if single else "multi_choice",
            question=_SNITCH + question,
            choices=classes,
            answer=answer[0] if single else answer,
            media=(Media(found.find(f"{name}.avi")),),
            tags={
                "task": task,
                "concept": "containment, " + ("occlusion" if single else "lifting"),
            },
            group=name,
        )

    return Suite(
        name=f"cater-{task}-{split}",
        cases=read_each(lines(file), make_case),
        metric="score" if single else "map",
        section="task",
    )


_NUMBER = {name: number for number, name in enumerate(letters(len(COMPOSITIONS)))}
"""By an option's letter, in any task: none has more options than the compositions."""


def _class_indicators(rows: Rows, column: str) -> Floats:
    """A row for each result and a column for each class, with 1 where it is named."""
    marks = np.zeros((len(rows), len(_NUMBER)))
    for row, named in enumerate(rows[column]):
        if isinstance(named, list):
            marks[row, [_NUMBER[name] for name in named]] = 1
    return marks


def _mean_average_precision(rows: Rows) -> Weighted:
    """Picks rank the videos in two steps only, so all classes can be worked out at once."""
    truth, said = _class_indicators(rows, "expected"), _class_indicators(rows, "answer")
    tables = np.stack([truth, said, truth * said])

    def score(weights: Floats) -> float:
        sums = weights @ tables
        positive, picked, hit = sums[:, sums[0] > 0]
        precision, recall = hit / np.where(picked, picked, 1), hit / positive
        areas = recall * precision + (1 - recall) * positive / weights.sum()
        return ratio(areas.sum(), len(areas))

    return score


def _prevalence(rows: Rows) -> float | None:
    truth = _class_indicators(rows, "expected")
    return float(truth[:, truth.any(axis=0)].mean()) if truth.any() else None


_Y, _X = np.divmod(np.arange(len(CELLS)), SIDE)
_DISTANCES = np.abs(_X[:, None] - _X) + np.abs(_Y[:, None] - _Y)


def _distances_from_gold(rows: Rows) -> Floats:
    distances = np.full((len(rows), len(CELLS)), np.nan)
    for row, cell in enumerate(rows["expected"]):
        if isinstance(cell, str):
            distances[row] = _DISTANCES[_NUMBER[cell]]
    return distances


def _grid_distance(rows: Rows) -> Floats:
    pairs = zip(_distances_from_gold(rows), rows["answer"], strict=True)
    return np.array(
        [to[_NUMBER[cell]] if isinstance(cell, str) else to.max() for to, cell in pairs]
    )


BENCHMARK = Benchmark(
    title="CATER: actions, their order and the hidden snitch",
    load=load,
    download=DOWNLOAD,
    metrics=(
        Metric(
            name="map",
            description="Mean average precision over the classes that occur.",
            weighted=_mean_average_precision,
            chance=_prevalence,
            constant=_prevalence,
        ),
        Metric(
            name="grid_distance",
            description="Manhattan distance in cells. No answer counts as the farthest cell.",
            higher_is_better=False,
            values=_grid_distance,
            bounds=(0.0, 2.0 * (SIDE - 1)),
            chance=lambda rows: float(_distances_from_gold(rows).mean()),
            constant=lambda rows: float(_distances_from_gold(rows).mean(axis=0).min()),
        ),
    ),
    published=(
        Published("R3D+NL with LSTM", "score", 0.455, "localize"),
        Published("Later work, at least", "score", 0.90, "localize"),
        Published("Singh et al. 2022", "map", 0.96, "actions"),
        Published("Singh et al. 2022", "map", 0.80, "compositions"),
    ),
    facts=catalogue.facts(
        groups=["concept recognition"],
        concepts=["containment", "occlusion", "lifting"],
        variables=["global", "immediate", "temporal"],
        reasoning=["descriptive"],
        scene="3D simplistic",
        licence="Apache-2.0",
        verified="on files built from the authors' schema",
        evidence="Class numbers follow the authors' list generator. No released list was seen.",
    ),
)
