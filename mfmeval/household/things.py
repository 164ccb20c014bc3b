"""The built-in types of household object."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True, slots=True)
class Thing:
    category: str
    properties: frozenset[str]
    debatable: frozenset[str]
    """Properties on which people would disagree, so that no question asks about them."""
    synonyms: tuple[str, ...]

    @property
    def allowed(self) -> frozenset[str]:
        """The debatable ones on which a plan may rely. The prompt says what holds water."""
        found = self.debatable - {"waterSource"}
        if self.category in ("furniture", "tool"):
            found -= {"grabbable", "cleaningTool"}
        return found | {"container"} if "openable" in found else found


def read_yaml(path: Path) -> Any:
    """One of the pack's own tables."""
    import yaml

    return yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@cache
def catalogue() -> Mapping[str, Thing]:
    return {
        name: Thing(
            category,
            frozenset(entry.get("is", "").split()),
            frozenset(entry.get("maybe", "").split()),
            tuple(entry.get("or", ())),
        )
        for category, entries in read_yaml(Path(__file__).with_suffix(".yaml")).items()
        for name, entry in entries.items()
    }
