"""Rebuilds data/demo from the two generated suites, whose media it shares.

Run it after regenerating either. Cases are picked by a fixed rule, never by a model's results.
"""

from dataclasses import replace

from mfmeval.core.suite import Suite
from mfmeval.files.resources import DATA
from mfmeval.suites.loading import load_suite
from mfmeval.suites.write import write_suite

DESCRIPTION = "A first run: objects and places in drawn rooms, and a pair of simulated clips."


def main():
    household, physics = load_suite("household").cases, load_suite("physics-v1").cases
    objects = [case for case in household if case.id.endswith("/type-boxed")]
    places = [case for case in household if case.id.endswith("/spatial-where")][:4]
    cases = [replace(case, tags={"aspect": case.tags["aspect"]}) for case in objects + places]
    cases += [
        replace(
            case,
            kind="yes_no",
            answer="yes" if case.answer else "no",
            tags={"aspect": "physics"},
            context={},
            reference={},
        )
        for case in physics
        if case.group == physics[0].group
    ]
    write_suite(Suite(name="demo", cases=cases), DATA / "demo", DESCRIPTION)


if __name__ == "__main__":
    main()
