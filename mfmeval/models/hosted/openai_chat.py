"""The requests and responses of OpenAI's Chat Completions API."""

import re
from collections.abc import Mapping
from typing import Any

from mfmeval.core.errors import RetryError
from mfmeval.core.probabilities import with_probabilities
from mfmeval.core.request import Image, Reply, Request, Stop
from mfmeval.models.hosted.body import Base64, content
from mfmeval.models.hosted.http_error import HttpError
from mfmeval.models.hosted.openai_usage import usage_in
from mfmeval.models.hosted.replies import at, candidate_mass, listed_positions, reply_notes

_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("length", "model_length", "max_tokens", "repetition"), "length"),
    "model_context_window_exceeded": "length",
    **dict.fromkeys(("content_filter", "content_filtered", "refusal", "sensitive"), "blocked"),
    **dict.fromkeys(("safety", "recitation", "prohibited_content"), "blocked"),
}
_CUT_OFF = re.compile(r"error|abort|cancel|overload|timeout|interrupt|fail|insufficient")


class Chat:
    path = "/chat/completions"

    def wanted(self, request: Request) -> dict[str, Any]:
        return {"max_tokens": request.max_tokens, "seed": request.seed}

    def fields(self, sent: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
        fields = dict(sent)
        if "logprobs" in sent:
            fields |= {"logprobs": True, "top_logprobs": sent["logprobs"]}
        if fields.pop("schema", None):
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        return fields

    def conversation(self, request: Request, detail: str | None) -> dict[str, Any]:
        def image(part: Image) -> dict[str, Any]:
            level = {"detail": detail} if detail else {}
            return {"type": "image_url", "image_url": {**level, "url": Base64.url(part)}}

        turns = request.messages
        return {
            "messages": [
                {"role": t.role, "content": content(t.parts, "text", image)} for t in turns
            ]
        }

    def usage(self, document: Any) -> Reply:
        return usage_in(document, "prompt_tokens", "completion_tokens")

    def reply(self, request: Request, document: Any) -> Reply:
        if not document.get("choices"):
            raise RetryError("with no choices")
        choice = document["choices"][0]
        if choice.get("error"):
            raise HttpError(None, choice["error"], enclosed=True)
        finish = choice.get("finish_reason")
        # Gemini adds its own reason, as in "content_filter: SAFETY".
        reason = (finish or "").partition(":")[0].lower()
        message = (choice.get("message") or {}) if reason in _STOPS else choice["message"]
        said, refusal = message.get("content"), message.get("refusal")
        if _CUT_OFF.search(reason) or not (finish or said or refusal):
            raise RetryError(f"with an unfinished reply (finish_reason: {finish})")
        if isinstance(said, list):
            said = "".join(part["text"] for part in said if part["type"] == "text")
        thinking = message.get("reasoning_content") or message.get("reasoning")
        reply = Reply(
            "".join(text for text in (said, refusal) if text is not None),
            "blocked" if refusal else _STOPS.get(reason, "end"),
            notes=reply_notes(
                finish=finish != "stop" and finish, null_content=said is None, thinking=thinking
            ),
        )
        positions = listed_positions(
            (request.candidates and at(choice, "logprobs", "content")) or ()
        )
        # A server that parses out the thinking still lists its tokens first.
        mass = candidate_mass(request.candidates, positions, after_thinking=bool(thinking))
        return with_probabilities(reply, mass)
