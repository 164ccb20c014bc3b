"""CRIPP-VQA: what happened, and what would if an object were removed, replaced or added."""

import re
from pathlib import Path
from typing import Any, Literal

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.release import Videos, entries, field, locate
from mfmeval.benchmarks.video_qa import PER_OPTION, counts, with_options, with_word
from mfmeval.core.case import Case, Media
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.suite import Benchmark, Published, Suite
from mfmeval.files.json import read_json

DOWNLOAD = (
    "https://maitreyapatel.com/CRIPP-VQA (the questions; videos are rendered from the "
    "annotations with the authors' dataset/image_generation.sh)"
)

_SPLITS = {"train": range(4000), "validation": range(4001, 4500), "test": range(4501, 5000)}
"""As in the authors' code, which leaves out three examples that their project page includes."""
_PARTS = {"descriptive": ("data",), "counterfactual": ("remove", "replace", "add")}
_EXAMPLE = re.compile(r"_(\d{1,9})(?:\.\w*)?$")
WORDS = {
    "color": ("purple", "teal", "olive"),
    "shape": ("cube", "sphere"),
    "material": ("aluminium", "cardboard"),
}


def load(
    path: Path,
    split: Literal["train", "validation", "test", "all"] = "test",
    videos: Path | None = None,
) -> Suite:
    if path.is_file():
        raise InputError(f"{path}: name the folder that holds both question files.")
    found = Videos(videos or path)
    cases: list[Case | None] = []
    for reasoning, parts in _PARTS.items():
        file = locate(path, f"{reasoning}_gt.json", f"{reasoning}_qa.json", download=DOWNLOAD)
        document = read_json(file)
        for part in parts:
            records = document.get(part) if isinstance(document, dict) else None
            cases += _part(entries(records, f"{file}: {part}"), part, _SPLITS.get(split), found)
    if not any(cases):
        raise InputError(f"{path}: no question is in the {split} split. Try split=all.")
    return Suite(name=f"cripp-vqa-{split}", cases=[c for c in cases if c], section="type")


def _part(
    records: list[tuple[str, Any]], part: str, wanted: range | None, found: Videos
) -> list[Case | None]:
    answers = [record.get("answer") for _, record in records if isinstance(record, dict)]
    vocabulary = WORDS | {"count": counts(answers)}
    reasoning, section = ("descriptive",) * 2 if part == "data" else ("counterfactual", part)

    def make_case(record: Any) -> Case | None:
        match = _EXAMPLE.search(field(record, "example_file", str))
        if match is None:
            raise InputError("'example_file' does not end in the example's number.")
        example = int(match[1])
        if wanted is not None and example not in wanted:
            return None
        case = Case(
            id=f"{section}/{example}/{field(record, 'question_id', int)}",
            kind="open",
            question=field(record, "question", str),
            media=(Media(found.find(f"example_{example}.mkv", f"example_{example}_new")),),
            tags={"reasoning": reasoning, "type": section},
            group=str(example),
        )
        return with_word(case, record, vocabulary) if part == "data" else with_options(case, record)

    return read_each(records, make_case)


BENCHMARK = Benchmark(
    title="CRIPP-VQA: counterfactuals about mass and friction",
    load=load,
    download=DOWNLOAD,
    metrics=(PER_OPTION,),
    published=(
        Published("Humans", "score", 0.90, "descriptive"),
        Published("Aloe*+BERT", "score", 0.71, "descriptive"),
        Published("Humans", "score", 0.78, "remove, replace and add"),
        Published("Aloe*+BERT", "score", 0.63, "remove, replace and add"),
    ),
    facts=catalogue.facts(
        groups=["world model", "language"],
        concepts=["collision"],
        variables=["global", "immediate", "temporal"],
        reasoning=["descriptive", "counterfactual"],
        scene="3D simplistic",
        licence="MIT",
        verified="on files built from the authors' schema",
        evidence="Also read: the project page's descriptive questions. No released file was seen. "
        "Planning questions are not read: they are pickles, and have no official scorer.",
    ),
)
