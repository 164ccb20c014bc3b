"""A suite file: where a suite's data are, how their columns become cases, and how it is scored."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from mfmeval.core.errors import InputError, Problems, located, unknown
from mfmeval.core.suite import Published
from mfmeval.files.cells import cell_text, parse_number
from mfmeval.files.front_matter import read_yaml
from mfmeval.files.json import read_json
from mfmeval.files.paths import user_path
from mfmeval.suites.schema import FIELDS, OBJECTS
from mfmeval.text.json import to_plain
from mfmeval.text.spec import format_spec, parse_spec

FORMAT_VERSION = 1
SETTINGS_FILE = "suite.json"
YAML_SUFFIXES = (".yaml", ".yml")

_TEXTS = ("name", "description", "prompt", "metric", "section", "download")
_INLINE = ("answer_base", "ignore", "filter", "split", "config", "media_root")
_BASES = ("0", "1", "text", "letter")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """One form in which the data may come."""

    data: tuple[str, ...] = ()
    """Patterns for its files, of which the first that matches counts."""
    split: str | None = None
    config: str | None = None
    join: tuple[str, ...] = ()
    """Likewise, for a second table."""
    join_by: str = "id"
    filter: str | None = None
    each: tuple[str, ...] = ()
    """A row gives one case for each of these."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """By a case's field, such as `answer` or `tags.room`: a column, several, or a template."""
    answer_base: str | None = None
    media_root: str | None = None
    ignore: tuple[str, ...] = ()
    score_only: bool = False
    """It holds the answers without the questions."""
    warning: str | None = None

    def with_options(self, options: Mapping[str, Any], where: object) -> "Layout":
        """With what follows a suite's name, as in `data.parquet,question=query`."""
        own = {key: value for key, value in options.items() if key in _INLINE}
        if "media_root" in own and (root := user_path(own["media_root"])).is_dir():
            own["media_root"] = os.path.abspath(root)
        mapped = {key: value for key, value in options.items() if key not in _INLINE}
        with located(where):
            if wrong := [key for key in mapped if not _is_field(key)]:
                known = (*FIELDS, *_INLINE, "encoding")
                raise InputError(unknown("option", key, known) for key in wrong)
            return _changed(self, own | {"fields": mapped})


@dataclass(frozen=True, kw_only=True)
class SuiteFile:
    name: str | None = None
    description: str = ""
    prompt: str = "direct"
    metric: str | None = None
    section: str | None = None
    download: str = ""
    metrics: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    published: tuple[Published, ...] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    layouts: tuple[Layout, ...] = (Layout(),)
    """The first that fits the files is used."""
    path: Path | None = None


_LAYOUT_KEYS = tuple(one.name for one in fields(Layout))
_KEYS = (*_TEXTS, "metrics", "published", "facts", "layouts", *_LAYOUT_KEYS)


def is_suite_file(path: Path) -> bool:
    return path.name.lower() == SETTINGS_FILE or path.suffix.lower() in YAML_SUFFIXES


def suite_file_in(folder: Path) -> SuiteFile:
    """The folder's, or the defaults if it has none."""
    names = (SETTINGS_FILE, *(f"suite{suffix}" for suffix in YAML_SUFFIXES))
    found = [name for name in names if (folder / name).exists()]
    if len(found) > 1:
        raise InputError(f"{folder}: it holds {' and '.join(found)}. Keep one.")
    return read_suite_file(folder / found[0]) if found else SuiteFile()


def read_suite_file(path: Path) -> SuiteFile:
    given = read_yaml(path) if path.suffix.lower() in YAML_SUFFIXES else read_json(path)
    with located(path):
        if not isinstance(given, dict):
            raise InputError('this should be a JSON object, such as {"name": "mine"}.')
        given = _keys(given, (*_KEYS, "format_version"))
        if cell_text(version := given.pop("format_version", 1)) != str(FORMAT_VERSION):
            raise InputError(f"format_version {version!r:.20} needs a newer mfmeval.")
        texts = {key: _text(key, given[key]) for key in _TEXTS if key in given}
        if "prompt" in texts:
            texts["prompt"] = _prompt(texts["prompt"], path.parent)
        shared = _changed(Layout(), {key: given[key] for key in given if key in _LAYOUT_KEYS})
        others = (_keys(one, _LAYOUT_KEYS) for one in _objects("layouts", given.get("layouts", [])))
        return replace(
            SuiteFile(path=path),
            **texts,  # type: ignore[arg-type]
            metrics=_object("metrics", given.get("metrics", {})),
            published=tuple(map(_published, _objects("published", given.get("published", [])))),
            facts={k: _fact(k, v) for k, v in _object("facts", given.get("facts", {})).items()},
            layouts=tuple(_changed(shared, one) for one in others) or (shared,),
        )


def _keys(given: Mapping[Any, Any], known: tuple[str, ...]) -> dict[str, Any]:
    found = {str(k).strip().lower(): v for k, v in given.items() if v not in (None, "")}
    if wrong := [key for key in found if key not in known]:
        raise InputError(
            f"{key} belongs under `fields`." if _is_field(key) else unknown("setting", key, known)
            for key in wrong
        )
    return found


def _changed(layout: Layout, given: Mapping[str, Any]) -> Layout:
    changes: dict[str, Any] = {}
    problems = Problems()
    for key, value in given.items():
        with problems.gather():
            if key == "fields":
                changes[key] = {**layout.fields, **_fields(_object(key, value))}
            elif key in ("data", "join", "each", "ignore"):
                items = value if isinstance(value, list | tuple) else [value]
                own = tuple(_text(key, str(n) if isinstance(n, int) else n) for n in items)
                changes[key] = (*layout.ignore, *own) if key == "ignore" else own
            elif key == "answer_base":
                if (base := cell_text(value).lower()) not in _BASES:
                    raise InputError(f"answer_base is {value!r:.40}, and not 0, 1, text or letter.")
                changes[key] = base
            elif key == "score_only":
                if not isinstance(value, bool):
                    raise InputError("score_only should be true or false.")
                changes[key] = value
            elif key == "media_root" and "\0" in _text(key, value):
                raise InputError("media_root holds a null character, which no path can.")
            else:
                changes[key] = _text(key, value)
    problems.check()
    return replace(layout, **changes)


def _fields(given: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, rule in given.items():
        if key in OBJECTS and isinstance(rule, dict):
            found |= _fields({f"{key}.{name}": own for name, own in rule.items()})
        elif not _is_field(key):
            raise InputError(unknown("field", key, FIELDS))
        elif rule in (None, "", []) or isinstance(rule, dict):
            raise InputError(f"{key} should name a column, or be a template in quotation marks.")
        else:
            found[key] = rule
    return found


def _is_field(key: str) -> bool:
    head, dot, name = key.partition(".")
    return head in OBJECTS and bool(name) if dot else key in FIELDS


def _text(key: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"{key} should be a text.")
    return value.strip()


def _object(key: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{key} should be an object, of names and values.")
    try:
        return dict(to_plain(value))
    except TypeError as error:
        raise InputError(f"{key}: {error}.") from None


def _objects(key: str, value: object) -> list[dict[str, Any]]:
    if not isinstance(value, list):
        raise InputError(f"{key} should be a list.")
    return [_object(f"each of {key}", member) for member in value]


def _fact(key: str, value: object) -> str | list[str]:
    return [_text(key, one) for one in value] if isinstance(value, list) else _text(key, value)


def _published(given: Mapping[str, Any]) -> Published:
    with located("published"):
        own = _keys(given, ("system", "metric", "value", "section"))
        if lacking := [key for key in ("system", "value") if key not in own]:
            raise InputError(f"a figure has no {lacking[0]}.")
        section = cell_text(own["section"]) if "section" in own else None
        metric = _text("metric", own.get("metric", "score"))
        return Published(cell_text(own["system"]), metric, parse_number(own["value"]), section)


def _prompt(spec: str, folder: Path) -> str:
    template, options = parse_spec(spec, lambda name: os.path.isfile(folder / name))
    own = folder / template.replace("\\", "/")
    return format_spec(str(own), options) if os.path.isfile(own) else spec
