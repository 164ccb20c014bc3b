"""The `episode` kind: a game that is played over several turns, and scored by how it went."""

import json
import math
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, Literal

import numpy as np

from mfmeval.benchmarks.games.actions import read_action
from mfmeval.benchmarks.games.game import Outcome
from mfmeval.benchmarks.games.rules import PUZZLES, Rules, check_budget, check_scene, read_rules
from mfmeval.core.case import Answer, Case
from mfmeval.core.checker import Checker, Score
from mfmeval.core.display import AnswerStep, Section
from mfmeval.core.errors import InputError
from mfmeval.core.metric import Floats, Metric, Rows
from mfmeval.core.request import Reply
from mfmeval.core.strategy import Attempt, Question
from mfmeval.text.numbers import count

Turn = Mapping[str, Any]


def drawn_cases(task: str, goal: str, rules: Mapping[str, Any], episodes: int) -> list[Case]:
    """Episodes of a task whose scenes the environment draws, each from a seed of its own."""
    return [
        Case(
            id=f"{task}/{seed}",
            kind="episode",
            question=goal,
            tags={"task": task},
            group=f"{task}/{seed}",
            context={**rules, "seed": seed},
        )
        for seed in range(check_budget(episodes, "episodes"))
    ]


def pass_rate(share: float) -> Attempt:
    """Many episodes, of which only the share that was solved is known."""
    return Attempt(Reply(f"pass rate {share!r}"), share, details={"pass_rate": share})


def solved_share(rows: Rows) -> Floats:
    """Each row's score. If actions were never played, the zeros of the other rows are no score."""
    scores: Floats = rows["score"].to_numpy(float)
    return scores * math.nan if rows["score"].isna().any() else scores


def solved_at(rows: Rows) -> Floats:
    """The attempt that solved each row's puzzle: infinite if none did, NaN if it has no score."""
    return _if_scored(_figure(rows, "solved_at", math.inf), rows)


def _figure(rows: Rows, name: str, missing: float = math.nan) -> Floats:
    """One of each row's own figures. An episode without one readable action has none."""
    return np.array([(found or {}).get(name, missing) for found in rows["metrics"]], float)


def _if_scored(values: Floats, rows: Rows) -> Floats:
    return np.where(np.isnan(solved_share(rows)), math.nan, values)


def _invalid(rows: Rows) -> Floats:
    values = _figure(rows, "invalid_actions")
    values[rows["answer"].isna().to_numpy()] = 1
    return _if_scored(values, rows)


def _returns(rows: Rows) -> Floats:
    """A player who never acted in an environment has earned nothing."""
    idle = rows["answer"].isna() & rows["context"].map(lambda context: "target" in context)
    values = _figure(rows, "return")
    values[idle.to_numpy(bool)] = 0
    return _if_scored(values, rows)


def _counted(turns: Sequence[Turn], budget: int) -> list[tuple[int, Turn]]:
    """Each turn with the attempts used so far, until one solves it or uses up the budget."""
    counted, used = [], 0
    for turn in turns:
        used += turn["outcome"] != Outcome.REFUSED
        counted.append((used, turn))
        if turn["outcome"] == Outcome.SOLVED or used == budget:
            break
    return counted


def _score(counted: Sequence[tuple[int, Turn]], rules: Rules) -> Score:
    used, last = counted[-1]
    invalid = sum(turn["outcome"] in (Outcome.REFUSED, Outcome.UNREADABLE) for _, turn in counted)
    rewards = [turn["reward"] for _, turn in counted if "reward" in turn]
    solved = last["outcome"] == Outcome.SOLVED
    metrics = {"invalid_actions": invalid / len(counted)}
    if rules.target is None:
        metrics |= {"solved_at": used} if solved else {}
    elif rewards or invalid == len(counted):
        metrics["return"] = math.fsum(rewards)
        solved = solved or (bool(rewards) and metrics["return"] >= rules.target)
    return Score(float(solved), metrics=metrics)


class EpisodeChecker(Checker):
    """A puzzle or a game, which is played."""

    metrics = (
        Metric(
            name="invalid_actions",
            description="The share of an episode's turns that were refused or held no action.",
            higher_is_better=False,
            values=_invalid,
        ),
        Metric(
            name="return",
            description="The sum of an episode's rewards.",
            values=_returns,
            bounds=(None, None),
            columns=("context",),
        ),
    )

    def judged(self, case: Case) -> bool:
        return False

    def instruction(self, question: Question) -> str:
        controls = read_rules(question.context).controls
        # No example action is given, because small models copy it.
        form = ", ".join(f'"{control.name}": <{control.allowed}>' for control in controls)
        return f"End your reply with one action as JSON: {{ {form} }}"

    def read(self, text: str, question: Question, *, complete: bool = True) -> Answer:
        return read_action(text, read_rules(question.context).controls, complete)

    def prepare(self, case: Case) -> Case:
        rules = read_rules(case.context)
        if case.answer is not None:
            raise InputError("an episode is scored by its game. Remove its answer.")
        if rules.game in PUZZLES:
            check_scene(rules.game, case.context.get("scene"))
        return case

    def check(self, case: Case, attempt: Attempt) -> Score:
        if "pass_rate" in attempt.details:
            return Score(attempt.details["pass_rate"])
        if not (turns := attempt.details.get("turns")):
            return Score(None, details={"note": "This action was never played. Use -p play."})
        rules = read_rules(case.context)
        return _score(_counted(turns, rules.budget), rules)

    def gold_reply(self, case: Case) -> None:
        return None

    def guess(self, case: Case, random: Random) -> str:
        return json.dumps(
            {
                c.name: random.randint(int(c.low), int(c.high))
                if c.whole
                else min(max(float(f"{random.uniform(c.low, c.high):.4g}"), c.low), c.high)
                for c in read_rules(case.context).controls
            }
        )

    def chance(self, case: Case) -> float | None:
        chance = case.reference.get("chance")
        return chance if isinstance(chance, float) else None

    def answer_steps(self, case: Case, details: Mapping[str, Any]) -> dict[str, list[AnswerStep]]:
        if not (turns := details.get("turns")):
            return {}
        rules, steps = read_rules(case.context), list[AnswerStep]()
        unit, target = "Attempt" if rules.target is None else "Step", rules.target
        counted = _counted(turns, rules.budget)
        for number, (used, turn) in enumerate(counted, start=1):
            steps.append(
                AnswerStep(
                    turn.get("action", ""),
                    name="Refused" if turn["outcome"] == Outcome.REFUSED else f"{unit} {used}",
                    note=turn.get("feedback", ""),
                    mark="right" if turn["outcome"] == Outcome.SOLVED else None,
                    request=number if turn["outcome"] in (Outcome.PLAYED, Outcome.SOLVED) else None,
                )
            )
        if later := len(turns) - len(counted):
            steps.append(AnswerStep("", note=f"Not counted: {count(later, 'later turn')}."))
        score = _score(counted, rules)
        verdict = f"{'Solved' if score.value else 'Not solved'} in {count(used, unit.lower())}."
        if "return" in score.metrics:
            verdict += f" The return is {score.metrics['return']:g}, and the target {target:g}."
        if not (score.value and any(step.mark for step in steps)):
            mark: Literal["right", "wrong"] = "right" if score.value else "wrong"
            last = next((step.request for step in reversed(steps) if step.request), None)
            steps.append(
                AnswerStep("", note=verdict, mark=mark, request=last if score.value else None)
            )
        return {"Turn by turn": steps}

    def report_section(self, rows: Mapping[str, Rows], estimates: object) -> Section | None:
        from mfmeval.benchmarks.sections import episodes_section  # it imports pandas

        return episodes_section(rows)
