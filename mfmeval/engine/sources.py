"""Where rows get their replies: from a model with a prompt, or from a file of replies."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from mfmeval.core.errors import CaseError
from mfmeval.core.hashing import digest
from mfmeval.core.model import BaselineReply
from mfmeval.core.request import Reply, Request
from mfmeval.core.strategy import Ask, Attempt, Question, Strategy
from mfmeval.core.suite import Recorded
from mfmeval.engine.asked import asked_of_model, asked_of_tool
from mfmeval.engine.calls.gateway import Asker, Calls, Gateway
from mfmeval.engine.calls.request_key import CallSettings, KeyedRequest
from mfmeval.engine.calls.retry import MAX_REPLY
from mfmeval.engine.cases import PlannedCase
from mfmeval.engine.examples import ExamplePool
from mfmeval.models.loading import LoadedModel
from mfmeval.prompting.loading import Prompt
from mfmeval.prompting.strategy import TemplateStrategy
from mfmeval.store.records import Charge, Entry, VariantKey
from mfmeval.store.writer import RunWriter

IMPORTED = "imported:"
"""Starts the identity of a model or prompt that is only a name in a file."""


@dataclass(frozen=True)
class PlannedPrompt:
    prompt: Prompt
    examples: ExamplePool | None
    rendered: dict[str, Strategy] = field(default_factory=dict)
    """By case id, a template as preflight rendered it, so that it need not be rendered again."""

    def question(self, planned: PlannedCase) -> Question:
        return planned.question(self.examples.examples_for(planned) if self.examples else ())

    async def attempt(self, planned: PlannedCase, ask: Ask) -> Attempt:
        strategy = self.rendered.get(planned.case.id, self.prompt.strategy)
        return await strategy(self.question(planned), ask)


class Answered(NamedTuple):
    attempt: Attempt
    calls: Calls
    asked: str | None
    """The question that the attempt's reply answers, if that is not the case's own."""


@dataclass
class Meter:
    """What a row's requests were billed, whether or not the row then got a score."""

    charge: Charge = Charge()  # noqa: RUF009 (frozen)


class NoRecordedReply(CaseError):
    """A file lacks a case. A row that has a reply from an earlier version of it keeps that."""


class _OfVariant:
    variant: tuple[Entry, Entry]
    """Its model and its prompt."""

    @property
    def name(self) -> str:
        """That of its variant, which its repeats share."""
        return "/".join(entry.name for entry in self.variant)

    @cached_property
    def key(self) -> VariantKey:
        model, prompt = self.variant
        return model.formerly or model.identity, prompt.identity

    def register(self, store: RunWriter) -> tuple[int, int]:
        """The row numbers of its model and its prompt."""
        model, prompt = self.variant
        return store.register_entry("models", model), store.register_entry("prompts", prompt)


@dataclass(frozen=True, eq=False)
class ModelSource(_OfVariant):
    """One repeat of a model with a prompt."""

    variant: tuple[Entry, Entry]
    model: LoadedModel
    prompt: PlannedPrompt
    repeat: int
    settings: CallSettings
    baseline: BaselineReply | None

    async def attempt(self, planned: PlannedCase, gateway: Gateway, meter: Meter) -> Answered:
        ask = Asker(gateway, self.settings, self.baseline and partial(self.baseline, planned.case))
        try:
            attempt = await self.prompt.attempt(planned, ask)
        finally:
            meter.charge = ask.charge
        if ask.failure:  # the strategy caught it, but a reply that never came must not be scored
            raise ask.failure
        is_code = not isinstance(self.prompt.prompt.strategy, TemplateStrategy)
        asked = asked_of_model(planned, attempt, ask.exchanges, own_reading=is_code)
        return Answered(attempt, ask.calls, asked)


@dataclass(frozen=True, eq=False)
class RecordedSource(_OfVariant):
    """One repeat of a model with a prompt, as a file has it."""

    variant: tuple[Entry, Entry]
    repeat: int
    replies: Mapping[str, Recorded]
    """By case id."""
    origin: tuple[str, Path]
    """The model's name in its file, and that file."""
    model: None = None
    """It calls none."""

    async def attempt(self, planned: PlannedCase, gateway: Gateway, meter: Meter) -> Answered:
        if (recorded := self.replies.get(planned.case.id)) is None:
            raise NoRecordedReply("the replies file has no row for this case.")
        if isinstance(attempt := recorded.reply, str):
            if len(attempt) > MAX_REPLY:
                raise CaseError(f"the reply is longer than {MAX_REPLY:,} characters.")
            reply, asked = Reply(attempt, recorded.stop), recorded.asked
            answer = planned.question().read(reply)
            attempt = Attempt(reply, answer, None if answer is None else recorded.confidence)
        else:
            asked = recorded.asked or asked_of_tool(planned, attempt)
        meter.charge = Charge.of(attempt.reply, None)
        # Kept as a call, so that a later version of the file cannot erase it.
        key = digest(IMPORTED, planned.content, recorded.model, recorded.prompt, recorded.repeat)
        request = KeyedRequest(key, Request(()), {"messages": []})
        return Answered(attempt, gateway.store_free_reply(request, attempt.reply), asked)


Source: TypeAlias = ModelSource | RecordedSource
