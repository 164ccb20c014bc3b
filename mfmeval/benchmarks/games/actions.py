"""Reads an action out of a reply."""

import math
import re
from collections.abc import Sequence

from mfmeval.benchmarks.games.game import Control

# A number that runs on, as in 0,5 or 1/2 or 40%, is not taken for its first part.
_NUMBER = r"[-+]?(?:\d{1,20}+(?:\.\d{1,20}+)?+|\.\d{1,20}+)(?:e[-+]?\d{1,3}+)?+"
_PAIR = re.compile(
    rf"""\b([a-z_]\w{{0,31}}+)["'*` ]{{0,4}}[:=]["'*`\s]{{0,8}}({_NUMBER})(?![\w%]|[.,/]\d)""",
    re.ASCII,
)
_BARE = re.compile(
    rf"(?:(?:action|answer)\W{{0,3}}:)?[\s*`(\[]{{0,8}}"
    rf"({_NUMBER}(?:(?:,\s{{0,4}}|\s{{1,4}}){_NUMBER})*+)[\s*`)\].]{{0,8}}",
    re.ASCII,
)
_TEXT_FIELD = re.compile(r'"\w{1,32}+": ?"[^"]*+"')
_WORDS = re.compile(r"\b(?!and\b)\w")


def read_action(text: str, controls: Sequence[Control], complete: bool) -> dict[str, float] | None:
    """The last place that gives every control by name, or else a last line of bare numbers.

    Values are never mixed from different places. A reply that was cut off counts only an action
    in closed braces. Ranges are not checked here, so that the player can be told what was wrong.
    """
    names = [control.name.lower() for control in controls]
    text = text.lower().replace("\N{MINUS SIGN}", "-")
    values = _named(text, names, complete) or (_bare(text) if complete else [])
    if len(values) != len(names) or not all(map(math.isfinite, values)):
        return None
    return {
        control.name: int(value) if value.is_integer() and abs(value) < 1e15 else value
        for control, value in zip(controls, values, strict=True)
    }


def _named(text: str, names: Sequence[str], complete: bool) -> list[float]:
    found: list[float] = []
    run: dict[str, float] = {}
    end, closed = 0, text.rfind("}")
    for pair in _PAIR.finditer(text):
        between = _TEXT_FIELD.sub("", text[end : pair.start()])
        if pair[1] in run or "}" in between or _WORDS.search(between):
            run = {}
        run[pair[1]], end = float(pair[2]), pair.end()
        if all(name in run for name in names) and (complete or end <= closed):
            found = [run[name] for name in names]
        elif pair[1] in names and text[pair.end(1)] == '"':
            found = []  # a later action has begun, so an earlier one is not the player's choice
    return found


def _bare(text: str) -> list[float]:
    line = _BARE.fullmatch(text.rstrip("` \n").rpartition("\n")[2].lstrip("* "))
    return [float(number) for number in line[1].replace(",", " ").split()] if line else []
