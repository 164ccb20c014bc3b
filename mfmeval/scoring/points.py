"""The checker of points on a picture."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePath
from random import Random
from typing import TYPE_CHECKING, Any

from mfmeval.core.case import Answer, Case
from mfmeval.core.checker import Checker, Score
from mfmeval.core.errors import CaseError, InputError, unknown
from mfmeval.core.strategy import Attempt, Question
from mfmeval.files.cells import parse_number
from mfmeval.scoring.extract import json_values
from mfmeval.scoring.extract_points import read_points
from mfmeval.scoring.targets import Boxes, Target, picture_size, target_of

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

_EXTENTS = {"0-1": 1, "0-100": 100, "0-1000": 1000, "pixels": None}
_AXES = ("xy", "yx")


@dataclass(frozen=True)
class _Convention:
    extent: int | None
    """The coordinate of the right and the bottom edge. None for pixels."""
    axes: str

    @classmethod
    def of(cls, context: Mapping[str, Any]) -> "_Convention":
        coordinates, axes = str(context.get("coordinates", "0-1")), str(context.get("axes", "xy"))
        if coordinates not in _EXTENTS:
            raise InputError(f"context.coordinates: {unknown('value', coordinates, _EXTENTS)}")
        if axes not in _AXES:
            raise InputError(f"context.axes: {unknown('value', axes, _AXES)}")
        return cls(_EXTENTS[coordinates], axes)

    def extents(self, case: Case) -> tuple[int, int]:
        return picture_size(case) if self.extent is None else (self.extent, self.extent)

    def reply(self, case: Case, across: float, down: float) -> str:
        """For the point at these shares of the width and the height."""
        width, height = self.extents(case)
        pair = {"x": across * width, "y": down * height}
        return f"[({', '.join(f'{pair[axis]:.6g}' for axis in self.axes)})]"


class Points(Checker):
    """Points on a picture, scored by the share of them that lie in a box or a mask."""

    version = "1"

    def instruction(self, question: Question) -> str:
        own = _Convention.of(question.context)
        first, second = own.axes[0], own.axes[1]
        units = "in pixels" if own.extent is None else f"each on a scale from 0 to {own.extent}"
        return (
            f"Answer with a list of points, as [({first}1, {second}1), ({first}2, {second}2)]. "
            f"Measure x from the picture's left edge and y from its top edge, {units}."
        )

    def read(self, text: str, question: Question, *, complete: bool = True) -> Answer:
        return read_points(text, _Convention.of(question.context).axes, complete=complete)

    def judged(self, case: Case) -> bool:
        return case.answer is None and "mask" not in case.reference

    def prepare(self, case: Case) -> Case:
        _Convention.of(case.context)
        if "size" in case.reference:
            case = replace(
                case, reference={**case.reference, "size": _size(case.reference["size"])}
            )
        if "mask" in case.reference:
            if not isinstance(mask := case.reference["mask"], str | PurePath) or not str(mask):
                raise InputError("reference.mask should be the path of a picture.")
            if case.answer is not None:
                raise InputError("it has both a box as its answer and reference.mask. Give one.")
            return replace(case, reference={**case.reference, "mask": str(mask)})
        if case.answer is None:
            return case
        boxes = _boxes(case.answer)
        if "size" in case.reference:
            try:
                Boxes(boxes, picture_size(case))
            except CaseError as error:
                raise InputError(str(error)) from None
        elif not case.media:
            raise InputError("a box needs its picture, or reference.size: [WIDTH, HEIGHT].")
        return replace(case, answer=boxes)

    def check(self, case: Case, attempt: Attempt) -> Score:
        if (target := target_of(case)) is None:
            return Score(None, decided=False)
        extents = _Convention.of(case.context).extents(case)
        hits = sum(_is_hit(point, extents, target) for point in attempt.answer)
        return Score(hits / len(attempt.answer))

    def gold_reply(self, case: Case) -> str | None:
        with suppress(CaseError):  # scoring reports it
            if target := target_of(case):
                (x, y), (width, height) = target.inner_pixel(), target.size
                shares = (x + 0.5) / width, (y + 0.5) / height
                return _Convention.of(case.context).reply(case, *shares)
        return None

    def guess(self, case: Case, random: Random) -> str:
        return _Convention.of(case.context).reply(case, random.random(), random.random())

    def chance(self, case: Case) -> float | None:
        target = target_of(case)
        return None if target is None else target.share()

    def answer_text(self, case: Case, answer: Answer) -> str | None:
        forms = {2: "x {:g}, y {:g}", 4: "the box from x {:g}, y {:g} to x {:g}, y {:g} in pixels"}
        return "; ".join(forms[len(one)].format(*one) for one in answer)

    def answer_picture(self, case: Case, answer: Answer, picture: "Picture") -> "Picture":
        from mfmeval.scoring.point_marks import marked  # it imports Pillow

        target = None
        with suppress(CaseError):  # its mask may be gone
            target = target_of(case)
        wide, tall = extents = _Convention.of(case.context).extents(case)
        points = (
            (point[0] / wide, point[1] / tall, _is_hit(point, extents, target) if target else None)
            for point in answer or ()
        )
        return marked(picture, target, points)

    def reference_text(self, case: Case) -> str | None:
        return f"Any point in these boxes of pixels, each as [x0, y0, x1, y1]: {case.answer}"


def _is_hit(point: Sequence[float], extents: tuple[int, int], target: Target) -> bool:
    (width, height), (across, down) = target.size, extents
    x, y = math.floor(point[0] * width / across), math.floor(point[1] * height / down)
    return 0 <= x < width and 0 <= y < height and target.holds(x, y)


def _numbers(given: object, count: int) -> list[float] | None:
    if isinstance(given, str):
        given = given.strip(" ()[]").split(",")
    with suppress(InputError):
        if isinstance(given, list | tuple) and len(given) == count:
            return [int(x) if x.is_integer() else x for x in map(parse_number, given)]
    return None


def _size(given: object) -> list[float]:
    if not (size := _numbers(given, 2)) or not all(isinstance(x, int) and x > 0 for x in size):
        raise InputError(
            f"reference.size is {given!r:.60}, and should be [WIDTH, HEIGHT] in pixels."
        )
    return size


def _boxes(given: Any) -> list[list[float]]:
    if isinstance(given, str) and len(found := json_values(given)) == 1:
        given = found[0]
    listed = given if isinstance(given, list | tuple) and not _numbers(given, 4) else [given]
    boxes = [box for one in listed if (box := _numbers(one, 4))]
    if not boxes or len(boxes) < len(listed) or any(b[0] > b[2] or b[1] > b[3] for b in boxes):
        raise InputError(
            f"the answer {given!r:.100} should be a box [x0, y0, x1, y1] from its top left to its "
            "bottom right corner, or a list of boxes."
        )
    if any(max(box) <= 1 and any(x % 1 for x in box) for box in boxes):
        raise InputError(
            f"the box {given!r:.100} seems to be on a scale of 0 to 1. Give it in pixels."
        )
    return boxes
