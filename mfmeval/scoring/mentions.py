"""Finds the options that a clause names, and tells them from words that only look like one."""

import re
from typing import NamedTuple

from mfmeval.scoring import languages
from mfmeval.scoring.options import AFTER_LETTER, INTRODUCERS, Options
from mfmeval.scoring.words import ORDINALS, Word

_COPULA = re.compile(
    r"(?:is|be|are|it's|that's|c'est|probably|likely|definitely|clearly|so|therefore|thus|hence)\Z"
    rf"|{languages.THEREFORE}\Z"
    rf"|[\uac00-\ud7af]*{languages.IS}\Z"
)
_LEADS_TO_LETTER = re.compile(
    r"as|with|to|for|was|label+ed|marked|choose|pick|select|say|think|believe"
    r"|that|only|not|and|or|nor|answer|statement"
    r"|(?:image|picture|photo|figure|diagram|graph|clip|video)s?|[\u4ee5\u6b64\u6545\u6709\u9009]"
)
_FOLLOWS_SUBJECT = re.compile(
    r"\w++(?<=s)|would|could|must|can|cannot|should|will|might|may|best|more|most|and|or|\w+n't"
    rf"|are|est|{languages.IS}"
)
_OPENS_PHRASE = re.compile("in|on|at|when|during|around|as|from|to|of|here|relative|with|by|and|or")
_SIDES = {"left", "right", "top", "bottom", "front", "back", "upper", "lower"}
_LETTER = r"\(?(?<![A-Za-z])[A-Z](?![A-Za-z])\)?"
_ALSO = "as well as|and also|plus"
_IN_ENGLISH = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (rf"(?:[\u9009\u9078][\u9879\u9805]|(?i:{languages.OPTION})) ?({_LETTER})", r" option \1 "),
        (rf"({_LETTER}) ?(?:[\u9009\u9078]?[\u9879\u9805]|\ubc88)", r" option \1 "),
        (rf"({_LETTER}) ?(?:{languages.OR})\u8005? ?(?=(?:option )?{_LETTER})", r"\1 or "),
        (rf"({_LETTER}),? ?(?:{languages.AND}|{_ALSO}) ?(?=(?:option )?{_LETTER})", r"\1 and "),
        (r"  ++| (?=[.,:])", lambda gap: gap[0][1:2]),
    )
]
_FOREIGN = re.compile(
    r"[^\x00-\x7f](?<![\u2000-\u2bff])"
    rf"|[A-Z]\)?,? (?:y|e|i|et|und|en|och|ve|dan|o|ou|oder|atau|{_ALSO}) \(?[A-Z]\b"
    r"|\b(?:[Oo]pcion|[Aa]lternativa|[Oo]pzione|[Ll]et(?:ra|tre|tera)|[Oo]psi|[Pp]ilihan|la|el) "
)


class Mention(NamedTuple):
    letter: str
    start: int
    end: int
    """The words from `start` up to `end` name it."""
    lettered: bool
    bare: bool = False
    """Whether it is a letter with nothing to mark it as an option's."""


def in_english(text: str) -> str:
    """A text with "option", "and" and "or" in English wherever they stand beside a letter."""
    if _FOREIGN.search(text):
        for pattern, replacement in _IN_ENGLISH:
            text = pattern.sub(replacement, text)
    return text.strip()


def mentions(said: list[Word], options: Options) -> list[Mention]:
    """Every option that these words name, by its letter or its text, in order."""
    found: list[Mention] = []
    at = 0
    while at < len(said):
        named = []
        if said[at].key in options.first_words or said[at].text in options.letters:
            named = _named_at(said, at, options)
        found += [each for each in named if _says_the_same(each, said, options)]
        at = named[0].end if named else at + 1
    return [each for each in found if not places_a_noun(each, said)] or found


def places_a_noun(mention: Mention, said: list[Word]) -> bool:
    """Whether a side is only part of a longer name, as in "the left wall"."""
    at = mention.start
    if mention.end != at + 1 or not 0 < at < len(said) - 1 or said[at].key not in _SIDES:
        return False
    return said[at - 1].key in ("the", "its", "a") and not ends_phrase(mention, said)


def is_complement(mention: Mention, said: list[Word]) -> bool:
    """Whether a letter is the point of its clause, as in "the hot one is B"."""
    before = [word.key for word in said[max(0, mention.start - 2) : mention.start]]
    if before and before[-1] in INTRODUCERS:
        before.pop()
    follows_verb = bool(before and _COPULA.match(before[-1]))
    return mention.lettered and follows_verb and ends_phrase(mention, said)


def ends_phrase(mention: Mention, said: list[Word]) -> bool:
    """Whether nothing more is said of it: the clause ends, or goes on to a time or a place."""
    if mention.end == len(said):
        return True
    following = said[mention.end]
    return mention.start > 0 and (
        following.before != " " or bool(_OPENS_PHRASE.fullmatch(following.key))
    )


def _named_at(said: list[Word], at: int, options: Options) -> list[Mention]:
    word = said[at]
    if numbered := options.number_at(said, at):
        return [Mention(numbered[0], at, at + 2, True)]
    picks, end = options.text_at(said, at, articles=word.text == "A")
    if picks and (end > at + 1 or word.text.upper() not in options.letters):
        lettered = any(each.text in picks for each in said[at + 1 : end])
        return [Mention(each, at, end, lettered) for each in picks + _shortened(said, at, options)]
    if word.text not in options.letters or not _is_letter(said, at, options):
        return []
    own, end = options.text_at(said, at + 1)
    if word.text in own and word.after != " ":
        return [Mention(word.text, at, end, True)]
    marked = (at and said[at - 1].key in INTRODUCERS) or word.text in options.self_named
    return [Mention(word.text, at, at + 1, True, bare=not marked and word.after[:1] != ")")]


def _is_letter(said: list[Word], at: int, options: Options) -> bool:
    """Whether a capital is an option's letter, unlike those of "A ball" and "vitamin C"."""
    word = said[at]
    before, after = said[at - 1] if at else None, said[at + 1] if at + 1 < len(said) else None
    inside_sentence = before is not None and word.before == word.after == " "
    if not (options.letter_at(said, at) or (word.text == "A" and inside_sentence)):
        return False
    if before and ((word.before in ("-", "") and before.text.isascii()) or before.text == "N"):
        return False
    if word.after[:1] in ("_", "(", "[", "{", "}") or word.before[-1:] in ("_", "{"):
        return False
    if (before and before.key in INTRODUCERS) or word.text in options.text_at(said, at + 1)[0]:
        return True
    if word.before.endswith("(") and word.after[:1] == ")":
        return _is_bracketed_letter(said, at, options)
    if before and before.text[-1].isdigit() and word.before == " ":
        return False  # a unit
    if word.text in options.self_named:
        return True
    if (
        after
        and word.after in ("", " ")
        and (not after.text[0].isalpha() or after.text == "\u7684")
    ):
        return after.text in "\u2705\u2713\u2714\u274c\u2717"  # else it is in a formula
    if before is None:
        return after is None or word.after != " " or _follows_subject(after)
    listed = (
        after
        and after.key in ("and", "or")
        and any(w.text in options.letters for w in said[at + 2 : at + 3])
    )
    if listed or word.before.strip(" \"'"):
        return True
    if _COPULA.match(before.key) or _LEADS_TO_LETTER.fullmatch(before.key):
        return True
    # In a language whose words are not listed, a letter that ends the clause is taken as meant.
    return after is None and any(each.text.isalpha() and not each.text.isascii() for each in said)


def _is_bracketed_letter(said: list[Word], at: int, options: Options) -> bool:
    """ "The ball (A) rolls" labels a ball, and "f(A)" is a formula."""
    if at == 0:
        return True
    before = said[at - 1]
    if said[at].before == "(" and before.text.isascii():
        return False
    if before.key in options.own_words:  # "the first image (A)", where that is no option
        ordinal = at > 1 and said[at - 2].key in ORDINALS
        return not ordinal or bool(options.text_at(said, at - 2)[0])
    following = said[at + 1] if at + 1 < len(said) else None
    labels = following and following.text.islower() and following.key not in AFTER_LETTER
    return bool(not labels or _COPULA.match(before.key) or _LEADS_TO_LETTER.fullmatch(before.key))


def _follows_subject(word: Word) -> bool:
    return not word.text.isascii() or bool(_FOLLOWS_SUBJECT.fullmatch(word.key))


def _says_the_same(mention: Mention, said: list[Word], options: Options) -> bool:
    """Where an option is "B is closer", "B is farther" does not name it. "Option B" does."""
    predicate, at = options.predicates.get(mention.letter), mention.start
    if not predicate or (
        at and (said[at - 1].key in INTRODUCERS or _COPULA.match(said[at - 1].key))
    ):
        return True
    return predicate <= {word.key for word in said[max(0, at - 30) : at + 30]}


def _shortened(said: list[Word], at: int, options: Options) -> list[str]:
    """The options that share this one's last words, as in "the second or third image"."""
    back = at - 1 - (at > 0 and said[at - 1].key == "the")
    if back < 1 or said[back].key not in ("and", "or", "nor"):
        return []
    return [name for name, keys in options.letters.items() if keys[:1] == (said[back - 1].key,)]
