"""Stores a request as its changes from the one before, so that an episode takes linear room.

In place of `messages`, such a request has `like`, the key of the earlier one, and `pieces`. A piece
is a text, or the start and the end of a part of the earlier messages. Together they give the JSON.
"""

import json
import re
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

from mfmeval.store.database import Database
from mfmeval.store.records import storable

_SHORTEST = 400
"""The characters that must be saved."""
_LINE = re.compile(r'.+?(?:\\n|"\]\]|\Z)', re.DOTALL)
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


def as_changes(document: dict[str, Any], key: str, earlier: Mapping[str, Any]) -> dict[str, Any]:
    """`earlier` is the whole request that is stored under `key`."""
    old, new = _text(earlier["messages"]), _text(document["messages"])
    starts = {line[0]: line.start() for line in _LINE.finditer(old)}
    pieces: list[Any] = []
    for line in _LINE.findall(new):
        last = pieces[-1] if pieces else None
        if isinstance(last, list) and old.startswith(line, last[1]):
            last[1] += len(line)
        elif line in starts:
            pieces.append([starts[line], starts[line] + len(line)])
        else:
            pieces.append(line)
    runs = groupby(pieces, lambda piece: isinstance(piece, str))
    pieces = [piece for is_text, run in runs for piece in (["".join(run)] if is_text else run)]
    if len(_canonical(pieces)) + _SHORTEST > len(new):
        return document
    return {k: v for k, v in document.items() if k != "messages"} | {"like": key, "pieces": pieces}


def whole(document: dict[str, Any], stored: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    """The request with its messages. `stored` gives another by its key, whole or not."""
    chain = [document]
    while "like" in chain[-1]:
        chain.append(stored(chain[-1]["like"]))
    if len(chain) == 1:
        return document
    text = _text(chain.pop()["messages"])
    for one in reversed(chain):
        text = "".join(x if isinstance(x, str) else text[x[0] : x[1]] for x in one["pieces"])
    rest = {k: v for k, v in document.items() if k not in ("like", "pieces")}
    return rest | {"messages": json.loads(text)}


def read_whole(
    database: Database, document: dict[str, Any], known: Mapping[str, Any]
) -> dict[str, Any]:
    """`known` has the requests that were read already, by their keys."""

    def stored(key: str) -> Any:
        sql = "SELECT request FROM calls WHERE key = ?"
        return known.get(key) or json.loads(database.query(sql, [key])[0][0])

    return whole(document, stored)


def _text(messages: object) -> str:
    return storable(_canonical(messages))
