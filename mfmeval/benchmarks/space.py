"""SPACE: whether each object in a clip is moved, ends up contained, or stays in place."""

import re
from pathlib import Path
from typing import Any, Literal

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.release import Videos, entries, locate
from mfmeval.core.case import Case, Media
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.suite import Benchmark, Suite
from mfmeval.files.json import read_json

DOWNLOAD = "https://github.com/jiafei1224/SPACE (the three Google Drive folders in its README)"

# The authors' statistics give label 1 to 9% of stacked spheres and to no inverted cone, so in
# the stability task it means "stays".
_QUESTIONS = {
    "contact": "Does the {} move at any time, whatever it is that moves it?",
    "containment": "Does the {} end up inside the container?",
    "stability": "Does the {} stay stable where it is stacked, rather than fall?",
}
_CONCEPTS = {"contact": "collision", "containment": "containment", "stability": "falling"}
_SHAPES = {
    "Sphere": "sphere",
    "Cone": "cone",
    "Cube": "cube",
    "Cylinder": "cylinder",
    "Torus": "torus",
    "InvertedCone": "upside-down cone",
    "SideCylinder": "cylinder that starts on its side",
}


def load(
    path: Path,
    split: Literal["train", "val", "test"] = "test",
    task: Literal["contact", "containment", "stability"] | None = None,
) -> Suite:
    root, chosen = (path.parent, path.name) if path.name in _QUESTIONS else (path, task)
    hint = DOWNLOAD if chosen else f"{DOWNLOAD}, or choose one task with task=."
    cases = []
    for name in [chosen] if chosen else _QUESTIONS:
        cases += _task(locate(root, f"{name}/{split}.json", download=hint), name)
    return Suite(name=f"space-{chosen or 'all'}-{split}", cases=cases, section="task")


def _task(file: Path, task: str) -> list[Case]:
    scenes = read_json(file)
    if not isinstance(scenes, dict):
        raise InputError(f"{file}: this should be a JSON object from video number to objects.")
    found = Videos(file.parent)
    objects = [
        (where, (scene, index, entry))
        for scene, listed in scenes.items()
        for index, (where, entry) in enumerate(entries(listed, f"{file}: {scene}"))
    ]

    def make_case(item: tuple[str, int, Any]) -> Case:
        scene, index, entry = item
        name, happened = _object(entry)
        return Case(
            id=f"{task}/{scene}/{index}",
            kind="yes_no",
            question=_QUESTIONS[task].format(name),
            answer="yes" if happened else "no",
            media=(Media(found.find(f"video/{scene}.avi")),),
            tags={"task": task, "concept": _CONCEPTS[task]},
            group=f"{task}/{scene}",
        )

    return read_each(objects, make_case)


def _object(entry: Any) -> tuple[str, bool]:
    match entry:
        case [str(name), str(color), [0 | 1 | "0" | "1" as label], *_] if color.isalpha():
            if shape := _SHAPES.get(re.sub("[^A-Za-z]", "", name)):
                return f"{color.lower()} {shape}", int(label) == 1
    raise InputError(f'{entry!r:.80} should be like ["Cube", "Blue", [1]].')


BENCHMARK = Benchmark(
    title="SPACE: contact, containment and stability",
    load=load,
    download=DOWNLOAD,
    facts=catalogue.facts(
        groups=["concept recognition"],
        concepts=["collision", "falling", "containment", "occlusion"],
        variables=["global", "immediate", "temporal"],
        reasoning=["descriptive"],
        scene="3D simplistic",
        licence=catalogue.NO_LICENCE,
        verified="on files built from the authors' schema",
        evidence="That schema is inferred from the authors' statistics script and data loader: no "
        "label file was seen. Frame prediction is not offered.",
    ),
)
