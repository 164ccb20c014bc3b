"""Seeded plans in small random scenes, with the verdicts of the checker and of unified-planning."""

import re
from functools import cache
from itertools import permutations
from pathlib import Path
from random import Random

from mfmeval.household.execution import execute
from mfmeval.household.goals import read_goal
from mfmeval.household.scenes import read_scene
from mfmeval.household.world import ACTIONS, STATES, Step, StepError
from mfmeval.household.worlds import SceneWorld

SPOTS = {
    "table": [],
    "floor": [],
    "fridge": ["openable", "container", "coldSource"],
    "stove": ["toggleable", "heatSource"],
    "sink": ["container", "toggleable", "waterSource"],
    "machine": ["openable", "container", "toggleable", "washer"],
}
ITEMS = {
    "apple": ["grabbable", "sliceable", "cookable"],
    "bowl": ["grabbable", "container"],
    "jar": ["grabbable", "openable", "container"],
    "rag": ["grabbable", "cleaningTool"],
    "kettle": ["grabbable", "waterSource"],
    "radio": ["toggleable"],
}


@cache
def domain():
    from unified_planning.io import PDDLReader

    text, macros = Path(__file__).with_name("household.pddl").read_text().split("; PDDL has no")
    for name, body in re.findall(r"; ([A-Z]+)(?:\(\?\))? = (.*)", macros):
        text = re.sub(
            rf"{name}(?:\((\?\w)\))?(?=[\s)])",
            lambda use, body=body: body.replace(" ? ", f" {use[1]} "),
            text,
        )
    return PDDLReader().parse_problem_string(text)


class Trial:
    """A scene, a goal that a random walk reaches, and that walk with its mutations."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.spots, self.items = random.sample(sorted(SPOTS), 2), random.sample(sorted(ITEMS), 3)
        self.kinds = {name: (SPOTS | ITEMS)[name] for name in self.spots + self.items}
        self.facts = [("stained", name) for name in self.kinds if random.random() < 0.5]
        self.facts += [("dusty", random.choice(self.items))]
        self.facts += [
            ("open", n) for n in self.kinds if "openable" in self.kinds[n] and random.random() < 0.4
        ]
        # A fixed thing on a floor would be a place of its own, so the radio starts elsewhere.
        for item in self.items:
            spot = random.choice([s for s in self.spots if (item, s) != ("radio", "floor")])
            self.facts.append(("inside" if "container" in SPOTS[spot] else "ontop", item, spot))
        self.scene = read_scene({"objects": self.kinds, "init": list(map(_fact, self.facts))})
        self.walk, self.literals = self._walk()
        texts = (_fact(a) if true else f"(not {_fact(a)})" for a, true in self.literals)
        self.goal = read_goal(" ".join(texts), self.scene)

    def _step(self, action=None):
        action = action or self.random.choice(list(ACTIONS))
        names = self.random.choices(list(self.kinds), k=ACTIONS[action])
        return Step(action, ("60",) if action == "wait" else tuple(names))

    def _walk(self):
        state, walk, length = self.scene.start, [], self.random.randint(4, 10)
        while len(walk) < length:
            action = self.random.choice(list(ACTIONS))
            for step in (self._step(action) for _ in range(1 if action == "wait" else 12)):
                try:
                    after = self.scene.after(state, step)
                except StepError:
                    continue
                idle = after == state or (action == "navigate_to" and state.at)
                if not idle or self.random.random() < 0.3:
                    state, walk = after, [*walk, step]
                break
        atoms = [(fact, name) for fact in (*STATES, "holding") for name in self.kinds]
        relations = ("inside", "ontop", "under", "onleft")
        atoms += [(r, a, b) for r in relations for a, b in permutations(self.kinds, 2)]
        changed = [atom for atom in atoms if state.holds(*atom) != self.scene.start.holds(*atom)]
        chosen = changed + self.random.sample(atoms, 12)
        return walk, [(atom, state.holds(*atom)) for atom in chosen]

    def plans(self, count):
        """The walk, and distinct copies with a step dropped, moved, repeated, changed or added."""
        plans = {tuple(self.walk): None}
        while len(plans) < count:
            plan, random = list(self.walk), self.random
            here, there = random.randrange(len(plan)), random.randrange(len(plan))
            match random.randrange(6):
                case 0:
                    del plan[here]
                case 1:
                    plan.insert(there, plan.pop(here))
                case 2:
                    plan.insert(there, plan[here])
                case 3:
                    plan[here] = self._step(plan[here].action)
                case 4:
                    plan[here] = self._step()
                case _:
                    plan.insert(here, self._step())
            plans[tuple(plan)] = None
        return list(plans)

    def ours(self, plan):
        """Whether the plan succeeds, and the position of the step that cannot run."""
        failure = execute(SceneWorld(self.scene), self.goal, list(map(str, plan))).failure
        return failure is None, failure and failure.step

    def problem(self):
        problem = domain().clone()

        def atom(words):
            fluent = problem.fluent({"open": "is_open"}.get(words[0], words[0].lower()))
            return fluent(*map(problem.object, words[1:]))

        for name in self.kinds:
            problem.add_object(name, problem.user_type("spot" if name in SPOTS else "item"))
        init = [(kind, name) for name, kinds in self.kinds.items() for kind in kinds]
        init += [("at", spot, spot) for spot in self.spots] + self.facts
        init += [("ground", "floor")] * ("floor" in self.spots)
        init += [(word, *f[1:]) for f in self.facts if len(f) == 3 for word in ("at", "above")]
        for words in init:
            problem.set_initial_value(atom(words), True)
        for words, true in self.literals:
            problem.add_goal(atom(words) if true else ~atom(words))
        return problem


def _fact(words):
    return f"({' '.join(words)})"


def theirs(problem, plan):
    """The same verdict from unified-planning's validator."""
    from unified_planning.engines import SequentialPlanValidator, ValidationResultStatus
    from unified_planning.plans import ActionInstance, SequentialPlan

    steps = [
        ActionInstance(
            problem.action(action.lower()),
            [problem.object(name) for name in args if name != "60"],
        )
        for action, args in plan
    ]
    validator = SequentialPlanValidator()
    validator.skip_checks = True
    result = validator.validate(problem, SequentialPlan(steps))
    stuck = next((n for n, step in enumerate(steps) if step is result.inapplicable_action), None)
    return result.status is ValidationResultStatus.VALID, stuck


def verdicts(seeds, plans):
    """For each plan: its seed, its steps, our verdict and theirs."""
    for seed in seeds:
        trial = Trial(seed)
        problem = trial.problem()
        for plan in trial.plans(plans):
            yield seed, plan, trial.ours(plan), theirs(problem, plan)
