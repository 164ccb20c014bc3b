"""Finds a question's options in text, by their letters or their own words."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise

from mfmeval.core.case import letters
from mfmeval.scoring.extract import plain
from mfmeval.scoring.words import ARTICLES, NUMBER_WORDS, ORDINALS, Word, normal_form

INTRODUCERS = {"option", "options", "choice", "choices", "letter", "both", "either", "only"}
_JOINERS = {"and", "or", "then", ">", "<", "+", "\N{RIGHTWARDS ARROW}", "*", "\N{BULLET}"}
AFTER_LETTER = {"and", "or", "because", "since", "as", "is", "are", "for", "which", "seems"}
_MAYBE = {"or", "maybe", "perhaps", "possibly"}
_AFTER_NO = {"it", "the", "there", "this", "they", "because", "since", "as", "but", "and", "or"}
_AFTER_RIGHT = ("behind", "above", "below", "under", "beside", "next", "before", "after")
_CAPITALS = re.compile(r"(?<![A-Za-z])[A-Z]{1,3}(?![A-Za-z])")
_FILLERS = {"the", "will", "would", "likely", "probably"}
_VERBS = {"is", "was", "would", "does", "isn't", "doesn't", "has", "can", "cannot"}


@dataclass(slots=True)
class Run:
    """Options named one after another, and the index of the first word after them."""

    picks: list[str] = field(default_factory=list)
    end: int = 0
    lettered: bool = False
    either: bool = False


class Options:
    """A question's options, ready to be found in text."""

    def __init__(self, choices: tuple[str, ...]) -> None:
        self.letters = dict(zip(letters(len(choices)), map(normal_form, choices), strict=True))
        if len(choices) > 1 and choices[0].startswith("A ") and choices[1].startswith("B "):
            self.letters["A"] = ("a", *self.letters["A"])  # a name, as in "A is closer"
        self.own_words = {key for keys in self.letters.values() for key in keys}
        self.longest_list = sum(len(each) + 20 for each in choices)
        """A bound on the length of a line that only lists options."""
        self._choices = choices
        self._by_first: dict[str, list[tuple[str, tuple[str, ...]]]] = {}
        for letter, keys in self.letters.items():
            for spelling in _spellings(keys, self.letters.values()):
                self._by_first.setdefault(spelling[0], []).append((letter, spelling))
        self.first_words = {*self._by_first, "option", "choice", *ORDINALS}
        """The words with which an option can begin, other than its letter."""

    @cached_property
    def phrases(self) -> list[str]:
        """The options of several words, in lower case."""
        return [text for each in self._choices if " " in (text := plain(each).lower().strip(". "))]

    @cached_property
    def self_named(self) -> set[str]:
        """The options that hold their own letter, as "Box A" and "Box B" do."""
        own = {name for name, keys in self.letters.items() if name.lower() in keys}
        return own if {"A", "B"} <= own else set()

    @cached_property
    def predicates(self) -> dict[str, set[str]]:
        """What an option says of its own letter: "closer", for "B is closer"."""
        return {
            name: set(keys[keys.index(name.lower()) + 2 :])
            for name, keys in self.letters.items()
            if name in self.self_named and (name.lower(), "is") in pairwise(keys)
        }

    @cached_property
    def _traces(self) -> set[str]:
        spelled = (word for word, value in NUMBER_WORDS.items() if str(value) in self._by_first)
        return {"option", "choice", *spelled, *(key.lstrip("0") for key in self._by_first)}

    def may_be_in(self, text: str) -> bool:
        """False if a text names no option. It saves splitting most sentences into words."""
        lower = text.casefold()
        return bool(_CAPITALS.search(text)) or any(each in lower for each in self._traces)

    def text_at(
        self, said: list[Word], start: int, *, articles: bool = True
    ) -> tuple[list[str], int]:
        """The options with the longest text that begins at a word, and where that ends."""
        for at in (start, start + 1):
            fitting = [
                (letter, _length(keys, said, at))
                for letter, keys in (self._by_first.get(said[at].key, ()) if at < len(said) else ())
            ]
            if size := max((length for _, length in fitting), default=0):
                if _is_fragment(said, at, at + size):
                    break
                return [letter for letter, length in fitting if length == size], at + size
            is_article = at < len(said) and said[at].key in ARTICLES and said[at].after == " "
            if not (articles and is_article):
                break
        return [], start

    def number_at(self, said: list[Word], at: int) -> list[str]:
        """The option that two words count to: "option 2" or "second option"."""
        if at + 1 >= len(said) or said[at].after not in (" ", " ("):
            return []
        first, second = said[at].key, said[at + 1].key
        names_it = any(word.text in self.letters for word in said[at + 2 : at + 3])
        if first in ORDINALS and second == "option" and not names_it:
            number = str(ORDINALS.index(first) + 1)
        elif first in ("option", "choice") and said[at + 1].text.isdecimal():
            number = second
        else:
            return []
        if number in self._by_first or first in self._by_first:  # it may be an option's own text
            return []
        return [name for place, name in enumerate(self.letters, start=1) if str(place) == number]

    def letter_at(self, said: list[Word], at: int) -> list[str]:
        """The letter that a word is, unless it is an article, a pronoun or an abbreviation."""
        word, last = said[at], at + 1 == len(said)
        name = word.text.upper()
        if not last and word.after in ("", ".", "-") and not _closes(said, at, name, self):
            return []
        stands_alone = last or word.after != " " or said[at + 1].text == "<"
        if name not in self.letters:
            together = word.text.isupper() and len(self.letters) <= 26 and stands_alone
            valid = len(set(name)) == len(name) and set(name) <= self.letters.keys()
            return list(name) if together and valid else []
        if word.text.islower():
            fine = stands_alone or said[at + 1].key in ("and", "or")
            return [name] if fine and (len(name) == 1 or len(said) == 1) else []
        if stands_alone or name not in ("A", "I") or (at and said[at - 1].key in INTRODUCERS):
            return [name]
        following = said[at + 1]
        fine = following.key in AFTER_LETTER | _JOINERS or following.text in self.letters
        return [name] if fine else []

    def item_at(self, said: list[Word], at: int) -> tuple[list[str], int, bool]:
        """One option as a letter, a text or both; its end; whether it had a letter."""
        by_text, end = self.text_at(said, at)
        if not by_text and (by_number := self.number_at(said, at)):
            own, end = self.text_at(said, at + 2)
            return by_number, end if by_number[0] in own else at + 2, True
        by_letter = self.letter_at(said, at)
        if by_text and (not by_letter or end > at + 1 or len(by_letter) > 1):
            own, own_end = self.text_at(said, at + 1)
            if not (by_letter and by_letter[0] in own and own_end >= end):
                return by_text, end, False
        if not by_letter:
            return [], at, False
        own, end = self.text_at(said, at + 1)
        return by_letter, end if by_letter[0] in own else at + 1, True

    def run_at(self, said: list[Word], *, lines: bool = False) -> Run:
        """The options that these words open with. `lines` lets the list go on over line ends."""
        run, at, either = Run(), 0, False
        while at < len(said):
            gap = said[at].before
            if run.picks and (("\n" in gap and not lines) or "\n\n" in gap):
                break
            picks, end, lettered = self.item_at(said, at)
            if not picks and run.lettered and _is_stray_letter(said[at]):
                picks, end, lettered, either = [said[at].text], at + 1, True, True
            if not picks:
                if said[at].key not in INTRODUCERS | _JOINERS | (_MAYBE if run.picks else set()):
                    break
                either, at = either or said[at].key in _MAYBE, at + 1
                continue
            if run.picks and not _continues(said, at, end, lettered, run, self):
                break
            run.picks += picks
            run.either |= either
            run.lettered |= lettered
            run.end = at = end
        return run


def _spellings(keys: tuple[str, ...], every: Collection[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """An option's words, "image 2" for "second image", and "blue one" for "blue ball"."""
    if len(keys) == 2 and keys[0] in ORDINALS:
        numbered = (keys[1], str(ORDINALS.index(keys[0]) + 1))
        return [keys] if numbered in every else [keys, numbered]
    alike = [other for other in every if len(other) > 1 and other[-1] == keys[-1]] if keys else []
    if (
        len(keys) == 2
        and len(alike) > 1
        and [other[0] for other in every if other].count(keys[0]) == 1
    ):
        return [keys, (keys[0], *normal_form("one"))]
    if len(keys) > 2 and keys[0] == "it" and keys[1] not in _VERBS:
        return [keys, keys[1:]]  # "the camera moved left", for "it moved left"
    return [keys] if keys else []


def _length(keys: tuple[str, ...], said: list[Word], start: int) -> int:
    """How many words spell an option, as "mice will increase" does "mice increase"; else 0."""
    at, limit = start, min(len(said), start + len(keys) + 3)
    for key in keys:
        while start < at < limit and said[at].key != key and said[at].key in _FILLERS:
            at += 1
        if at == len(said) or said[at].key != key:
            return 0
        at += 1
    return at - start


def _is_fragment(said: list[Word], start: int, end: int) -> bool:
    """Whether these words belong to something else: "3/4", "no idea", "the right answer"."""
    for at in (start, end):
        if 0 < at < len(said) and said[at].before in ("/", ":"):
            return said[at - 1].text.isdigit() and said[at].text.isdigit()
    key = said[start].key if end == start + 1 else ""
    following = said[end].key if end < len(said) and said[start].after == " " else None
    if key == "no" and following:
        return following not in _AFTER_NO and not said[start].before.endswith(") ")
    if key == "right":
        before = " ".join(word.key for word in said[max(0, start - 2) : start])
        agrees = f" {before}".endswith((" you are", " you're", " that's", " that is", " all"))
        return agrees or following in ("answer", "choice", "option", *_AFTER_RIGHT)
    return False


def _is_stray_letter(word: Word) -> bool:
    """Whether a word is listed like an option, which it is not: the E of "A, E"."""
    capital = len(word.text) == 1 and "A" <= word.text <= "Z"
    return (
        capital
        and word.before in (", ", ",", " ")
        and word.after.strip() in ("", ".", ",")
        and word.after != " "
    )


def _closes(said: list[Word], at: int, name: str, options: Options) -> bool:
    """Whether a letter glued to the next word is still an option, as in `B.Blue` or `B-A-C`."""
    following = said[at + 1].text
    return (
        name in options.text_at(said, at + 1)[0]
        or (said[at].after == "-" and following in options.letters)
        or (not following.isascii() and said[at].text.isupper())
        or following in _JOINERS
    )


def _continues(
    said: list[Word], at: int, end: int, lettered: bool, run: Run, options: Options
) -> bool:
    """Whether an option belongs to the list before it, rather than to a remark."""
    gap = said[at].before
    if "\n" in gap:
        return True
    if gap == ") " and said[at - 1].text in run.picks and not lettered:
        return False  # the letter was asked for, so it stands beside another option's text
    # Among hundreds of options, IS is a letter.
    verb = end < len(said) and said[end].key in _VERBS and said[end].text not in options.letters
    if "." in gap or (verb and said[at - 1].key != "or"):
        return False
    ends_there = end == len(said) or said[end].before != " " or said[end].key in _JOINERS
    return lettered or ends_there or said[end].key == "are"


@lru_cache(maxsize=1024)
def options_of(choices: tuple[str, ...]) -> Options:
    return Options(choices)
