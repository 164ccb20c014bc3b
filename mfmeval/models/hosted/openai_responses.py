"""The requests and responses of OpenAI's Responses API."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mfmeval.core.errors import RetryError
from mfmeval.core.probabilities import with_probabilities
from mfmeval.core.request import Image, Reply, Request, Stop
from mfmeval.models.hosted.body import Base64, content
from mfmeval.models.hosted.openai_usage import usage_in
from mfmeval.models.hosted.replies import (
    at,
    candidate_mass,
    listed_positions,
    reply_notes,
    token_counts,
)

_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("max_output_tokens", "max_tokens", "reasoning_deadline_exceeded"), "length"),
    "content_filter": "blocked",
}


class Responses:
    path = "/responses"

    def wanted(self, request: Request) -> dict[str, Any]:
        return {"max_output_tokens": request.max_tokens}

    def fields(self, sent: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
        fields = {**sent, "store": False}
        if top := fields.pop("logprobs", None):
            fields |= {"top_logprobs": top, "include": ["message.output_text.logprobs"]}
        if effort := fields.pop("reasoning_effort", None):
            fields["reasoning"] = {"effort": effort}
        if fields.pop("schema", None):
            fields["text"] = {"format": {"type": "json_schema", **schema}}
        return fields

    def conversation(self, request: Request, detail: str | None) -> dict[str, Any]:
        def image(part: Image) -> dict[str, Any]:
            return {
                "type": "input_image",
                "detail": detail or "auto",
                "image_url": Base64.url(part),
            }

        return {
            "input": [
                {"role": turn.role, "content": content(turn.parts, "input_text", image)}
                for turn in request.messages
            ]
        }

    def usage(self, document: Any) -> Reply:
        usage, output = usage_in(document, "input_tokens", "output_tokens"), at(document, "output")
        kinds = [at(item, "type") for item in output] if isinstance(output, list) else []
        searches = token_counts(web_searches=kinds.count("web_search_call"))
        return replace(usage, billed={**usage.billed, **searches})

    def reply(self, request: Request, document: Any) -> Reply:
        status, reason = document.get("status"), at(document, "incomplete_details", "reason")
        items = document.get("output") or []
        if reason not in _STOPS and (status not in ("completed", None) or not (status or items)):
            raise RetryError(f"with no complete reply (status: {reason or status})")
        messages = [item for item in items if item["type"] == "message"]
        final = [item for item in messages if item.get("phase") != "commentary"] or messages
        parts = [part for item in final for part in item["content"]]
        texts = [part for part in parts if part["type"] == "output_text"]
        refusals = [part["refusal"] for part in parts if part["type"] == "refusal"]
        thinking = "\n".join(
            part["text"]
            for item in items
            if item["type"] in ("reasoning", "message") and item not in final
            for part in item.get("content") or item.get("summary") or ()
            if "text" in part
        )
        reason = reason or _unreported_limit(request, document)
        reply = Reply(
            "".join([*(part["text"] for part in texts), *refusals]),
            "blocked" if refusals else _STOPS.get(reason or "", "end"),
            notes=reply_notes(finish=reason, null_content=not parts, thinking=thinking),
        )
        listed = [one for part in texts if request.candidates for one in part.get("logprobs") or ()]
        mass = candidate_mass(request.candidates, listed_positions(listed))
        return with_probabilities(reply, mass)


def _unreported_limit(request: Request, document: Any) -> str | None:
    """Some servers call a reply completed although it used every token that it was allowed."""
    limit = document.get("max_output_tokens") or request.max_tokens
    return (
        "max_output_tokens" if limit and at(document, "usage", "output_tokens") == limit else None
    )
