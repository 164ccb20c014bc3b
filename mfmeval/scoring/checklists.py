"""Reads options that a reply picks by its layout: ticks, headed lists, or "all but"."""

import re

from mfmeval.scoring.extract import Unclear
from mfmeval.scoring.options import Options
from mfmeval.scoring.words import NEGATION, WRONG, words

_TICK = r"\[[xX]\]|[\u2705\u2611\u2713\u2714]\ufe0f?"
_NO_TICK = r"\[ ?\]|[\u274c\u2610\u2717\u2718]"
_BOX = re.compile(rf"^ ?(?:[-*] )?(?:(?P<yes>{_TICK})|{_NO_TICK}) ?(?P<option>.{{1,200}})", re.M)
# A row of a table, or a member of a JSON object.
_CELL = re.compile(
    r"(?:^\| ?|[{,]\s*+\")(?P<option>[A-Z])(?: ?\| ?|\": ?\"?)(?i:(?P<yes>yes|true)|no|false)\b",
    re.MULTILINE,
)
_HEADER = re.compile(r"^\|.{1,300}\n(?=\|[ :]*+-)", re.MULTILINE)
_ALL = re.compile(
    r"\W{0,3}(?:all|everything)(?: of (?:them|these|the (?:above|options))| (?:the )?options)?"
    r"(?: (?:but|except(?: for)?) (?P<but>[^.\n]{1,200})|(?: are correct| apply)?)\.?\Z",
    re.IGNORECASE,
)
_HEADING = re.compile(r"^(?!\W{0,200}+[A-Z][).:] )([^\n]{1,100}):\n", re.MULTILINE)
_AGAINST = re.compile(rf"{NEGATION.pattern}|{WRONG.pattern}|\btoo\b", re.IGNORECASE)


def ticked(text: str, options: Options) -> list[str] | None:
    """The options that are ticked, in a list that marks some of them either way."""
    if (header := _HEADER.search(text)) and _AGAINST.search(header[0]):
        return None  # a tick under "Too heavy?" is no pick
    for form in (_BOX, _CELL):
        marks = [
            (picks[0], bool(found["yes"]))
            for found in form.finditer(text)
            if (picks := options.run_at(words(found["option"])).picks)
        ]
        if len(marks) == len(dict(marks)) > 1 and any(is_ticked for _, is_ticked in marks):
            return [pick for pick, is_ticked in marks if is_ticked]
    return None


def all_but(text: str, options: Options) -> list[str] | Unclear | None:
    """For "All of them", and "All except B"."""
    if not (found := _ALL.match(text)) or options.run_at(words(text)).picks:
        return None
    said = words(found["but"] or "")
    left_out = options.run_at(said)
    if left_out.either or left_out.end < len(said):
        return Unclear.SEVERAL
    return [name for name in options.letters if name not in left_out.picks]


def headed_lists(text: str, options: Options) -> list[str] | Unclear | None:
    """Of two lists of options, the one whose heading does not speak against them."""
    _, *parts = _HEADING.split(text)
    lists = [
        (heading, picks)
        for heading, body in zip(parts[::2], parts[1::2], strict=True)
        if (picks := options.run_at(words(body[:2000]), lines=True).picks)
    ]
    if len(lists) < 2 or not set(lists[0][1]).isdisjoint(lists[1][1]):
        return None
    kept = [picks for heading, picks in lists if not _AGAINST.search(heading)]
    return kept[0] if len(kept) == 1 else Unclear.SEVERAL


def spaced_list(text: str, options: Options) -> list[str] | Unclear | None:
    """The options that open a text's paragraphs, one each and in their own order."""
    found: list[str] = []
    for paragraph in text[:5000].split("\n\n"):
        said = words(paragraph)
        run = options.run_at(said, lines=True)
        is_item = run.lettered and len(run.picks) == 1 and run.end > 1
        if not is_item or (found and run.picks[0] <= found[-1]):
            break
        if found and _AGAINST.search(paragraph):
            return Unclear.SEVERAL
        found += run.picks
    return found if len(found) > 1 else None
