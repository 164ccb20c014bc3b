"""Reads the responses of Gemini's API."""

from typing import Any

from mfmeval.core.errors import RetryError, StopRunError
from mfmeval.core.probabilities import with_probabilities
from mfmeval.core.request import Reply, Request, Stop
from mfmeval.models.hosted.replies import (
    at,
    candidate_mass,
    reply_notes,
    special_tier,
    token_count,
)

CONTINUATION = "CONTINUATION"
_BLOCKED = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR", "ESCALATION"),
)
_MODALITIES = {"AUDIO": "audio", "IMAGE": "image", "VIDEO": "video"}


def usage(document: Any) -> Reply:
    counts = at(document, "usageMetadata")
    cached = token_count(at(counts, "cachedContentTokenCount"))
    billed: dict[str, float] = {}
    for modality, name in _MODALITIES.items():
        if read := _of_modality(at(counts, "promptTokensDetails"), modality):
            billed[f"input_{name}_tokens"] = read
            if cached:  # the price list wants to be told the overlap, even if it is 0
                in_cache = _of_modality(at(counts, "cacheTokensDetails"), modality)
                billed[f"cache_{name}_read_tokens"] = in_cache
    traffic = str(at(counts, "trafficType")).partition("ON_DEMAND_")[2]
    tier = special_tier(at(counts, "serviceTier")) or special_tier(traffic)
    return Reply(
        "",
        "end",
        None,
        token_count(at(counts, "promptTokenCount"), at(counts, "toolUsePromptTokenCount")),
        token_count(at(counts, "candidatesTokenCount"), at(counts, "thoughtsTokenCount")),
        cached,
        reply_notes(served=at(document, "modelVersion"), service_tier=tier),
        billed,
    )


def _of_modality(details: Any, modality: str) -> int:
    listed = details if isinstance(details, list) else []
    counts = (at(one, "tokenCount") for one in listed if at(one, "modality") == modality)
    return token_count(*counts) or 0


def reply(request: Request, document: Any) -> Reply:
    candidate = (document.get("candidates") or [{}])[0]
    parts = (candidate.get("content") or {}).get("parts") or []
    text = "".join(part.get("text") or "" for part in parts if not part.get("thought"))
    thinking = "".join(part.get("text") or "" for part in parts if part.get("thought"))
    block = (document.get("promptFeedback") or {}).get("blockReason")
    finish = block or candidate.get("finishReason")
    stop: Stop = "end"
    if finish == "PUP_LIMITED_DISABLED":
        raise StopRunError(f"with {finish}: Google has limited this account under its use policy")
    if block or finish in _BLOCKED:
        stop = "blocked"
    elif finish in ("MAX_TOKENS", CONTINUATION) or (not text and _ran_out(request, document)):
        stop = "length"
    elif not candidate:
        raise RetryError("with no candidates")
    elif finish != "STOP" and (finish or not text):
        raise RetryError(f"with an unfinished reply (finishReason: {finish})")
    listed = (request.candidates and candidate.get("logprobsResult")) or {}
    # The API leaves out a field whose value is 0.
    positions = (
        (one.get("token", ""), ((t.get("token", ""), t.get("logProbability", 0)) for t in top))
        for one, top in zip(
            listed.get("chosenCandidates", ()),
            (position["candidates"] for position in listed.get("topCandidates", ())),
            strict=False,
        )
    )
    notes = reply_notes(
        finish=finish != "STOP" and finish, null_content=not parts, thinking=thinking
    )
    mass = candidate_mass(request.candidates, positions)
    return with_probabilities(Reply(text, stop, notes=notes), mass)


def _ran_out(request: Request, document: Any) -> bool:
    """Thinking that fills the budget can end a token short of it, with no reason given."""
    written = usage(document).output_tokens
    return bool(written and request.max_tokens and written >= request.max_tokens - 1)
