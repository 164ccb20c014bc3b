"""Physion: from the first 1.5 seconds, whether the red object will touch the yellow one."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.probability_of_yes import PROMPT, yes_probabilities
from mfmeval.benchmarks.release import Videos, locate, missing, truth
from mfmeval.core.case import Case, Media
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.metric import Floats, Metric, Rows, Weighted
from mfmeval.core.suite import Benchmark, Published, Suite
from mfmeval.files.cells import parse_number
from mfmeval.files.paths import search
from mfmeval.files.tables import read_table
from mfmeval.stats.reliability import Tally, fleiss_kappa
from mfmeval.stats.scores import pearson, ratio

DOWNLOAD = (
    "https://github.com/cogtoolslab/physics-benchmarking-neurips2021 (Physion.zip, linked in "
    "its README; the repository itself has the human responses)"
)
QUESTION = (
    "The video stops before the scene has played out. If it went on, would the red object touch "
    "the yellow one at any time?"
)
SHOWN_SECONDS = 1.5
MAX_RATERS = 10_000

# By the first of these patterns in a stimulus's name: scenario, concept and human accuracy.
_SCENARIOS = {
    "rollingSliding": ("Roll", "collision", 0.871),
    "collision": ("Collide", "collision", 0.810),
    "containment": ("Contain", "containment", 0.767),
    "dominoes": ("Dominoes", "collision", 0.694),
    "drop": ("Drop", "falling", 0.746),
    "linking": ("Link", "collision", 0.645),
    "towers": ("Support", "stacking", 0.765),
    r"^test\d": ("Drape", "draping", 0.678),
}
_RELEASE_LABEL = "ground truth outcome"
_HUMAN_FILES = "human_accuracy-*.csv"


def load(path: Path, humans: Path | None = None, ledge: bool = False) -> Suite:
    file = locate(path, "labels.csv", "stimulus_names_and_labels.csv", download=DOWNLOAD)
    if "readout" in file.name:
        raise InputError(f"{file} labels other clips with the test set's names. Use labels.csv.")
    root = path.parent if path.is_file() else path
    table = read_table(file, optional=["stim_ID", "label", _RELEASE_LABEL])
    label = table.first_column([_RELEASE_LABEL, "label"])
    if label is None:
        raise InputError(f"{file}: there is no column {_RELEASE_LABEL!r}. Get it from {DOWNLOAD}")
    name_column = "stim_ID" if "stim_ID" in table.columns else table.columns[0]
    found, rated = Videos(root), _human_responses(humans or root)
    if humans and not rated:
        raise missing(humans, _HUMAN_FILES, DOWNLOAD)

    def make_case(row: dict[str, Any]) -> Case:
        name, touch = stimulus(row.get(name_column)), truth(row.get(label))
        known = (facts for word, facts in _SCENARIOS.items() if re.search(word, name))
        if (facts := next(known, None)) is None:
            raise InputError(f"{name!r:.80} is not the name of a Physion test stimulus.")
        family, _, number = name.rpartition("_")
        # The clips in `mp4s` have the same names, but do not show which two objects are meant.
        clip = found.find(f"{facts[0]}/mp4s-redyellow/{family}-redyellow_{number}_img.mp4")
        right, raters = rated.get(name, (0, 0))
        return Case(
            id=name,
            kind="yes_no",
            question=QUESTION,
            answer="yes" if touch else "no",
            media=(Media(clip, end=SHOWN_SECONDS),),
            tags={"scenario": facts[0], "concept": facts[1]},
            group=name,
            reference={"yes": right if touch else raters - right, "of": raters} if raters else {},
        )

    cases = [
        case for case in read_each(table.records(), make_case) if ledge or "ledge" not in case.id
    ]
    doubts = tuple(
        f"{c.id}: it has no human responses." for c in cases if rated and not c.reference
    )
    return Suite(name="physion", cases=cases, prompt=PROMPT, section="scenario", doubts=doubts)


def stimulus(name: object) -> str:
    return str(name).strip().removesuffix(".mp4").removesuffix("_img").replace("-redyellow", "")


def _human_responses(root: Path) -> dict[str, tuple[int, int]]:
    """By stimulus: how many people were right, and how many answered."""

    def count(row: dict[str, Any]) -> tuple[str, tuple[int, int]]:
        share, raters = parse_number(row.get("correct")), parse_number(row.get("c"))
        if not (0 <= share <= 1 and raters.is_integer() and 2 <= raters <= MAX_RATERS):
            raise InputError("'correct' should be a share, and 'c' a count of 2 or more people.")
        return stimulus(row.get("stim_ID")), (round(share * raters), int(raters))

    files = search(root, f"csv/humans/{_HUMAN_FILES}", _HUMAN_FILES)
    tables = (read_table(file, expect=["stim_ID", "correct", "c"]) for file in files)
    return dict(read_each((row for table in tables for row in table.records()), count))


def _yes_shares(rows: Rows) -> Floats:
    return np.array([people["yes"] / people["of"] for people in rows["reference"]])


def _human_accuracy(rows: Rows) -> Floats:
    return np.where(rows["expected"] == "yes", _yes_shares(rows), 1 - _yes_shares(rows))


def _correlation(rows: Rows) -> Weighted:
    return pearson(_yes_shares(rows), np.nan_to_num(yes_probabilities(rows), nan=0.5))


def _kappa(rows: Rows) -> Weighted:
    people = _yes_shares(rows)
    model = np.array([{"yes": 1.0, "no": 0.0}.get(answer, 0.5) for answer in rows["answer"]])

    def differ(first: Any, second: Any) -> Any:
        return first * (1 - second) + second * (1 - first)

    def score(weights: Floats) -> float:
        mass = weights / weights.sum()
        return 1 - ratio(mass @ differ(model, people), differ(mass @ model, mass @ people))

    return score


def _kappa_among_people(rows: Rows) -> Weighted:
    said = [np.arange(people["of"]) < people["yes"] for people in rows["reference"]]
    items = np.repeat(np.arange(len(said)), list(map(len, said)))
    return fleiss_kappa(Tally.of(items, np.concatenate(said).astype(float)))


def _rated(rows: Rows) -> Any:
    return np.array([bool(people) for people in rows["reference"]], dtype=bool)


def _agreement(name: str, description: str, of: Callable[[Rows], Weighted]) -> Metric:
    return Metric(
        name=name,
        description=description,
        weighted=of,
        applies=_rated,
        bounds=(-1.0, 1.0),
        columns=("reference",),
        chance=lambda rows: 0.0,
    )


BENCHMARK = Benchmark(
    title="Physion: will the two objects touch?",
    load=load,
    download=DOWNLOAD,
    takes_scores=True,
    metrics=(
        _agreement("human_r", "Pearson's r with the share of people who said yes.", _correlation),
        _agreement("human_kappa", "Cohen's kappa with a person drawn at random.", _kappa),
        _agreement("people_kappa", "Fleiss' kappa among the people.", _kappa_among_people),
        Metric(
            name="people_accuracy",
            description="The people's own accuracy on the same clips.",
            values=_human_accuracy,
            applies=_rated,
            columns=("reference",),
        ),
    ),
    published=(
        Published("Humans, mean of the scenarios", "score", 0.747),
        Published("DPI, from the true 3D state", "score", 0.748),
        Published("Wu et al. 2022, from pixels", "score", 0.67),
        *(Published("Humans", "score", value, name) for name, _, value in _SCENARIOS.values()),
    ),
    facts=catalogue.facts(
        groups=["concept recognition", "world model"],
        concepts=["collision", "falling", "containment", "stacking", "draping"],
        variables=["global", "immediate", "temporal"],
        reasoning=["predictive"],
        scene="3D realistic",
        licence="MIT",
        verified="on files built from the authors' schema",
        evidence="Also read: the released labels and human responses in the authors' repository, "
        "and a third party's list of the 1,200 clip paths. Physion.zip itself was not seen.",
    ),
)
