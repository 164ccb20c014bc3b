"""The checkers of the six core kinds."""

import math
import re
from abc import abstractmethod
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

from mfmeval.core.case import Answer, Case, letter, letters
from mfmeval.core.checker import Checker, Score
from mfmeval.core.errors import InputError
from mfmeval.core.metric import Floats, Metric, Rows
from mfmeval.core.strategy import Attempt, Question
from mfmeval.files.cells import parse_number
from mfmeval.scoring.extract import final_answer, runs_on
from mfmeval.scoring.extract_choice import read_choice, read_choices
from mfmeval.scoring.extract_number import read_number
from mfmeval.scoring.extract_order import read_order
from mfmeval.scoring.extract_yes_no import YES_NO_WORDS, read_yes_no
from mfmeval.scoring.options import options_of
from mfmeval.scoring.words import ARTICLES, normal_form, words

_SEPARATOR = re.compile(r"[,;|\n]")
_LETTERED = re.compile(r"\(?([A-Z]{1,3})[.):] +(?=\S)")
_TRUTH = YES_NO_WORDS | {"y": "yes", "n": "no", "1": "yes", "0": "no"}


class _Rule(Checker):
    """What the core kinds share: a gold answer in normal form, matched whole."""

    version = "2"

    def read(self, text: str, question: Question, *, complete: bool = True) -> Answer:
        return self.find(text, question, complete or runs_on(text, question.text))

    @abstractmethod
    def find(self, text: str, question: Question, complete: bool) -> Answer:
        """The answer in a text. It is complete unless the answer itself may have been cut off."""

    def normal_gold(self, case: Case) -> Answer:
        """The case's gold answer, which is not None, in normal form."""
        return case.answer

    def matches(self, case: Case, answer: Answer) -> bool:
        return bool(answer == case.answer)

    def prepare(self, case: Case) -> Case:
        gold = None if case.answer is None else self.normal_gold(case)
        return case if repr(gold) == repr(case.answer) else replace(case, answer=gold)

    def check(self, case: Case, attempt: Attempt) -> Score:
        if case.answer is None:
            return Score(None, decided=False)
        return Score(float(self.matches(case, attempt.answer)))

    def gold_reply(self, case: Case) -> str | None:
        if isinstance(case.answer, list):
            return ", ".join(map(str, case.answer)) or "None"
        return None if case.answer is None else str(case.answer)


class Open(_Rule):
    """Free text. A match with an accepted text decides; anything else is for the judge."""

    def instruction(self, question: Question) -> str:
        return "Answer with a word or a short phrase."

    def find(self, text: str, question: Question, complete: bool) -> Answer:
        return final_answer(text, question.text, complete=complete)

    def normal_gold(self, case: Case) -> Answer:
        texts = [_as_text(each).strip() for each in _as_list(case.answer)]
        if not texts or not all(texts):
            raise InputError("the answer is empty. Give a text, or leave the field out.")
        return texts if isinstance(case.answer, list | tuple) else texts[0]

    def check(self, case: Case, attempt: Attempt) -> Score:
        if case.answer is None:
            return Score(None, decided=False)
        accepted = {_open_form(text) for text in _as_list(case.answer)}
        same = any(_open_form(str(t)) in accepted for t in (attempt.answer, attempt.reply.said))
        return Score(float(same), decided=same)

    def gold_reply(self, case: Case) -> str | None:
        return None if case.answer is None else str(_as_list(case.answer)[0])


class _Choice(_Rule):
    def prepare(self, case: Case) -> Case:
        if len(case.choices) < 2:
            raise InputError(f"a {case.kind} case needs at least two choices.")
        return super().prepare(_without_own_letters(case))

    def doubts(self, case: Case) -> list[str]:
        names, texts = letters(len(case.choices)), [text.strip() for text in case.choices]
        found = ["two options have the same text."] if len(set(texts)) < len(texts) else []
        if any(text in names and text != name for name, text in zip(names, texts, strict=True)):
            found.append("an option's text is another option's letter; it is read as the letter.")
        return found


class SingleChoice(_Choice):
    """One of the options."""

    def instruction(self, question: Question) -> str:
        return "Answer with the letter of the correct option."

    def find(self, text: str, question: Question, complete: bool) -> Answer:
        return read_choice(text, question.choices, question.text, complete=complete)

    def candidates(self, question: Question) -> tuple[str, ...]:
        return tuple(letters(len(question.choices)))

    def normal_gold(self, case: Case) -> Answer:
        given = _as_list(case.answer)
        if len(given) != 1:
            raise InputError("a single_choice case has one answer. For several, use multi_choice.")
        return _option(given[0], case.choices)

    def guess(self, case: Case, random: Random) -> str:
        return random.choice(letters(len(case.choices)))

    def chance(self, case: Case) -> float | None:
        return 1 / len(case.choices)


def _row_metric(name: str, rows: Rows) -> Floats:
    """A figure of each multi-choice row that has a gold answer; 0 where there is no answer."""
    import numpy as np

    values = [
        (metrics or {}).get(name, 0.0 if kind == "multi_choice" and gold is not None else np.nan)
        for kind, gold, metrics in zip(rows["kind"], rows["expected"], rows["metrics"], strict=True)
    ]
    return np.array(values, dtype=float)


class MultiChoice(_Choice):
    """Any number of the options. The set must match whole."""

    metrics = (
        Metric(
            name="overlap",
            description="Options both picked and correct, over those picked or correct.",
            values=partial(_row_metric, "overlap"),
        ),
        Metric(
            name="per_option",
            description="The share of a case's options that are rightly picked or left out.",
            values=partial(_row_metric, "per_option"),
            chance=lambda rows: 0.5,
        ),
    )

    def instruction(self, question: Question) -> str:
        return 'Answer with the letters of all correct options, separated by commas, or "none".'

    def find(self, text: str, question: Question, complete: bool) -> Answer:
        return read_choices(text, question.choices, question.text, complete=complete)

    def normal_gold(self, case: Case) -> Answer:
        given = case.answer
        if isinstance(given, str) and not _find_option(given, case.choices):
            if normal_form(given) in ((), ("none",)):
                return []
            together = re.fullmatch(r"[A-Z ]+", given) and len(case.choices) <= 26
            given = list(given.replace(" ", "")) if together else _SEPARATOR.split(given)
        picks = {_option(each, case.choices) for each in _as_list(given)}
        return [name for name in letters(len(case.choices)) if name in picks]

    def check(self, case: Case, attempt: Attempt) -> Score:
        if case.answer is None:
            return Score(None, decided=False)
        picked, gold = set(attempt.answer), set(case.answer)
        metrics = {
            "overlap": len(picked & gold) / len(picked | gold) if picked | gold else 1.0,
            "per_option": 1 - len(picked ^ gold) / len(case.choices),
        }
        return Score(float(picked == gold), metrics=metrics)

    def guess(self, case: Case, random: Random) -> str:
        picks = [name for name in letters(len(case.choices)) if random.random() < 0.5]
        return ", ".join(picks) or "None"

    def chance(self, case: Case) -> float | None:
        return 0.5 ** len(case.choices)


class YesNo(_Rule):
    """Yes or no.

    Where the case lists yes and no as options, their letters count too.
    """

    def instruction(self, question: Question) -> str:
        return "Answer yes or no."

    def find(self, text: str, question: Question, complete: bool) -> Answer:
        answer = read_yes_no(text, question.text, complete=complete)
        if answer is None and question.choices:
            pick = read_choice(text, question.choices, complete=complete)
            return None if pick is None else _truth(_option_text(pick, question.choices))
        return answer

    def candidates(self, question: Question) -> tuple[str, ...]:
        return ("yes", "no")

    def normal_gold(self, case: Case) -> Answer:
        given = _as_text(case.answer)
        if given.strip().upper() in letters(len(case.choices)):
            given = _option_text(given.strip().upper(), case.choices)
        if (gold := _truth(given)) is None:
            raise InputError(f"the answer {given[:100]!r} should be yes or no.")
        return gold

    def guess(self, case: Case, random: Random) -> str:
        return random.choice(("yes", "no"))

    def chance(self, case: Case) -> float | None:
        return 0.5


class Sorting(_Rule):
    """An order of the case's options, or else of its pictures or numbered things."""

    def instruction(self, question: Question) -> str:
        names = "letters of the options" if question.choices else "numbers"
        return f"Answer with the {names} in the correct order, separated by commas."

    def find(self, text: str, question: Question, complete: bool) -> Answer:
        return read_order(text, question.choices, question.text, complete=complete)

    def normal_gold(self, case: Case) -> Answer:
        text = ", ".join(map(_as_text, _as_list(case.answer))).replace("|", ",")
        order = read_order(text, case.choices) or []
        distinct = len(set(order)) == len(order) >= max(2, len(_SEPARATOR.split(text)))
        if isinstance(case.answer, list) and set(case.answer) <= set(case.choices):
            order = [case.choices.index(each) + 1 for each in case.answer]
            distinct = len(set(order)) == len(order) >= 2
        if not distinct or min(order) < 1 or max(order) > (len(case.choices) or math.inf):
            raise InputError(
                f"the answer {text[:100]!r} should list positions, counted from 1, each once."
            )
        return order

    def gold_reply(self, case: Case) -> str | None:
        return None if case.answer is None else self._reply(case, case.answer)

    def guess(self, case: Case, random: Random) -> str:
        count = self._count(case)
        return self._reply(case, random.sample(range(1, count + 1), count))

    def chance(self, case: Case) -> float | None:
        return 1 / math.factorial(min(self._count(case), 170))

    def doubts(self, case: Case) -> list[str]:
        whole = case.answer is None or len(case.answer) == max(*case.answer, len(case.choices))
        return [] if whole else ["the order leaves out a position."]

    def answer_text(self, case: Case, answer: Answer) -> str | None:
        names = dict(enumerate(letters(len(case.choices)), start=1))
        return ", ".join(names.get(place, str(place)) for place in answer)

    def _count(self, case: Case) -> int:
        return len(case.choices) or len(case.answer or case.media) or 2

    def _reply(self, case: Case, order: list[int]) -> str:
        names = letters(len(case.choices))
        return ", ".join(names[place - 1] if names else str(place) for place in order)


class Number(_Rule):
    """Equal by value, or no further away than the case's `tolerance`."""

    def instruction(self, question: Question) -> str:
        return "Answer with a single number."

    def find(self, text: str, question: Question, complete: bool) -> Answer:
        return read_number(text, question.text, complete=complete)

    def normal_gold(self, case: Case) -> Answer:
        try:
            value = parse_number(case.answer)
        except InputError as error:
            raise InputError(f"the answer {error}") from None
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    def matches(self, case: Case, answer: Answer) -> bool:
        rounding = 4 * math.ulp(case.answer)
        return bool(abs(answer - case.answer) <= (case.tolerance or 0) * (1 + 1e-12) + rounding)

    def guess(self, case: Case, random: Random) -> str:
        return str(random.randrange(10))


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise InputError(f"the answer {str(value)[:100]} should be a text or a number.")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _open_form(text: str) -> tuple[str, ...]:
    keys = normal_form(text)
    # A final "A" is a name, as in "vitamin A".
    return (*(key for key in keys[:-1] if key not in ARTICLES), *keys[-1:]) or (text.strip(),)


def _truth(text: str) -> str | None:
    return _TRUTH.get(text) or _TRUTH.get(" ".join(normal_form(text)))


def _option_text(name: str, choices: tuple[str, ...]) -> str:
    return choices[letters(len(choices)).index(name)]


def _without_own_letters(case: Case) -> Case:
    """Options written as "A. Red" would be lettered twice, and wrongly once rotated."""
    texts = []
    for index, text in enumerate(case.choices):
        if not (found := _LETTERED.match(text)) or found[1] != letter(index):
            return case
        texts.append(text[found.end() :])
    return replace(case, choices=tuple(texts))


def _find_option(given: str, choices: tuple[str, ...]) -> list[str]:
    """The options that a gold answer can mean. A capital letter is always that letter."""
    names = letters(len(choices))
    if given.strip() in names:
        return [given.strip()]
    if exact := [name for name, text in zip(names, choices, strict=True) if text == given]:
        return exact
    options, form = options_of(choices), normal_form(given)
    if alike := [name for name, keys in options.letters.items() if keys == form and keys]:
        return alike
    said = words(given)
    picks, end, _ = options.item_at(said, 0) if said else ([], 0, False)
    return picks if len(picks) == 1 and end == len(said) else []


def _option(value: Any, choices: tuple[str, ...]) -> str:
    given = _as_text(value)
    found = _find_option(given, choices)
    if len(found) != 1:
        cause = "fits several options" if found else "is not among the options"
        raise InputError(
            f"the answer {given[:100]!r} {cause}. "
            f"Give a letter from A to {letters(len(choices))[-1]}, or an option's text."
        )
    return found[0]
