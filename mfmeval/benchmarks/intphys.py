"""IntPhys 2019: telling possible from impossible videos, in matched sets of four."""

import math
import re
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Literal

import numpy as np

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.probability_of_yes import PROMPT, yes_probabilities
from mfmeval.benchmarks.release import missing
from mfmeval.core.case import Case, Media
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.metric import Estimate, Floats, Metric, Rows, Weighted
from mfmeval.core.suite import Benchmark, Published, Suite
from mfmeval.files.json import read_json
from mfmeval.files.paths import search
from mfmeval.stats.scores import roc_auc

DOWNLOAD = "https://intphys.cognitive-ml.fr (dev.tar.gz, or the test archives with split=test)"
QUESTION = (
    "Is everything in this video physically possible? It is not if an object appears, vanishes, "
    "changes shape or jumps to another place, even while it is hidden."
)
FPS = 15.0

_BLOCKS = {"O1": "permanence", "O2": "shape constancy", "O3": "continuity"}
_PUBLISHED = {
    "Humans, visible": (0.18, 0.22, 0.28),
    "Humans, occluded": (0.30, 0.30, 0.47),
}


def load(path: Path, split: Literal["dev", "test"] = "dev") -> Suite:
    other = "test" if split == "dev" else "dev"
    root = next((p for p in (path / split, *path.glob(f"*/{split}")) if p.is_dir()), path)
    if root == path and (path / other).is_dir():
        raise missing(path, f"folder {split}", DOWNLOAD)
    quadruplets = sorted({scene.parents[1] for scene in search(root, "[1-4]/scene")})
    if not quadruplets:
        raise missing(path, f"{split}/O1/01/1/scene", DOWNLOAD)
    read = read_each(((q.name, q) for q in quadruplets), lambda q: _quadruplet(q, split == "dev"))
    cases = [case for four in read for case in four]
    return Suite(
        name=f"intphys-{split}",
        cases=cases,
        prompt=PROMPT,
        metric="absolute_error",
        section="block" if "block" in cases[0].tags else None,
    )


def _quadruplet(folder: Path, labelled: bool) -> list[Case]:
    block = folder.parent.name
    name = f"{block}/{folder.name}" if block in _BLOCKS else folder.name
    tags = {"block": _BLOCKS[block]} if block in _BLOCKS else {}
    if visibility := re.search("visible|occluded", folder.name):
        tags["visibility"] = visibility[0]
    videos = [folder / number for number in "1234"]
    answers = [_label(video / "status.json") if labelled else None for video in videos]
    if labelled and answers.count("yes") != 2:
        raise InputError(f"{folder} should hold two possible and two impossible videos.")
    return [
        Case(
            id=f"{name}/{video.name}",
            kind="yes_no",
            question=QUESTION,
            answer=answer,
            media=(_clip(video / "scene"),),
            tags=tags,
            group=name,
        )
        for video, answer in zip(videos, answers, strict=True)
    ]


def _clip(scene: Path) -> Media:
    pilot = scene / "video.gif"
    return Media(pilot) if pilot.is_file() else Media(scene, fps=FPS)


def _label(file: Path) -> str:
    if not file.is_file():
        raise missing(file.parent, file.name, DOWNLOAD)
    match read_json(file):
        case {"header": {"is_possible": bool(possible)}} | {"possible": bool(possible)}:
            return "yes" if possible else "no"
    raise InputError(f"{file} has no true or false header.is_possible.")


def _verdicts(rows: Rows) -> Floats:
    """On one row of each whole quadruplet: 0 if it is ranked rightly, 0.5 if tied, else 1."""
    plausibility, expected, ids = (
        yes_probabilities(rows),
        list(rows["expected"]),
        list(rows["case_id"]),
    )
    quadruplets = defaultdict(list)
    for row, key in enumerate(zip(rows["group"], rows["repeat"], strict=True)):
        if expected[row] in ("yes", "no"):
            quadruplets[key].append(row)
    verdicts = np.full(len(rows), np.nan)
    for four in (members for members in quadruplets.values() if len(members) == 4):
        margin = sum(plausibility[row] * (1 if expected[row] == "yes" else -1) for row in four)
        tied = math.isclose(margin, 0, abs_tol=1e-12)
        verdicts[min(four, key=ids.__getitem__)] = 0.5 if tied else 0 if margin > 0 else 1
    return verdicts


def _ties(rows: Rows) -> Floats:
    verdicts = _verdicts(rows)
    return np.where(np.isnan(verdicts), np.nan, verdicts == 0.5)


def _absolute_error(rows: Rows) -> Weighted:
    possible = np.array([{"yes": 1.0, "no": 0.0}.get(gold, np.nan) for gold in rows["expected"]])
    plausibility = yes_probabilities(rows)
    misranked = np.where(possible == 1, -1.0, 2.0)
    area = roc_auc(possible, np.where(np.isnan(plausibility), misranked, plausibility))
    return lambda weights: 1 - area(weights)


def _inverted(found: Estimate) -> str | None:
    if found.low is None or found.low <= 0.5:
        return None
    return "its error is clearly above chance. Check that a higher score means more plausible."


def _write_submission(rows: Rows, folder: Path) -> Path:
    chosen = rows.sort_values("case_id")
    plausibility = np.nan_to_num(yes_probabilities(chosen), nan=0.5)
    pairs = zip(chosen["case_id"], plausibility.tolist(), strict=True)
    file = folder / "submission.zip"
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("answer.txt", "".join(f"{name} {value!r}\n" for name, value in pairs))
    return file


BENCHMARK = Benchmark(
    title="IntPhys 2019: possible and impossible videos",
    load=load,
    download=DOWNLOAD,
    takes_scores=True,
    metrics=(
        Metric(
            name="absolute_error",
            description="1 - ROC AUC of plausibility. A video with no answer is misranked.",
            higher_is_better=False,
            weighted=_absolute_error,
            warning=_inverted,
            chance=lambda rows: 0.5,
            constant=lambda rows: 0.5,
        ),
        Metric(
            name="relative_error",
            description="Share of quadruplets whose impossible pair is the more plausible. "
            "A tie counts half, and one with an unanswered video counts fully.",
            higher_is_better=False,
            values=_verdicts,
            chance=lambda rows: 0.5,
            constant=lambda rows: 0.5,
        ),
        Metric(
            name="ties",
            description="Share of quadruplets that tie, which the official scorer counts as right.",
            higher_is_better=False,
            values=_ties,
        ),
    ),
    published=(
        *catalogue.by_section("absolute_error", _BLOCKS.values(), _PUBLISHED),
        Published("The authors' baseline, visible", "absolute_error", 0.33, "permanence"),
        Published("The authors' baseline, occluded", "absolute_error", 0.50, "permanence"),
    ),
    submission=_write_submission,
    facts=catalogue.facts(
        groups=["concept recognition"],
        concepts=["occlusion"],
        variables=["global", "immediate", "temporal"],
        reasoning=["descriptive"],
        scene="3D realistic",
        licence="not verified for the data; GPL-3.0 for the generator",
        verified="on files built from the authors' schema",
        evidence="Also read: two real quadruplets of the 2017 pilot. No file of the 2019 release "
        "was read, and no submission was uploaded.",
    ),
)
