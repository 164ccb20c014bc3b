"""A log in its two forms: rows of named fields as its tool has them, and then samples."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from mfmeval.core.request import Stop

Row: TypeAlias = dict[str, Any]

# Fields that a reader adds to a row. The brackets keep them apart from a file's own.
ASKED, CHOICES, ERROR, GROUP = "(asked)", "(choices)", "(error)", "(group)"
PART, STOP, TOKENS, VERDICTS = "(part)", "(stop)", "(tokens)", "(verdicts)"
NOT_A_REPLY = "(not a reply)"
"""Says why a row's reply is only its tool's note of a failure."""


@dataclass(frozen=True, kw_only=True)
class RawLog:
    path: Path
    rows: Sequence[tuple[str, Row]]
    """Each after its place in the file."""
    tool: str | None = None
    roles: Mapping[str, str | None] = field(default_factory=dict)
    """The field that holds each part of a sample. One that is left out is found by its name."""
    scores: Sequence[str] | None = None
    """The fields that hold scores, the main one first. None finds one by its name."""
    headlines: Mapping[str, float] = field(default_factory=dict)
    """The tool's own figure for each of those."""
    lower_is_better: Collection[str] = ()
    model: str | None = None
    task: str | None = None
    metrics: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The task's own aggregate, as `Suite.metrics` has it, where that is not the mean."""
    used: Collection[str] | None = ()
    """The columns that the reader has used. None if it has a tool's inner fields, not columns."""
    advice: str = ""
    """Where the scores are, if they are not here."""

    @cached_property
    def columns(self) -> list[str]:
        names = dict.fromkeys(name for _, row in self.rows for name in row)
        return [name for name in names if not (name.startswith("(") and name.endswith(")"))]


@dataclass(frozen=True, slots=True, kw_only=True)
class Sample:
    """One model's result on one case."""

    where: str
    id: str
    model: str | None = None
    prompt: str | None = None
    repeat: int = 0
    question: str = ""
    choices: tuple[str, ...] = ()
    gold: Any = None
    media: tuple[str, ...] = ()
    """The `short_path` of each file that the log names. They serve only to check its id."""
    asked: str | None = None
    """The whole prompt, where the log has it beside the question."""
    reply: str | None = None
    stop: Stop = "end"
    tokens: tuple[int | None, int | None] = (None, None)
    score: float | None = None
    """From 0 to 1."""
    extracted: str | None = None
    """The answer that the tool's scorer found in the reply."""
    explanation: str | None = None
    error: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    group: str | None = None
    part: str | None = None
    """The split or file that it is from, in a log that has several."""


@dataclass(frozen=True, kw_only=True)
class Log:
    path: Path
    samples: Sequence[Sample]
    tool: str | None
    task: str | None
    scorer: str | None
    """The field that the scores are from."""
    headline: float | None
    """The figure that the tool stored, from 0 to 1."""
    metrics: Mapping[str, Mapping[str, Any]]
    scale: tuple[float, float] = (0, 1)
    """The worst and the best mark, as the log writes them."""
    reply_is_guessed: bool = False
    """Whether its replies are bare values, which could as well be marks."""
