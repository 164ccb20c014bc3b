"""Feeds mutated input to a family of readers, and reports whatever crashes or takes too long.

    python -m scripts.fuzz answers|plans|mappings [--minutes 10] [--seed 0]

A reader may find no answer, or refuse its input with an `InputError`. Nothing else passes.
"""

import argparse
import json
import logging
import random
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import mfmeval
from mfmeval import Attempt, Case, Question, Reply
from mfmeval.core.registry import checker_for
from mfmeval.household.virtualhome.programs import read_program

LIMIT_SECONDS = 10
LONGEST = 200_000
PIECES = [
    *"()[]{}<>\"'`*_#|\\/,.:;=-+%$^~?! \t\n\r\0",
    *("0", "-1", "1e999", "9" * 400, "1/0", "NaN", "1,000.5", "\xb2", "\u0663", "\xbd", "\u2460"),
    *("\ud800", "\u0130", "\xdf", "\u202e", "\U0001f600", "\u7b54\u6848\uff1a", "\x1b[1m"),
    *("Answer: ", " or ", " not ", "<think>", "</think>", "```json\n", "\\boxed{", "\\frac{1}{"),
    *("null", "true", '{"answer": ', "1. ", "Step 2: ", "<image 2>", "none of the above"),
]
ANSWERS = [
    "The answer is (B), because A is not on the table.",
    '<think>A or C?</think>\n```json\n{"answer": ["A", "C"], "confidence": 0.8}\n```',
    "It is about 3.5 m, or $\\boxed{\\frac{7}{2}}$ metres. Twenty-one at most, 2 x 10^3 kg.",
    "First: Image 3\nSecond: Image 1\nLast: Image 2\nSo the order is C -> A -> B.",
    'No. [(0.2, 0.35), (0.5, 0.1)] <point x="10.5" y="20">cup</point> {"point": [400, 20]}',
    "Yes\nCategories: weightlessness, optics\nProbability: 85%\nScore: 4/5",
]
PLANS = [
    "Plan:\n1. navigate_to(doughnut)\n2. grasp(doughnut) # now\n3. place_inside(doughnut, basket)",
    '{"steps": [{"action": "open", "object": "cabinet"}, {"action": "wait", "args": [60]}]}',
    "| Step | Action |\n|---|---|\n| 1 | `slice(cake)` |\nFinal plan:\n- toggle(stove); wait(60)",
    "[WALK] <kitchen> (11)\n[PUTBACK] <cup> (1.2) <table> (3)\n[STANDUP]",
    '{"WALK": ["fridge", "7"], "OPEN": ["fridge", 7], "WALK": ["table", "3"], "SLEEP": []}',
]
MAPPINGS = [
    "question=query,choices=opts,answer=gt,answer_base=0",
    "question=query,choices=a+b,answer=gt,answer_base=1,id=_row,group=level,tags.part=level",
    "question=level,answer=says,kind=open,encoding=utf-8,ignore=o*,context=meta+gt",
    'question=query,answer=a,kind=open,filter="level | length > 2 and gt | float > 0"',
    'answer=b,ignore=*,question="{{ query | upper }} ({{ meta.scene }}, {{ opts | join(level) }})"',
]
ROW = {"key": 1, "query": "Which? A. x B. y", "opts": ["x", "y"], "gt": 1, "a": "x", "b": "y"}
ROW |= {"level": "easy", "says": ["x"], "meta": {"text": "Which?", "scene": "s"}}
VALUES = [None, True, -1, 2.5, 10**30, "", [], {}, [[]], [None], {"a": {}}, ["x", 1], "['x', 'y']"]


def mutated(dice, seeds):
    text = dice.choice(seeds)
    for _ in range(dice.choice((0, 1, 1, 2, 4, 8))):
        start = dice.randrange(len(text) + 1)
        end = min(start + dice.choice((0, 1, 1, 3, 12)), len(text))
        new = dice.choice([dice.choice(PIECES), "", text[start:end], dice.choice(seeds)[start:]])
        times = dice.choices((1, 3, 60, 20_000), (200, 20, 5, 1))[0]
        text = (text[:start] + new[: LONGEST // times] * times + text[end:])[:LONGEST]
    return text


def scored(case, text, stop):
    checker = checker_for(case.kind)
    about = {"kind": case.kind, "choices": case.choices, "context": case.context}
    reply = Reply(text, stop)
    if (answer := Question(text=case.question, reader=checker, **about).read(reply)) is not None:
        value = checker.check(case, Attempt(reply, answer)).value
        assert value is None or 0 <= value <= 1, value


def answers(dice, _):
    options = {"choices": ("on the table", "2.5 m", "none of the above")}
    kinds = [
        *(("single_choice", "B", options), ("multi_choice", ["A", "C"], options)),
        *(("sorting", "B, A, C", options), ("sorting", "2, 1, 3", {}), ("yes_no", "no", {})),
        *(("number", 3.5, {}), ("estimate", 3.5, {}), ("open", "the cup", {})),
        *(("points", [0, 0, 5, 5], {"reference": {"size": [9, 9]}}), ("violation", False, {})),
    ]
    cases = [
        checker_for(kind).prepare(
            Case(id=kind, kind=kind, question="How far, in metres?", answer=answer, **more)
        )
        for kind, answer, more in kinds
    ]
    while True:
        given = dice.choice(cases), mutated(dice, ANSWERS), dice.choice(("end", "end", "length"))
        yield (given[0].kind, *given[1:]), lambda given=given: scored(*given)


def plans(dice, _):
    cases = [case for case in mfmeval.load_suite("household").cases if case.kind == "plan"][:8]
    while True:
        case, text = dice.choice(cases), mutated(dice, PLANS)
        yield text, lambda c=case, t=text: (scored(c, t, "end"), read_program(t))


def mappings(dice, folder):
    while True:
        rows = [ROW | {"key": n} for n in range(2)]
        for _ in range(dice.randrange(3)):
            value = dice.choice([*VALUES, mutated(dice, [ROW["query"], "[1, 2]"])])
            dice.choice(rows)[dice.choice(list(ROW))] = value
        (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        spec = f"{folder / 'rows.jsonl'},{mutated(dice, MAPPINGS)}"
        yield (spec, rows), lambda spec=spec: mfmeval.load_suite(spec)


def too_slow(*_):
    raise TimeoutError


def main():
    families = {one.__name__: one for one in (answers, plans, mappings)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("family", choices=families)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    logging.disable()
    signal.signal(signal.SIGPROF, too_slow)
    faults, count, end = set(), 0, time.monotonic() + 60 * given.minutes
    with tempfile.TemporaryDirectory() as folder:
        for shown, read in families[given.family](random.Random(given.seed), Path(folder)):
            if time.monotonic() > end:
                break
            count += 1
            signal.setitimer(signal.ITIMER_PROF, LIMIT_SECONDS)
            try:
                read()
            except mfmeval.InputError:
                pass
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                own = [f"{x.filename}:{x.lineno}" for x in frames if "mfmeval" in x.filename]
                if (fault := (type(error).__name__, *own[-1:])) not in faults:
                    faults.add(fault)
                    print(*fault, f"{error!s:.100}", f"{shown!a:.600}", sep="\n  ", flush=True)
            signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{given.family}: {count:,} inputs, {len(faults)} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
