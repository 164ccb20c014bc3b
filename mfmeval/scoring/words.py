"""Splits text into words that compare equal whatever their case, punctuation and spelling."""

import re
import unicodedata
from typing import NamedTuple

from mfmeval.scoring import languages
from mfmeval.scoring.extract import plain

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), start=2)
}
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
ARTICLES = ("a", "an", "the")

_HAN = r"\u3040-\u30ff\u4e00-\u9fff"
_SUFFIXED = r"\u0e00-\u0e7f\uac00-\ud7af"  # Thai and Korean leave no space after a Latin letter
_WORD = re.compile(
    rf"(?:(?<![\w)])-)?(?:\d++(?:\.\d++)?|(?<![\w.])\.\d++)"
    rf"|[{_SUFFIXED}]++|[^\W\d_{_HAN}{_SUFFIXED}]++(?:'(?!d[i\u0131]r\b)[^\W\d_]++)?"
    r"""|[^\s.,;:!?"'()\[\]{}_/|&\-\u27e6\u27e7]"""
)
_FUNCTION_WORDS = re.compile(
    r"a|an|the|is|are|was|were|be|been|do|does|did|has|have|had|will|would|can|could|should|of|to"
    r"|this|that|these|those|it|there|any|what|which|who|how|where|image|picture|video|clip|shown"
)
NEGATION = re.compile(
    rf"\b(?:not|no|never|neither|nor|cannot|none|nothing)\b|n't\b|{languages.NOT}", re.IGNORECASE
)
WRONG = re.compile(
    r"\b(?:incorrect|wrong|false|unlikely|ruled? out|eliminat\w++|exclud\w++|except|rather than"
    r"|instead of|(?:all|anything) but|impossible|tempting|not (?:correct|right|true)|reject\w*+"
    r"|le(?:ss|ast) likely|second[ -]best|mistake|distractor)\b|[\u274c\u2717]"
    rf"|{languages.WRONG}",
    re.IGNORECASE,
)
DOUBT = re.compile(
    r"\?|\b(?:whether|if|unless|unclear|unable|unsure|uncertain|impossible to|hard to|difficult to"
    r"|sorry|need to|maybe|perhaps|might|depends|(?:not|\w++(?<=n)'t|cannot)(?: \w++){0,2} "
    r"(?:tell|determined?|say|sure|know|answer|provide|possible to)"
    r"|can(?:not|'t)(?: \w++(?<=ly))? count)\b",
    re.IGNORECASE,
)


class Word(NamedTuple):
    key: str
    text: str
    before: str
    """The spaces and punctuation between it and the word before."""
    after: str


def words(text: str) -> list[Word]:
    texts, gaps = _WORD.findall(text), _WORD.split(text)
    return [Word(_key(word), word, gaps[n], gaps[n + 1]) for n, word in enumerate(texts)]


def _key(word: str) -> str:
    key = word.casefold()
    if key in NUMBER_WORDS:
        return str(NUMBER_WORDS[key])
    if "." in key:
        whole, _, fraction = key.partition(".")
        whole += "" if whole.strip("-") else "0"
        return f"{whole}.{fraction}".rstrip("0").rstrip(".")
    return key


def normal_form(text: str) -> tuple[str, ...]:
    """What two texts must share to be the same answer. Signs and symbols count."""
    keys = tuple(word.key for word in words(unicodedata.normalize("NFC", plain(text))))
    return keys[1:] if len(keys) > 1 and keys[0] in ARTICLES else keys


def topic(text: str) -> list[str]:
    """The stems of the words that carry a sentence's meaning, in order."""
    keys = (word.key.removesuffix("n't") for word in words(text))
    return [key.removesuffix("s") or key for key in keys if not _FUNCTION_WORDS.fullmatch(key)]
