"""Finds a question's options in text, by their letters or their own words."""

from dataclasses import dataclass, field
from functools import lru_cache

from mfmeval.core.case import letters
from mfmeval.scoring.words import ARTICLES, Word, normal_form

INTRODUCERS = {"option", "options", "choice", "choices", "letter", "both", "either", "only"}
_JOINERS = {"and", "or", "then", ">", "<", "+", "\N{RIGHTWARDS ARROW}", "*", "\N{BULLET}"}
AFTER_LETTER = {"and", "or", "because", "since", "as", "is", "are", "for", "which", "seems"}
_MAYBE = {"or", "maybe", "perhaps", "possibly"}
_AFTER_NO = {"it", "the", "there", "this", "they", "because", "since", "as", "but", "and", "or"}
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
        self._by_first: dict[str, list[str]] = {}
        for letter, keys in self.letters.items():
            if keys:
                self._by_first.setdefault(keys[0], []).append(letter)

    def text_at(self, said: list[Word], start: int) -> tuple[list[str], int]:
        """The options with the longest text that begins at a word, and where that ends."""
        for at in (start, start + 1):
            fitting = [
                letter
                for letter in (self._by_first.get(said[at].key, ()) if at < len(said) else ())
                if self.letters[letter]
                == tuple(word.key for word in said[at : at + len(self.letters[letter])])
            ]
            if fitting:
                size = max(len(self.letters[letter]) for letter in fitting)
                if _is_fragment(said, at, at + size):
                    break
                return [each for each in fitting if len(self.letters[each]) == size], at + size
            if at >= len(said) or said[at].key not in ARTICLES or said[at].after != " ":
                break
        return [], start

    def letter_at(self, said: list[Word], at: int) -> list[str]:
        """The letter that a word is, unless it is an article, a pronoun or an abbreviation."""
        word, last = said[at], at + 1 == len(said)
        name = word.text.upper()
        if not last and word.after in ("", ".", "-") and not _closes(said, at, name, self):
            return []
        stands_alone = last or word.after != " "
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
        by_letter = self.letter_at(said, at)
        if by_text and (not by_letter or end > at + 1 or len(by_letter) > 1):
            own, own_end = self.text_at(said, at + 1)
            if not (by_letter and by_letter[0] in own and own_end >= end):
                return by_text, end, False
        if not by_letter:
            return [], at, False
        own, end = self.text_at(said, at + 1)
        return by_letter, end if by_letter[0] in own else at + 1, True

    def run_at(self, said: list[Word], at: int = 0, *, lines: bool = False) -> Run:
        """The options listed from a word on. `lines` lets the list go on over line ends."""
        run, either = Run(end=at), False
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

    def mentioned(self, said: list[Word]) -> list[str]:
        """The options whose text occurs anywhere."""
        found, at = [], 0
        while at < len(said):
            picks, end = self.text_at(said, at)
            found += picks
            at = max(end, at + 1)
        return found

    def marked(self, said: list[Word]) -> list[str]:
        """The letters that are plainly options: `option B`, `(B)`, or `B` before its own text."""
        found = []
        for at, word in enumerate(said):
            if word.text in self.letters and (
                (at and said[at - 1].key in INTRODUCERS)
                or (word.before.endswith(" (") and word.after[:1] == ")" and self._ends(said, at))
                or (word.after != " " and word.text in self.text_at(said, at + 1)[0])
            ):
                found += self.run_at(said[at : at + 100]).picks
        return found

    def _ends(self, said: list[Word], at: int) -> bool:
        """Whether no verb follows a letter, as one does in "the ball (A) rolls"."""
        if said[at].after != ") " or at + 1 == len(said) or self.text_at(said, at + 1)[0]:
            return True
        return not said[at + 1].text.islower() or said[at + 1].key in AFTER_LETTER


def _is_fragment(said: list[Word], start: int, end: int) -> bool:
    """Whether these words are part of something else, as "3" is of "3/4" and "no" of "no idea"."""
    for at in (start, end):
        if 0 < at < len(said) and said[at].before in ("/", ":"):
            return said[at - 1].text.isdigit() and said[at].text.isdigit()
    if end == start + 1 and end < len(said) and said[start].key == "no":
        return said[start].after == " " and said[end].key not in _AFTER_NO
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
        or not following.isascii()
        or following in _JOINERS
    )


def _continues(
    said: list[Word], at: int, end: int, lettered: bool, run: Run, options: Options
) -> bool:
    """Whether an option belongs to the list before it, rather than to a remark."""
    gap = said[at].before
    if "\n" in gap:
        return True
    # Among hundreds of options, IS is a letter.
    verb = end < len(said) and said[end].key in _VERBS and said[end].text not in options.letters
    if "." in gap or (verb and said[at - 1].key != "or"):
        return False
    ends_there = end == len(said) or said[end].before != " " or said[end].key in _JOINERS
    return lettered or ends_there or said[end].key == "are"


@lru_cache(maxsize=1024)
def options_of(choices: tuple[str, ...]) -> Options:
    return Options(choices)
