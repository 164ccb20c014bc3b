"""ComPhy: questions that turn on mass and charge, which four reference videos reveal."""

from pathlib import Path
from typing import Literal

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.release import Videos, locate
from mfmeval.benchmarks.scene_questions import read_scenes, write_submission
from mfmeval.benchmarks.video_qa import PER_OPTION
from mfmeval.core.case import Media
from mfmeval.core.errors import InputError
from mfmeval.core.suite import Benchmark, Suite

DOWNLOAD = "https://comphyreasoning.github.io (questions, target videos and reference videos)"
REFERENCES = 4

_TYPES: tuple[catalogue.Reasoning, ...] = ("descriptive", "predictive", "counterfactual")
_PUBLISHED = {"Humans": (0.90, 0.75, 0.52), "CPL": (0.80, 0.56, 0.29)}


def load(
    path: Path,
    split: Literal["train", "validation", "test"] = "validation",
    videos: Path | None = None,
) -> Suite:
    names = ["val.json", "validation.json"] if split == "validation" else [f"{split}.json"]
    file = locate(path, *names, download=DOWNLOAD)
    found = Videos(videos or (path.parent if path.is_file() else path))
    cases, doubts = read_scenes(file, lambda name: _clips(found, name))
    return Suite(name=f"comphy-{file.stem}", cases=cases, section="reasoning", doubts=tuple(doubts))


def _clips(found: Videos, name: str | None) -> tuple[Media, ...]:
    if name is None:
        raise InputError("it has no 'video_filename'.")
    stem = name.partition(".")[0]
    number = stem.removeprefix("sim_")
    references = [
        Media(
            found.find(f"{stem}_{k}.mp4", f"{stem}/{k}", f"{number}_{k}", f"{number}/{k}"),
            label=f"Reference video {k + 1}, with the same objects",
        )
        for k in range(REFERENCES)
    ]
    target = Media(found.find(name, number), label="Target video, which the question is about")
    return (*references, target)


BENCHMARK = Benchmark(
    title="ComPhy: questions about hidden mass and charge",
    load=load,
    download=DOWNLOAD,
    metrics=(PER_OPTION,),
    published=catalogue.by_section("score", _TYPES, _PUBLISHED),
    submission=write_submission,
    facts=catalogue.facts(
        groups=["concept recognition", "language"],
        concepts=["collision", "attraction"],
        variables=["global", "immediate", "temporal", "relational"],
        reasoning=_TYPES,
        scene="3D simplistic",
        licence=catalogue.NO_LICENCE,
        verified="on files built from the authors' schema",
        evidence="Also read: the project page's factual questions, and 200 scenes of the authors' "
        "own submission. The file names inside the archives are not verified.",
    ),
)
