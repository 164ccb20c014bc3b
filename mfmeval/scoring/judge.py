"""Asks a judge to grade a reply by a rubric."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple, TypeAlias

from mfmeval.core.case import Case
from mfmeval.core.checker import Checker
from mfmeval.core.hashing import digest
from mfmeval.core.posing import with_options
from mfmeval.core.request import Message, Reply, Request
from mfmeval.core.strategy import Ask, Question
from mfmeval.prompting.template import Template
from mfmeval.scoring import extract, grade_words
from mfmeval.scoring.extract_grade import GRADE_LABELS, grades, lone_grade, read_grade
from mfmeval.scoring.reference import gold_answers
from mfmeval.scoring.rubric import FOLDER, Rubric, prompt_values

JUDGE_VERSION = "1"
"""Part of each rubric's identity. Raising it sets all stored verdicts aside."""
TRIES = 3
MAX_QUOTED_CHARS = 100_000
"""Of a longer text, the judge sees the first and last half of this."""

_RETRY_TEMPERATURE = 0.7  # greedy decoding would garble the verdict the same way again
_ANY_LABEL = [f"{lead}{label}" for lead in ("your ", "") for label in (*GRADE_LABELS, "mark")]
_NUMBER = re.compile(r"[\d.]+")
_Reader: TypeAlias = Callable[..., float | None]


@dataclass(frozen=True, slots=True)
class Verdict:
    value: float
    """From 0 to 1."""
    raw: float
    """On the rubric's scale."""
    reasoning: str
    draw: int
    lacks_probabilities: bool = False
    """Whether the rubric asked for them, and the text had to do."""


class Posed(NamedTuple):
    request: Request
    read: _Reader
    """Gives the point that the judge's text names."""
    words: Mapping[str, float]
    """The point that each of the request's candidates stands for."""


async def judge_reply(
    case: Case,
    checker: Checker,
    question: Question,
    reply_text: str,
    rubric: Rubric,
    ask: Ask,
    *,
    draw: int = 0,
    asked: str | None = None,
) -> Verdict | None:
    """The judge's verdict, or None if `TRIES` replies hold none. Errors of `ask` pass through.

    Each `draw` has samples of its own, so another one asks afresh. `asked` is the question that
    the reply answers, with its options, if that is not the case's own.
    """
    posed = pose(case, checker, question, reply_text, rubric, asked)
    for attempt in range(TRIES):
        temperature = _RETRY_TEMPERATURE if attempt else 0.0
        reply = await ask(replace(posed.request, temperature=temperature), draw * TRIES + attempt)
        if reply.stop == "blocked":
            continue
        said = _point_said(reply, posed, rubric.scale, reply_text)
        expected = grade_words.expected_point(reply, posed.words, said) if posed.words else None
        if (point := said if expected is None else expected) is not None:
            is_lacking = rubric.probabilities and expected is None
            return Verdict(rubric.value(point), point, reply.said, draw, is_lacking)
    return None


def _point_said(reply: Reply, posed: Posed, scale: Sequence[float], graded: str) -> float | None:
    """Small judges mark their own lines as quotations, after the prompt's example.

    Such lines count if the others give no grade, and unless they could be copies.
    """
    lines, complete = reply.said.splitlines(), reply.stop == "end" or bool(reply.probabilities)
    plain = "\n".join(line for line in lines if not line.startswith(">"))
    point = posed.read(plain, complete=complete)
    if point is not None or grades(plain, scale):
        return point
    given = {_bare(line) for line in posed.request.text.splitlines()}
    whole = _bare(graded)
    copies = {x for x in lines if x.startswith(">") and (_bare(x) in given or _bare(x) in whole)}
    own = (line.lstrip("> ") for line in lines if line not in copies)
    return posed.read("\n".join(own), complete=complete)


def _bare(line: str) -> str:
    return re.sub(r"[\W_]+", "", line).casefold()


def pose(
    case: Case,
    checker: Checker,
    question: Question,
    reply_text: str,
    rubric: Rubric,
    asked: str | None = None,
) -> Posed:
    golds = gold_answers(case, checker, reworded=asked is not None)
    if asked is not None:
        question = replace(question, text=asked, choices=())
    texts = (extract.readable("\n".join(t.splitlines())) for t in (question.text, reply_text))
    form = _as_written if rubric.is_whole_prompt else _with_criteria
    return form(case, golds, question, reply_text, rubric, list(texts))


def _as_written(
    case: Case,
    golds: list[str],
    question: Question,
    reply_text: str,
    rubric: Rubric,
    quoted: list[str],
) -> Posed:
    media = question.media if rubric.media else ()
    values = prompt_values(question.text, question.choices, golds, _shorten(reply_text), media)
    parts = rubric.parts(case, values)
    if all(isinstance(part, str) for part in parts):
        parts = [*media, *parts]
    system = [Message("system", (rubric.system,))] if rubric.system else []
    words = grade_words.as_digits(rubric.scale) if rubric.probabilities else {}
    request = Request((*system, Message("user", tuple(parts))), candidates=tuple(words))
    return Posed(request, partial(_read_unprompted, scale=rubric.scale, quoted=quoted), words)


def _read_unprompted(
    text: str, *, complete: bool, scale: Sequence[float], quoted: list[str]
) -> float | None:
    """A verdict in a form that was not ours to choose. The last of `quoted` is the graded reply.

    A grade that those texts hold counts under another label, or if the judge opens with it.
    """
    planted = [grade for own in quoted for grade in grades(own, scale, _ANY_LABEL)]
    taken = {grade.label.removeprefix("your ") for grade in planted}
    trusted = [label for label in _ANY_LABEL if label.removeprefix("your ") not in taken]
    graded, said = quoted[-1].strip(), extract.prepare(text, complete=complete)
    lines = (lone_grade(line, scale, _ANY_LABEL) for line in graded.splitlines())
    echoes = {*lines, *(grade.value for grade in planted)} - {None}
    is_copy = bool(echoes) and said.startswith(graded) and not _NUMBER.fullmatch(graded)
    opening = None if is_copy else lone_grade(said.partition("\n")[0], scale, _ANY_LABEL)
    point = read_grade(said, scale, _ANY_LABEL, echoes=echoes - {opening}, trusted=trusted)
    # A judge that gives its mark and runs on into another example has not changed its mind.
    return point if opening in (None, point) else None


def _with_criteria(
    case: Case,
    golds: list[str],
    question: Question,
    reply_text: str,
    rubric: Rubric,
    quoted: list[str],
) -> Posed:
    """It asks for a label under which the quoted texts give no grade.

    So a judge that repeats their `Score: 1` is not taken to have said so.
    """
    asked = _quote(with_options(question.text, question.choices))
    texts = {"asked": asked, "golds": list(map(_quote, golds)), "reply": _quote(reply_text)}
    planted = [grade for text in quoted for grade in grades(text, rubric.scale)]
    free = [label for label in GRADE_LABELS if all(label != grade.label for grade in planted)]
    label = free[0] if free else f"mark{digest(reply_text)[:6]}"
    words = grade_words.words_for(rubric.scale, reply_text) if rubric.probabilities else {}
    request = _template().request(
        replace(question, media=question.media if rubric.media else (), examples=(), choices=()),
        **texts,
        unseen=bool(case.media) and not (rubric.media and question.media),
        criteria=rubric.instructions(case),
        scale=[f"{point:g}" for point in rubric.scale],
        label=label.capitalize(),
        words=list(words),
    )
    echoes = {read_grade(reply_text, rubric.scale), *(grade.value for grade in planted)} - {None}
    digits = grade_words.as_digits(rubric.scale) if words else {}
    echoes |= {
        point for x, point in digits.items() if grade_words.opens_with(reply_text, {x: point})
    }
    labels = (label, *GRADE_LABELS)
    labelled = partial(read_grade, scale=rubric.scale, labels=labels, echoes=echoes)
    read = partial(_read_word, words=words, labelled=labelled) if words else labelled
    return Posed(replace(request, candidates=tuple(words)), read, words)


def _read_word(
    text: str, *, complete: bool, words: Mapping[str, float], labelled: _Reader
) -> float | None:
    """The point of the word that was asked for, unless the judge also names one as a grade."""
    if (point := labelled(text, complete=complete)) is not None:
        return point
    word = grade_words.opening(text, words)
    return None if word is None else words[word]


def _shorten(text: str) -> str:
    if len(text) <= MAX_QUOTED_CHARS:
        return text
    half = MAX_QUOTED_CHARS // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def _quote(text: str) -> str:
    """With every line marked, nothing in the text can end the quotation."""
    return "\n".join(f"> {line}" for line in _shorten(text).strip().splitlines() or [""])


@cache
def _template() -> Template:
    return Template(FOLDER / "_judge.jinja")
