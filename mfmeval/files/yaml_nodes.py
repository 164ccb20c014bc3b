"""Reads YAML as texts that know their lines, so that `no`, `1e-3` and `010` stay as typed."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mfmeval.core.errors import InputError, Problems
from mfmeval.files.front_matter import MAX_VALUES, compose, yaml_errors
from mfmeval.files.json import MAX_NESTING
from mfmeval.files.text import read_text

MAX_CHARS = 1_000_000
"""Like `MAX_VALUES`, with each alias written out."""

_STANDARD = "tag:yaml.org,2002:"
_JSON_WORD = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


@dataclass(frozen=True, slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    line: int
    """Of its key, if it has one."""
    bare: bool = False
    """A text without quotation marks, or a list in brackets."""

    def as_json(self) -> str:
        if isinstance(self.value, list):
            return f"[{','.join(item.as_json() for item in self.value)}]"
        if isinstance(self.value, dict):
            pairs = (f"{json.dumps(key)}:{item.as_json()}" for key, item in self.value.items())
            return f"{{{','.join(pairs)}}}"
        is_word = self.value is not None and self.bare and _JSON_WORD.fullmatch(self.value)
        return str(self.value) if is_word else json.dumps(self.value)


def read_nodes(path: Path, problems: Problems) -> Node:
    """A key that is given twice is added to `problems`. Any other fault is raised."""
    if len(text := read_text(path)) > MAX_CHARS:
        raise InputError(f"{path}: it is over the limit of {MAX_CHARS:,} characters.")
    with yaml_errors(path, "YAML"):
        root = compose(text, aliases=True)
    return Node(None, 1) if root is None else _Reader(path, problems).read(root, 0)


@dataclass
class _Reader:
    path: Path
    problems: Problems
    values: int = 0
    characters: int = 0

    def read(self, node: Any, depth: int) -> Node:
        line = node.start_mark.line + 1
        self.values += 1
        self.characters += len(node.value) if node.id == "scalar" else 0
        if self.values > MAX_VALUES or self.characters > MAX_CHARS or depth > MAX_NESTING:
            raise InputError(
                f"{self.path}:{line}: with its aliases (*name) written out, the file has over "
                f"{MAX_VALUES:,} values, {MAX_CHARS:,} characters or {MAX_NESTING} levels."
            )
        if not node.tag.startswith(_STANDARD) or "/" in node.tag:
            raise InputError(f"{self.path}:{line}: the tag {node.tag:.60} is not supported.")
        if node.id == "sequence":
            items = [self.read(item, depth + 1) for item in node.value]
            return Node(items, line, bare=bool(node.flow_style))
        if node.id == "mapping":
            return Node(self._members(node, depth + 1), line)
        is_null = node.tag == f"{_STANDARD}null"
        return Node(None if is_null else node.value.strip(), line, bare=not node.style)

    def _members(self, node: Any, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: list[dict[str, Node]] = []
        for key, value in node.value:
            member = replace(self.read(value, depth), line=key.start_mark.line + 1)
            where = f"{self.path}:{member.line}"
            if key.id != "scalar":
                raise InputError(f"{where}: a key should be a word.")
            self.characters += len(key.value)
            if key.tag == f"{_STANDARD}merge":
                for other in member.value if isinstance(member.value, list) else [member]:
                    if not isinstance(other.value, dict):
                        raise InputError(f"{where}: << should name lines of the form 'key: value'.")
                    merged.append(other.value)
            elif (first := own.setdefault(key.value, member)) is not member:
                self.problems.append(
                    f"{where}: the key {key.value!r:.100} is given twice, first on line "
                    f"{first.line}. Keep one."
                )
        return {key: member for one in (*reversed(merged), own) for key, member in one.items()}
