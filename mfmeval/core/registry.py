"""Finds models, suites, strategies, checkers and importers by their entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from typing import Any, Literal

from mfmeval.core.checker import Checker
from mfmeval.core.errors import InputError, unknown

Group = Literal["models", "suites", "strategies", "checkers", "importers"]

_NOUNS = {
    "models": "model provider",
    "suites": "benchmark",
    "strategies": "strategy",
    "checkers": "kind",
    "importers": "importer",
}


@cache
def _entries() -> dict[str, dict[str, EntryPoint]]:
    found = entry_points()
    return {
        group: {entry.name: entry for entry in found.select(group=f"mfmeval.{group}")}
        for group in _NOUNS
    }


def names(group: Group) -> list[str]:
    return sorted(_entries()[group])


def load(group: Group, name: str) -> Any:
    """The object registered under a name, imported now."""
    entries = _entries()[group]
    if name not in entries:
        raise InputError(unknown(_NOUNS[group], name, entries))
    try:
        return entries[name].load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"the {_NOUNS[group]} {name!r} cannot be loaded: {error}") from error


@cache
def checker_for(kind: str) -> Checker:
    checker: Checker = load("checkers", kind)()
    return checker


def require(extra: str, *modules: str) -> None:
    """Refuse, without importing anything, if an optional extra is not installed."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise InputError(
            f"this needs the '{extra}' extra ({', '.join(missing)} not installed). "
            f"In mfmeval's folder, run: pip install '.[{extra}]'"
        )
