"""The values that a run holds, and their stored JSON form."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from mfmeval.core.case import Answer, Case
from mfmeval.core.request import Image, Message, Part, Reply, Request, Sampling, Visual
from mfmeval.core.results import Status
from mfmeval.core.suite import Published
from mfmeval.text.json import to_plain

WITH_SCORER = " with scorer "
"""In a row's `checker`, between the checker's version and the label of any scorer."""

SERVED, LEFT_OUT, FEW_TOKENS = "served", "left out", "few tokens"
"""Kinds of observation: a model's version, a setting that could not be applied, and an input count
too low for the pictures sent."""

_encode = json.JSONEncoder(
    separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=to_plain
).encode


@dataclass(frozen=True, slots=True)
class RunInfo:
    suite: str
    source: str = ""
    benchmark: str | None = None
    metric: str = "score"
    section: str | None = None
    metrics: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The suite's own, as it declares them."""
    parts: Mapping[str, int] = field(default_factory=dict)
    """For each of those that is a macro average, how many parts the whole suite has."""
    published: tuple[Published, ...] = ()

    @classmethod
    def from_json(cls, text: str) -> "RunInfo":
        stored = json.loads(text)
        published = tuple(Published(**one) for one in stored.pop("published", ()))
        return cls(**stored, published=published)


@dataclass(frozen=True, slots=True)
class Named:
    """A model, judge, prompt or rubric, with every setting that can move a score."""

    name: str
    settings: Mapping[str, Any]


class Entry(NamedTuple):
    """A model or prompt, as it is to be stored."""

    identity: str
    name: str
    settings: Mapping[str, Any]
    formerly: str | None = None
    """The identity under which the run holds it, if that is another."""


VariantKey: TypeAlias = tuple[str, str]
"""The identities under which a run holds a variant's model and prompt."""


class StoredSetup(NamedTuple):
    """How a variant was last asked to be judged."""

    judge: int
    rubric: Named | None
    """None is each case's own."""
    judge_all: bool


class VerdictKey(NamedTuple):
    item: str
    judge: int
    rubric: int


class StoredVerdict(NamedTuple):
    value: float
    raw: float
    reasoning: str


@dataclass(frozen=True, slots=True)
class Variant:
    model: Named
    prompt: Named

    @property
    def name(self) -> str:
        return f"{self.model.name}/{self.prompt.name}"


@dataclass(frozen=True, slots=True)
class Grading:
    """One way in which some of a variant's rows got their scores."""

    variant: str
    kind: str
    case_rubric: str | None
    decided: bool
    """Whether the rules could decide these rows."""
    answered: bool
    checker: str | None
    judge: str | None
    rubric: str | None
    judge_identity: str | None
    """With the rubric's, so that runs can be compared whatever their names."""

    @property
    def scorer(self) -> str | None:
        """The user's own function that took the rules' place, as NAME@VERSION."""
        return (self.checker or "").partition(WITH_SCORER)[2] or None


@dataclass(frozen=True, slots=True)
class HashedCase:
    """A case whose media have been hashed."""

    case: Case
    content: str
    group: str
    visuals: tuple[Visual, ...]
    """One for each of `case.media`, or none if `score` could not see the files."""


@dataclass(frozen=True, slots=True)
class Call:
    """A stored exchange. `MediaLibrary.resolve(request, sampling)` gives what the model saw."""

    request: Request
    sampling: Sampling
    reply: Reply
    cost: float | None = None
    native_video: bool = False


@dataclass(frozen=True, slots=True)
class Charge:
    """What calls were billed. None is a figure that none of them gave."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None

    @classmethod
    def of(cls, reply: Reply, cost: float | None) -> "Charge":
        return cls(reply.input_tokens, reply.output_tokens, cost)

    def __add__(self, other: "Charge") -> "Charge":
        return Charge(
            _sum(self.input_tokens, other.input_tokens),
            _sum(self.output_tokens, other.output_tokens),
            _sum(self.cost, other.cost),
        )


def _sum(first: Any, second: Any) -> Any:
    return second if first is None else first + (second or 0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Label:
    """A person's rating of an item."""

    item: str
    rater: str
    value: float | None
    """From 0 to 1. None takes back the rater's earlier label."""
    raw: float | None
    rubric: str
    scale: tuple[float, ...]
    seed: int | None = None
    """The seed of the random sample that the item came from, if it came from one."""
    note: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """How one row ended."""

    status: Status
    item: str | None = None
    answer: Answer = None
    score: float | None = None
    confidence: float | None = None
    rule_score: float | None = None
    decided: bool = False
    judge: int | None = None
    judge_score: float | None = None
    rubric: int | None = None
    chance: float | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    checker: str | None = None
    error: str | None = None
    calls: tuple[str, ...] = ()
    reply: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    asked: str | None = None
    """The question that the reply answers, if that is not the case's own."""
    asked_item: str | None = None
    """With `asked`, it takes the place of `item`, which does not hash the question."""

    @property
    def rated_item(self) -> str:
        """What its verdicts and labels belong to. An `error` has none."""
        item = self.asked_item or self.item
        assert item is not None
        return item


class EarlierRow(NamedTuple):
    """What an earlier command left in a row that has a reply."""

    status: str
    item: str
    asked_item: str | None
    reply: str
    asked: str | None
    decided: bool
    verdict: tuple[int, int, float] | None
    """The judge, the rubric and the score."""

    @property
    def for_judge(self) -> bool:
        """Whether it has a verdict, or waits for one although the rules can decide it."""
        return self.verdict is not None or (self.status == Status.UNJUDGED and self.decided)

    def holds(self, outcome: Outcome) -> bool:
        """Whether that is the same reply to the same question."""
        texts = (outcome.reply, outcome.asked)
        return (self.reply, self.asked) == tuple(text and storable(text) for text in texts)


def is_superseded(name: str) -> bool:
    """Whether a model, prompt or rubric has lost its name to a later one, and become `name@1`."""
    return bool(re.search(r"@\d+\Z", name))


def rubric_family(name: str) -> str:
    """What a rubric's name has in common with its other versions and options."""
    return re.split("[,@]", name)[0]


def storable(text: str) -> str:
    """The text without half surrogate pairs, which JSON allows and UTF-8 does not."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def dumps(value: Any) -> str:
    if type(value) is dict and not value:  # most cells, and the encoder is slow to start
        return "{}"
    try:
        return storable(_encode(value))
    except ValueError:  # NaN or infinity
        return storable(_encode(to_plain(value)))


def request_to_json(request: Request, sampling: Sampling, native_video: bool) -> dict[str, Any]:
    """Everything in a request that can change its reply. Media appear as their hashes."""
    document: dict[str, Any] = {
        "messages": [[m.role, [_part_to_json(part) for part in m.parts]] for m in request.messages]
    }
    document |= _given(request, "max_tokens", "temperature", "candidates", "seed")
    visuals = [part for part in request.parts() if isinstance(part, Visual)]
    if any(visual.is_video for visual in visuals):
        document["sampling"] = _given(sampling, "frames", "decoder", "max_side")
        document["native_video"] = native_video
    elif visuals and sampling.max_side:
        document["sampling"] = _given(sampling, "max_side")
    return document


def call_from_json(
    document: dict[str, Any], reply: Reply, cost: float | None, image: Callable[[str], Image]
) -> Call:
    def part(stored: Any) -> Part:
        if isinstance(stored, str):
            return stored
        if "image" in stored:
            drawn = image(stored["image"])
            return Image(drawn.data, drawn.mime, stored.get("time"), drawn.digest)
        return Visual(**stored | {"pick": tuple(stored.get("pick", ()))})

    request = Request(
        tuple(Message(role, tuple(map(part, parts))) for role, parts in document["messages"]),
        max_tokens=document.get("max_tokens"),
        temperature=document.get("temperature"),
        candidates=tuple(document.get("candidates", ())),
        seed=document.get("seed"),
    )
    sampling = Sampling(**document.get("sampling", {}))
    return Call(request, sampling, reply, cost, document.get("native_video", False))


def reply_to_json(reply: Reply) -> dict[str, Any]:
    tokens = ("input_tokens", "output_tokens", "cached_tokens")
    return _given(reply, "text", "stop", "probabilities", *tokens, "notes", "billed")


def _part_to_json(part: Part) -> Any:
    if isinstance(part, str):
        return part
    if isinstance(part, Visual):
        return _given(part, "digest", "is_video", "start", "end", "label", "fps", "frames", "pick")
    if isinstance(part, Image):
        return {"image": part.digest} | _given(part, "time")
    raise TypeError(f"a strategy cannot put a {type(part).__name__} in a request")


def _given(value: object, *names: str) -> dict[str, Any]:
    """Leaves out what is unset, so that a field added later does not change stored keys."""
    pairs = ((name, getattr(value, name)) for name in names)
    return {name: member for name, member in pairs if member is not None and member not in ((), {})}
