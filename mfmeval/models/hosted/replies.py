"""What reading a reply takes in every API: token counts, notes and probabilities."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from mfmeval.core.request import Reply
from mfmeval.core.thinking import find_said, has_marker

_WORD = re.compile(r"(?!<\|\w++\|>)[\W_]*+[^\W_]")
"""A token with a letter or digit in it, unless it is a special one."""
_ORDINARY_TIERS = ("default", "standard", "auto", "on_demand", "unspecified", "batch")


def at(document: Any, *path: str) -> Any:
    """The value down this path, or None."""
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def token_count(*counts: Any) -> int | None:
    """The sum of the counts that are valid, or None if the server gave none."""
    given = [count for count in counts if type(count) is int and 0 <= count < 2**40]
    return sum(given) if given else None


def token_counts(**counts: Any) -> dict[str, float]:
    """Those that are valid and above 0."""
    return {name: count for name, count in counts.items() if token_count(count)}


def reply_notes(**notes: Any) -> dict[str, str | bool]:
    """The notes worth storing with a reply: texts that are not empty, and true flags."""
    return {name: note for name, note in notes.items() if note and isinstance(note, str | bool)}


def special_tier(tier: Any) -> str | None:
    """A service tier that has a price of its own. A batch's discount is known without it."""
    name = tier.lower() if isinstance(tier, str) else None
    return None if name in _ORDINARY_TIERS else name


def add_usage(reply: Reply, usage: Reply | None) -> Reply:
    """The reply, charged with those tokens too."""
    if usage is None:
        return reply
    names = {**usage.billed, **reply.billed}
    return replace(
        reply,
        input_tokens=token_count(reply.input_tokens, usage.input_tokens),
        output_tokens=token_count(reply.output_tokens, usage.output_tokens),
        cached_tokens=token_count(reply.cached_tokens, usage.cached_tokens),
        billed={name: reply.billed.get(name, 0) + usage.billed.get(name, 0) for name in names},
        notes={**usage.notes, **reply.notes},
    )


def listed_positions(listed: Iterable[Mapping[str, Any]]) -> Iterable[tuple[str, Any]]:
    """OpenAI's log-probabilities, as `candidate_mass` takes them."""
    return (
        (one["token"], ((top["token"], top["logprob"]) for top in one.get("top_logprobs") or ()))
        for one in listed
    )


def candidate_mass(
    candidates: Sequence[str],
    positions: Iterable[tuple[str, Iterable[tuple[str, float]]]],
    *,
    after_thinking: bool = False,
) -> dict[str, float] | None:
    """From each position's chosen token and its top (token, log-probability) pairs.

    The first word after any thinking counts. A candidate that is not listed there gets 0.
    `after_thinking` says that the tokens begin with thinking, so that its end must be found.
    """
    listed = list(positions)
    text = "".join(token for token, _ in listed)
    said = find_said(text)
    if not said.text or (after_thinking and not has_marker(text)):
        return None
    ends = accumulate(len(token) for token, _ in listed)
    tops = (
        top
        for (token, top), end in zip(listed, ends, strict=True)
        if end - len(token.lstrip()) >= said.start and _WORD.match(token)
    )
    mass = dict.fromkeys(candidates, 0.0)
    # A letter keeps its case, because "a" is also a word.
    words = {candidate.lower(): candidate for candidate in candidates if len(candidate) > 1}
    for token, log_probability in next(tops, ()):
        if (candidate := words.get(token.strip().lower(), token.strip())) in mass:
            mass[candidate] += math.exp(log_probability)
    return mass
