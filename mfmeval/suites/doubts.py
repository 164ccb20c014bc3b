"""What `validate` and `run` say about cases that run but look wrong."""

from mfmeval.core.case import Case
from mfmeval.core.errors import log
from mfmeval.core.hashing import digest
from mfmeval.core.registry import checker_for
from mfmeval.core.request import Reply
from mfmeval.core.strategy import Attempt, question_of
from mfmeval.core.suite import Suite

MAX_WARNINGS = 5


def warn_of_doubts(suite: Suite) -> None:
    """The first few of the loader's."""
    for doubt in suite.doubts[:MAX_WARNINGS]:
        log.warning("Warning: %s", doubt)
    if more := len(suite.doubts[MAX_WARNINGS:]):
        log.warning("Warning: `mfmeval validate` lists %s more.", f"{more:,}")


def doubts(suite: Suite) -> list[str]:
    """The loader's doubts, then those about each case."""
    found = list(suite.doubts)
    asked: dict[str, Case] = {}
    for case in suite.cases:
        own = [*checker_for(case.kind).doubts(case), *_about_gold(case)]
        shown = digest(case.kind, case.question, case.choices, repr((case.media, case.context)))
        if (twin := asked.setdefault(shown, case)) is not case:
            differs = ", but has another answer" if twin.answer != case.answer else ""
            own.append(f"it asks the same as case {twin.id}{differs}.")
        found += [f"case {case.id}: {doubt}" for doubt in own]
    return found


def _about_gold(case: Case) -> list[str]:
    """The gold answer, given as the reply, must earn full marks."""
    checker = checker_for(case.kind)
    if (gold := checker.gold_reply(case)) is None:
        return []
    reply = Reply(gold)
    if (answer := question_of(case, checker).read(reply)) is None:
        return [f"no answer can be read from its own gold answer, {gold!r:.100}."]
    value = checker.check(case, Attempt(reply, answer)).value
    return [] if value in (None, 1) else [f"its own gold answer, {gold!r:.100}, scores {value:g}."]
