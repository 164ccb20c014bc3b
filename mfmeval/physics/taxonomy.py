"""The categories of physics failure: the built-in ones, or those of a user's file."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from mfmeval.core.errors import InputError, Problems, located, read_each, unknown
from mfmeval.files.json import read_json
from mfmeval.files.resources import DATA
from mfmeval.text.spec import named_file

FORMAT_VERSION = 1

_FILE_KEYS = ("format_version", "replace", "categories")
_CATEGORY_KEYS = ("id", "title", "group", "definition")


@dataclass(frozen=True, slots=True)
class Category:
    id: str
    title: str
    group: str
    definition: str


@dataclass(frozen=True)
class Taxonomy:
    categories: tuple[Category, ...]

    def __iter__(self) -> Iterator[Category]:
        return iter(self.categories)

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(category.id for category in self)

    @cached_property
    def spellings(self) -> dict[str, Category]:
        """The categories by the `slug` of their ids and titles."""
        return {name: c for c in self for name in (c.id, slug(c.title))}

    def find(self, name: str) -> Category | None:
        """The category with this id or title, whatever its case, spaces and punctuation."""
        return self.spellings.get(slug(name))

    def as_context(self) -> dict[str, Any]:
        """What a case's `context` needs, to be posed and checked with these categories."""
        if self == _built_in():
            return {}
        return {"taxonomy": {"replace": True, "categories": [asdict(c) for c in self]}}

    def resolve(self, names: Iterable[str]) -> list[str]:
        """The ids of the named categories, in the taxonomy's order. Raises `InputError`."""
        found = {name: self.find(name) for name in names}
        if missing := [name for name, category in found.items() if category is None]:
            raise InputError(unknown("category", name, self.ids) for name in missing)
        return [category.id for category in self if category in found.values()]


def load_taxonomy(spec: Path | str | None = None) -> Taxonomy:
    """The built-in categories, extended by a file's, or replaced if it says `"replace": true`.

    A category with a built-in id takes that one's place.
    """
    if spec is None:
        return _built_in()
    with named_file(spec) as path:
        return read_taxonomy(path)


def read_taxonomy(path: Path) -> Taxonomy:
    return _merged(read_json(path), str(path))


def taxonomy_of(context: Mapping[str, Any]) -> Taxonomy:
    """A case's categories. `context["taxonomy"]` may hold what a taxonomy file would."""
    return _inline(json.dumps(context["taxonomy"])) if "taxonomy" in context else _built_in()


@lru_cache(maxsize=16)
def _inline(text: str) -> Taxonomy:
    return _merged(json.loads(text), "context.taxonomy")


def _merged(document: Any, path: str) -> Taxonomy:
    categories, replace = _parse(document, path)
    merged = {c.id: c for c in (*(() if replace else _built_in()), *categories)}
    owners: dict[str, str] = {}
    clashes = [
        f"{path}: {owners[name]!r} and {category.id!r} are both called {name!r}. Rename one."
        for category in merged.values()
        for name in (category.id, slug(category.title))
        if owners.setdefault(name, category.id) != category.id
    ]
    if clashes:
        raise InputError(clashes)
    return Taxonomy(tuple(merged.values()))


@cache
def _built_in() -> Taxonomy:
    return Taxonomy(tuple(_parse(read_json(DATA / "taxonomy.json"), "taxonomy.json")[0]))


def categories_in(answer: Any) -> list[str]:
    """Those that an answer or a label names. A bare true or false names none."""
    return answer if isinstance(answer, list) else []


def slug(name: str) -> str:
    """Its words in lower case, joined by hyphens."""
    return "-".join(re.findall(r"[^\W_]+", name.casefold()))


def _parse(document: Any, path: str) -> tuple[list[Category], bool]:
    entries = document.get("categories") if isinstance(document, dict) else None
    if not isinstance(entries, list) or not entries:
        raise InputError(
            f'{path}: write a taxonomy as {{"categories": [{{"id": ..., "definition": ...}}]}}.'
        )
    problems = Problems(unknown("key", k, _FILE_KEYS) for k in document if k not in _FILE_KEYS)
    if document.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        problems.append(f"this mfmeval reads only format_version {FORMAT_VERSION}.")
    if not isinstance(replace := document.get("replace", False), bool):
        problems.append('"replace" should be true or false.')
    categories: dict[str, Category] = {}

    def add(entry: Any) -> None:
        category = _category(entry)
        if categories.setdefault(category.id, category) is not category:
            raise InputError(f"the id {category.id!r} is used twice.")

    with problems.gather():
        read_each(((f"category {n}", entry) for n, entry in enumerate(entries, 1)), add)
    with located(path):
        problems.check()
    return list(categories.values()), replace


def _category(entry: Any) -> Category:
    if not isinstance(entry, dict):
        raise InputError("it should be an object with an id and a definition.")
    problems = [unknown("key", key, _CATEGORY_KEYS) for key in entry if key not in _CATEGORY_KEYS]
    name = entry.get("id")
    title = entry.get("title", name)
    values: dict[str, Any] = {"title": title, "group": title} | entry
    problems += [
        f"{key!r} should be a text with a word in it."
        for key in _CATEGORY_KEYS
        if (key in entry or key in ("id", "definition"))
        and not (isinstance(entry.get(key), str) and slug(entry[key]))
    ]
    if problems:
        raise InputError(problems)
    texts = {key: " ".join(values[key].split()) for key in _CATEGORY_KEYS}
    return Category(**texts | {"id": slug(texts["id"])})
