"""Reads a case's scene, finds the objects that a plan names, and puts a state into words."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from mfmeval.core.errors import InputError, unknown
from mfmeval.household.goals import Atom, Expression, parse, read_atom
from mfmeval.household.things import catalogue
from mfmeval.household.world import PROPERTIES, STATES, Fault, Scene, State, StepError, put, type_of

MAX_OBJECTS = 200

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,59}(\.[0-9]{1,3})?")
_SYNSET = re.compile(r"\.n\.\d\d")
_NOT_LETTERS = re.compile(r"\Athe[ _]|[\W_]")
_STATE_NEEDS = {"open": "openable", "toggled_on": "toggleable"}
_WORDS = {
    "inside": "inside",
    "ontop": "on top of",
    "under": "under",
    "onleft": "left of",
    "onright": "right of",
    "nextto": "next to",
}


def scene_of(context: Mapping[str, Any]) -> Scene:
    """A case's scene, read once for all the plans that are run in it."""
    return _cached_scene(json.dumps(context["scene"]))


@lru_cache(maxsize=4096)
def _cached_scene(text: str) -> Scene:
    return read_scene(json.loads(text))


def read_scene(document: Any) -> Scene:
    """The scene in `{"objects": ..., "init": ..., "robot": ...}`, with all its problems at once."""
    if not isinstance(document, Mapping) or "objects" not in document:
        raise InputError('it should be an object with "objects" and "init".')
    fields = ("objects", "init", "robot", "debatable")
    problems = [unknown("field", str(key), fields) for key in document if key not in fields]
    properties = _read_objects(document["objects"], problems)
    atoms = []
    for expression in parse(as_text(document.get("init", ""))):
        try:
            atoms += _read_fact(expression, properties)
        except InputError as error:
            problems += error.problems
    robot = document.get("robot")
    if robot is not None and str(robot).lower() not in properties:
        problems.append(f"robot: {unknown('object', str(robot), properties)}")
    debatable = _read_debatable(document, properties, problems)
    if problems:
        raise InputError(problems)
    for atom in atoms:
        if atom.predicate == "inside":
            properties[atom.second] |= {"container"}
    start = _arrange(atoms, properties)
    if robot is not None:
        start = start._replace(at=start.place_of(str(robot).lower()))
    return Scene(properties, start, _spellings(properties), debatable)


def as_text(conditions: Any) -> str:
    """Conditions may be written as one text or as a list of texts."""
    parts = conditions if isinstance(conditions, list | tuple) else [conditions]
    if not all(isinstance(part, str) for part in parts):
        raise InputError('write conditions as text, such as "(ontop apple table)".')
    return "\n".join(parts)


def _read_objects(objects: Any, problems: list[str]) -> dict[str, frozenset[str]]:
    if isinstance(objects, list | tuple):
        entries = [(name, None) for name in objects]
    else:
        entries = list(objects.items()) if isinstance(objects, Mapping) else []
    if not 0 < len(entries) <= MAX_OBJECTS:
        raise InputError(
            f'"objects" should hold 1 to {MAX_OBJECTS} names, or names with their properties.'
        )
    properties: dict[str, frozenset[str]] = {}
    for written, given in entries:
        name = str(written).lower()
        if not isinstance(written, str) or not _NAME.fullmatch(name):
            problems.append(f"{name[:80]!r} is not a name such as apple, tea_bag or cup.2.")
        elif name in properties:
            problems.append(f"{name} is listed twice. Number them: {name}.1, {name}.2.")
        elif given is None and type_of(name) not in catalogue():
            problems.append(f'{name} is not a built-in type: write {{"{name}": ["grabbable"]}}.')
        elif given is not None and not isinstance(given, list | tuple):
            problems.append(f"{name}: its properties should be a list.")
        elif given is None:
            properties[name] = catalogue()[type_of(name)].properties
        else:
            kinds = [str(kind) for kind in given]
            problems += [unknown("property", k, PROPERTIES) for k in kinds if k not in PROPERTIES]
            properties[name] = frozenset(kinds + ["container"] * ("openable" in kinds))
        properties.setdefault(name, frozenset())
    return properties


def _read_debatable(
    document: Mapping[str, Any], properties: Mapping[str, frozenset[str]], problems: list[str]
) -> dict[str, frozenset[str]]:
    """Those that the scene lists, and those of the objects that have a built-in type's."""
    objects, given = document["objects"], document.get("debatable", {})
    own = {
        str(x).lower() for x in objects if isinstance(objects, Mapping) and objects[x] is not None
    }
    found = {
        name: catalogue()[type_of(name)].allowed
        for name in properties
        if name not in own and type_of(name) in catalogue()
    }
    if not (isinstance(given, Mapping) and all(isinstance(x, list) for x in given.values())):
        problems.append('"debatable" should give a list of properties for each name.')
        return found
    for name, kinds in given.items():
        problems += [unknown("object", name, properties)] * (name.lower() not in properties)
        problems += [unknown("property", str(k), PROPERTIES) for k in kinds if k not in PROPERTIES]
        found[name.lower()] = frozenset(map(str, kinds))
    return found


def _read_fact(expression: Expression, properties: Mapping[str, frozenset[str]]) -> list[Atom]:
    match expression:
        case ["not", fact]:  # whatever is not stated is false anyway
            read_atom(fact, properties)
            return []
    atom = read_atom(expression, properties)
    needed = _STATE_NEEDS.get(atom.predicate, "grabbable" if atom.predicate == "holding" else None)
    if needed and needed not in properties[atom.first]:
        raise InputError(f"({atom.predicate} {atom.first}) needs {atom.first} to be {needed}.")
    if atom.predicate == "touching":
        raise InputError("write ontop or nextto in place of touching.")
    return [atom]


def _arrange(atoms: list[Atom], properties: Mapping[str, frozenset[str]]) -> State:
    """The state in which the facts hold."""
    held = [atom.first for atom in atoms if atom.predicate == "holding"]
    holders: dict[str, tuple[str, str]] = {}
    links = [atom for atom in atoms if atom.second and atom.predicate not in ("inside", "ontop")]
    resting = [atom for atom in atoms if atom.predicate in ("inside", "ontop")]
    for predicate, name, holder in sorted(resting, key=lambda a: type_of(a.second) == "floor"):
        # BDDL also calls "on the floor" what lies on a towel there.
        clashes = holders.setdefault(name, (predicate, holder)) != (predicate, holder)
        if clashes and (type_of(holder) != "floor" or type_of(holders[name][1]) == "floor"):
            raise InputError(f"{name} rests on or in two things. Keep the one that it touches.")
    if len(held) > 1 or any(name in held for name in (*holders, *(link.first for link in links))):
        raise InputError("the robot holds one object at most, and that one rests nowhere else.")
    facts = frozenset((atom.predicate, atom.first) for atom in atoms if atom.predicate in STATES)
    state = State(None, held[0] if held else None, {}, {}, frozenset(links), facts)
    beside = {link.first: link for link in reversed(links) if "grabbable" in properties[link.first]}
    waiting = [name for name in properties if name not in held]
    while waiting:
        before = len(waiting)
        for name in list(waiting):
            relation, holder = holders.get(name, ("", ""))
            on_floor = not holder or type_of(holder) == "floor"
            anchor = beside[name].second if on_floor and name in beside else ""
            if holder in waiting or anchor in waiting or anchor in held:
                continue
            if anchor:
                state = put(state, beside[name].predicate, name, anchor)
            elif not holder or (on_floor and "grabbable" not in properties[name]):
                state = state._replace(places={**state.places, name: name})
            state = put(state, relation, name, holder) if holder else state
            waiting.remove(name)
        if len(waiting) == before:
            raise InputError(f"{', '.join(waiting[:5])} are placed by each other, in a circle.")
    return state


def spelling(name: str) -> str:
    """One form for `Tea bag 1`, `tea_bag.1` and `tea_bag.n.01_1`."""
    return _NOT_LETTERS.sub("", _SYNSET.sub("", name.lower()))


def _spellings(objects: Mapping[str, object]) -> dict[str, tuple[str, ...]]:
    loose: dict[str, dict[str, None]] = {}
    for name in objects:
        kind = type_of(name)
        number = name[len(kind) + 1 :] or "1"
        for word in (kind, *(catalogue()[kind].synonyms if kind in catalogue() else ())):
            for written in (word, word + number):
                loose.setdefault(spelling(written), {})[name] = None
    exact: dict[str, list[str]] = {}
    for name in objects:
        exact.setdefault(spelling(name), []).append(name)
    return {written: tuple(names) for written, names in (loose | exact).items()}


def find_object(scene: Scene, written: str) -> str:
    """The one object that a plan means by a name. Raises `StepError`."""
    if written in scene.properties:
        return written
    names = scene.spellings.get(spelling(written), ())
    if not names:
        raise StepError(Fault.UNKNOWN_OBJECT, f"there is no {written} in the scene")
    if len(names) > 1:
        raise StepError(Fault.UNKNOWN_OBJECT, f"{written} could be {' or '.join(names[:4])}")
    return names[0]


def describe(scene: Scene, state: State) -> str:
    """Where everything is and what state it is in."""
    lines = []
    for name, kinds in scene.properties.items():
        resting = [state.holders[name]] if name in state.holders else []
        resting += sorted((relation, b) for relation, a, b in state.links if a == name)
        words = [f"{_WORDS[relation]} {other}" for relation, other in resting]
        words += [fact for fact in STATES if (fact, name) in state.facts]
        words += ["closed"] * scene.is_shut(state, name)
        words += ["off"] * ("toggleable" in kinds and ("toggled_on", name) not in state.facts)
        words += ["fixed in place"] * ("grabbable" not in kinds)
        lines.append(f"- {name}: {', '.join(words).replace('toggled_on', 'on') or 'by itself'}")
    where = f"at {state.at}" if state.at else "out of reach of everything"
    return "\n".join([*lines, f"The robot is {where} and holds {state.held or 'nothing'}."])
