"""The contract of a strategy: from a question to an attempt, through `ask`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from mfmeval.core.case import Answer, Case
from mfmeval.core.fingerprint import ADDED
from mfmeval.core.request import Image, Reply, Request, Visual

COMBINED = "combined"
"""In an attempt's details: its answer is made from several replies, and its own may not show it."""


class Reader(Protocol):
    """The half of a checker that needs no gold answer."""

    def instruction(self, question: "Question") -> str:
        """A sentence that tells a model what form its answer takes."""
        ...

    def read(self, text: str, question: "Question", *, complete: bool = True) -> Answer:
        """The single answer in a text, or None. `complete` is false if the text was cut off."""
        ...

    def candidates(self, question: "Question") -> tuple[str, ...]:
        """Every possible answer, where each is one word; else none."""
        return ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """A case without its gold answer, id, tags or paths."""

    kind: str
    text: str
    reader: Reader
    choices: tuple[str, ...] = ()
    media: tuple[Visual, ...] = ()
    context: Mapping[str, Any] = field(default_factory=dict)
    examples: "tuple[Example, ...]" = ()
    """Solved cases from other groups, for a strategy that has a `shots` attribute."""

    @property
    def instruction(self) -> str:
        return self.reader.instruction(self)

    def read(self, reply: Reply) -> Answer:
        """The answer in a reply to this question, or None."""
        if reply.stop == "blocked":
            return None
        return self.reader.read(reply.said, self, complete=reply.stop == "end")


def question_of(case: Case, reader: Reader) -> Question:
    """Without the case's media, which is enough to read a reply."""
    return Question(
        kind=case.kind,
        text=case.question,
        reader=reader,
        choices=case.choices,
        context=case.context,
    )


@dataclass(frozen=True, slots=True)
class Example:
    question: Question
    reply: str


@dataclass(frozen=True, slots=True)
class Attempt:
    """A strategy's outcome. The calls behind it are recorded by `ask`."""

    reply: Reply
    """The one that is exported, judged and rated."""
    answer: Answer = None
    confidence: float | None = None
    """The probability of `answer`, from the model or from its votes."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON values for the checker and the viewer."""
    also: tuple[Answer, ...] = ()
    """Answers to the same question posed in other ways. All must be right for a point."""
    ending: tuple[Image, ...] = field(default=(), metadata=ADDED)
    """Pictures of what its last action led to, which no request holds. The viewer shows them."""


class Ask(Protocol):
    """The only door to a model. Storage, retries, rate limits and cost sit behind it."""

    async def __call__(self, request: Request, draw: int = 0) -> Reply:
        """The reply to a request. Another `draw` is a new sample of the same request."""
        ...


class Strategy(Protocol):
    """Asks once or several times. Given the same replies it must ask the same things.

    Its entry point is called as `factory(**options)`. It raises `InputError`, before its first
    `ask`, for a question that it cannot pose. Two attributes are optional: `shots`, the number
    of `Question.examples` it wants, and `needs_probabilities`.
    """

    @property
    def source(self) -> str:
        """Its templates' text, or a version. When this changes, the strategy is a new one."""
        ...

    async def __call__(self, question: Question, ask: Ask) -> Attempt: ...
