"""Reads PHYRE's tasks: from the official wheel, its task file, or the same records as JSON."""

import lzma
import re
import struct
import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from mfmeval.core.errors import InputError
from mfmeval.files.json import read_json
from mfmeval.files.text import read_bytes
from mfmeval.suites.logs.archive import ZIP_FAULTS

TASK_FILE = "tasks.bin.lzma"
MAX_BYTES = 2**26
"""Of the unpacked task file. The official one has a quarter of this."""

Tasks: TypeAlias = dict[str, Callable[[], Any]]
"""By id. A task is decoded only when it is called for, since a fold needs few of them."""

_IN_WHEEL = f"phyre/data/generated_tasks/{TASK_FILE}"
_TOUCHING = [6]
_DYNAMIC = 2

# Thrift's binary protocol: a record is a run of (type, field id, value) that ends with type 0.
_NUMBERS = {2: "?", 3: "b", 4: "d", 6: "h", 8: "i", 10: "q"}
_UNPACK = {code: struct.Struct(f">{letter}") for code, letter in _NUMBERS.items()}
_TEXT, _RECORD, _LIST = 11, 12, 15
_TASK_START = re.compile(rb"\x0b\0\x01\0\0\0\x09(\d{5}:\d{3})\x0c\0\x02")
_NAMES = {
    "task": {1: "taskId", 2: "scene", 3: "bodyId1", 4: "bodyId2", 5: "relationships",
             6: "description"},
    "scene": {1: "bodies"},
    "bodies": {1: "position", 2: "bodyType", 3: "angle", 4: "shapes", 5: "color"},
    "shapes": {1: "polygon", 2: "circle"},
    "polygon": {1: "vertices"},
    "circle": {1: "radius"},
    "position": {1: "x", 2: "y"},
    "vertices": {1: "x", 2: "y"},
}  # fmt: skip


def read_tasks(file: Path) -> Tasks:
    if file.suffix.lower() == ".json":
        try:
            return {str(task["taskId"]): partial(dict, task) for task in read_json(file)["tasks"]}
        except (KeyError, TypeError):
            raise InputError(f'{file}: this should be {{"tasks": [{{"taskId": ...}}]}}.') from None
    data = _unpacked(file)
    starts = list(_TASK_START.finditer(data))
    if data[:8] != b"\x0f\0\x01\x0c" + len(starts).to_bytes(4):
        raise InputError(f"{file}: this is not PHYRE's {TASK_FILE}.")
    return {start[1].decode(): partial(_decode, data, start.start()) for start in starts}


def to_scene(task: Mapping[str, Any], balls: int) -> dict[str, Any]:
    """What `BallPuzzle` plays. Raises one of `rules.MALFORMED`."""
    if task["relationships"] != _TOUCHING:
        raise ValueError("its goal is not that two objects touch")
    bodies = [
        [
            *_point(body["position"]),
            body["angle"],
            body["bodyType"] == _DYNAMIC,
            body["color"],
            [_shape(shape) for shape in body["shapes"]],
        ]
        for body in task["scene"]["bodies"]
    ]
    return {"balls": balls, "bodies": bodies, "goal": [task["bodyId1"], task["bodyId2"]]}


def _shape(shape: Mapping[str, Any]) -> Any:
    if "circle" in shape:
        return shape["circle"]["radius"]
    return [_point(corner) for corner in shape["polygon"]["vertices"]]


def _point(point: Mapping[str, float]) -> list[float]:
    return [point["x"], point["y"]]


def _unpacked(file: Path) -> bytes:
    unpacker = lzma.LZMADecompressor(memlimit=4 * MAX_BYTES)
    try:
        if file.suffix.lower() in (".whl", ".zip"):
            with zipfile.ZipFile(file) as wheel, wheel.open(_IN_WHEEL) as member:
                packed = member.read(MAX_BYTES)
        else:
            packed = read_bytes(file)
        data = unpacker.decompress(packed, MAX_BYTES)
    except KeyError:
        raise InputError(f"{file}: there is no {_IN_WHEEL} in it.") from None
    except (*ZIP_FAULTS, lzma.LZMAError) as e:
        raise InputError(f"{file}: this is not a whole PHYRE wheel or task file ({e}).") from None
    if not unpacker.eof:
        cause = "unpacks to more than 64 MiB" if len(data) == MAX_BYTES else "is cut off"
        raise InputError(f"{file}: the task file {cause}.")
    return data


def _decode(data: bytes, at: int) -> Any:
    try:
        return _value(data, at, _RECORD, "task")[0]
    except (IndexError, KeyError, RecursionError, struct.error):
        raise ValueError("its bytes are damaged") from None


def _value(data: bytes, at: int, kind: int, name: str) -> tuple[Any, int]:
    """The value at a position, and the position after it. Fields with no name are dropped."""
    if kind == _RECORD:
        record, names = {}, _NAMES.get(name, {})
        while kind := data[at]:
            field = names.get(data[at + 1] << 8 | data[at + 2], "")
            value, at = _value(data, at + 3, kind, field)
            if field:
                record[field] = value
        return record, at + 1
    if kind == _LIST:
        items, (kind, count), at = [], struct.unpack_from(">BI", data, at), at + 5
        for _ in range(count):
            item, at = _value(data, at, kind, name)
            items.append(item)
        return items, at
    if kind == _TEXT:
        end = at + 4 + int.from_bytes(data[at : at + 4])
        if end > len(data):
            raise IndexError
        return data[at + 4 : end].decode(errors="replace"), end
    return _UNPACK[kind].unpack_from(data, at)[0], at + _UNPACK[kind].size
