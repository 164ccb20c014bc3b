"""Virtual Tools: drop one of three tools into a scene so that a red ball reaches its goal."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Literal

import numpy as np

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.episode import solved_at
from mfmeval.benchmarks.games.rules import check_budget
from mfmeval.benchmarks.release import field, locate, missing, parse_share, truth
from mfmeval.core.case import Case
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.metric import Floats, Metric, Rows, Weighted
from mfmeval.core.suite import Benchmark, Published, Suite
from mfmeval.files.cells import parse_number
from mfmeval.files.json import read_json
from mfmeval.files.tables import read_table
from mfmeval.stats.scores import pearson

DOWNLOAD = "https://github.com/k-r-allen/tool-games"
ATTEMPTS = 10
"""As many as the authors' own model had. People had a time limit."""

_LEVELS = {
    "original": "Basic Bridge Catapult Chaining Falling_A Falling_B Gap Launch_A Launch_B "
    "Prevention_A Prevention_B SeeSaw Shafts_A Shafts_B Table_A Table_B Unbox Unsupport",
    "validation": "Balance Basic_v2 Collapse Falling_v2 Launch_v2 Remove Shove Spiky Table_v2 Trap",
}
_DATA = {"original": "data/original_levels", "validation": "data/cv_levels"}
_HUMANS = {"original": "FullGameSuccessData.csv", "validation": "FullGameSuccessDataCV.csv"}
# From the authors' tables to their level files. The two Launch levels really are swapped.
_FILE_NAMES = {
    "Launch_A": "Launch_B", "Launch_B": "Launch_A", "DoubleLaunch": "Launch_v2",
    "BasicAlt": "Basic_v2", "FallingAlt": "Falling_v2", "TableAlt": "Table_v2",
    "UnSupport": "Unsupport",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Placement:
    """One attempt by a person."""

    level: str
    person: str
    action: dict[str, float]
    solved: bool


def load(
    path: Path,
    levels: Literal["original", "validation", "all"] = "all",
    attempts: int = ATTEMPTS,
) -> Suite:
    check_budget(attempts, "attempts")
    parts = list(_LEVELS) if levels == "all" else [levels]
    return Suite(
        name=f"virtual-tools-{levels}",
        cases=[case for part in parts for case in _cases(path, part, attempts)],
        prompt="play",
        section="levels",
    )


def read_placements(root: Path, part: str) -> list[Placement]:
    file = _file(root, f"{_DATA[part]}/humans/{_HUMANS[part]}")
    table = read_table(file, expect=("ID", "Trial", "Tool", "PosX", "PosY", "SuccessPlace"))

    def placement(row: dict[str, str]) -> Placement:
        values = row["Tool"].removeprefix("obj"), row["PosX"], row["PosY"]
        action = dict(zip(("tool", "x", "y"), map(parse_number, values), strict=True))
        return Placement(level_name(row["Trial"]), row["ID"], action, truth(row["SuccessPlace"]))

    return read_each(table.records(), placement)


def level_name(trial: str) -> str:
    """The level file that the authors' tables mean by a name."""
    return _FILE_NAMES.get(trial, trial)


def _file(root: Path, name: str) -> Path:
    if root.is_file():
        raise InputError(f"{root}: name the folder of the whole repository, {DOWNLOAD}")
    return locate(root, name, download=DOWNLOAD)


def _cases(root: Path, part: str, attempts: int) -> list[Case]:
    folder = _file(root, f"environment/Trials/{part.capitalize()}")
    tries: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for placement in read_placements(root, part):
        tries[placement.level][placement.person].append(placement.solved)
    chance = _read_chance(_file(root, f"{_DATA[part]}/models/guessing_stats.csv"))

    def case(name: str) -> Case:
        if not (file := folder / f"{name}.json").is_file():
            raise missing(folder, file.name, DOWNLOAD)
        if name not in tries or name not in chance:
            raise missing(root, f"row for this level under {_DATA[part]}", DOWNLOAD)
        level, people = read_json(file), tries[name].values()
        return Case(
            id=name,
            kind="episode",
            question=field(level, "sucText", str) + ".",
            tags={"levels": part if attempts == ATTEMPTS else f"{part}, {attempts} attempts"},
            group=name.partition("_")[0],  # Table_A, Table_B and Table_v2 are variations of one
            context={"game": "virtual-tools", "budget": attempts, "scene": level},
            reference={
                "chance": 1 - (1 - fmean(chance[name])) ** attempts,
                "human_solved": fmean(map(any, people)),
                "human_attempts": fmean(map(len, people)),
            },
        )

    return read_each(((name, name) for name in _LEVELS[part].split()), case)


def _read_chance(file: Path) -> dict[str, list[float]]:
    """For each level and tool, the share of all placements that solve it."""
    table, shares = read_table(file, header=False, expect=("0", "1", "2")), defaultdict(list)

    def read(row: dict[str, str]) -> None:
        shares[level_name(row["0"])].append(parse_share(row["2"]))

    read_each(table.records(), read)
    return shares


def _attempts(rows: Rows) -> Floats:
    """An unsolved level counts as one attempt more than the budget, as in the authors' tables."""
    return np.minimum(solved_at(rows), [context["budget"] + 1 for context in rows["context"]])


def _solved(rows: Rows) -> Floats:
    first = solved_at(rows)
    return np.where(np.isnan(first), math.nan, np.isfinite(first))


def _like_humans(rows: Rows, own: Callable[[Rows], Floats], key: str) -> Weighted:
    """Pearson's r over levels, each with the mean of its repeats."""
    means = rows.assign(own=own(rows)).groupby("case_id")["own"].transform("mean")
    return pearson(means.to_numpy(float), [reference[key] for reference in rows["reference"]])


BENCHMARK = Benchmark(
    title="Virtual Tools: place a tool so that the ball reaches its goal",
    load=load,
    download=DOWNLOAD,
    metrics=(
        Metric(
            name="attempts",
            description="Attempts until a level is solved; the budget plus one if it never is.",
            higher_is_better=False,
            values=_attempts,
            bounds=(1.0, None),
            columns=("context",),
        ),
        *(
            Metric(
                name=f"human_r_{name}",
                description=f"The correlation, over levels, with people's {what}.",
                weighted=partial(_like_humans, own=own, key=f"human_{name}"),
                bounds=(-1.0, 1.0),
                columns=("context", "reference"),
            )
            for name, own, what in (
                ("attempts", _attempts, "mean attempts"),
                ("solved", _solved, "solution rate"),
            )
        ),
    ),
    # From the authors' tables, on the released levels, with each level weighing the same.
    published=(
        Published("Humans, in 10 attempts", "score", 0.794, "original"),
        Published("SSUP", "score", 0.776, "original"),
        Published("SSUP", "human_r_attempts", 0.740, "original"),
        Published("Humans, in 10 attempts", "score", 0.722, "validation"),
        Published("SSUP", "score", 0.719, "validation"),
        Published("SSUP", "human_r_attempts", 0.852, "validation"),
    ),
    facts=catalogue.facts(
        groups=["interactive", "world model"],
        concepts=["collision", "falling"],
        variables=["global", "immediate", "temporal"],
        scene="2D simplistic",
        licence=catalogue.NO_LICENCE,
        verified="on released files",
        evidence="All 28 released levels (the paper has 30), with every recorded human placement "
        "replayed. About 1 outcome in 30 differs from the original engine's.",
    ),
)
