"""The one way to ask a judge, and the grading of rows by a run's verdicts."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from mfmeval.core.errors import MfmevalError, log
from mfmeval.core.hashing import digest
from mfmeval.core.request import Reply, Request
from mfmeval.core.results import Status
from mfmeval.core.strategy import Ask, Attempt
from mfmeval.engine.calls.gateway import Asker, Gateway
from mfmeval.engine.calls.request_key import CallSettings
from mfmeval.engine.cases import PlannedCase
from mfmeval.engine.grading import judgeable
from mfmeval.engine.judge_setup import JudgeSetup
from mfmeval.engine.plan import Plan
from mfmeval.engine.sources import Source
from mfmeval.models.loading import LoadedModel
from mfmeval.prompting.strategy import together
from mfmeval.scoring.judge import JUDGE_VERSION, Verdict, judge_reply
from mfmeval.scoring.rubric import Rubric
from mfmeval.store.records import EarlierRow, Outcome, StoredVerdict, VerdictKey, storable
from mfmeval.store.writer import RunWriter

NO_JUDGE = (
    "this reply needs a verdict, and the command names no judge. "
    "Add --judge MODEL, or --rules-only to score by the rules alone."
)


class Submission(NamedTuple):
    """A reply to a case, as it is put to a judge."""

    planned: PlannedCase
    reply: str
    asked: str | None = None
    """The question that it answers, if that is not the case's own."""

    async def verdict(self, rubric: Rubric, ask: Ask, draw: int) -> Verdict | None:
        planned = self.planned
        posed = planned.case, planned.checker, planned.question()
        return await judge_reply(*posed, self.reply, rubric, ask, draw=draw, asked=self.asked)


async def ask_judge(
    gateway: Gateway,
    judge: CallSettings,
    submission: Submission,
    rubric: Rubric,
    *,
    after: Verdict | None = None,
) -> Verdict | None:
    """The judge's verdict on a reply, or None if it gave none in this command's tries.

    Garbled replies are stored like any other, so each command passes over those of earlier ones
    and goes on to a new draw. `after` asks for a sample other than the one that gave that verdict.
    """
    for draw in count(after.draw + 1 if after else 0):
        ask = Asker(gateway, judge)
        verdict = await submission.verdict(rubric, ask, draw)
        if verdict is not None or not gateway.ledger.new_judge_calls.isdisjoint(ask.calls):
            break
    return verdict


class _NotStored(Exception):
    """Ends the reading of a judge's stored replies."""


async def _read_again(
    store: RunWriter, judge: CallSettings, submission: Submission, rubric: Rubric
) -> tuple[Verdict | None, list[Reply]]:
    """The verdict in the judge's stored replies, if they hold one, and the replies read."""
    replies: list[Reply] = []

    async def stored(request: Request, draw: int = 0) -> Reply:
        if (found := store.reply(judge.keyed(request, draw, store).key)) is None:
            raise _NotStored
        replies.append(found[0])
        return found[0]

    with suppress(_NotStored):
        for draw in count():
            if verdict := await submission.verdict(rubric, stored, draw):
                return verdict, replies
    return None, replies


@dataclass
class Pending:
    """A row that waits for its judges."""

    submission: Submission
    rubric: Rubric
    outcome: Outcome
    grades: dict[int, float | str] = field(default_factory=dict)
    """By each judge's row number: its verdict, or why there is none."""


@dataclass
class Judges:
    plan: Plan
    store: RunWriter
    gateway: Gateway
    judges: Sequence[tuple[int, CallSettings]]
    """Each after its row number."""
    rubric_rows: Mapping[Rubric, int | None]
    """None for one that no judge was ever given."""
    missing_verdicts: int = 0
    """Those that a judge other than the first failed to give."""
    changed: int = 0
    """Rows whose verdict read differently this time."""
    by_text: Counter[str] = field(default_factory=Counter)
    """By judge, the verdicts that had to do without the probabilities that were asked for."""

    def review(
        self,
        source: Source,
        planned: PlannedCase,
        attempt: Attempt,
        outcome: Outcome,
        earlier: EarlierRow | None,
    ) -> Outcome | Pending:
        """The outcome as it stands, unless the command's judges have to be asked about it.

        `earlier` is the row as it stands, if it holds this same reply to this same question.
        """
        finished = outcome.status not in (Status.TRUNCATED, Status.BLOCKED)
        if self.plan.options.rules_only or not (finished and judgeable(planned, attempt)):
            return outcome
        setup = self.plan.judge_setups.get(source.key)
        wanted = (setup and setup.judge_all) or (earlier and earlier.for_judge)
        # Naming a scorer asks for its scores, whatever earlier commands asked of a judge.
        if outcome.decided and not (self.plan.options.judge_all if self.plan.scorer else wanted):
            return outcome
        if setup is None or not self.judges:
            return self._standing(planned, outcome, earlier, setup)
        submission = Submission(planned, attempt.reply.said, outcome.asked)
        return Pending(submission, setup.rubric_of(planned.case), outcome)

    def _standing(
        self,
        planned: PlannedCase,
        outcome: Outcome,
        earlier: EarlierRow | None,
        setup: JudgeSetup | None,
    ) -> Outcome:
        """With no judge to ask, a row stays graded as it is. A new one takes a stored verdict."""
        if earlier and earlier.verdict:
            return _with_verdict(outcome, *earlier.verdict)
        waiting = earlier is not None and earlier.status == Status.UNJUDGED
        if earlier and not waiting and earlier.decided == outcome.decided:
            return outcome
        if setup and setup.kept and (rubric := self.rubric_rows[setup.rubric_of(planned.case)]):
            key = VerdictKey(outcome.rated_item, setup.kept.judge, rubric)
            if stored := self.store.verdict(key):
                return _with_verdict(outcome, key.judge, key.rubric, stored.value)
        return _unjudged(outcome, NO_JUDGE) if waiting or (setup and setup.required) else outcome

    async def ask(self, pending: Pending, whom: Callable[[LoadedModel], bool]) -> Outcome | None:
        """Ask some of the judges. Once all have been asked, this gives the row's outcome."""
        submission, rubric, outcome = pending.submission, pending.rubric, pending.outcome
        rubric_row = self.rubric_rows[rubric]
        assert rubric_row is not None
        asked = {row: judge for row, judge in self.judges if whom(judge.model)}
        grades = await together(
            self._grade(VerdictKey(outcome.rated_item, row, rubric_row), judge, submission, rubric)
            for row, judge in asked.items()
        )
        pending.grades.update(zip(asked, grades, strict=True))
        if len(pending.grades) < len(self.judges):
            return None
        first, *others = (pending.grades[row] for row, _ in self.judges)
        for problem in (other for other in others if isinstance(other, str)):
            if not self.missing_verdicts:
                case_id = submission.planned.case.id
                log.warning("A further judge failed on case %s: %s", case_id, problem)
            self.missing_verdicts += 1
        if isinstance(first, str):
            return _unjudged(outcome, first)
        return _with_verdict(outcome, self.judges[0][0], rubric_row, first)

    async def _grade(
        self, key: VerdictKey, judge: CallSettings, submission: Submission, rubric: Rubric
    ) -> float | str:
        """The verdict, which is stored, or why there is none."""
        if stored := self.store.verdict(key):
            again, replies = await _read_again(self.store, judge, submission, rubric)
            texts = (text for reply in replies for text in (reply.text, reply.said))
            if not any(stored.reasoning in text for text in texts):
                return stored.value  # it was given to an earlier wording of the judge's request
            if (now := _to_store(again) if again else None) != stored:
                self.changed += self.store.replace_verdict(key, now)
            if again:
                self.by_text[judge.model.name] += again.lacks_probabilities
                return again.value
        try:
            verdict = await ask_judge(self.gateway, judge, submission, rubric)
        except MfmevalError as error:
            return f"the judge {judge.model.name}: {error}"
        if verdict is None:
            return f"the judge {judge.model.name} gave no valid verdict."
        self.store.put_verdict(key, _to_store(verdict))
        self.by_text[judge.model.name] += verdict.lacks_probabilities
        return verdict.value


def _to_store(verdict: Verdict) -> StoredVerdict:
    return StoredVerdict(verdict.value, verdict.raw, storable(verdict.reasoning))


def _with_verdict(outcome: Outcome, judge: int, rubric: int, value: float) -> Outcome:
    return replace(
        outcome, status=Status.SCORED, score=value, judge=judge, judge_score=value, rubric=rubric
    )


def _unjudged(outcome: Outcome, why: str) -> Outcome:
    return replace(outcome, status=Status.UNJUDGED, score=None, error=why)


def register_judge_models(plan: Plan, store: RunWriter) -> list[tuple[int, CallSettings]]:
    """Each judge after its row number."""
    return [
        (
            store.register("models", judge.identity, judge.name, judge.settings),
            CallSettings(judge, judging=True),
        )
        for judge in plan.judges
    ]


def store_setups(
    plan: Plan,
    store: RunWriter,
    judges: Sequence[tuple[int, CallSettings]],
    variants: Mapping[Source, tuple[int, int]],
) -> dict[Rubric, int | None]:
    """Store how each variant is judged from here on. Returns the rubrics' row numbers."""
    rows = {}
    for rubric in plan.rubrics:
        identity = digest(rubric.identity, JUDGE_VERSION)
        if judges:
            store.register(
                "rubrics", identity, rubric.name, {"spec": rubric.spec, **rubric.settings}
            )
        rows[rubric] = store.row_of("rubrics", identity)
    with store.database.transaction():
        for source, variant in variants.items():
            if plan.options.rules_only:
                store.forget_judge_setup(*variant)
            elif judges:
                setup = plan.judge_setups[source.key]
                named = rows[setup.rubric] if setup.rubric else None
                store.put_judge_setup(*variant, judges[0][0], named, setup.judge_all)
    return rows
