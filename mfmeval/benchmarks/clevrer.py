"""CLEVRER: questions about collisions, their causes, what comes next and what would have been."""

from pathlib import Path
from typing import Literal

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.release import Videos, locate
from mfmeval.benchmarks.scene_questions import read_scenes, write_submission
from mfmeval.benchmarks.video_qa import PER_OPTION
from mfmeval.core.case import Media
from mfmeval.core.suite import Benchmark, Suite

DOWNLOAD = "http://clevrer.csail.mit.edu (the questions and videos of a split)"

_TYPES: tuple[catalogue.Reasoning, ...] = (
    "descriptive",
    "explanatory",
    "predictive",
    "counterfactual",
)
_PUBLISHED = {"NS-DR": (0.88, 0.79, 0.68, 0.42), "Aloe": (0.94, 0.96, 0.87, 0.75)}


def load(
    path: Path,
    split: Literal["train", "validation", "test"] = "validation",
    videos: Path | None = None,
) -> Suite:
    file = locate(path, f"{split}.json", download=DOWNLOAD)
    found = Videos(videos or (path.parent if path.is_file() else path))

    def clips(name: str | None) -> tuple[Media, ...]:
        # Some redistributed subsets renumber their scenes, so a video is never guessed.
        return (Media(found.find(name or "a video that the question file does not name")),)

    cases, doubts = read_scenes(file, clips)
    return Suite(
        name=f"clevrer-{file.stem}", cases=cases, section="reasoning", doubts=tuple(doubts)
    )


BENCHMARK = Benchmark(
    title="CLEVRER: questions about colliding objects",
    load=load,
    download=DOWNLOAD,
    metrics=(PER_OPTION,),
    published=catalogue.by_section("score", _TYPES, _PUBLISHED),
    submission=write_submission,
    facts=catalogue.facts(
        groups=["language"],
        concepts=["collision"],
        variables=["global", "immediate", "temporal"],
        reasoning=_TYPES,
        scene="3D simplistic",
        licence=catalogue.NO_LICENCE,
        verified="on files built from the authors' schema",
        evidence="Also read: 564 real explanatory questions, as a third party redistributes them. "
        "No released question file or video was read, and no submission was uploaded.",
    ),
)
