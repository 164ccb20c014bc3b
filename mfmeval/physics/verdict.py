"""Reads what a reply says about a clip: whether physics fails, how, how surely, and why."""

import re
from dataclasses import dataclass
from typing import Any

from mfmeval.core.case import Answer
from mfmeval.physics.taxonomy import Taxonomy, slug
from mfmeval.scoring import extract
from mfmeval.scoring.extract_yes_no import read_yes_no
from mfmeval.scoring.words import DOUBT, NEGATION

QUESTION = "Does anything in this video break the laws of physics?"

_NAMES = {
    "violation": ("violation", "has_violation", "violation_detected", "glitch", "glitch_detected"),
    "categories": ("categories", "category", "violations"),
    "probability": ("probability",),
    "explanation": ("explanation", "reason", "reasoning", "description"),
}
_FIELDS = {name: field for field, names in _NAMES.items() for name in names}
_LABEL = re.compile(rf"(?:^|(?<=[.;,] ))[-* ]{{0,3}}({'|'.join(_FIELDS)}) ?:", re.I | re.M)
_FAULT = r"(?:(?:physics|physical|visible|obvious) ){0,2}(?:violation|failure|glitch)(?:e?s)?"
_NOTHING = re.compile(rf"(?:answer: )?(?:none\W*+\Z|(?:there (?:is|are) )?no {_FAULT}\b)", re.I)
_PROBABILITY = re.compile(r"(\d{1,3}(?:\.\d++)?|\.\d++)(?: ?(%))?(?![\w/-]|[.,]\d)")
_CLAUSE_END = re.compile(r"[.;!?\n]|\b(?:but|however|only)\b", re.IGNORECASE)
_DENIED = re.compile(r"-(?:(?:is|are|was|does)-)?(?:no|not|none|absent|false|n-a|isn-t)-")


@dataclass(frozen=True, slots=True)
class Verdict:
    answer: Answer
    """False, True, a list of categories, or None where the reply does not say."""
    probability: float | None = None
    """That the clip holds a failure, whichever the answer is."""
    explanation: str = ""


def read_verdict(reply: str, taxonomy: Taxonomy, *, complete: bool = True) -> Verdict:
    """The verdict in a JSON object, in lines such as `Categories: ...`, or in plain words."""
    fields, prose = _fields(reply, complete)
    named = _mentions(_text(fields.get("categories", "")), taxonomy)
    if "violation" in fields:
        said = _text(fields["violation"])
        named = named or _mentions(said, taxonomy)
        flagged = _flag(said, taxonomy, complete=True)
    else:
        flagged = _flag(prose, taxonomy, complete=complete)
    if flagged is None and "violation" not in fields and "categories" in fields:
        listed = _text(fields["categories"]) or "none"
        flagged = True if named else False if _NOTHING.match(listed) else None
    if flagged and "categories" not in fields:
        named = named or _mentions(extract.prepare(prose), taxonomy)
    return Verdict(
        (named or True) if flagged else flagged,
        _probability(fields.get("probability")),
        " ".join(_text(fields.get("explanation", "")).split()),
    )


def bare_verdict(reply: str) -> dict[str, Any] | None:
    """The object, if the whole reply is `{"violation": ...}`, as from a detector or a baseline."""
    values = extract.json_values(reply) if reply[:1] + reply[-1:] == "{}" else []
    return values[0] if len(values) == 1 and type(values[0].get("violation")) is bool else None


def _fields(reply: str, complete: bool) -> tuple[dict[str, Any], str]:
    """The labelled values, of which the last counts, and the rest of the reply."""
    found = {field: extract.json_field(reply, *names) for field, names in _NAMES.items()}
    fields = {field: value for field, value in found.items() if value is not None}
    if fields:
        return fields, reply
    rest = []
    for line in extract.prepare(reply, complete=complete).split("\n"):
        before, *labelled = _LABEL.split(line)
        rest.append(before)
        for name, value in zip(labelled[::2], labelled[1::2], strict=True):
            if value.strip():  # else it is a heading, and what follows it is prose
                fields[_FIELDS[name.lower()]] = value.strip(" ;,")
    return fields, "\n".join(rest)


def _flag(text: str, taxonomy: Taxonomy, *, complete: bool) -> bool | None:
    if (word := read_yes_no(text, QUESTION, complete=complete)) is not None:
        return word == "yes"
    text = extract.prepare(text, complete=complete)
    if text in ("0", "1"):
        return text == "1"
    if _NOTHING.match(text):
        return False if not _mentions(text, taxonomy) else None
    listed = re.split(r"[,;\n]| and ", extract.final_answer(text) or "")
    return True if all(taxonomy.find(name) for name in listed) else None


def _mentions(text: str, taxonomy: Taxonomy) -> list[str]:
    """The categories that a text names without denying or doubting them."""
    longest_first = sorted(taxonomy.spellings, key=len, reverse=True)
    pattern = re.compile(f"(?<=-)(?:{'|'.join(map(re.escape, longest_first))})(?=-)")
    named = set()
    for clause in _CLAUSE_END.split(text[: extract.MAX_REPLY_CHARS]):
        stop = min(m.start() if (m := p.search(clause)) else len(clause) for p in (NEGATION, DOUBT))
        words, reach = f"-{slug(clause)}-", len(slug(clause[:stop])) + 1
        for mention in pattern.finditer(words):
            if mention.start() < reach and not _DENIED.match(words, mention.end()):
                named.add(taxonomy.spellings[mention[0]].id)
    return [category for category in taxonomy.ids if category in named]


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_text(member)}" for key, member in value.items())
    return "\n".join(map(_text, value)) if isinstance(value, list) else str(value)


def _probability(value: Any) -> float | None:
    if isinstance(value, str) and (found := _PROBABILITY.match(value.strip())):
        value = float(found[1]) / (100 if found[2] else 1)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return float(value) if is_number and 0 <= value <= 1 else None
