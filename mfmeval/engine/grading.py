"""From an attempt to a row's status and score, by the rules of its checker or by a scorer."""

from dataclasses import replace

from mfmeval.core.case import Case
from mfmeval.core.checker import Score
from mfmeval.core.errors import CaseError
from mfmeval.core.hashing import digest
from mfmeval.core.probabilities import NO_PROBABILITY
from mfmeval.core.results import ENDING, Status
from mfmeval.core.strategy import Attempt
from mfmeval.core.thinking import find_said
from mfmeval.engine.cases import PlannedCase
from mfmeval.engine.sources import Answered
from mfmeval.scoring.scorer import BY_SCORER, Scorer
from mfmeval.store.records import WITH_SCORER, Charge, Outcome

ONE_REPLY = "a scorer sees one reply, so it cannot score a prompt that rotates the options."
_NO_ANSWER = {"end": Status.UNPARSED, "length": Status.TRUNCATED, "blocked": Status.BLOCKED}


def grade_by_rules(
    planned: PlannedCase, answered: Answered, charge: Charge, scorer: Scorer | None = None
) -> Outcome:
    attempt, calls, asked = answered
    case, checker = planned.case, planned.checker
    if attempt.answer is None:
        status = _NO_ANSWER[attempt.reply.stop]
        if status is Status.UNPARSED and find_said(attempt.reply.text).unfinished:
            status = Status.TRUNCATED  # a file or a user's model may not say why a reply ends
        score = Score(0.0, decided=status is not Status.UNPARSED)
    else:
        score = _check(planned, attempt)
        status = Status.UNSCORED if score.value is None else Status.SCORED
    if scorer:
        status, score = _rescored(scorer, case, attempt, status, score)
    ending = [picture.digest for picture in attempt.ending]
    chance = None if scorer else checker.chance(case)
    return Outcome(
        status=status,
        item=digest(planned.content, attempt.reply.text),
        answer=attempt.answer,
        score=score.value,
        confidence=attempt.confidence,
        rule_score=score.value,
        decided=score.decided or not judgeable(planned, attempt),
        chance=None if chance is None else chance ** (1 + len(attempt.also)),
        metrics={**score.metrics, **_circumstances(attempt)},
        input_tokens=charge.input_tokens,
        output_tokens=charge.output_tokens,
        cost=charge.cost,
        checker=f"{checker.version}{WITH_SCORER}{scorer.label}" if scorer else checker.version,
        calls=tuple(calls),
        reply=attempt.reply.text,
        details={**attempt.details, **score.details} | ({ENDING: ending} if ending else {}),
        asked=asked,
        asked_item=None if asked is None else digest(planned.content, attempt.reply.text, asked),
    )


def _rescored(
    scorer: Scorer, case: Case, attempt: Attempt, status: Status, by_rules: Score
) -> tuple[Status, Score]:
    """The checker's further figures stay, since the metrics of its kind need them."""
    if attempt.also:
        raise CaseError(ONE_REPLY)
    own, said = by_rules, attempt.reply.said
    if status is not Status.BLOCKED and (said or status is not Status.TRUNCATED):
        own = scorer.score(case, said)
        if not (status is Status.TRUNCATED and own.value == 0):
            status = Status.UNSCORED if own.value is None else Status.SCORED
    metrics = {**by_rules.metrics, **own.metrics, BY_SCORER: 1}
    return status, replace(own, metrics=metrics, details={**by_rules.details, **own.details})


def _circumstances(attempt: Attempt) -> dict[str, float]:
    """How the answer came about, where summaries need to know."""
    found: dict[str, float] = {"rotations": 1 + len(attempt.also)} if attempt.also else {}
    return found | ({NO_PROBABILITY: 1} if NO_PROBABILITY in attempt.details else {})


def judgeable(planned: PlannedCase, attempt: Attempt) -> bool:
    """A judge sees one reply, so it cannot speak for answers to several forms of a question."""
    return planned.checker.judged(planned.case) and bool(attempt.reply.said) and not attempt.also


def _check(planned: PlannedCase, attempt: Attempt) -> Score:
    case, checker = planned.case, planned.checker
    score = checker.check(case, attempt)
    if score.value is None:
        return score
    if not 0 <= score.value <= 1:
        raise CaseError(f"the {case.kind} checker gave {score.value}, which is not from 0 to 1.")
    others = (
        checker.check(case, replace(attempt, answer=a)) for a in attempt.also if a is not None
    )
    values = [score.value, *(other.value or 0.0 for other in others)]
    return replace(score, value=0.0 if None in attempt.also else min(values))
