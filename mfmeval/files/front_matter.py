"""Reads YAML settings: a file of them, or those at the top of a template or rubric."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mfmeval.core.errors import InputError
from mfmeval.files.json import MAX_NESTING
from mfmeval.files.text import read_text

MAX_FRONT_MATTER_CHARS = 100_000
MAX_VALUES = 100_000

_FENCE = re.compile(r"^---[ \t]*+(?:\n|\Z)", re.MULTILINE)


def read_front_matter(path: str | Path) -> tuple[dict[str, Any], str, int]:
    """A file's YAML settings between two `---` lines, its body, and the body's first line."""
    text = read_text(path)
    opening = _FENCE.match(text, len(text) - len(text.lstrip()))
    if opening is None:
        return {}, text, 1
    closing = _FENCE.search(text, opening.end())
    if closing is None:
        raise InputError(f"{path}:1: the front matter has no closing '---' line.")
    if closing.start() > MAX_FRONT_MATTER_CHARS:
        raise InputError(
            f"{path}: the front matter is over the limit of {MAX_FRONT_MATTER_CHARS:,} characters."
        )
    settings = _parse_yaml(text[: closing.start()], path, "front matter")
    if not isinstance(settings, dict | None):
        raise InputError(f"{path}:2: the front matter should be lines of the form 'key: value'.")
    names = {str(key).strip().lower(): value for key, value in (settings or {}).items()}
    return names, text[closing.end() :], text.count("\n", 0, closing.end()) + 1


def read_yaml(path: Path) -> Any:
    if len(text := read_text(path)) > MAX_FRONT_MATTER_CHARS:
        raise InputError(f"{path}: it is over the limit of {MAX_FRONT_MATTER_CHARS:,} characters.")
    return _parse_yaml(text, path, "YAML")


def _parse_yaml(text: str, path: str | Path, what: str) -> Any:
    import yaml

    with yaml_errors(path, what):
        mappings = [compose(text, aliases=False)]
        for mapping in mappings:
            seen = set()
            for key, value in mapping.value if isinstance(mapping, yaml.MappingNode) else ():
                if (name := str(key.value).lower()) in seen:
                    cause = f"the key {name[:100]!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=cause, problem_mark=key.start_mark)
                seen.add(name)
                mappings.append(value)
        settings = yaml.safe_load(text)
        repr(settings)  # in hexadecimal, a number can be read that is too long to be written
        return settings


def compose(text: str, *, aliases: bool) -> Any:
    """PyYAML's nodes. Limits are checked first, since making them takes a call a level."""
    import yaml

    depth = values = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        mark: Any = event.start_mark
        if depth > MAX_NESTING:
            cause = f"nesting past {MAX_NESTING} levels is not allowed"
            raise yaml.MarkedYAMLError(problem=cause, problem_mark=mark)
        if (values := values + isinstance(event, yaml.NodeEvent)) > MAX_VALUES:
            cause = f"it has over {MAX_VALUES:,} values"
            raise yaml.MarkedYAMLError(problem=cause, problem_mark=mark)
        if isinstance(event, yaml.AliasEvent) and not aliases:
            raise yaml.MarkedYAMLError(problem="aliases (*name) are not allowed", problem_mark=mark)
    return yaml.compose(text, yaml.SafeLoader)


@contextmanager
def yaml_errors(path: str | Path, what: str) -> Iterator[None]:
    import yaml

    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: bad {what}: {error.problem}.") from None
    except Exception as error:  # PyYAML lets its converters' own errors through
        raise InputError(f"{path}: bad {what}: {error}") from None
