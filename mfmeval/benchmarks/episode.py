"""The `episode` kind: a game that is played over several turns, and scored by how it went."""

import json
import math
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, Literal

import numpy as np

from mfmeval.benchmarks.games.actions import read_action
from mfmeval.benchmarks.games.game import Outcome
from mfmeval.benchmarks.games.rules import PUZZLES, check_budget, check_scene, read_rules
from mfmeval.core.case import Answer, Case
from mfmeval.core.checker import Checker, Score
from mfmeval.core.display import AnswerStep, Section
from mfmeval.core.errors import InputError
from mfmeval.core.metric import Floats, Metric, Rows
from mfmeval.core.request import Reply
from mfmeval.core.strategy import Attempt, Question
from mfmeval.text.numbers import count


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
    return _figure(rows, "solved_at", math.inf) + 0 * solved_share(rows)


def _figure(rows: Rows, name: str, missing: float = math.nan) -> Floats:
    """One of each row's own figures. An episode without one readable action has none."""
    return np.array([(found or {}).get(name, missing) for found in rows["metrics"]], float)


def _invalid(rows: Rows) -> Floats:
    values = _figure(rows, "invalid_actions")
    values[rows["answer"].isna().to_numpy()] = 1
    return values + 0 * solved_share(rows)


def _returns(rows: Rows) -> Floats:
    """A player who never acted in an environment has earned nothing."""
    idle = rows["answer"].isna() & rows["context"].map(lambda context: "target" in context)
    values = _figure(rows, "return")
    values[idle.to_numpy(bool)] = 0
    return values + 0 * solved_share(rows)


def _counted(turns: Sequence[Mapping[str, Any]], budget: int) -> Sequence[Mapping[str, Any]]:
    """Up to the first that solves it, or that uses up the budget."""
    used = 0
    for number, turn in enumerate(turns, start=1):
        used += turn["outcome"] != Outcome.REFUSED
        if turn["outcome"] == Outcome.SOLVED or used == budget:
            return turns[:number]
    return turns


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
        turns = _counted(turns, rules.budget)
        outcomes, seen = [turn["outcome"] for turn in turns], len(turns)
        used = seen - outcomes.count(Outcome.REFUSED)
        invalid = outcomes.count(Outcome.REFUSED) + outcomes.count(Outcome.UNREADABLE)
        rewards = [turn["reward"] for turn in turns if "reward" in turn]
        solved = outcomes[-1] == Outcome.SOLVED
        metrics = {"invalid_actions": invalid / seen}
        if rules.target is None:
            metrics |= {"solved_at": used} if solved else {}
        elif rewards or invalid == seen:
            metrics["return"] = math.fsum(rewards)
            solved = solved or (bool(rewards) and metrics["return"] >= rules.target)
        return Score(float(solved), metrics=metrics)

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
        rules, steps, used = read_rules(case.context), list[AnswerStep](), 0
        unit, target = "Attempt" if rules.target is None else "Step", rules.target
        counted = _counted(turns, rules.budget)
        for number, turn in enumerate(counted, start=1):
            used += (counts := turn["outcome"] != Outcome.REFUSED)
            steps.append(
                AnswerStep(
                    turn.get("action", ""),
                    name=f"{unit} {used}" if counts else "Refused",
                    note=turn.get("feedback", ""),
                    mark="right" if turn["outcome"] == Outcome.SOLVED else None,
                    request=number if turn["outcome"] in (Outcome.PLAYED, Outcome.SOLVED) else None,
                )
            )
        if later := len(turns) - len(counted):
            steps.append(AnswerStep("", note=f"Not counted: {count(later, 'later turn')}."))
        score = self.check(case, Attempt(Reply(""), details=details))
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
