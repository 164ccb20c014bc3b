"""OPEn: roll a ball over a table to reach a goal, in four tasks."""

from pathlib import Path

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.episode import drawn_cases
from mfmeval.core.suite import Benchmark, Suite

DOWNLOAD = "https://github.com/chuangg/OPEn"

_ACTION = [{"name": "move", "low": 0, "high": 8, "whole": True}]
# Tasks 1 to 4, each with its limit on steps and the return that counts as solving it.
_TASKS = {
    "goal-seeking": (30, 1, "Hit the yellow ball, for a reward of 1."),
    "preference": (30, 1, "Earn all you can: hitting the green ball gives 1, the yellow one 0.1."),
    "avoidance": (
        50,
        1,
        "Hit the yellow ball. Entering the orange area costs 1 and ends the game.",
    ),
    "tool-use": (180, 2, "Leave the enclosure by its ramp and hit the yellow ball, for 1 each."),
}


def load(path: Path, episodes: int = 50) -> Suite:
    """The simulator draws the scenes, so nothing is read from `path`."""
    cases = []
    for number, (task, (steps, target, goal)) in enumerate(_TASKS.items(), start=1):
        rules = {"game": "open", "budget": steps, "action": _ACTION, "target": target}
        cases += drawn_cases(task, goal, rules | {"options": {"task": number}}, episodes)
    return Suite(name="open", cases=cases, prompt="play", metric="return", section="task")


BENCHMARK = Benchmark(
    title="OPEn: roll a ball to its goal, past obstacles and over a ramp",
    load=load,
    download=DOWNLOAD,
    facts=catalogue.facts(
        groups=["interactive", "world model"],
        concepts=["collision"],
        variables=["global", "immediate", "temporal"],
        scene="3D simplistic",
        licence=catalogue.NO_LICENCE,
        verified="not at all",
        evidence="Actions, rewards and limits follow the authors' code, which has no scorer. Their "
        "simulator was never run.",
    ),
)
