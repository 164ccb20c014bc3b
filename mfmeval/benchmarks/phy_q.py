"""Phy-Q: fifteen physical scenarios in a slingshot game, scored against people's pass rates."""

import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from statistics import fmean
from typing import Any, Literal

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.episode import pass_rate, solved_share
from mfmeval.benchmarks.release import locate, missing, parse_share
from mfmeval.core.case import Case
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.metric import Metric, Rows, Weighted
from mfmeval.core.suite import Benchmark, Published, Recorded, Suite
from mfmeval.files.cells import parse_number
from mfmeval.files.paths import search
from mfmeval.files.tables import read_table
from mfmeval.files.text import decode, read_bytes
from mfmeval.suites.logs.archive import ZIP_FAULTS
from mfmeval.suites.replies import refuse_options

DOWNLOAD = "https://github.com/phy-q/benchmark"
QUESTION = "Destroy all the green pigs."

# In the authors' order, each with the templates on which they test broad generalisation.
_SCENARIOS = {
    "1_1": ("single force", (1, 2)), "1_2": ("multiple forces", (1, 2)),
    "2_1": ("rolling", (2, 5, 6)), "2_2": ("falling", (1, 2)), "2_3": ("sliding", (3, 4)),
    "2_4": ("bouncing", (1, 3, 4)), "3_1": ("relative weight", (4, 6)),
    "3_2": ("relative height", (1, 3)), "3_3": ("relative width", (1, 3)),
    "3_4": ("shape difference", (1, 3)), "3_5": ("non-greedy actions", (1, 5)),
    "3_6": ("structural analysis", (1, 3, 7)), "3_7": ("clearing paths", (2, 5)),
    "3_8": ("adequate timing", (2,)), "3_9": ("manoeuvring", (1, 4, 5, 7)),
}  # fmt: skip
_COUNTED = list(_SCENARIOS)[2:]
"""The first two need no reasoning, and are no part of the Phy-Q score."""
_TESTED = [f"{name}_{number}" for name, (_, tested) in _SCENARIOS.items() for number in tested]
_COUNTED_GROUPS = _COUNTED + [template for template in _TESTED if template[:3] in _COUNTED]
_ACTION = [
    {"name": "dx", "low": -200, "high": 200, "whole": True},
    {"name": "dy", "low": -200, "high": 200, "whole": True},
    {"name": "tap", "low": 0, "high": 100, "whole": True},
]
_TASK = re.compile(r"0?(\d)_0?(\d)_0?(\d)_\d{1,6}")
_MAX_LEVEL_BYTES = 2**20


def load(
    path: Path, split: Literal["test", "all"] = "test", by: Literal["task", "scenario"] = "task"
) -> Suite:
    if path.is_file():
        raise InputError(f"{path}: name the folder of the whole repository, {DOWNLOAD}")
    norms = _read_baselines(path)
    if by == "scenario":
        cases = [_case(scenario, scenario, 1, norms[scenario]) for scenario in norms]
        return Suite(name="phy-q-scenarios", cases=cases, prompt="play", metric="phy_q")
    cases = []
    for name, template, data in _levels(path):
        if template in _TESTED or split == "all":
            if not (birds := len(re.findall(r"<Bird\s", decode(data, name)))):
                raise InputError(f"{path}: the level {name}.xml has no birds. Get it anew.")
            cases.append(_case(name, template, birds, norms[template[:3]]))
    if absent := sorted(set(_TESTED) - {case.group for case in cases}):
        raise missing(path, f"generated task of the templates {', '.join(absent)}", DOWNLOAD)
    return Suite(name=f"phy-q-{split}", cases=cases, prompt="play", metric="phy_q")


def _case(name: str, group: str, birds: int, norm: Mapping[str, float]) -> Case:
    rules = {"game": "phy-q", "budget": birds, "action": _ACTION, "target": 1}
    return Case(
        id=name,
        kind="episode",
        question=QUESTION,
        tags={"scenario": f"{group[:3]} {_SCENARIOS[group[:3]][0]}"},
        group=group,
        context=rules | {"options": {"level": name}},
        reference=norm,
    )


def _levels(root: Path) -> Iterator[tuple[str, str, bytes]]:
    """Each task's name, its template, and its XML."""
    if not (found := search(root, "generated_tasks", "generated_tasks.zip")):
        hint = f"{DOWNLOAD}, or score a table of pass rates with by=scenario."
        raise missing(root, "tasks/generated_tasks.zip", hint)
    for name, data in _xml_files(found[0]):
        if (task := _TASK.fullmatch(name)) and f"{task[1]}_{task[2]}" in _SCENARIOS:
            yield name, "_".join(task.groups()), data


def _xml_files(source: Path) -> Iterator[tuple[str, bytes]]:
    if source.is_dir():
        yield from ((file.stem, read_bytes(file)) for file in sorted(source.rglob("*.xml")))
        return
    try:
        with zipfile.ZipFile(source) as archive:
            for name in sorted(name for name in archive.namelist() if name.endswith(".xml")):
                with archive.open(name) as member:
                    yield PurePosixPath(name).stem, member.read(_MAX_LEVEL_BYTES)
    except ZIP_FAULTS as error:
        raise InputError(f"{source}: cannot be read ({error}). Get it from {DOWNLOAD}") from None


def _read_baselines(root: Path) -> dict[str, dict[str, float]]:
    """For each scenario: the random agent's pass rate, and the mean and SD of people's."""
    people = locate(root, "broad_generalisation_human.csv", download=DOWNLOAD)
    agents = locate(root, "broad_generalization_all_agents.csv", download=DOWNLOAD)
    failed = _rates(people, "fail_rate").get("", {})
    spread = _rates(people, "sd_human_pass_rate").get("", {})
    random = _rates(agents, "pass_rate").get("Random Agent", {})
    for file, rates in ((people, failed), (agents, random)):
        if absent := [scenario for scenario in _SCENARIOS if scenario not in rates]:
            raise missing(file, f"baseline for scenario {', '.join(absent)}", DOWNLOAD)
    if not all(spread[s] > 0 and 1 - failed[s] > random[s] for s in _COUNTED):
        raise InputError(f"{people}: these figures give Phy-Q no scale. Get it from {DOWNLOAD}")
    return {s: {"chance": random[s], "human": 1 - failed[s], "sd": spread[s]} for s in _SCENARIOS}


def _rates(file: Path, column: str) -> dict[str, dict[str, float]]:
    """A column of one of the authors' summaries, by agent and scenario."""
    table = read_table(file, expect=("category", column), optional=("name",))
    rates: dict[str, dict[str, float]] = defaultdict(dict)

    def read(row: Mapping[str, Any]) -> None:
        own, scenario = rates[str(row.get("name", ""))], str(row.get("category")).replace("_0", "_")
        if scenario not in _SCENARIOS:
            raise InputError(f"the category {scenario!r:.40} is none of 1_1 to 3_9.")
        if scenario in own:
            raise InputError(f"the category {scenario} is given twice. Tell agents apart by name.")
        own[scenario] = parse_share(row.get(column))

    read_each(table.records(), read)
    return rates


def _player_rates(file: Path) -> dict[str, float]:
    """One person's mean rate in each scenario."""
    table, rates = read_table(file, expect=("scenario", "average_rate")), defaultdict(list)

    def read(row: Mapping[str, Any]) -> None:
        if (number := parse_number(row.get("scenario"))) not in range(1, len(_SCENARIOS) + 1):
            raise InputError(f"scenario should be from 1 to {len(_SCENARIOS)}, not {number:g}.")
        rates[list(_SCENARIOS)[int(number) - 1]].append(parse_share(row.get("average_rate")))

    read_each(table.records(), read)
    return {scenario: fmean(own) for scenario, own in rates.items()}


def import_pass_rates(
    path: Path, suite: Suite, options: Mapping[str, str]
) -> list[Recorded] | None:
    """The authors' table of pass rates, or their folder with a table for each person."""
    if suite.benchmark != "phy-q":
        return None
    if suite.cases[0].id not in _SCENARIOS:
        raise InputError(
            f"{path}: there is no column 'case_id'. For pass rates, use phy-q:PATH,by=scenario."
        )
    refuse_options(path, options)
    if path.is_dir():
        if not (files := search(path, "*.csv")):
            raise missing(path, "player's .csv file", DOWNLOAD)
        return [
            Recorded(scenario, pass_rate(rate), "people", repeat=number)
            for number, file in enumerate(files)
            for scenario, rate in _player_rates(file).items()
        ]
    return [
        Recorded(scenario, pass_rate(rate), name or None)
        for name, rates in _rates(path, "pass_rate").items()
        for scenario, rate in rates.items()
    ]


def _phy_q(rows: Rows) -> Weighted:
    """Each scenario weighs the same, and so does each template in it. All 13 must be there."""
    import pandas as pd

    scenarios = rows["group"].str[:3]
    if scenarios.nunique() < len(_COUNTED):
        return lambda weights: math.nan
    templates = rows.groupby(scenarios)["group"].transform("nunique")
    own = (1 / templates / rows.groupby("group")["case_id"].transform("nunique")).to_numpy(float)
    norms = pd.DataFrame(list(rows["reference"]))
    # The authors' 100 + 100 Z / |Z of the random agent|, as a ratio, so that a resample of the
    # scenarios keeps the random agent at 0 and people at 100.
    gained, whole = (
        own * ((rate - norms["chance"]) / norms["sd"]).to_numpy(float)
        for rate in (solved_share(rows), norms["human"])
    )
    return lambda weights: float(100 * (weights @ gained) / (weights @ whole))


BENCHMARK = Benchmark(
    title="Phy-Q: destroy the pigs with a slingshot, in fifteen physical scenarios",
    load=load,
    download=DOWNLOAD,
    metrics=(
        Metric(
            name="phy_q",
            description="0 is the random agent and 100 the average person, over scenarios 3 to 15.",
            weighted=_phy_q,
            applies=lambda rows: rows["group"].isin(_COUNTED_GROUPS).to_numpy(),
            bounds=(None, None),
            columns=("reference",),
            chance=lambda rows: 0.0,
        ),
    ),
    published=(
        Published("Humans", "phy_q", 100),
        Published("Bambirds", "phy_q", 14),
        Published("Eagle's Wing", "phy_q", 12),
    ),
    facts=catalogue.facts(
        groups=["interactive", "world model"],
        concepts=["collision", "falling"],
        variables=["global", "immediate", "temporal"],
        scene="2D realistic",
        licence="MIT",
        verified="on files built from the authors' schema",
        evidence="The score reproduces the published ones from the released play data. The "
        "archive of tasks was not seen, and the game was never run.",
    ),
)
