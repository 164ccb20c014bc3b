"""The `plan` kind: a plan is scored by carrying it out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from random import Random
from typing import Any

from mfmeval.core.case import Answer, Case
from mfmeval.core.checker import Checker, Score
from mfmeval.core.display import AnswerStep, Section
from mfmeval.core.errors import InputError, located
from mfmeval.core.metric import Metric, Rows
from mfmeval.core.strategy import Attempt, Question
from mfmeval.household.execution import Failure, check_without_scene, execute
from mfmeval.household.goals import Order, read_order
from mfmeval.household.plan_parser import numbered, read_plan
from mfmeval.household.planner import NoPlanError
from mfmeval.household.rules import rules
from mfmeval.household.scenes import scene_of
from mfmeval.household.virtualhome.programs import read_program
from mfmeval.household.world import ACTIONS, Fault, Step
from mfmeval.household.worlds import task_of, world_key, world_of

_FORM = "Write the plan as a numbered list with one action a line, with no conditions or loops."

_GUESSED_STEPS = 6


def _order(case: Case) -> tuple[Order, ...]:
    if "scene" not in case.context:
        return ()
    return read_order(case.reference.get("order", ()), scene_of(case.context))


def reader(context: Mapping[str, Any]) -> Callable[[str], list[str]]:
    return read_program if "virtualhome" in context else read_plan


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
        return not world_key(case.context)

    def instruction(self, question: Question) -> str:
        return f"{rules(question.context)}\n{_FORM}"

    def read(self, text: str, question: Question, *, complete: bool = True) -> Answer:
        return (reader(question.context)(text) or None) if complete else None

    def prepare(self, case: Case) -> Case:
        """Adds a reference plan where none is given, and the texts that prompts can inject."""
        key = world_key(case.context)
        case = replace(case, answer=_given_plan(case), rubric=case.rubric or "plan")
        if bool(key) != ("goal" in case.reference):
            raise InputError("to be executed, a plan needs both context.scene and reference.goal.")
        if not key:
            return case
        with located(f"context.{key}"):
            world_of(case.context)
        with located("reference.goal"):
            world, goal = task_of(case.context, case.reference)
        with located("reference.order"):
            _order(case)
        if key == "scene" and "room" in case.context:
            from mfmeval.household.room import read_room  # it imports Pillow

            with located("context.room"):
                read_room(case.context["room"], scene_of(case.context))
        texts = {"objects": ", ".join(world.names), "spatial": world.describe(world.start)}
        case = replace(case, context=texts | dict(case.context))
        try:
            return replace(case, answer=case.answer or list(map(str, world.plan(goal))) or None)
        except NoPlanError:
            return case

    def check(self, case: Case, attempt: Attempt) -> Score:
        plan = attempt.answer
        if not world_key(case.context):
            failure = check_without_scene(plan)
            metrics = {"well_formed": float(failure is None)}
            return Score(0.0 if failure else None, bool(failure), metrics, _details(plan, failure))
        world, goal = task_of(case.context, case.reference)
        order = _order(case)
        lenient = outcome = execute(world, goal, plan, order=order)
        failure = outcome.failure
        if failure and failure.type is Fault.REDUNDANT_STEP:
            lenient = execute(world, goal, plan, order=order, skip_redundant=True)
        ran = failure is None or failure.step is None
        metrics = {
            "plan_success": float(failure is None),
            "lenient_success": float(lenient.failure is None),
            "executable": float(ran and not attempt.details.get("refused")),
            "goal_conditions": sum(outcome.met) / len(goal) if goal else 1.0,
        }
        if failure is None and case.answer:
            metrics["length_ratio"] = len(plan) / len(case.answer)
        return Score(float(failure is None), True, metrics, _details(plan, failure))

    def gold_reply(self, case: Case) -> str | None:
        return numbered(case.answer) if case.answer else None

    def guess(self, case: Case, random: Random) -> str:
        world = world_of(case.context) if world_key(case.context) else None
        names, actions = (list(world.names), world.actions) if world else (["object"], ACTIONS)
        steps = [
            Step(action, ("60",) if action == "wait" else tuple(random.choices(names, k=arity)))
            for action, arity in random.choices(list(actions.items()), k=_GUESSED_STEPS)
        ]
        return numbered(steps)

    def doubts(self, case: Case) -> list[str]:
        if not world_key(case.context):
            return []
        world, goal = task_of(case.context, case.reference)
        if all(condition.holds(world.start) for condition in goal):
            return ["an empty plan reaches the goal."]
        if case.answer:
            failure = execute(world, goal, case.answer, order=_order(case)).failure
            return [f"its reference plan fails: {failure.reason}."] if failure else []
        try:
            world.plan(goal)
        except NoPlanError as error:
            return [f"no plan was found, so the goal may be out of reach: {error}."]
        return []

    def answer_steps(self, case: Case, details: Mapping[str, Any]) -> dict[str, list[AnswerStep]]:
        # A user's own strategy may keep anything under this name.
        turns = details["turns"] if isinstance(details.get("turns"), list) else []
        shown = [
            AnswerStep(
                turn.get("action", ""),
                name=f"Turn {number}",
                note=(feedback := str(turn.get("feedback", ""))),
                request=None if feedback.startswith("Refused") else number,
            )
            for number, turn in enumerate(turns, start=1)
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


def _given_plan(case: Case) -> list[str] | None:
    if (answer := case.answer) is None:
        return None
    parts = answer if isinstance(answer, list | tuple) else [answer]
    if all(isinstance(part, str) for part in parts):
        plans = list(map(reader(case.context), parts))
        if plans and all(plans):
            return [step for plan in plans for step in plan]
    raise InputError('its answer should be a plan, such as ["navigate_to(apple)", "grasp(apple)"].')


def _details(plan: list[str], failure: Failure | None) -> dict[str, Any]:
    return {"steps": plan, "failure": failure and asdict(failure) | {"type": str(failure.type)}}
