"""What both local back ends do alike: the conversation, the picture policy, the first word."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from mfmeval.core.errors import CaseError
from mfmeval.core.request import Image, Request

DEFAULT_MAX_TOKENS = 512

_SPLIT_SWITCHES = ("do_image_splitting", "crop_to_patches")


def as_text(text: str, tokenizer: Any) -> str:
    """Keep "<image>" or "<|im_end|>" in a question or a judged reply from acting as a token."""
    for token in tokenizer.added_tokens_decoder.values():
        if token.special and token.content.startswith(("<", "[")):
            broken = f"{token.content[0]}\N{ZERO WIDTH SPACE}{token.content[1:]}"
            text = text.replace(token.content, broken)
    return text


def conversation(
    request: Request, tokenizer: Any, picture: Callable[[Image], Any] | None
) -> list[dict[str, Any]]:
    """Messages for a chat template. Without `picture`, each content is one plain text."""
    messages = []
    for message in request.messages:
        content: list[Any] = []
        for is_text, parts in groupby(message.parts, lambda part: isinstance(part, str)):
            if is_text:  # templates put nothing between two texts
                text = as_text("\n".join(map(str, parts)), tokenizer)
                content.append({"type": "text", "text": text})
                continue
            for part in parts:
                if picture is None or not isinstance(part, Image):
                    raise CaseError("this model cannot take the case's media.")
                content.append(picture(part))
        whole = content if picture else "".join(item["text"] for item in content)
        messages.append({"role": message.role, "content": whole})
    return messages


def keep_whole(
    published: Mapping[str, Any], chosen: Mapping[str, Any], *, frames: bool, longest_side: int
) -> dict[str, bool]:
    """The setting that stops a processor from cutting pictures into tiles, where that is waste.

    A tile costs as much as a picture. SmolVLM enlarges whatever it gets to 13 or 17 of them, which
    adds no pixel to a small picture and overfills the context with a few frames.
    """
    tile = published.get("max_image_size")
    fits = isinstance(tile, Mapping) and longest_side <= (tile.get("longest_edge") or 0)
    if not frames and not fits:
        return {}
    return {key: False for key in _SPLIT_SWITCHES if published.get(key) and key not in chosen}


def first_tokens(tokenizer: Any, candidates: Sequence[str]) -> dict[str, list[int]]:
    """The tokens that begin each candidate. Empty if one token cannot tell them apart."""
    found = {}
    for word in candidates:
        # A letter keeps its case, because "a" is also a word.
        cases = {word} if len(word) == 1 else {word, word.lower(), word.capitalize(), word.upper()}
        spellings = [space + case for case in cases for space in ("", " ")]
        encoded = [tokenizer.encode(text, add_special_tokens=False) for text in spellings]
        words = [[t for t in tokens if is_word(tokenizer, t)] for tokens in encoded]
        # A word's first piece also begins other words, so it counts only where it must.
        whole = [tokens for tokens in words if len(tokens) == 1]
        found[word] = sorted({tokens[0] for tokens in whole or words if tokens})
    every = [token for tokens in found.values() for token in tokens]
    return found if all(found.values()) and len(set(every)) == len(every) else {}


def is_word(tokenizer: Any, token: int) -> bool:
    """False for the spaces and marks that may come before a reply's first word."""
    return any(character.isalnum() for character in tokenizer.decode([token]))


def first_word(tokenizer: Any, tokens: Iterable[int]) -> int:
    """The position of a reply's first word."""
    return next((i for i, token in enumerate(tokens) if is_word(tokenizer, token)), 0)


def shares(
    candidates: Mapping[str, Sequence[int]], logits: Mapping[int, float]
) -> dict[str, float] | None:
    """Each candidate's part of the probability that all of them have together."""
    top = max((logits[t] for tokens in candidates.values() for t in tokens), default=-math.inf)
    if top == -math.inf:
        return None
    mass = {w: sum(math.exp(logits[t] - top) for t in tokens) for w, tokens in candidates.items()}
    return {word: value / sum(mass.values()) for word, value in mass.items()}
