"""The `transformation` kind: steps are applied to TRANCE's objects, and the end states compared.

A case has the objects at the start in `context.objects`, and at the end in `reference.objects`.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from mfmeval.core.case import Answer, Case
from mfmeval.core.checker import Checker, Score
from mfmeval.core.errors import InputError
from mfmeval.core.metric import Floats, Metric, Rows
from mfmeval.core.strategy import Attempt, Question
from mfmeval.scoring.extract import json_values
from mfmeval.scoring.extract_json import unclosed_spans
from mfmeval.text.json import to_json

VALUES = {
    "size": ("small", "medium", "large"),
    "color": ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"),
    "material": ("rubber", "metal", "glass"),
    "shape": ("cube", "sphere", "cylinder"),
}
STEP, VISIBLE, PLANE, GAP = 10, 20, 40, 1
RADII = {"small": 2, "medium": 4, "large": 6}

_FARTHEST = 1e9
"""Far off the plane, but a distance to it can still be worked out."""
_ALONG, _ACROSS = {"behind": 1, "front": -1}, {"right": 1, "left": -1}
_DIRECTIONS = {
    **{name: (x, 0) for name, x in _ALONG.items()},
    **{name: (0, y) for name, y in _ACROSS.items()},
    **{f"{a}-{b}": (x, y) for a, x in _ALONG.items() for b, y in _ACROSS.items()},
}
_KEYS = (("object", "obj_idx"), ("attribute", "attr"), ("value", "val"))
_NUMBERED = re.compile(r"([a-z-]{0,20}?)[,-]{0,2}(?<!^-)([0-9]{1,3})(?:\.0)?")
_FINAL = re.compile(r'(?<!")\b(?:final(?: answer)?|answer)[* ]{0,4}:', re.IGNORECASE)
_STEP_TWO = re.compile(r"\bstep 2[* ]{0,4}:", re.IGNORECASE)
_SPELLINGS = {"colour": "color", "grey": "gray"}
_INSTRUCTION = f"""\
A step changes one attribute of one object to one of these values:
{"; ".join(f"{name}: {', '.join(values)}" for name, values in VALUES.items())}; position: a \
direction ({", ".join(_DIRECTIONS)}) and a distance of 1 or 2.
Each unit of distance adds {STEP} to x for behind and to y for right, takes as much off for front \
and left, and changes both on a diagonal. The directions are those of the first picture. Only the \
objects with x and y from -{VISIBLE} to {VISIBLE} are shown, and any way of leaving that area will \
do. After each step, x and y must be from -{PLANE} to {PLANE}, and two objects must be at least \
{GAP} apart. Their radii are {", ".join(f"{r} if {size}" for size, r in RADII.items())}.
Answer with the steps in order, as a JSON list of this form: \
[{{"object": NUMBER, "attribute": "color", "value": COLOR}}, \
{{"object": NUMBER, "attribute": "position", "value": [DIRECTION, DISTANCE]}}]"""

Objects = Sequence[Mapping[str, Any]]


def _word(value: Any) -> Any:
    """A number, a word, or for a move a direction and a distance."""
    if isinstance(value, list | dict):
        parts = value.values() if isinstance(value, dict) else value
        words = [_word(part) for part in parts if not isinstance(part, list | dict)]
        return sorted(words, key=lambda word: isinstance(word, int))
    text = re.sub("[ _]", "-", str(value).strip().lower())
    if not (numbered := _NUMBERED.fullmatch(text)):
        return _SPELLINGS.get(text, text)
    word, number = numbered[1], int(numbered[2])
    return number if word in ("", "object") else [word, number]


def _steps(value: Any) -> list[list[Any]] | None:
    """Each step as its object, attribute and value. None unless the value is a list of steps."""
    if isinstance(value, dict):
        lists = [own for own in value.values() if isinstance(own, list) and _steps(own)]
        value = lists[-1] if lists else [value]
    steps = []
    for step in value if isinstance(value, list) else ():
        if isinstance(step, dict):
            step = [step[key] for either in _KEYS for key in either if key in step]
        if not isinstance(step, list) or len(step) != len(_KEYS):
            return None
        steps.append(list(map(_word, step)))
    return steps or None


def _reach(thing: Mapping[str, Any]) -> float:
    return float(max(map(abs, thing["position"])))


def _apply(objects: Objects, steps: Sequence[Sequence[Any]]) -> tuple[Objects, list[str]]:
    """The objects afterwards, and the rules that were broken on the way."""
    now, broken = [dict(thing) for thing in objects], []
    for number, (index, attribute, value) in enumerate(steps, 1):
        thing = now[index] if index in range(len(now)) else None
        match attribute, value:
            case "position", [str(direction), 1 | 2 as far] if thing and direction in _DIRECTIONS:
                moved = zip(thing["position"], _DIRECTIONS[direction], strict=True)
                thing["position"] = [at + STEP * far * way for at, way in moved]
            case str(), str() if thing and value in VALUES.get(attribute, ()):
                thing[attribute] = value
            case _:
                broken.append(f"step {number} names no object, attribute or value that exists")
                continue
        if attribute == "position" and _reach(thing) > PLANE:
            broken.append(f"step {number} leaves the plane")
        if attribute in ("position", "size") and any(_overlap(thing, other) for other in now):
            broken.append(f"step {number} makes two objects overlap")
    return now, broken


def _overlap(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    least = RADII[first["size"]] + RADII[second["size"]] + GAP
    return first is not second and math.dist(first["position"], second["position"]) < least


def _distance(reached: Objects, wanted: Objects) -> int:
    """The number of attributes that differ. All places out of sight count as one."""
    count = 0
    for ours, theirs in zip(reached, wanted, strict=True):
        are_hidden = all(VISIBLE < _reach(thing) <= PLANE for thing in (ours, theirs))
        count += not are_hidden and list(ours["position"]) != list(theirs["position"])
        count += sum(ours[name] != theirs[name] for name in VALUES)
    return count


def _distances(rows: Rows) -> Floats:
    columns = zip(rows["metrics"], rows["context"], rows["reference"], strict=True)
    return np.array(
        [
            own["distance"] if "distance" in own else _distance(start["objects"], end["objects"])
            for own, start, end in columns
        ],
        float,
    )


def _are_objects(value: Any) -> bool:
    def is_one(thing: Any) -> bool:
        match thing:
            case {"position": [int() | float() as x, int() | float() as y]} if (
                abs(x) <= _FARTHEST and abs(y) <= _FARTHEST
            ):
                return all(thing.get(name) in values for name, values in VALUES.items())
        return False

    return isinstance(value, list) and all(map(is_one, value))


_NEEDS: dict[str, Any] = {
    "higher_is_better": False,
    "bounds": (0.0, None),
    "columns": ("context", "reference"),
}


class TransformationChecker(Checker):
    """The steps that turn one scene into another, which are carried out."""

    metrics = (
        Metric(
            name="loose_accuracy",
            description="The end state is right, even if objects overlap on the way (LAcc).",
            values=lambda rows: np.array([x.get("distance") == 0 for x in rows["metrics"]], float),
        ),
        Metric(
            name="distance",
            description="Attributes that differ from the end state (AD). No answer changes none.",
            values=_distances,
            **_NEEDS,
        ),
        Metric(
            name="relative_distance",
            description="The same, over the number of reference steps (AND).",
            values=lambda rows: _distances(rows) / list(map(len, rows["expected"])),
            **_NEEDS,
        ),
    )

    def judged(self, case: Case) -> bool:
        return False

    def instruction(self, question: Question) -> str:
        return _INSTRUCTION

    def read(self, text: str, question: Question, *, complete: bool = True) -> Answer:
        *drafts, last = _FINAL.split(text if complete else "")
        last = last if '"' in last else last.replace("'", '"')
        found = [(value, steps) for value in json_values(last) if (steps := _steps(value))]
        if not found or unclosed_spans(last):
            return None
        if all(len(steps) == 1 for _, steps in found) and (
            all(isinstance(value, dict) for value, _ in found) or _STEP_TWO.search(last)
        ):
            return [step for _, (step,) in found]
        # A lone object beside a list is a step that the explanation quotes.
        lists = [steps for value, steps in found if isinstance(value, list) or len(steps) > 1]
        return lists[0 if drafts else -1]

    def prepare(self, case: Case) -> Case:
        start, end = case.context.get("objects"), case.reference.get("objects")
        if not (_are_objects(start) and _are_objects(end) and len(start or ()) == len(end or ())):
            raise InputError(
                "context.objects and reference.objects should list the same objects, each with a "
                f"position and with TRANCE's values of {', '.join(VALUES)}."
            )
        if (steps := _steps(case.answer)) is None:
            raise InputError('its answer should list steps, such as [[2, "color", "cyan"]].')
        return replace(case, answer=steps)

    def check(self, case: Case, attempt: Attempt) -> Score:
        reached, broken = _apply(case.context["objects"], attempt.answer)
        if case.context.get("one_step") and len(attempt.answer) > 1:
            broken.append("it has more than one step")
        distance = _distance(reached, case.reference["objects"])
        right = not distance and not broken
        return Score(float(right), metrics={"distance": distance}, details={"broken": broken[:10]})

    def gold_reply(self, case: Case) -> str | None:
        return to_json(case.answer)

    def guess(self, case: Case, random: Random) -> str:
        name = random.choice(list(VALUES))
        index = random.randrange(len(case.context["objects"]))
        return to_json([[index, name, random.choice(VALUES[name])]])
