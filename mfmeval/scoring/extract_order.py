"""Reads an order of positions."""

import re
from collections.abc import Iterable, Sequence

from mfmeval.scoring import extract
from mfmeval.scoring.extract import Statement, Unclear, agreed, first_clear, sentences
from mfmeval.scoring.mentions import mentions
from mfmeval.scoring.options import options_of
from mfmeval.scoring.words import DOUBT, NEGATION, ORDINALS, words

_NOUN = (
    r"(?:(?:image|picture|photo|frame|step|object|item|option|clip|video|box|block|ball)s?[ _]?#?)?"
)
_STEP = r"(?: ?(?:[,;<>\u2192]|--?>?|=>|\\(?:to|rightarrow)) ?| |(?<=\)))"
_STEP += r"(?:(?:and |then |finally ){1,3})?"
_ITEM = rf"[\"'(\[]?{_NOUN}\d{{1,4}}(?!\.?\d)[\"')\]]?"
_ORDER = re.compile(rf"(?<![\w.]){_ITEM}(?:{_STEP}{_ITEM})++", re.IGNORECASE)
_SUBJECT = re.compile(r" (?:are|all|each|both|have|show|depict|contain)\b")
_ORDER_LINE = re.compile(rf" ?(?:\d{{1,3}}[.):] |[-*] )?{_NOUN}(\d{{1,4}})\b(?![.)] \w)", re.I)
_RANK = rf"(?P<rank>{'|'.join(ORDINALS)}|last|\d{{1,2}}(?=st|nd|rd|th))(?:st|nd|rd|th)?\b"
_NAMED = rf"\b(?=[a-z]){_NOUN}(?P<item>\d{{1,4}})\b"
_RANKED = (
    re.compile(rf"{_NAMED}(?::| -| is| comes) (?:the )?{_RANK}(?! [a-z])", re.IGNORECASE),
    re.compile(rf"^[^\w\n]*+(?:{_RANK}|step (?P<step>\d{{1,2}})): {_NAMED}", re.I | re.MULTILINE),
)
_BRACKETED = re.compile(r" \([^()\n]{1,80}\)(?=[,.\n]| -?>|\Z)")
_IN_TURN = re.compile(r"\bfirst\b.{0,300}?\b(?:then|followed by)\b", re.IGNORECASE)
_OUT_OF_TURN = re.compile(
    rf"\b(?:before|after|between|but|last\b.{{0,300}}?first)\b|{DOUBT.pattern}|{NEGATION.pattern}",
    re.I,
)
_FROM_TO = re.compile(r"\bfrom \w++ to \w++", re.IGNORECASE)


def _places(picks: Iterable[str], choices: Sequence[str]) -> list[int]:
    names = list(options_of(tuple(choices)).letters)
    return [names.index(pick) + 1 for pick in picks]


def _named_items(text: str) -> list[int]:
    """The 3 and the 1 of "frame 3 and frame 1"."""
    return [int(found["item"]) for found in re.finditer(_NAMED, text, re.IGNORECASE)]


def _is_order_of(count: int, positions: Iterable[int]) -> bool:
    return sorted(positions) == list(range(1, count + 1))


def _ranked(text: str) -> list[int] | None:
    """For "Image 1: second" or "First: Image 3", said once of every item."""
    for form in _RANKED:
        found = list(form.finditer(text))
        names = {word: at for at, word in enumerate(ORDINALS, start=1)} | {"last": len(found)}
        ranks = [(each["rank"] or each["step"]).lower() for each in found]
        items = {
            names.get(rank) or int(rank): int(each["item"])
            for rank, each in zip(ranks, found, strict=True)
        }
        if len(found) > 1 and all(_is_order_of(len(found), own) for own in (items, items.values())):
            return [items[rank] for rank in sorted(items)]
    return None


def _numbered(text: str, choices: Sequence[str]) -> list[int] | None:
    """A numbered list with an option at the start of each item, whatever else the item says."""
    options = options_of(tuple(choices))
    items = [words(item) for item in re.findall(r"(?m)^\d{1,2}[.)] (.{1,200})", text)]
    picks = (pick for item in items if item for pick in options.item_at(item, 0)[0])
    order = _places(picks, choices)
    return order if len(items) == len(order) and _is_order_of(len(choices), order) else None


def _narrated(sentence: str, choices: Sequence[str]) -> list[int] | None:
    """For "Frame 3 comes first, followed by frame 1, then frame 2", where each is named once."""
    if not _IN_TURN.search(sentence) or _OUT_OF_TURN.search(sentence):
        return None
    picks = (each.letter for each in mentions(words(sentence), options_of(tuple(choices))))
    order = _places(picks, choices) or _named_items(sentence)
    return order if len(order) > 2 and _is_order_of(len(choices) or len(order), order) else None


def _positions(text: str, choices: Sequence[str]) -> list[int] | Unclear | None:
    """The order that a text opens with: on one line, or an item a line."""
    if choices:
        run = options_of(tuple(choices)).run_at(
            words(re.sub(r"(?m)^\d+[.)] ", "", text)), lines=True
        )
        if len(run.picks) > 1 and (run.lettered or not _ORDER.match(text)):
            return Unclear.SEVERAL if run.either else _places(run.picks, choices)
    if found := _ORDER.match(text):
        if re.match(r",? or\b", text[found.end() :]):
            return Unclear.SEVERAL
        if _SUBJECT.match(text, found.end()):
            return None
        return [int(digits) for digits in re.findall(r"\d+", found[0])]
    joined = text.partition("\n")[0].rstrip(". ")
    if len(joined) > 1 and "".join(sorted(joined)) == "123456789"[: len(joined)]:
        return [int(digit) for digit in joined]
    order = []
    for line in filter(str.strip, text.split("\n")):
        if not (item := _ORDER_LINE.match(line)):
            break
        order.append(int(item[1]))
    return order if len(order) > 1 else None


def read_order(
    reply: str, choices: Sequence[str] = (), question: str = "", *, complete: bool = True
) -> list[int] | None:
    """The 1-based positions that a reply lists, as numbers or as options."""
    text = extract.prepare(reply, question, complete=complete)
    if choices and not any("(" in choice for choice in choices):
        text = _BRACKETED.sub(lambda m: m[0] if len(m[0]) < 5 else "", text)

    def anywhere(part: str) -> list[int] | Unclear | None:
        if DOUBT.search(part) or NEGATION.search(part):
            return None
        found = [_positions(part[m.start() : m.end() + 10], ()) for m in _ORDER.finditer(part)]
        named = _named_items(part)
        whole = [
            o
            for o in found
            if o is Unclear.SEVERAL or (o and len(set(o)) == len(o) == max(o + named))
        ]
        return agreed(whole)

    def read(statement: Statement) -> list[int] | Unclear | None:
        said = statement.text if complete else statement.text.partition("\n")[0]
        return _ranked(said) or _positions(said, choices) or anywhere(sentences(said)[0])

    def after_colon() -> list[int] | Unclear | None:
        lead_in, _, listing = text.rpartition(":\n" if "\n" in text else ": ")
        if (way := _FROM_TO.search(lead_in[-100:])) and way[0].lower() not in question.lower():
            return None  # it may be the other way round
        if lead_in and "\n" not in text and not way:
            return None
        order = (choices and _numbered(listing, choices)) or _positions(listing.strip(), choices)
        # Going through the items as they were shown, with a remark on each, is describing them.
        as_shown = isinstance(order, list) and order == sorted(order)
        remarks = any(len(line.split()) > 3 or ": " in line for line in listing.split("\n"))
        return None if as_shown and remarks and "order" not in lead_in[-100:] else order

    if not complete:
        return first_clear(lambda: extract.stated(text, read))
    return first_clear(
        lambda: extract.stated(text, read),
        lambda: anywhere(extract.conclusion(text)),
        lambda: _ranked(text),
        lambda: _positions(text.rpartition("\n")[2], choices),
        lambda: _positions(text.partition("\n")[0], choices),
        lambda: agreed([anywhere(part) for part in sentences(text)]),
        after_colon,
        lambda: _narrated(text, choices) if len(text) < 500 and len(sentences(text)) == 1 else None,
    )
