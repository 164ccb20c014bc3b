"""The `violation` kind: whether a clip breaks the laws of physics, and in which ways."""

import json
from collections.abc import Mapping
from dataclasses import replace
from random import Random
from typing import Any

from mfmeval.core.case import Answer, Case
from mfmeval.core.checker import Checker, Score
from mfmeval.core.display import Section
from mfmeval.core.errors import InputError
from mfmeval.core.metric import Estimate, Rows
from mfmeval.core.strategy import Attempt, Question
from mfmeval.physics.labels import read_label
from mfmeval.physics.metrics import CATEGORY_SCORE, LABEL, METRICS, SCORE
from mfmeval.physics.taxonomy import Taxonomy, categories_in, taxonomy_of
from mfmeval.physics.verdict import bare_verdict, read_verdict

CATEGORY_SCORES = "category_scores"
"""In an attempt's details, beside `SCORE`: a score for each category, or None if none was asked."""


class ViolationChecker(Checker):
    """Whether a clip shows a physics failure, and of which categories.

    The score is for detection alone. Identification has metrics of its own.
    """

    metrics = METRICS

    def instruction(self, question: Question) -> str:
        return (
            "Answer yes if something breaks the laws of physics, and no if nothing does. After a "
            f"yes, name each category that applies: {', '.join(taxonomy_of(question.context).ids)}."
        )

    def read(self, text: str, question: Question, *, complete: bool = True) -> Answer:
        return read_verdict(text, taxonomy_of(question.context), complete=complete).answer

    def candidates(self, question: Question) -> tuple[str, ...]:
        return ("yes", "no")

    def prepare(self, case: Case) -> Case:
        taxonomy, reference = taxonomy_of(case.context), dict(case.reference)
        gold = None if case.answer is None else read_label(case.answer, taxonomy)
        if reference.get("spans"):
            reference["spans"] = _spans(reference["spans"], gold, taxonomy)
        pair = reference.get("pair")
        if not isinstance(pair, str | int | None):
            raise InputError("reference.pair should be a name that the matched clips share.")
        group = case.group if case.group is not None or pair is None else str(pair)
        return replace(case, answer=gold, reference=reference, group=group)

    def check(self, case: Case, attempt: Attempt) -> Score:
        taxonomy = taxonomy_of(case.context)
        figures = {SCORE: violation_score(attempt, taxonomy)}
        for category, score in _category_scores(attempt, taxonomy).items():
            figures[CATEGORY_SCORE + category] = score
        if case.answer is None:
            return Score(None, metrics=figures)
        right = bool(attempt.answer) == bool(case.answer)
        return Score(float(right), metrics=figures | {LABEL: float(bool(case.answer))})

    def gold_reply(self, case: Case) -> str | None:
        return None if case.answer is None else _as_reply(case.answer)

    def guess(self, case: Case, random: Random) -> str:
        return _as_reply(random.random() < 0.5 and [random.choice(taxonomy_of(case.context).ids)])

    def chance(self, case: Case) -> float | None:
        return 0.5

    def doubts(self, case: Case) -> list[str]:
        return [] if case.media else ["it has no clip to look at."]

    def answer_text(self, case: Case, answer: Answer) -> str | None:
        return ("a violation" if answer else "no violation") if isinstance(answer, bool) else None

    def reference_text(self, case: Case) -> str | None:
        if not case.answer:
            return "The video obeys the laws of physics: all that it shows could really happen."
        named = categories_in(case.answer)
        titles = [one.title.lower() for one in taxonomy_of(case.context) if one.id in named]
        how = f" ({', '.join(titles)})" if titles else ""
        return (
            f"The video breaks the laws of physics{how}: what it shows could not really happen. "
            "What counts is whether a reply finds a fault, of whatever kind."
        )

    def report_section(
        self, rows: Mapping[str, Rows], estimates: Mapping[str, Mapping[str, Estimate]]
    ) -> Section | None:
        from mfmeval.physics.sections import physics_section  # it imports pandas

        return physics_section(rows, estimates)


def violation_score(attempt: Attempt, taxonomy: Taxonomy) -> float:
    """How much an answered attempt speaks for a failure: the finest figure that it offers."""
    details = attempt.details
    if SCORE in details:
        return float(details[SCORE])
    if votes := [bool(vote) for vote in details.get("votes", ()) if vote is not None]:
        return sum(votes) / len(votes)
    if "yes" in details.get("probabilities", ()):
        return float(details["probabilities"]["yes"])
    if attempt.confidence is not None:
        return attempt.confidence if attempt.answer else 1 - attempt.confidence
    stated = read_verdict(attempt.reply.said, taxonomy, complete=attempt.reply.stop == "end")
    return float(bool(attempt.answer)) if stated.probability is None else stated.probability


def _category_scores(attempt: Attempt, taxonomy: Taxonomy) -> Mapping[str, float]:
    """Empty for a method that only detects."""
    if CATEGORY_SCORES in attempt.details:
        return attempt.details[CATEGORY_SCORES] or {}
    named = categories_in(attempt.answer)
    bare = bare_verdict(attempt.reply.said)
    if bare and not named and "categories" not in bare:
        return {}
    return {category: float(category in named) for category in taxonomy.ids}


def _as_reply(answer: Answer) -> str:
    named = categories_in(answer)
    return json.dumps({"violation": bool(answer), "categories": named}, ensure_ascii=False)


def _spans(spans: Any, gold: Answer, taxonomy: Taxonomy) -> list[dict[str, Any]]:
    form = 'write reference.spans as [{"start": seconds, "end": seconds, "category": ...}].'
    if not isinstance(spans, list) or not all(isinstance(span, dict) for span in spans):
        raise InputError(form)
    if gold is False:
        raise InputError("it has a span with a failure, but its answer says that there is none.")
    checked = []
    for span in spans:
        start, end = span.get("start"), span.get("end")
        if not all(type(time) in (int, float) for time in (start, end)):
            raise InputError(form)
        if not 0 <= start <= end:
            raise InputError(f"the span from {start} to {end} s runs backwards or starts below 0.")
        if span.get("category") is not None:
            (category,) = taxonomy.resolve([str(span["category"])])
            if isinstance(gold, list) and category not in gold:
                raise InputError(f"a span is of the category {category!r}, but its answer is not.")
            span = span | {"category": category}
        checked.append(span)
    return checked
