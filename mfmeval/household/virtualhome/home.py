"""A VirtualHome scene graph, its states and its goals."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from mfmeval.core.errors import InputError, unknown
from mfmeval.household.world import Fault, StepError, type_of

ME = "character"
HANDS = ("HOLDS_RH", "HOLDS_LH")

Fact = tuple[str, ...]
"""An object and a state, or an object, a relation and another object."""

_NAMED = re.compile(r"(?:the )?<?(.*?)>?(?:[ ._#]*+\(?(?:\d++\.)?(\d{1,9})\)?)?")
_MAX_NAME = 200
"""`_NAMED` takes quadratic time on a run of digits or spaces."""
_WORDS = {
    "ON": "on",
    "INSIDE": "inside",
    "CLOSE": "near",
    "FACING": "facing",
    "HOLDS_RH": "holding, in the right hand,",
    "HOLDS_LH": "holding, in the left hand,",
}


class Moment(NamedTuple):
    """It is never changed in place."""

    facts: frozenset[Fact]
    origins: Mapping[str, tuple[str, str]]
    """For each object that was picked up, the relation and the object that it was taken from."""
    done: tuple[str, ...]
    """The verbs so far."""

    def has(self, *fact: str) -> bool:
        return fact in self.facts

    def objects(self, name: str, *relations: str) -> list[str]:
        found = (x[2] for x in self.facts if len(x) == 3 and x[0] == name and x[1] in relations)
        return sorted(found)

    def subjects(self, relation: str, name: str) -> list[str]:
        return sorted(x[0] for x in self.facts if x[1:] == (relation, name))

    def changed(self, add: Iterable[Fact] = (), drop: Iterable[Fact] = ()) -> "Moment":
        return self._replace(facts=self.facts.difference(drop).union(add))

    def apart(self, name: str, *relations: str) -> "Moment":
        """Without these relations to or from an object."""
        ended = (x for x in self.facts if len(x) == 3 and x[1] in relations and name in x)
        return self.changed(drop=ended)


class Wanted(NamedTuple):
    """A fact that has to hold at the end."""

    fact: Fact

    def holds(self, moment: Moment) -> bool:
        return self.fact in moment.facts

    def unmet(self, moment: Moment) -> list[str]:
        return [] if self.holds(moment) else [f"({' '.join(self.fact)})"]


class Performed(NamedTuple):
    """One verb from each of these sets has to be carried out, in this order."""

    verbs: tuple[tuple[str, ...], ...]

    def holds(self, moment: Moment) -> bool:
        done = iter(moment.done)
        return all(any(verb in either for verb in done) for either in self.verbs)

    def unmet(self, moment: Moment) -> list[str]:
        return [] if self.holds(moment) else [str(self)]

    def __str__(self) -> str:
        return " and later ".join(f"a step {' or '.join(either)}" for either in self.verbs)


@dataclass(frozen=True, slots=True)
class Home:
    properties: Mapping[str, frozenset[str]]
    """Of every object, including those that only make others near."""
    names: tuple[str, ...]
    """The objects that a model is told of."""
    meant: frozenset[str]
    """Those that the goal names. A name with no number means one of these, if it can."""
    start: Moment

    def find(self, written: str) -> str:
        named = _NAMED.fullmatch(written.strip().lower()) if len(written) <= _MAX_NAME else None
        kind, number = (named[1].replace(" ", "_"), named[2]) if named else ("", None)
        found = [x for x in self.names if type_of(x) == kind]
        if number:
            found = [x for x in found if x in (f"{kind}.{number}", ME)]
        found = [x for x in found if x in self.meant] or found
        if len(found) != 1:
            reason = f"could mean {' or '.join(found[:3])}" if found else "is not in the list"
            raise StepError(Fault.UNKNOWN_OBJECT, f"{written[:80]} {reason}")
        return found[0]

    def room_of(self, moment: Moment, name: str) -> str | None:
        around = [name]
        for inner in around:
            if "ROOM" in self.properties[inner]:
                return inner
            around += [x for x in moment.objects(inner, "INSIDE") if x not in around]
        return None

    def holders(self, moment: Moment, name: str, relation: str) -> list[str]:
        """Other than rooms."""
        return [x for x in moment.objects(name, relation) if "ROOM" not in self.properties[x]]


def in_words(fact: Fact) -> str:
    """What follows "X is"."""
    if len(fact) == 2:
        return {"ON": "switched on", "OFF": "switched off"}.get(fact[1], _lower(fact[1]))
    return f"{_WORDS.get(fact[1], _lower(fact[1]))} {fact[2]}"


def _lower(word: str) -> str:
    return word.lower().replace("_", " ")


def read_home(document: Any) -> Home:
    """From `context.virtualhome`."""
    match document:
        case {"objects": Mapping() as objects, "named": [*named], "meant": [*meant], "facts": text}:
            properties = {str(name): frozenset(str(own).split()) for name, own in objects.items()}
            facts = read_facts(text, properties)
            if all(name in properties for name in (ME, *map(str, named))):
                start = Moment(frozenset(facts), {}, ())
                return Home(properties, tuple(map(str, named)), frozenset(map(str, meant)), start)
    raise InputError("it is not a home as virtualhome:PATH makes it.")


def read_facts(text: Any, objects: Mapping[str, object]) -> list[Fact]:
    """From `cup.1 ON table.2, lamp.3 OFF`."""
    facts = [tuple(part.split()) for part in str(text).split(",") if part.strip()]
    for fact in facts:
        if len(fact) not in (2, 3):
            raise InputError(f"{' '.join(fact)[:80]!r} is not a fact such as 'cup.1 ON table.2'.")
        if missing := [name for name in fact[::2] if name not in objects]:
            raise InputError(unknown("object", missing[0], objects))
    return facts


def write_facts(facts: Iterable[Fact]) -> str:
    return ", ".join(map(" ".join, facts))
