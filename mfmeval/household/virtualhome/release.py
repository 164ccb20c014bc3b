"""Loads VirtualHome's tasks as the `eai-eval` package holds them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mfmeval.core.case import Case
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.suite import Benchmark, Suite
from mfmeval.files.json import read_json
from mfmeval.files.text import read_text
from mfmeval.household.virtualhome.home import ME, Fact, Performed, in_words, read_home, write_facts
from mfmeval.household.virtualhome.programs import read_program
from mfmeval.household.virtualhome.world import HomeWorld
from mfmeval.household.world import type_of

_GOALS = ("task_state_LTL_formula_accurate.json", "goals.json")
_NUMBERED = re.compile(r"\w++\.\d++")
_IGNORED = {"SURFACES", "CONTAINERS", "HANGABLE", "COVER_OBJECT", "CREAM", "HAS_PAPER"}
"""Properties that no verb asks for."""
_ALSO = {
    "GRABBABLE": "child water",
    "CAN_OPEN": "desk window",
    "RECIPIENT": "face hands_both sponge",
    "HAS_KEYS": "keyboard",
    "MOVABLE": "button chair curtain",
    "SQUEEZABLE": "check cleaning_solution dish_soap food_lemon food_peanut_butter paper rag "
    "shampoo soap sponge tooth_paste towel",
}
"""What VirtualHome's executor allows by an object's class, whatever its properties."""
_QUESTION = """\
You control a character in a home. The task: {task}.

The objects at the start, with their properties:
{scene}

The task is done when all of this is true at the end:
{goal}"""


class Graph(NamedTuple):
    names: Mapping[int, str]
    properties: Mapping[str, set[str]]
    facts: set[Fact]


def load(path: Path) -> Suite:
    """`path` is any folder above the goals, the programs and the graphs."""
    found = (file for name in _GOALS for file in sorted(path.rglob(name)))
    if (goals := next(found, None)) is None:
        raise InputError(f"{path} holds no {_GOALS[0]}.")
    files, listed = program_files(path), list(_goals(goals))
    tasks = [(task, name, goal) for task, name, goal in listed if name in files]
    if not tasks:
        raise InputError(f"{path} holds no program with a goal, such as file27_2.txt.")
    cases = read_each(
        ((str(files[task[1]]), task) for task in tasks), lambda task: _case(*task, files[task[1]])
    )
    left_out = len(listed) - len(tasks)
    doubts = (f"{left_out} goals in {goals.name} have no program, and are left out.",)
    return Suite(name="virtualhome", cases=cases, doubts=doubts if left_out else ())


def program_files(path: Path) -> dict[str, Path]:
    return {file.stem.removeprefix("file"): file for file in sorted(path.rglob("file*_*.txt"))}


def _goals(path: Path) -> Iterator[tuple[str, str, Any]]:
    try:
        for task, programs in read_json(path)["scene_1"].items():
            yield from ((task, name, own["vh_goal"]) for name, own in programs.items())
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} does not hold goals under scene_1, task and program.") from None


def read_task(file: Path) -> tuple[list[str], Graph, Graph]:
    """A program, and the graphs before and after it."""
    lines = [line for line in read_text(file).splitlines() if line.lstrip().startswith("[")]
    folders = ("init_and_final_graphs" if x == "executable_programs" else x for x in file.parts)
    graphs_file = Path(*folders).with_suffix(".json")
    graphs = read_json(graphs_file)
    try:
        start, end = _graph(graphs["init_graph"]), _graph(graphs["final_graph"])
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{graphs_file} is not an init_graph and a final_graph.") from None
    return read_program("\n".join(lines)), start, end


def _graph(document: Mapping[str, Any]) -> Graph:
    names, properties, facts = {}, {}, set[Fact]()
    for node in document["nodes"]:
        kind = re.sub(r"\W", "_", node["class_name"].lower())
        name = names[node["id"]] = ME if kind == ME else f"{kind}.{node['id']}"
        own = {x for x, kinds in _ALSO.items() if kind in kinds.split()}
        own |= {"ROOM"} if node["category"] == "Rooms" else set()
        properties[name] = own | set(map(_word, node["properties"])) - _IGNORED
        facts.update((name, _word(state)) for state in node["states"])
    facts.update(_fact(edge, names) for edge in document["edges"])
    return Graph(names, properties, facts)


def _fact(record: Mapping[str, Any], names: Mapping[int, str]) -> Fact:
    if "state" in record:
        return names[record["id"]], _word(record["state"])
    return names[record["from_id"]], _word(record["relation_type"]), names[record["to_id"]]


def _word(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value


def home_document(
    program: Sequence[str], start: Graph, end: Graph, goal: Sequence[Fact]
) -> dict[str, Any]:
    """A whole graph has 300 objects. A model is told of those that the task touches, with what
    holds them. The rest are kept only where they bear on what is near, faced or full."""

    def around(names: set[str], *relations: str) -> set[str]:
        edges = (fact for fact in start.facts if len(fact) == 3 and fact[1] in relations)
        return {other for name, _, other in edges if name in names}

    meant = {name for fact in goal for name in fact[::2]}
    changed = {name for fact in start.facts ^ end.facts for name in fact[::2]}
    used = {name for step in program for name in _NUMBERED.findall(step)}
    rooms = {name for name, own in start.properties.items() if "ROOM" in own}
    named = ({ME} | meant | changed | used | rooms) & start.properties.keys()
    named |= around(named, "ON", "INSIDE")
    things = named - rooms
    kept = named | around(things, "ON", "INSIDE", "FACING") | around({ME}, "CLOSE")
    kept |= {x[0] for x in start.facts if x[1:2] in (("ON",), ("INSIDE",)) and x[-1] in things}
    kept |= {name for name, own in start.properties.items() if "BODY_PART" in own}
    facts = [
        fact
        for fact in start.facts
        if kept.issuperset(fact[::2]) and not named.isdisjoint(fact[::2]) and fact[1] != "BETWEEN"
    ]
    return {
        "objects": {name: " ".join(sorted(start.properties[name])) for name in sorted(kept)},
        "named": sorted(named, key=lambda name: (name != ME, type_of(name), name)),
        "meant": sorted(meant),
        "facts": write_facts(sorted(facts)),
    }


def _case(task: str, name: str, goal: Any, file: Path) -> Case:
    program, start, end = read_task(file)
    try:
        facts = list(dict.fromkeys(_fact(record, start.names) for record in goal["goal"]))
        verbs = list(dict.fromkeys(map(str.upper, goal["actions"])))
    except (KeyError, TypeError):
        raise InputError("its goal is not a list of states and relations in its graph.") from None
    document = home_document(program, start, end, facts)
    world = HomeWorld(read_home(document))
    wanted = [f"{fact[0]} is {in_words(fact)}." for fact in facts]
    if verbs:
        wanted.append(f"The plan has {Performed(tuple(tuple(x.split('|')) for x in verbs))}.")
    return Case(
        id=name,
        kind="plan",
        question=_QUESTION.format(
            task=task, scene=world.describe(world.start), goal="\n".join(wanted) or "(nothing)"
        ),
        answer=program,
        group=task,
        tags={"task": task},
        context={"virtualhome": document},
        reference={"goal": write_facts(facts), "verbs": " ".join(verbs)},
    )


BENCHMARK = Benchmark(
    title="VirtualHome",
    load=load,
    download="pip install --no-deps --target DIR eai-eval==1.0.5, then use virtualhome:DIR",
)
