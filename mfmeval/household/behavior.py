"""BEHAVIOR-100's activity definitions as planning cases, given to the model as text."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mfmeval.core.case import Case
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.suite import Benchmark, Suite
from mfmeval.files.json import read_json
from mfmeval.files.text import read_text
from mfmeval.household.goals import Expression, parse, write
from mfmeval.household.scenes import describe, read_scene
from mfmeval.household.world import PROPERTIES, Scene, type_of

_TAXONOMY = "hierarchy_owned.json"
_SYNSET = re.compile(r"(?P<word>.+)\.n\.\d+(?:_(?P<number>\d+))?")
_RENAMED = {"slicer": "slicingTool"}
_HEAVY = {"car", "vehicle", "pool", "grill", "christmas_tree", "highchair"}
# What the taxonomy does not say, but the activities take for granted.
_ALSO = {
    "container": "ashcan basket bathtub bin bowl bucket caldron casserole cup dish duffel_bag "
    "kettle mug pan pencil_box receptacle sack saucepan shelf sink stocking teapot",
    "cleaningTool": "brush cleansing_agent detergent",
    "waterSource": "kettle teapot water",
    "washer": "dishwasher washer",
}
# What a model cannot know to be otherwise. Any container may also have a lid.
_DEBATABLE = {
    "container": "blender bottle box dustpan envelope toilet tray vessel",
    "cleaningTool": "sheet shampoo soap",
}
_QUESTION = """\
You control a household robot. Its task is {task}.

The objects, at the start:
{scene}

The goal, in BDDL. `forn` means exactly so many, and `forpairs` that the two kinds are matched one \
to one. What is placed left or right of a thing is next to it, touches it, and rests on or in \
whatever that thing does.
{goal}"""


def load(path: Path) -> Suite:
    """`path` is the `bddl` package's folder or the one above, or any part of its definitions."""
    files = [path] if path.is_file() else sorted(path.glob("problem*.bddl"))
    for folder in (path, path / "activity_definitions", path / "bddl" / "activity_definitions"):
        files = files or sorted(folder.glob("*/problem*.bddl"))
    if not files:
        raise InputError(f"{path} holds no activity_definitions/ACTIVITY/problem0.bddl.")
    taxonomies = (folder / _TAXONOMY for folder in files[0].resolve().parents[:3])
    if (taxonomy := next(filter(Path.is_file, taxonomies), None)) is None:
        raise InputError(f"{_TAXONOMY} must lie beside the folder of activities in {path}.")
    abilities = _abilities(read_json(taxonomy), taxonomy)
    cases = read_each(((str(file), file) for file in files), lambda file: _case(file, abilities))
    return Suite(name="behavior", cases=cases)


def _abilities(root: Any, path: Path) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    nodes = [root]
    while nodes:
        node = nodes.pop()
        match {"abilities": [], "children": []} | node if isinstance(node, dict) else node:
            case {"name": str(name), "abilities": list() | dict() as own, "children": list(below)}:
                found.setdefault(name, set()).update(map(str, own))
                nodes += below
            case _:
                raise InputError(f"{path} is not BDDL's object taxonomy.")
    return found


def _case(file: Path, abilities: Mapping[str, set[str]]) -> Case:
    match parse(read_text(file)):
        case [["define", *parts]]:
            sections = {write(part[0]): list(part[1:]) for part in parts if part}
        case _:
            sections = {}
    if not {":objects", ":init", ":goal"} <= sections.keys():
        raise InputError("it is not a (define ...) with :objects, :init and :goal.")
    synsets = _declared(sections[":objects"])
    names = _plain_names(synsets)
    init, rooms = [], {}
    for fact in sections[":init"]:
        match _rename(fact, names):
            case ["inroom", str(name), str(room)]:
                rooms[name] = room
            case [_, "agent.1", _]:
                pass
            case renamed:
                init.append(write(renamed))
    floors = {room: name for name, room in rooms.items() if name.startswith("floor.")}
    standing = [name for name, room in rooms.items() if room in floors and name != floors[room]]
    init += [f"(ontop {n} {floors[rooms[n]]})" for n in standing if not n.startswith("floor.")]
    objects = {
        names[name]: _properties(names[synset], abilities.get(synset, set()), names[name] in rooms)
        for name, synset in synsets.items()
        if names[synset] != "agent"
    }
    debatable = {name: _debatable(type_of(name), own) for name, own in objects.items()}
    document = {
        "objects": objects,
        "init": init,
        "debatable": {k: v for k, v in debatable.items() if v},
    }
    goal = "\n".join(write(_rename(part, names)) for part in sections[":goal"])
    scene, activity = read_scene(document), file.resolve().parent.name
    return Case(
        id=activity if file.stem == "problem0" else f"{activity}/{file.stem}",
        kind="plan",
        question=_QUESTION.format(
            task=activity.replace("_", " "), scene=_described(scene, goal), goal=goal
        ),
        group=activity,
        context={"scene": document},
        reference={"goal": goal},
    )


def _described(scene: Scene, goal: str) -> str:
    """Where something has to get wet, it also says what holds water without a tap."""
    full = [name for name, own in scene.properties.items() if {"waterSource", "grabbable"} <= own]
    water = [f"{name} is full of water, and soaks what is put in it." for name in full]
    return "\n".join([describe(scene, scene.start), *water * ("(soaked " in goal)])


def _debatable(kind: str, properties: list[str]) -> list[str]:
    found = {name for name, kinds in _DEBATABLE.items() if kind in kinds.split()}
    found |= {"openable"} if "container" in {*found, *properties} else set()
    return sorted(found.difference(properties))


def _declared(words: list[Expression]) -> dict[str, str]:
    """Each object's synset, from `a_1 a_2 - a b_1 - b`."""
    synsets: dict[str, str] = {}
    names: list[str] = []
    remaining = map(write, words)
    for word in remaining:
        if word == "-":
            synsets |= dict.fromkeys(names, next(remaining, ""))
            names = []
        else:
            names.append(word)
    if names or not all(_SYNSET.fullmatch(word) for pair in synsets.items() for word in pair):
        raise InputError(":objects should read like apple.n.01_1 apple.n.01_2 - apple.n.01.")
    return synsets


def _plain_names(synsets: Mapping[str, str]) -> dict[str, str]:
    """`apple.2` for `apple.n.01_2`, and `apple` for its synset. Two senses of a word stay apart."""
    words = {synset: synset.split(".n.")[0] for synset in synsets.values()}
    senses = Counter(words.values())
    names = {s: word if senses[word] == 1 else s.replace(".n.", "_") for s, word in words.items()}
    return names | {n: f"{names[s]}.{n.rpartition('_')[2]}" for n, s in synsets.items()}


def _rename(expression: Expression, names: Mapping[str, str]) -> Expression:
    if not isinstance(expression, str):
        return [_rename(part, names) for part in expression]
    bare = expression.removeprefix("?")
    is_variable = bare != expression and not (
        (found := _SYNSET.fullmatch(bare)) and found["number"]
    )
    return "?" * is_variable + names.get(bare, bare)


def _properties(kind: str, abilities: set[str], is_fixture: bool) -> list[str]:
    found = {_RENAMED.get(ability, ability) for ability in abilities}
    found |= {name for name, kinds in _ALSO.items() if kind in kinds.split()}
    if kind not in _HEAVY and (not is_fixture or kind == "chair"):
        found.add("grabbable")
    return [name for name in PROPERTIES if name in found]


BENCHMARK = Benchmark(
    title="BEHAVIOR-100",
    load=load,
    download="pip install --no-deps --target DIR bddl==1.0.1, then use behavior:DIR",
)
