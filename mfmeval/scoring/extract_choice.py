"""Reads which options a reply picks, by their letters or their texts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from mfmeval.core.case import letters
from mfmeval.scoring import extract
from mfmeval.scoring.extract import Statement, Unclear, agreed, first_clear, sentences
from mfmeval.scoring.words import ARTICLES, DOUBT, NEGATION, Word, normal_form, topic, words

SHORT_REPLY_WORDS = 25
"""Up to this length, naming one option's text is picking it."""

_INTRODUCERS = {"option", "options", "choice", "choices", "letter", "both", "only"}
_JOINERS = {"and", "or", "then", ">", "<", "+", "\N{RIGHTWARDS ARROW}", "*", "\N{BULLET}"}
_AFTER_LETTER = {"and", "or", "because", "since", "as", "is", "are", "for", "which", "seems"}
_VERBS = {"is", "was", "would", "does", "isn't", "doesn't", "has", "can", "cannot"}
_NONE = re.compile(
    r"\W{0,3}?(?:\[\s?\]|(?:none|neither|nothing|no options?)"
    r"(?: of (?:them|these|the \w++)(?: options)?)?(?: (?:is|are) \w++| appl\w++)?"
    r"\"?(?:[.!,]|\s*+$))",
    re.IGNORECASE | re.MULTILINE,
)
_RIGHT = re.compile(
    r"(?:\b(?:is|are|be|seems)(?: (?:the|my|also|both|all|most|only|clearly)){0,3}|[-:(]) ?"
    r"(?:correct|true|right (?:answer|choice|option|one)|answer|best|accurate|appropriate)\b"
    r"(?! (?:only|if|when)\b)|[\u2705\u2713\u2714]",
    re.IGNORECASE,
)
_WRONG = re.compile(
    r"\b(?:incorrect|wrong|false|unlikely|ruled? out|eliminat\w++|exclud\w++|except|rather than"
    r"|instead of)\b|[\u274c\u2717]",
    re.IGNORECASE,
)


@dataclass(slots=True)
class _Run:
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
        if stands_alone or name not in ("A", "I") or (at and said[at - 1].key in _INTRODUCERS):
            return [name]
        following = said[at + 1]
        fine = following.key in _AFTER_LETTER | _JOINERS or following.text in self.letters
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

    def run_at(self, said: list[Word], at: int = 0, *, lines: bool = False) -> _Run:
        """The options listed from a word on. `lines` lets the list go on over line ends."""
        run, either = _Run(end=at), False
        while at < len(said):
            gap = said[at].before
            if run.picks and (("\n" in gap and not lines) or "\n\n" in gap):
                break
            picks, end, lettered = self.item_at(said, at)
            if not picks:
                if said[at].key not in _INTRODUCERS | _JOINERS:
                    break
                either, at = either or said[at].key == "or", at + 1
                continue
            if run.picks and not _continues(said, at, end, lettered, run):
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
                (at and said[at - 1].key in _INTRODUCERS)
                or (word.before.endswith(" (") and word.after.startswith(")"))
                or (word.after != " " and word.text in self.text_at(said, at + 1)[0])
            ):
                found += self.run_at(said[at : at + 100]).picks
        return found


def _closes(said: list[Word], at: int, name: str, options: Options) -> bool:
    """Whether a letter glued to the next word is still an option, as in `B.Blue` or `B-A-C`."""
    following = said[at + 1].text
    return (
        name in options.text_at(said, at + 1)[0]
        or (said[at].after == "-" and following in options.letters)
        or not following.isascii()
        or following in _JOINERS
    )


def _continues(said: list[Word], at: int, end: int, lettered: bool, run: _Run) -> bool:
    """Whether an option belongs to the list before it, rather than to a remark."""
    gap = said[at].before
    if "\n" in gap:
        return True
    if "." in gap or (end < len(said) and said[end].key in _VERBS and said[at - 1].key != "or"):
        return False
    ends_there = end == len(said) or said[end].before != " " or said[end].key in _JOINERS
    return lettered or ends_there or said[end].key == "are"


@lru_cache(maxsize=1024)
def options_of(choices: tuple[str, ...]) -> Options:
    return Options(choices)


def _one(picks: Sequence[str]) -> str | Unclear | None:
    return agreed(picks)


def _whole(line: str, options: Options) -> _Run:
    """The options that a line consists of, with nothing else."""
    said = words(line)
    run = options.run_at(said)
    return run if run.end == len(said) and not line.endswith("?") else _Run()


def _asserted(sentence: str, options: Options) -> list[str]:
    """The options that a sentence names, unless it doubts or denies them."""
    said = words(sentence)
    picks = options.marked(said) or options.mentioned(said)
    own = {key for letter in set(picks) for key in options.letters[letter]}
    rest = " ".join(word.text for word in said if word.key not in own) + sentence[-1:]
    return [] if NEGATION.search(rest) or DOUBT.search(rest) or _WRONG.search(rest) else picks


def _in_statement(statement: Statement, options: Options, *, lines: bool) -> _Run:
    said = words(statement.text[:5000])
    run = options.run_at(said, lines=lines)
    first = sentences(statement.text)[0]
    if run.picks and not run.lettered and run.end < len(words(first)):
        # "The answer is none of these" and "red or maybe blue" only begin like an option.
        run = run if said[run.end].before != " " or said[run.end].key in _AFTER_LETTER else _Run()
    if run.picks:
        return run
    if statement.cue == "label" or len(first) < 40 or options.marked(words(first)):
        return _Run(_asserted(first, options), either=" or " in first)
    return _Run()


def _listed(text: str, options: Options) -> list[tuple[list[str], str]]:
    """The sentences and lines that open with a lettered option."""
    found = []
    for line in text.split("\n"):
        said = words(line[:1000])
        run = options.run_at(said)
        opens = run.lettered and (
            run.end == len(said) or said[0].after != " " or said[0].key in _INTRODUCERS
        )
        if opens:
            found.append((run.picks, line))
    return found


def _approved(text: str, options: Options) -> list[str]:
    """The options that are called correct, one by one."""
    found = []
    for line in text.split("\n"):
        opening = _listed(line, options)
        for part in [line] if opening and not _WRONG.search(line) else re.split(r"[.;,] ", line):
            right = _RIGHT.search(part)
            if right and not (DOUBT.search(part) or _WRONG.search(part)):
                said = words(part[: right.start()])
                found += options.run_at(said).picks or options.marked(said)
    return found


def _opening(text: str, options: Options, complete: bool) -> str | Unclear | None:
    """The option that has a line to itself, or else the only one that opens a line."""
    lines = [line for line in text.split("\n") if line.strip()]
    listed = _listed(text, options)
    alone = [pick for _, line in listed for pick in _whole(line, options).picks]
    if not complete:
        alone = _whole(lines[0], options).picks if lines and len(listed) <= 1 else []
        return _one(alone)
    for line in lines[:1] + lines[-1:]:
        if line not in [each for _, each in listed]:
            alone += _whole(line, options).picks if not listed else []
    if len(set(alone)) == 1:
        return alone[0]
    if len({pick for picks, _ in listed for pick in picks}) == 1:
        picks, line = listed[0]
        return None if _WRONG.search(sentences(line[4:])[0]) else picks[0]
    return None


def _in_prose(text: str, options: Options, question: str) -> list[str]:
    parts = sentences(text)
    if picks := _asserted(extract.conclusion(text), options):
        return picks
    if len(set(options.marked(words(text)))) == 1:
        return [
            pick
            for part in parts
            if options.marked(words(part))
            for pick in _asserted(part, options)
        ]
    if len(text.split()) <= SHORT_REPLY_WORDS:
        return (
            [pick for part in parts for pick in _asserted(part, options)]
            if not DOUBT.search(text)
            else []
        )
    if picks := _whole(parts[0], options).picks:
        return picks
    asked = set(topic(question))
    restates = asked and len(asked.intersection(topic(parts[0]))) * 2 > len(asked)
    return _asserted(parts[0], options) if restates else []


def read_choice(
    reply: str, choices: Sequence[str], question: str = "", *, complete: bool = True
) -> str | None:
    """The letter of the one option that a reply picks."""
    options, text = options_of(tuple(choices)), extract.prepare(reply, complete=complete)

    def read(statement: Statement) -> str | Unclear | None:
        run = _in_statement(statement, options, lines=False)
        block = statement.text.partition("\n\n")[0]
        if run.lettered and len(set(options.run_at(words(block), lines=True).picks)) > 1:
            bare = [line for line in block.split("\n")[:2] if _whole(line, options).picks]
            return Unclear.SEVERAL if len(bare) > 1 else _one(run.picks)
        return _one(run.picks)

    if not complete:
        return first_clear(
            lambda: extract.stated(text, read), lambda: _opening(text, options, False)
        )
    return first_clear(
        lambda: _one(_whole(text, options).picks),
        lambda: extract.stated(text, read),
        lambda: _opening(text, options, True),
        lambda: _one(_approved(text, options)),
        lambda: extract.supposed(text, read),
        lambda: _one(_in_prose(text, options, question)),
    )


def read_choices(
    reply: str, choices: Sequence[str], question: str = "", *, complete: bool = True
) -> list[str] | None:
    """The letters of all the options that a reply picks, in the options' order."""
    options, text = options_of(tuple(choices)), extract.prepare(reply, complete=complete)

    def chosen(picks: list[str], either: bool = False) -> list[str] | Unclear | None:
        if either and len(set(picks)) > 1:
            return Unclear.SEVERAL
        return [letter for letter in options.letters if letter in picks] or None

    def read(statement: Statement) -> list[str] | Unclear | None:
        run = _in_statement(statement, options, lines=True)
        if not run.picks:
            return [] if _NONE.match(statement.text) else None
        block = statement.text.partition("\n\n")[0]
        listed = _listed(block, options)
        if (len(run.picks) > 1 and len(listed) <= 1) or len(
            _whole(block.split("\n")[0], options).picks
        ) > 1:
            return chosen(options.run_at(words(block)).picks or run.picks, run.either)
        if len(listed) > 1 and any(_WRONG.search(line) for _, line in listed):
            return chosen(_approved(block, options)) or Unclear.SEVERAL
        if not complete and text.endswith(block) and len(listed) > 1:
            return Unclear.SEVERAL
        return chosen(run.picks + [pick for picks, _ in listed for pick in picks], run.either)

    def edge(line: str) -> list[str] | Unclear | None:
        run = _whole(line, options)
        return chosen(run.picks, run.either) or ([] if _NONE.match(line) else None)

    def in_list() -> list[str] | Unclear | None:
        listed = _listed(text, options)
        if all(_whole(line, options).picks for _, line in listed) or len(listed) == 1:
            return chosen(
                [pick for picks, line in listed if not _WRONG.search(line) for pick in picks]
            )
        return None

    if not complete:
        return first_clear(lambda: extract.stated(text, read))
    first, last = text.partition("\n\n")[0], text.rpartition("\n\n")[2]
    return first_clear(
        lambda: extract.stated(text, read),
        lambda: agreed([edge(first), edge(last)]),
        lambda: chosen(_approved(text, options)),
        in_list,
        lambda: chosen(_in_prose(text, options, question), " or " in text),
    )
