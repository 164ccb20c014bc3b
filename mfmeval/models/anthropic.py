"""Anthropic's Messages API."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mfmeval.core import registry
from mfmeval.core.errors import CaseError, InputError, RetryError
from mfmeval.core.model import ModelInfo
from mfmeval.core.request import Image, Reply, Request, Stop
from mfmeval.models.hosted.anthropic_batches import AnthropicBatches
from mfmeval.models.hosted.body import Base64, content
from mfmeval.models.hosted.client import Client
from mfmeval.models.hosted.model import HostedModel
from mfmeval.models.hosted.replies import (
    at,
    reply_notes,
    special_tier,
    token_count,
    token_counts,
)

_MAX_TOKENS = 16_384
"""The API has no default. This many are allowed beside a `thinking_budget`."""
_LEAST_BUDGET = 1024
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("end_turn", "stop_sequence", "tool_use"), "end"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    "refusal": "blocked",
}


@dataclass(eq=False, repr=False, kw_only=True)
class AnthropicModel(HostedModel):
    """Anthropic's Claude models."""

    PROVIDER = "anthropic"
    URL = "https://api.anthropic.com"
    SDK = "anthropic"

    reasoning_effort: str | None = None
    thinking_budget: int | None = None

    async def aclose(self) -> None:
        await self._client.close()

    def _defaults(self) -> Mapping[str, Any]:
        return {"max_tokens": _MAX_TOKENS + (self.thinking_budget or 0), "temperature": 1.0}

    def _set_up(self) -> None:
        registry.require("anthropic", "anthropic")
        if self.thinking_budget and self.thinking_budget < _LEAST_BUDGET:
            raise InputError(f"thinking_budget must be 0, or at least {_LEAST_BUDGET}.")
        self._client = Client(
            self.server, "anthropic", lambda sdk: partial(sdk.AsyncAnthropic, open_telemetry=False)
        )
        self.batches = AnthropicBatches(self, self._client)

    @property
    def _thinking(self) -> dict[str, Any]:
        return {"reasoning_effort": self.reasoning_effort, "thinking_budget": self.thinking_budget}

    def _identity(self) -> dict[str, Any]:
        return super()._identity() | self._thinking

    def _info(self, info: ModelInfo) -> ModelInfo:
        return replace(info, probabilities=False)

    def _wanted(self, request: Request) -> dict[str, Any]:
        return {
            "max_tokens": request.max_tokens or self.defaults["max_tokens"],
            "temperature": request.temperature,
            **self._thinking,
            **self._settings,
        }

    def _fields(self, sent: Mapping[str, Any]) -> dict[str, Any]:
        fields: dict[str, Any] = {"model": self.name, **sent}
        output: dict[str, Any] = {}
        if stop := fields.pop("stop", None):
            fields["stop_sequences"] = stop
        if (budget := fields.pop("thinking_budget", None)) is not None:
            enabled = {"type": "enabled", "budget_tokens": budget}
            fields["thinking"] = enabled if budget else {"type": "disabled"}
        if effort := fields.pop("reasoning_effort", None):
            output["effort"] = effort
        if fields.pop("schema", None):
            output["format"] = {"type": "json_schema", "schema": self._schema}
        return fields | ({"output_config": output} if output else {})

    async def _conversation(self, request: Request) -> dict[str, Any]:
        system = [part for m in request.messages if m.role == "system" for part in m.parts]
        if not all(isinstance(part, str) for part in system):
            raise CaseError("this model takes no pictures in the system prompt.")
        turns = [
            {"role": turn.role, "content": _filled(content(turn.parts, "text", _image))}
            for turn in request.messages
            if turn.role != "system"
        ]
        prompt = content(system, "text", _image)
        return {"messages": turns} | ({"system": prompt} if prompt.strip() else {})

    async def _exchange(self, request: Request, document: dict[str, Any]) -> Reply:
        return self.read(request, await self._client.post("/v1/messages", document))

    def _usage(self, document: Any) -> Reply:
        usage = at(document, "usage")
        cached = at(usage, "cache_read_input_tokens")
        stored = at(usage, "cache_creation_input_tokens")
        region = at(usage, "inference_geo")
        return Reply(
            "",
            input_tokens=token_count(at(usage, "input_tokens"), cached, stored),
            output_tokens=token_count(at(usage, "output_tokens")),
            cached_tokens=token_count(cached),
            billed=token_counts(
                cache_write_tokens=stored,
                cache_write_1h_tokens=at(usage, "cache_creation", "ephemeral_1h_input_tokens"),
                web_searches=at(usage, "server_tool_use", "web_search_requests"),
            ),
            notes=reply_notes(
                served=at(document, "model"),
                service_tier=special_tier(at(usage, "speed"))
                or special_tier(at(usage, "service_tier")),
                inference_geo=region not in ("global", "not_available") and region,
            ),
        )

    def _reply(self, request: Request, document: Any) -> Reply:
        finish, blocks = document.get("stop_reason"), document.get("content") or []
        if finish not in _STOPS:
            raise RetryError(f"with no complete reply (stop_reason: {finish})")
        texts = [block["text"] for block in blocks if block["type"] == "text"]
        thinking = "\n".join(block["thinking"] for block in blocks if block["type"] == "thinking")
        notes = reply_notes(
            finish=finish != "end_turn" and finish, null_content=not texts, thinking=thinking
        )
        return Reply("".join(texts), _STOPS[finish], notes=notes)


def _image(part: Image) -> dict[str, Any]:
    source = {"type": "base64", "media_type": part.mime, "data": Base64(part.data)}
    return {"type": "image", "source": source}


def _filled(said: Any) -> Any:
    """The API refuses a text of nothing but white space, and a turn with nothing in it."""
    if isinstance(said, str):
        return said if said.strip() else "(empty)"
    return [block for block in said if block["type"] != "text" or block["text"].strip()]
