"""The MFE-ETP benchmark, as its authors released it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from mfmeval.core.case import Case, Media, letters
from mfmeval.core.errors import InputError, Problems, read_each
from mfmeval.core.suite import Benchmark, Suite
from mfmeval.files.json import read_json
from mfmeval.household.aspects import METRICS, OVERALL, PUBLISHED

FOLDERS = {
    "object_type": "type",
    "property": "property",
    "object_property": "property",
    "spatial_perception": "spatial",
    "time_perception": "temporal",
    "temporal_perception": "temporal",
    "relevant_object": "relevant",
    "task_related_object": "relevant",
    "operation": "operation",
    "affordance": "operation",
    "sequence": "sequence",
    "closed-loop_planning": "sequence",
    "goal": "goal",
    "task_completion_condition": "goal",
    "task_planning": "planning",
    "open-loop_planning": "planning",
}
"""Each aspect's folder in the release and in the later layout."""
DOWNLOAD = "https://github.com/TJURLLAB-EAI/MFE-ETP"

_OPERATIONS = (
    *("navigate_to", "grasp", "place_onTop", "place_inside", "open", "close"),
    *("slice", "wipe", "wait", "place_under", "toggle"),
)
_RUBRICS = {"type": "mfe-etp-type", "operation": "mfe-etp-operation"}
_TYPOS = {"grabble": "grabbable"}
# What reading the release showed, and no rule can find: the gold answer that makes each doubtful.
_KNOWN_DOUBTS = {
    ("property/5", "grabbable, cleaningTool"): "it calls a refrigerator a portable cleaning tool.",
    (
        "relevant/0",
        "1. Busket",
    ): "its answer is misspelt, so only a judge can accept the right one.",
}

_TAIL = re.compile(r"The options are|Choice List|Answer with |Your? answer is", re.IGNORECASE)
_OPTION = re.compile(r"""(?:^|(?<=[\s":]))[A-D]\.(?:[A-D]\.)? ?""")
_ORDER = re.compile(r"\d{1,3}(?: ?, ?\d{1,3})+")
_FRAME_NUMBER = re.compile(r"[_\d]{0,8}\.\w{1,5}$")


def load(path: Path) -> Suite:
    """`path` is the repository, its `data` folder, or one aspect's folder."""
    files = _data_files(path)
    cases: list[Case] = []
    problems = Problems()
    doubts = [f"there is no {a} folder." for a in dict.fromkeys(FOLDERS.values()) if a not in files]
    for aspect, file in files.items():
        match read_json(file):
            case {"metadata": dict(metadata), "data": list(records)}:
                pass
            case _:
                raise InputError(f'{file}: this should be an object with "metadata" and "data".')
        if str(declared := metadata.get("num_sample", len(records))) != str(len(records)):
            doubts.append(f"{file} declares {declared!s:.20} cases, and holds {len(records)}.")
        with problems.gather():
            for item, case in _read_records(records, metadata, aspect, file):
                cases.append(case)
                doubts += [f"case {item.id}: {doubt}" for doubt in item.doubts]
    problems.check()
    return Suite(
        name="mfe-etp",
        cases=cases,
        prompt="mfe-etp",
        metric=OVERALL if len(files.keys() - {"planning"}) == 8 else "score",
        section="aspect",
        doubts=tuple(doubts),
    )


def _data_files(path: Path) -> dict[str, Path]:
    """By aspect. Where both layouts are present, the release's folder is taken."""
    path = path.parent if path.name == "data.json" else path
    if path.name in FOLDERS:
        roots, folders = [path.parent], [path.name]
    else:
        roots, folders = [path / "data", path, *sorted(path.glob("*/data"))], list(FOLDERS)
    for root in roots:
        found: dict[str, Path] = {}
        for folder in folders:
            for file in (root / folder / "data.json", root / folder / "core" / "data.json"):
                if file.is_file():
                    found.setdefault(FOLDERS[folder], file)
        if found:
            return found
    raise InputError(f"{path}: there is no data/ASPECT/data.json in it. Get it from {DOWNLOAD}")


@dataclass
class _Item:
    """One record, with its fields checked."""

    id: str
    aspect: str
    images: list[Path]
    text: str
    gold: str = ""
    instruction: str = ""
    listed: Sequence[str] = ()
    doubts: list[str] = field(default_factory=list)

    def case(self) -> Case:
        shared: dict[str, Any] = {
            "id": self.id,
            "media": tuple(map(Media, self.images)),
            "tags": {"aspect": self.aspect},
            # Frames of one task's recording are named after it.
            "group": _FRAME_NUMBER.sub("", self.images[0].name).lower() or self.images[0].name,
        }
        if self.aspect == "planning":
            return Case(kind="plan", question=self.text, **shared)
        kind, answer, choices = self._answer()
        picks = answer if isinstance(answer, list) else [answer]
        if kind.endswith("choice") and (
            len(choices) < 2 or set(picks) - set(letters(len(choices)))
        ):
            self.doubts.append("its answer is not among its options, so it is an open question.")
            kind, answer, choices = "open", self.gold, ()
        self.doubts += self._doubts_about(kind)
        offered = "', '".join(self.listed)
        cue = f"Choice list:['{offered}']. Your answer is:" if self.listed else ""
        # Other prompts state the options and the answer's form themselves.
        question = self.text if kind == "open" else _TAIL.split(self.text)[0]
        return Case(
            kind=kind,
            question=question.strip() or self.text,
            answer=answer,
            choices=choices,
            context={"authors_prompt": self.instruction + self.text + cue},
            reference={"response": self.gold},
            rubric=_RUBRICS.get(self.aspect, "mfe-etp"),
            **shared,
        )

    def note_repeat(self, first: "_Item") -> None:
        """Note a repeat that the suite's own check would miss, since its instruction differs."""
        if first.instruction != self.instruction:
            differs = ", but has another answer" if first.gold != self.gold else ""
            self.doubts.append(f"it asks the same as case {first.id}{differs}.")

    def _answer(self) -> tuple[str, Any, tuple[str, ...]]:
        """The format, which no field gives, with the gold answer and the options."""
        gold = self.gold.strip().rstrip(".").strip()
        parts = [part.strip() for part in gold.split(",")]
        if self.aspect == "sequence":
            return "multi_choice", parts, self._lettered(parts)
        if self.aspect == "property":
            self.doubts += [f"{p!r} is read as {_TYPOS[p]!r}." for p in parts if p in _TYPOS]
            named = [_TYPOS.get(part, part) for part in parts if part.lower() != "none"]
            return "multi_choice", [_letter(p, self.listed) for p in named], tuple(self.listed)
        if choices := _OPERATIONS if self.aspect == "operation" else tuple(self.listed):
            return "single_choice", _letter(gold, choices), choices
        if gold.lower() in ("yes", "no"):
            return "yes_no", gold.lower(), ()
        if self.aspect in ("spatial", "temporal") and _ORDER.fullmatch(gold):
            return "sorting", list(map(int, parts)), ()
        if self.aspect == "spatial" and re.fullmatch("[0-9]{1,3}", gold):
            return "number", int(gold), ()
        if only := re.fullmatch(r"[0-9]\. ?(\D+)", gold):
            return "open", [gold, only[1]], ()
        return "open", gold, ()

    def _lettered(self, gold: list[str]) -> tuple[str, ...]:
        """The list's options, or else those spelt out in the question."""
        spelt = _OPTION.split(self.text.rpartition("Answer with")[0] or self.text)[1:]
        spelt = [option.strip(' \n",') for option in spelt]
        listed = [_OPTION.sub("", option, count=1).strip() for option in self.listed]
        if listed and list(map(_letters_only, listed)) != list(map(_letters_only, spelt)):
            self.doubts.append("its question and its list give different options.")
        if gold != sorted(gold):
            self.doubts.append("its letters read as an order, but are scored as a set.")
        return tuple(listed or spelt)

    def _doubts_about(self, kind: str) -> Iterator[str]:
        if kind == "sorting" and len(set(self.images)) < len(self.images):
            yield "it asks for the order of pictures that are one and the same."
        if kind == "sorting" and self.gold.count(",") + 1 != len(self.images):
            yield f"its answer does not order its {len(self.images)} pictures."
        if kind == "open" and "1.Apple" in self.text and not self.gold[:1].isdigit():
            yield "it asks for a numbered list, but its answer is a bare name."
        if self.aspect == "property" and "name only" in self.text:
            yield "it asks for a name, but its answer is a list of properties."
        if re.search(r"answer is: *\w", self.text):
            yield "its question has a word after the cue for the answer."
        goal = re.search(r"reach (?:to )?the ([\w ]{1,40})\.", self.text)
        if goal and "robot and table" in self.text and "table" not in goal[1]:
            yield f"it is about reaching the {goal[1]}, but asks for the distance to a table."
        if doubt := _KNOWN_DOUBTS.get((self.id, self.gold)):
            yield doubt


def _read_records(
    records: list[Any], metadata: Mapping[str, Any], aspect: str, file: Path
) -> list[tuple[_Item, Case]]:
    asked: dict[object, _Item] = {}

    def read(record: Any) -> tuple[_Item, Case]:
        item = _read_record(record, metadata, aspect, file.parent / "images")
        case = item.case()
        item.note_repeat(asked.setdefault((item.text, *item.images, *item.listed), item))
        return item, case

    return read_each(((f"{file}: record {n}", one) for n, one in enumerate(records, 1)), read)


def _read_record(record: Any, metadata: Mapping[str, Any], aspect: str, images: Path) -> _Item:
    match record:
        case {"sample_id": int() | float() | str() as number, "task_instance": dict(instance)}:
            name = case_id(aspect, number)
        case _:
            raise InputError('it should have a "sample_id" and a "task_instance".')
    paths = _texts(instance, "images_path")
    if not paths or any(
        PureWindowsPath(p).anchor or ".." in PureWindowsPath(p).parts for p in paths
    ):
        raise InputError(f'case {name}: "images_path" should name files in {images}.')
    files = [images / path for path in paths]
    match instance, record.get("response"), _number_text(record.get("task_instruction_id")):
        case {"task_name": str(task), "task_description": str(goal)}, _, _ if aspect == "planning":
            return _Item(name, aspect, files, f"Task: {task}\nGoal: {goal}")
        case {"context": str(text)}, str() | int() as gold, index if aspect != "planning":
            instructions = {str(n): t for n, t in enumerate(_texts(metadata, "task_instruction"))}
            if index not in instructions:
                raise InputError(f"case {name}: there is no task_instruction_id {index:.20}.")
            listed = _texts(instance, "choice_list")
            return _Item(name, aspect, files, text, str(gold), instructions[index], listed)
    needed = "task_name and task_description" if aspect == "planning" else "context and response"
    raise InputError(f"case {name} needs the texts {needed}.")


def case_id(aspect: str, sample_id: object) -> str:
    return f"{aspect}/{_number_text(sample_id)}"


def _number_text(number: object) -> str:
    """One form for 12, "12" and 12.0."""
    return str(number).strip().removesuffix(".0")


def _texts(fields: Mapping[str, Any], key: str) -> list[str]:
    given = fields.get(key) or []
    if not isinstance(given, list) or not all(isinstance(each, str) for each in given):
        raise InputError(f'"{key}" should be a list of texts.')
    return given


def _letters_only(text: str) -> str:
    return re.sub(r"\W", "", text).lower()


def _letter(gold: str, choices: Sequence[str]) -> str | None:
    named = zip(letters(len(choices)), choices, strict=True)
    return next(
        (name for name, choice in named if _letters_only(choice) == _letters_only(gold)), None
    )


BENCHMARK = Benchmark(
    title="MFE-ETP", load=load, download=DOWNLOAD, metrics=METRICS, published=PUBLISHED
)
