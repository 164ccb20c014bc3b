"""Compares mfmeval's VirtualHome executor with the results of the one in `eai-eval`.

    python -m scripts.check_virtualhome PACKAGE [OUTPUTS.json ERROR_INFO.json]

The two files are a model's replies and their outcomes, as Embodied Agent Interface writes them.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import mfmeval
from mfmeval.files.json import read_json
from mfmeval.household.checker import PlanChecker
from mfmeval.household.execution import parse_step
from mfmeval.household.virtualhome.home import read_home
from mfmeval.household.virtualhome.programs import read_program
from mfmeval.household.virtualhome.release import home_document, program_files, read_task
from mfmeval.household.virtualhome.world import HomeWorld
from mfmeval.household.world import StepError


def replay(file):
    """Whether a released program runs, and ends with the released states, supports and hands."""
    program, start, end = read_task(file)
    world = HomeWorld(read_home(home_document(program, start, end, [])))
    state = world.start
    try:
        for step in program:
            state = world.after(state, parse_step(step, world))
    except StepError as error:
        print(f"{file.name}: {step}: {error.reason}")
        return "fails"
    differing = [
        fact
        for fact in state.facts ^ end.facts
        if set(fact[::2]) <= set(world.names) and fact[1] not in ("CLOSE", "BETWEEN")
        if "ROOM" not in world.home.properties[fact[-1] if len(fact) == 3 else fact[0]]
    ]
    if differing:
        print(f"{file.name}: ends otherwise: {sorted(differing)}")
    return "runs, and ends otherwise" if differing else "runs, and ends alike"


def compare(suite, replies, outcomes):
    cases, scores = {case.id: case for case in suite.cases}, {}
    for name in replies.keys() & cases.keys():
        attempt = mfmeval.Attempt(mfmeval.Reply(""), read_program(replies[name]))
        scores[name] = PlanChecker().check(cases[name], attempt)
    shared = [name for name in outcomes if name in scores]
    differing = [x for x in shared if scores[x].metrics["executable"] != outcomes[x]["executable"]]
    for name in differing:
        print(f"{name}: {outcomes[name]['error_type']}; ours: {scores[name].details['failure']}")
    print(f"Executable in both or in neither: {len(shared) - len(differing)} of {len(shared)}")
    for title, names in (("with an outcome", shared), ("in all", scores)):
        print(f"Successes {title}: {sum(scores[x].value for x in names):g} of {len(names)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("package", type=Path)
    parser.add_argument("results", type=Path, nargs="*")
    options = parser.parse_args()
    print(dict(Counter(map(replay, program_files(options.package).values()))))
    if options.results:
        suite = mfmeval.load_suite(f"virtualhome:{options.package}")
        outputs, outcomes = map(read_json, options.results)
        print("The steps that the outcomes record:")
        compare(suite, {name: json.dumps(x["actions"]) for name, x in outcomes.items()}, outcomes)
        print("The whole replies:")
        compare(suite, {row["identifier"]: row["llm_output"] for row in outputs}, outcomes)


if __name__ == "__main__":
    main()
