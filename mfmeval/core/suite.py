"""Suites, the benchmarks that load them, and replies recorded elsewhere."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from mfmeval.core.case import Case
from mfmeval.core.fingerprint import ADDED
from mfmeval.core.metric import Metric, Rows
from mfmeval.core.request import Stop
from mfmeval.core.strategy import Attempt


@dataclass(frozen=True, slots=True, kw_only=True)
class Suite:
    """Cases, with the defaults for running and reporting them."""

    name: str
    cases: Sequence[Case]
    source: str = ""
    """What it was loaded from, with absolute paths. `load_suite` sets it."""
    benchmark: str | None = None
    """The `Benchmark` whose metrics and published figures apply. `load_suite` sets it."""
    prompt: str = "direct"
    metric: str = "score"
    """The primary metric."""
    section: str | None = None
    """The tag that divides it into parts, each with its own constant answer."""
    doubts: tuple[str, ...] = ()
    """What runs but looks wrong. `run` shows the first few, and `validate` all."""
    metrics: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, metadata=ADDED)
    """By name, its own metrics as a suite file writes them. A run stores them."""
    published: "tuple[Published, ...]" = field(default=(), metadata=ADDED)


SuiteLike: TypeAlias = str | Path | Suite | Iterable[Any]
"""A suite's name or path, a suite, or rows: a list of dicts, a DataFrame or a `datasets` object."""


@dataclass(frozen=True, slots=True)
class Published:
    """A figure from the literature, on its metric's own scale."""

    system: str
    metric: str
    value: float
    section: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Benchmark:
    """What `NAME:PATH` names. Its entry point is the object itself."""

    title: str
    load: Callable[..., Suite]
    """Called as `load(path, **options)`. It opens no media, and raises `InputError`."""
    download: str = ""
    """Where to get it; added to messages about missing files."""
    metrics: tuple[Metric, ...] = ()
    published: tuple[Published, ...] = ()
    takes_scores: bool = False
    """Whether recorded replies that are numbers are probabilities of yes."""
    submission: Callable[[Rows, Path], Path] | None = None
    """Writes one variant's rows, with all columns, into a folder. Returns the file."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Its entry in `mfmeval list`: texts and lists of texts."""


@dataclass(frozen=True, slots=True)
class Recorded:
    """A reply made elsewhere."""

    case_id: str
    reply: str | Attempt
    """An attempt where the file holds an answer or a score that needs no reading."""
    model: str | None = None
    prompt: str | None = None
    repeat: int = 0
    stop: Stop = "end"
    confidence: float | None = None
    """The probability of the answer that the reply gives."""
    asked: str | None = None
    """The question that it answers, if that is not the case's own."""

    @property
    def text(self) -> str:
        return self.reply if isinstance(self.reply, str) else self.reply.reply.text


class Importer(Protocol):
    """Reads another tool's output for `mfmeval score`."""

    def __call__(
        self, path: Path, suite: Suite, options: Mapping[str, str]
    ) -> list[Recorded] | None:
        """The replies in a file or folder, or None if it is not this importer's format."""
        ...
