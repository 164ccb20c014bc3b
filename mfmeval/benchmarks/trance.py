"""TRANCE: which steps turn the scene in one picture into the scene in another."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.release import field, locate
from mfmeval.benchmarks.transformation import VALUES
from mfmeval.core.case import Case, Media
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.suite import Benchmark, Suite
from mfmeval.files.json import parse_json, read_json
from mfmeval.files.sheets import MAX_ROW_CHARS, TOO_LONG

DOWNLOAD = "https://hongxin2019.github.io/TVR/dataset (data.jsonl and the folder image)"

_SPLITS = {"train": (0, 500_000), "val": (500_000, 510_000), "test": (510_000, 530_000)}
"""Of the file's lines, as the authors' preprocessing cuts it."""
_VIEWS = {"Center": "the same place", "Left": "further left", "Right": "further right"}


def load(
    path: Path,
    setting: Literal["event", "basic", "view"] = "event",
    split: Literal["test", "val", "train", "all"] = "test",
) -> Suite:
    file = locate(path, "data.jsonl", download=DOWNLOAD)
    if file.suffix == ".h5":
        raise InputError(f"{file} has small copies of the pictures. Name data.jsonl, its source.")
    images = folder if (folder := file.parent / "image").is_dir() else file.parent
    read = read_each(_records(file, split), lambda record: list(_cases(record, setting, images)))
    if not (cases := [case for own in read for case in own]):
        raise InputError(
            f"{file} has no {setting} sample in the {split} split. For a part of the release, "
            "use split=all."
        )
    section = "view" if setting == "view" else "steps"
    return Suite(name=f"trance-{setting}-{split}", cases=cases, section=section)


def _records(file: Path, split: str) -> Iterator[tuple[str, Any]]:
    """The whole file is over a gigabyte, so only the split's lines are kept."""
    if file.suffix == ".json":
        document = read_json(file)
        yield from (
            (str(file), x) for x in (document if isinstance(document, list) else [document])
        )
        return
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        filled = ((f"{file}:{n}", line) for n, line in enumerate(lines, 1) if line.strip())
        for where, line in islice(filled, *_SPLITS.get(split, (None,))):
            if len(line) > MAX_ROW_CHARS:
                raise InputError(f"{where}: {TOO_LONG}")
            yield where, parse_json(line, where)


def _cases(record: Any, setting: str, images: Path) -> Iterator[Case]:
    name, steps = str(field(record, "idx", int)), field(record, "transformations", list)
    if len(states := field(record, "states", list)) < 2:
        raise InputError("'states' should have a first and a last state.")
    if setting == "basic" and len(steps) > 1:
        return
    first, last = states[0], states[-1]
    objects = field(first, "objects", list)

    def picture(state: Any, view: str) -> Path:
        return (
            images / PurePosixPath(field(field(state, "images", dict), f"Camera_{view}", str)).name
        )

    for view in _VIEWS if setting == "view" else ["Center"]:
        lines = [
            f"The second picture is taken from {_VIEWS[view]}. The objects in the first one:",
            *map(_described, range(len(objects)), objects),
            f"Which {'single step turns' if setting == 'basic' else 'steps turn'} the first scene "
            "into the second?",
        ]
        yield Case(
            id=f"{name}/{view.lower()}" if setting == "view" else name,
            kind="transformation",
            question="\n".join(lines),
            answer=steps,
            media=(
                Media(picture(first, "Center"), label="Before:"),
                Media(picture(last, view), label="After:"),
            ),
            tags={"steps": str(len(steps)), "view": view.lower()},
            group=name,
            context={"objects": objects, "one_step": setting == "basic"},
            reference={"objects": field(last, "objects", list)},
        )


def _described(index: int, thing: Any) -> str:
    words = " ".join(field(thing, name, str) for name in VALUES)
    return f"{index}: {words}, at x, y = {', '.join(map(str, field(thing, 'position', list)))}"


BENCHMARK = Benchmark(
    title="TRANCE: the steps between two pictures",
    load=load,
    download=DOWNLOAD,
    # The survey mentions it, but leaves it out of its tables.
    facts={
        catalogue.GROUPS: ["concept recognition"],
        catalogue.REASONING: ["descriptive"],
        "scene": "3D simplistic",
        "licence": "CC BY-NC 4.0 for the data; MIT for the code",
        "verified": "on files built from the authors' schema",
        "evidence": "Also read: the one sample in the authors' repository, but not the release.",
    },
)
