"""Reads from a question what its number is of: a count of chairs, a distance, a frame."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from mfmeval.scoring.extract import Unclear, plain, sentences
from mfmeval.scoring.numerals import PLACE, SCALES, numerals
from mfmeval.scoring.units import POWER, UNIT, in_one_unit, unit_name
from mfmeval.scoring.words import NEGATION, ORDINALS, topic

MAX_SENTENCE = 1_000
"""A longer one is read by its end."""
PREMISE = re.compile(
    r"\A\W{0,5}(?:\w{1,12},? ){0,3}?(?:if|since|because|assuming|given)\b.*?(?:, |\bthen )", re.I
)
_ASKS = re.compile(r"\?|_|\b(?:find|calculate|determine|compute|estimate|count)\b", re.IGNORECASE)
_WANTS_A_BOUND = re.compile(r"\b(?:least|most|minimum|maximum|need)", re.IGNORECASE)
_LINK = (
    r"(?:of|between|in|on|at|from|to|for|that|with|by|per|each|if|and|or|is|are|was|were|do|does"
    r"|did|has|have|had|will|would|can|could|should|must)\b"
)
# A noun phrase, which ends at a linking word. Its last word is captured.
_NOUN = rf"(?:(?!{_LINK})[\w-]++ ){{0,3}}(?!{_LINK})([a-z]++)(?= {_LINK}| ?[?.,(]|\Z)"
_COUNTED = re.compile(rf"\b(?:how many|(?:the|total) number of) {_NOUN}", re.IGNORECASE)
_MEASURED = re.compile(
    rf"\b(?:what(?:'s| is| was| will be)|find|estimate|calculate|compute|determine) the {_NOUN}",
    re.IGNORECASE,
)
_IN_UNIT = re.compile(rf"\b(?:in|unit:|how many) {POWER}?({UNIT})", re.IGNORECASE)
_WHICH_PLACE = re.compile(
    rf"\b(?:which|what|(?:index|number) of the) (?:\w++ )?({PLACE})\b"
    rf"|\b({PLACE}) (?:number|index)\b",
    re.IGNORECASE,
)
_MEASURE = re.compile(rf" ?{UNIT}(?<! [sglh])", re.IGNORECASE)
_MEASURE_OR_PLACE = re.compile(rf"\b(?:{UNIT}|(?:{PLACE})s\b)", re.IGNORECASE)
_PLACE_NUMBER = re.compile(rf"\b(?:in|at) (?:{PLACE}) \Z", re.IGNORECASE)
_PART = re.compile(r" (?:pair|row|set|group|stack)s? of\b| \w++ (?:on|in|at) each\b", re.IGNORECASE)
_ASKS_FOR_PART = {"each", "every", "per", "pair", "row", "set", "group", "stack", "more"}
_ADDED = re.compile(r"\bthere (?:are|is) (?:also|another) \Z", re.IGNORECASE)
_TIMES = re.compile(r"\b(once|twice)(?=[.,;!]|\Z| (?:before|at|in|during|and)\b)(?<!at once)", re.I)
_NONE_OF = re.compile(r"\bnone of (?:them|the(?: \w++){1,2}?)(?P<said> (?:is|are) [^.]*+)", re.I)
_ORDINALS = (*ORDINALS, "ninth", "tenth", "eleventh", "twelfth")
_POSITIONS = {word: str(at) for at, word in enumerate(_ORDINALS, start=1)}
_NAMES_THE_QUANTITY = 0.6
""""The distance is" counts as this share of the question's words."""


@dataclass(frozen=True, slots=True)
class Asked:
    """What a question tells about its answer."""

    given: Collection[float | Unclear]
    """The numbers in it, which a reply may repeat."""
    topic: frozenset[str]
    denies: bool
    """Whether it has a "not", which its answer may repeat."""
    wants_bound: bool
    quantity: str
    """As in "What is the distance?". This and the following may be empty."""
    unit: str
    """As in "in metres", "How many chairs?" or "Which frame?"."""
    scales: tuple[str, ...]
    """As in "in millions"."""
    wants_place: bool
    counts: bool
    """Whether its unit is a thing, as opposed to a measure or a place."""

    @classmethod
    def of(cls, question: str) -> "Asked":
        text = plain(question)
        asks = [part for part in sentences(text) if _ASKS.search(part)] or [text]
        asking = max(reversed(asks), key=lambda part: "?" in part)[-MAX_SENTENCE:]
        from_there = text[text.rfind(asking) :][: 2 * MAX_SENTENCE]
        counted, measured = _COUNTED.search(asking), _MEASURED.search(asking)
        place = None if counted else _WHICH_PLACE.search(from_there)
        in_unit = _IN_UNIT.search(from_there)
        unit = counted or place or in_unit
        return cls(
            given={each.value for each in numerals(text)},
            topic=frozenset(topic(PREMISE.sub("", asking))) - {"many", "much"},
            denies=bool(NEGATION.search(asking)),
            wants_bound=bool(_WANTS_A_BOUND.search(asking)),
            quantity=measured[1].lower() if measured and not counted else "",
            unit=unit_name("".join(unit.groups(""))) if unit else "",
            scales=tuple(s for s in SCALES if re.search(rf"(?i)\b(?:in|unit:|many) {s}", text)),
            wants_place=bool(place),
            counts=bool(counted and not (in_unit or _MEASURE_OR_PLACE.search(counted[0]))),
        )

    def restated(self, sentence: str) -> float:
        """The share of the question's words that a sentence repeats."""
        share = len(self.topic.intersection(topic(sentence))) / (len(self.topic) or 1)
        names = rf"(?i)\b{self.quantity}(?: between (?:them|these|the two)[ a-z]{{0,20}}?)? is\b"
        if self.quantity and re.search(names, sentence):
            return max(share, _NAMES_THE_QUANTITY)
        return share

    def is_unit(self, after: str) -> bool:
        """Whether the text after a number opens with what is asked for, as "red chairs" does."""
        return self.unit in map(unit_name, _phrase(after))

    def is_other(self, after: str) -> bool:
        """Whether it opens with other things. "Blue ones" and "armchairs" may be chairs too."""
        phrase = _phrase(after)
        if not phrase or any(unit_name(word).endswith(self.unit) for word in phrase):
            return False
        return phrase[-1].endswith("s") and phrase[-1] not in ("ones", "others")

    def rules_out(self, before: str, after: str) -> bool:
        """Whether the number between these texts is a time, a size or a frame, and so no count."""
        return self.counts and bool(_MEASURE.match(after) or _PLACE_NUMBER.search(before))

    def takes_as_part(self, before: str, after: str) -> bool:
        """Whether it counts only some of the things: "2 pairs of", "on each side", "3 more"."""
        if not self.counts or self.given or not self.topic.isdisjoint(_ASKS_FOR_PART):
            return False
        is_added = _ADDED.search(before) or after.startswith(" more ")
        return bool(_PART.match(after) or (is_added and self.is_unit(after)))

    def _as_counts(self, reply: str) -> str:
        """With "no chairs" as "0 chairs", and "twice" as "2 chairs"."""
        things = f"{self.unit}s"
        reply = _TIMES.sub(lambda found: f"{1 + (found[1].lower() == 'twice')} {things}", reply)
        none = _NONE_OF.search(reply)
        if none and (self.topic - {self.unit}).intersection(topic(none["said"])):
            return f"{reply[: none.start()]}0 {things}{reply[none.start('said') :]}"
        denied = re.search(rf"(?i)(?:\bno|(?: not|n't)( \w++)? any) (?={things}?\b)", reply)
        if not denied or any(self.is_unit(reply[n.end : n.end + 60]) for n in numerals(reply)):
            return reply
        return f"{reply[: denied.start()].rstrip(' ')}{denied[1] or ''} 0 {reply[denied.end() :]}"

    def in_its_terms(self, reply: str) -> str:
        """A reply with its numbers as the question wants them.

        "3 million" becomes "3", "8 ft (2.4 m)" becomes "2.4 m", and "frame 7" becomes "7 frame",
        which is read like any other quantity.
        """
        for scale in self.scales:
            reply = reply.replace(f" {scale}", "")
        if self.counts and not self.given:
            return self._as_counts(reply).lstrip()
        if not self.wants_place:
            return in_one_unit(reply, self.unit)
        numbered = rf"(?i)\b(?:the )?{self.unit}(?: number| index)?[ _]?#?(\d{{1,6}})\b(?!\.\d)"
        ordinal = (
            rf"(?i)\b(?:the )?(?:(\d{{1,6}})[a-z]{{2}}|({'|'.join(_POSITIONS)})) {self.unit}\b"
        )
        reply = re.sub(numbered, rf"\1 {self.unit}", reply)
        return re.sub(
            ordinal, lambda m: f"{m[1] or _POSITIONS.get(m[2].lower(), m[2])} {self.unit}", reply
        )


def _phrase(after: str) -> list[str]:
    return re.split(rf"[^a-zA-Z ]| {_LINK}", after[:60], maxsplit=1)[0].split()[:3]
