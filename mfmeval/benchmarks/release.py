"""Finds and reads the files of a downloaded benchmark, and says what is missing from it."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any, TypeVar

from mfmeval.core.errors import InputError
from mfmeval.files.cells import parse_number
from mfmeval.files.paths import is_hidden, search
from mfmeval.files.text import read_text

T = TypeVar("T")

_VIDEO_SUFFIXES = (".mp4", ".mkv", ".avi", ".mpg", ".mov", ".webm", ".gif")
_TYPE_NAMES = {str: "a text", int: "a whole number", list: "a list", dict: "an object"}
_TRUTH = {"true": True, "correct": True, "false": False, "wrong": False}


def locate(root: Path, *patterns: str, download: str) -> Path:
    """The one file or folder that `search` finds, or `root` itself if that is a file."""
    if root.is_file():
        return root
    found = search(root, *patterns)
    if not found:
        raise missing(root, " or ".join(patterns), download)
    if len(found) > 1:
        raise InputError(f"both {found[0]} and {found[1]} could be meant. Name a narrower folder.")
    return found[0]


def missing(root: Path, what: str, download: str) -> InputError:
    """The error for a wrong or partial download."""
    cause = f"there is no {what} in it" if root.exists() else f"no such folder, so no {what}"
    return InputError(f"{root}: {cause}. Get it from {download}")


class Videos:
    """The clips anywhere under a folder, by name, since releases nest them in many ways."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._named: dict[str, list[Path]] = defaultdict(list)
        visited = set()
        for folder, subfolders, files in os.walk(root, followlinks=True):
            real = os.path.realpath(folder)
            if real in visited:
                subfolders.clear()
                continue
            visited.add(real)
            subfolders[:] = sorted(name for name in subfolders if not is_hidden(Path(name)))
            for file in sorted(files):
                if file.lower().endswith(_VIDEO_SUFFIXES) and not file.startswith("."):
                    path, name = Path(folder, file), file.partition(".")[0]
                    self._named[name].append(path)
                    self._named[f"{path.parent.name}/{name}"].append(path)

    def find(self, usual: str, *names: str) -> Path:
        """The clip called like the `usual` path, or by one of `names` (NAME or FOLDER/NAME).

        If there is none, the usual path: scoring needs no clips, and a run reports it as missing.
        """
        for name in (Path(usual).name.partition(".")[0], *names):
            if found := self._named.get(name):
                # CRAFT's authors keep smaller copies, of the same names, in another folder.
                found = [p for p in found if p.as_posix().endswith(f"/{usual}")] or found
                if other := next((p for p in found if p.parent != found[0].parent), None):
                    raise InputError(
                        f"both {found[0]} and {other} could be its video. Name a narrower folder."
                    )
                return found[0]
        return self._root / usual


def lines(path: Path) -> list[tuple[str, str]]:
    """The lines of a list that are not blank, each after its `file:line`."""
    numbered = enumerate(read_text(path).splitlines(), start=1)
    return [(f"{path}:{number}", line.strip()) for number, line in numbered if line.strip()]


def entries(value: Any, where: object) -> list[tuple[str, Any]]:
    """The items of a JSON list, each after its place."""
    if not isinstance(value, list):
        raise InputError(f"{where}: this should be a JSON list. Is it the right file?")
    return [(f"{where}[{index}]", item) for index, item in enumerate(value)]


def field(record: Any, key: str, wanted: type[T]) -> T:
    """A value that a JSON record must have."""
    value = record.get(key) if isinstance(record, dict) else None
    if not isinstance(value, wanted):
        raise InputError(f"{key!r} should be {_TYPE_NAMES[wanted]}, but is {value!r:.40}.")
    return value


def truth(value: object) -> bool:
    """A label, in any of the spellings that the releases use."""
    label = _TRUTH.get(str(value).strip().lower())
    if label is None:
        raise InputError(f"the label {value!r:.40} is none of {', '.join(_TRUTH)}.")
    return label


def parse_share(cell: object) -> float:
    if not 0 <= (share := parse_number(cell)) <= 1:
        raise InputError(f"{share:g} is not a share from 0 to 1.")
    return share
