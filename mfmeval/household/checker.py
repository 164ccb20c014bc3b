"""The `plan` kind: a plan is scored by carrying it out."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from functools import lru_cache
from random import Random
from typing import Any

from mfmeval.core.case import Answer, Case
from mfmeval.core.checker import Checker, Score
from mfmeval.core.display import AnswerStep, Section
from mfmeval.core.errors import InputError, located
from mfmeval.core.metric import Metric, Rows
from mfmeval.core.strategy import Attempt, Question
from mfmeval.household.execution import Failure, check_without_scene, execute
from mfmeval.household.goals import Condition, Order, is_true, read_goal, read_order
from mfmeval.household.plan_parser import numbered, read_plan
from mfmeval.household.planner import NoPlanError, find_plan
from mfmeval.household.rules import rules
from mfmeval.household.scenes import as_text, describe, scene_of
from mfmeval.household.world import ACTIONS, Fault, Scene, Step

_FORM = "Write the plan as a numbered list with one action a line, with no conditions or loops."

_GUESSED_STEPS = 6


@lru_cache(maxsize=4096)
def _goal(document: str, text: str) -> tuple[Condition, ...]:
    return read_goal(text, scene_of({"scene": json.loads(document)}))


def _task(case: Case) -> tuple[Scene, tuple[Condition, ...]]:
    document = json.dumps(case.context["scene"])
    return scene_of(case.context), _goal(document, as_text(case.reference["goal"]))


def _order(case: Case) -> tuple[Order, ...]:
    return read_order(case.reference.get("order", ()), scene_of(case.context))


def _metric(name: str, description: str, unanswered: float | None, **settings: Any) -> Metric:
    """The mean of a row's figure. `unanswered` is what a reply with no plan in it counts as."""

    def applies(rows: Rows) -> Any:
        has_figure = rows["metrics"].map(lambda metrics: name in metrics).astype(bool)
        has_goal = rows["reference"].map(lambda reference: "goal" in reference).astype(bool)
        return (has_figure if unanswered is None else has_goal).to_numpy()

    return Metric(
        name=name,
        description=description,
        applies=applies,
        values=lambda rows: rows["metrics"].map(lambda m: m.get(name, unanswered)).to_numpy(float),
        columns=("reference",),
        **settings,
    )


METRICS = (
    _metric("plan_success", "Every step runs and the goal is met", 0.0),
    _metric("lenient_success", "The same, once redundant steps are skipped", 0.0),
    _metric("executable", "Every step runs", 0.0),
    _metric("goal_conditions", "Share of goal conditions met where the plan stops", 0.0),
    _metric(
        "length_ratio",
        "A successful plan's steps over the reference plan's",
        None,
        higher_is_better=False,
        bounds=(0.0, None),
    ),
    _metric("well_formed", "With no scene: no fault of vocabulary, hand or doors", None),
)


class PlanChecker(Checker):
    """A household plan, which is executed."""

    version = "3"
    metrics = METRICS
    report_columns = ("details",)

    def judged(self, case: Case) -> bool:
        return "scene" not in case.context

    def instruction(self, question: Question) -> str:
        return f"{rules(question.context)}\n{_FORM}"

    def read(self, text: str, question: Question, *, complete: bool = True) -> Answer:
        return (read_plan(text) or None) if complete else None

    def prepare(self, case: Case) -> Case:
        """Adds a reference plan where none is given, and the texts that prompts can inject."""
        case = replace(case, answer=_given_plan(case.answer), rubric=case.rubric or "plan")
        if ("scene" in case.context) != ("goal" in case.reference):
            raise InputError("to be executed, a plan needs both context.scene and reference.goal.")
        if "scene" not in case.context:
            return case
        with located("context.scene"):
            scene_of(case.context)
        with located("reference.goal"):
            scene, goal = _task(case)
        with located("reference.order"):
            _order(case)
        if "room" in case.context:
            from mfmeval.household.room import read_room  # it imports Pillow

            with located("context.room"):
                read_room(case.context["room"], scene)
        texts = {"objects": ", ".join(scene.properties), "spatial": describe(scene, scene.start)}
        case = replace(case, context=texts | dict(case.context))
        try:
            return replace(
                case, answer=case.answer or list(map(str, find_plan(scene, goal))) or None
            )
        except NoPlanError:
            return case

    def check(self, case: Case, attempt: Attempt) -> Score:
        plan = attempt.answer
        if "scene" not in case.context:
            failure = check_without_scene(plan)
            metrics = {"well_formed": float(failure is None)}
            return Score(0.0 if failure else None, bool(failure), metrics, _details(plan, failure))
        scene, goal = _task(case)
        lenient = outcome = execute(scene, goal, plan, order=_order(case))
        failure = outcome.failure
        if failure and failure.type is Fault.REDUNDANT_STEP:
            lenient = execute(scene, goal, plan, order=_order(case), skip_redundant=True)
        ran = failure is None or failure.step is None
        metrics = {
            "plan_success": float(failure is None),
            "lenient_success": float(lenient.failure is None),
            "executable": float(ran and not attempt.details.get("refused")),
            "goal_conditions": sum(outcome.met) / len(goal),
        }
        if failure is None and case.answer:
            metrics["length_ratio"] = len(plan) / len(case.answer)
        return Score(float(failure is None), True, metrics, _details(plan, failure))

    def gold_reply(self, case: Case) -> str | None:
        return numbered(case.answer) if case.answer else None

    def guess(self, case: Case, random: Random) -> str:
        names = list(scene_of(case.context).properties) if "scene" in case.context else ["object"]
        steps = [
            Step(action, ("60",) if action == "wait" else tuple(random.choices(names, k=arity)))
            for action, arity in random.choices(list(ACTIONS.items()), k=_GUESSED_STEPS)
        ]
        return numbered(steps)

    def doubts(self, case: Case) -> list[str]:
        if "scene" not in case.context:
            return []
        scene, goal = _task(case)
        if all(is_true(condition.formula, scene.start) for condition in goal):
            return ["an empty plan reaches the goal."]
        if case.answer:
            failure = execute(scene, goal, case.answer, order=_order(case)).failure
            return [f"its reference plan fails: {failure.reason}."] if failure else []
        try:
            find_plan(scene, goal)
        except NoPlanError as error:
            return [f"no plan was found, so the goal may be out of reach: {error}."]
        return []

    def answer_steps(self, case: Case, details: Mapping[str, Any]) -> dict[str, list[AnswerStep]]:
        # A user's own strategy may keep anything under this name.
        turns = details["turns"] if isinstance(details.get("turns"), list) else []
        shown = [
            AnswerStep(turn.get("action", ""), note=turn.get("feedback", ""), request=number)
            for number, turn in enumerate(turns)
            if isinstance(turn, dict)
        ]
        return {"The plan": list(_shown_steps(details)), "Turn by turn": shown}

    def report_section(self, rows: Mapping[str, Rows], estimates: object) -> Section | None:
        from mfmeval.household.sections import plans_section  # it imports pandas

        return plans_section(rows)


def _shown_steps(details: Mapping[str, Any]) -> Iterator[AnswerStep]:
    steps, failure = details.get("steps", []), details.get("failure")
    stop = failure["step"] if failure and failure.get("step") is not None else len(steps)
    yield from map(AnswerStep, steps[:stop])
    if failure:  # a goal that is not met belongs to no step
        note = f"{failure['type'].replace('_', ' ')}: {failure['reason']}"
        yield AnswerStep(steps[stop] if stop < len(steps) else "", note=note, mark="wrong")
    yield from (AnswerStep(step, mark="unreached") for step in steps[stop + 1 :])


def _given_plan(answer: Answer) -> list[str] | None:
    if answer is None:
        return None
    parts = answer if isinstance(answer, list | tuple) else [answer]
    if all(isinstance(part, str) for part in parts):
        plans = [read_plan(part) for part in parts]
        if plans and all(plans):
            return [step for plan in plans for step in plan]
    raise InputError('its answer should be a plan, such as ["navigate_to(apple)", "grasp(apple)"].')


def _details(plan: list[str], failure: Failure | None) -> dict[str, Any]:
    return {"steps": plan, "failure": failure and asdict(failure) | {"type": str(failure.type)}}
