"""The pixels that a `points` case accepts: those in its boxes, or in its mask."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

from mfmeval.core.case import Case
from mfmeval.core.errors import CaseError, MediaError

if TYPE_CHECKING:
    import numpy as np
    import PIL.Image
    from numpy.typing import NDArray

T = TypeVar("T")

_ORIENTATION = 0x0112


class Target(Protocol):
    size: tuple[int, int]
    """The width and height of the picture that it is drawn on."""

    def holds(self, x: int, y: int) -> bool:
        """Whether it includes this pixel of the picture."""
        ...

    def share(self) -> float:
        """Of the picture's pixels."""
        ...

    def inner_pixel(self) -> tuple[int, int]: ...

    def area(self, size: tuple[int, int]) -> "PIL.Image.Image":
        """White on black, scaled to this size."""
        ...


class Boxes:
    """Each includes its edges."""

    def __init__(self, boxes: Sequence[Sequence[float]], size: tuple[int, int]) -> None:
        self.size = size
        self._spans = [
            (_pixels(x0, x1, size[0]), _pixels(y0, y1, size[1])) for x0, y0, x1, y1 in boxes
        ]
        for box, spans in zip(boxes, self._spans, strict=True):
            if not all(spans):
                raise CaseError(f"the box {box} holds no pixel of a {size[0]}x{size[1]} picture.")

    def holds(self, x: int, y: int) -> bool:
        return any(x in across and y in down for across, down in self._spans)

    def share(self) -> float:
        """Boxes may overlap, so the picture is cut along all their edges."""
        columns, rows = (
            sorted({edge for span in spans for edge in (span.start, span.stop)})
            for spans in zip(*self._spans, strict=True)
        )
        area = sum(
            (right - left) * (bottom - top)
            for left, right in pairwise(columns)
            for top, bottom in pairwise(rows)
            if self.holds(left, top)
        )
        return area / math.prod(self.size)

    def inner_pixel(self) -> tuple[int, int]:
        across, down = self._spans[0]
        return across[len(across) // 2], down[len(down) // 2]

    def area(self, size: tuple[int, int]) -> "PIL.Image.Image":
        import PIL.Image

        area, wide, tall = PIL.Image.new("L", size), size[0] / self.size[0], size[1] / self.size[1]
        for across, down in self._spans:
            near = math.floor(across.start * wide), math.floor(down.start * tall)
            area.paste(255, (*near, math.ceil(across.stop * wide), math.ceil(down.stop * tall)))
        return area


class Mask:
    def __init__(self, marked: "NDArray[np.bool_]") -> None:
        self._marked = marked
        self.size = marked.shape[1], marked.shape[0]

    def holds(self, x: int, y: int) -> bool:
        return bool(self._marked[y, x])

    def share(self) -> float:
        return float(self._marked.mean())

    def inner_pixel(self) -> tuple[int, int]:
        y = int(self._marked.sum(axis=1).argmax())
        [across] = self._marked[y].nonzero()
        return int(across[len(across) // 2]), y

    def area(self, size: tuple[int, int]) -> "PIL.Image.Image":
        import PIL.Image

        scaled = (
            PIL.Image.fromarray(self._marked).convert("L").resize(size, PIL.Image.Resampling.BOX)
        )
        return scaled.point(lambda level: level and 255)


def target_of(case: Case) -> Target | None:
    """None if the case has neither boxes nor a mask. Raises `CaseError` for a file's faults."""
    if "mask" in case.reference:
        return _from_picture(Path(case.reference["mask"]), _mask, "the mask")
    return None if case.answer is None else Boxes(case.answer, picture_size(case))


def picture_size(case: Case) -> tuple[int, int]:
    """`reference.size`, or else the size of the case's first picture, or else that of its mask."""
    if "size" in case.reference:
        width, height = case.reference["size"]
        return int(width), int(height)
    path = case.media[0].path if case.media else Path(case.reference["mask"])
    try:
        return _from_picture(path, _upright_size, "the picture")
    except CaseError as error:
        raise CaseError(
            f"{error} Without it, points need reference.size: [WIDTH, HEIGHT]."
        ) from None


def _pixels(first: float, last: float, length: int) -> range:
    return range(max(math.ceil(first), 0), min(math.floor(last) + 1, length))


def _from_picture(path: Path, read: "Callable[[PIL.Image.Image], T]", what: str) -> T:
    try:
        status = path.stat()
        return cast(T, _read(path, read, (status.st_mtime_ns, status.st_ctime_ns, status.st_size)))
    except OSError as error:
        raise CaseError(f"{what} {path} cannot be read: {error.strerror or error}.") from None
    except MediaError as error:
        raise CaseError(f"{what} {path}: {error}") from None


@lru_cache(maxsize=16)
def _read(path: Path, read: "Callable[[PIL.Image.Image], object]", stamp: object) -> object:
    """`stamp` changes when the file does."""
    import PIL.Image

    from mfmeval.media.pictures import is_still

    if path.is_dir() or not is_still(path):
        raise MediaError("it is not a still picture.")
    with PIL.Image.open(path) as picture:
        return read(picture)


def _upright_size(picture: "PIL.Image.Image") -> tuple[int, int]:
    width, height = picture.size
    is_turned = picture.getexif().get(_ORIENTATION) in range(5, 9)
    return (height, width) if is_turned else (width, height)


def _mask(picture: "PIL.Image.Image") -> Mask:
    """Half of the brightest value parts 0 from 1 as well as from 255, and ignores JPEG's noise."""
    import numpy as np
    from PIL import ImageOps

    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith(("I", "F")):
        levels = np.asarray(picture)
    else:
        colours = np.asarray(picture.convert("RGBA"))
        levels = colours[..., :3].max(axis=2) * (colours[..., 3] > 0)
    if not (marked := levels > levels.max() / 2).any():
        raise MediaError("it is all black. The target should be white.")
    return Mask(marked)
