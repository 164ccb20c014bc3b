"""What goes to a model, and what comes back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from mfmeval.core.fingerprint import ADDED
from mfmeval.core.hashing import digest_bytes
from mfmeval.core.thinking import find_said

DEFAULT_FRAMES = 8

Stop: TypeAlias = Literal["end", "length", "blocked"]
"""Why a reply ended."""


@dataclass(frozen=True, slots=True)
class Visual:
    """A case's image or clip as a strategy sees it: known by its hash, with no path.

    `ask` turns it into pixels only when the reply is not stored already.
    """

    digest: str
    is_video: bool = False
    start: float | None = None
    end: float | None = None
    label: str | None = None
    fps: float | None = None
    frames: int | None = None
    """Sample this many frames, whatever the run's setting."""
    pick: tuple[int, ...] = ()
    """Show only these of the `frames` samples. A shorter clip gives its nearest frames."""


@dataclass(frozen=True, slots=True)
class Image:
    """An encoded, upright picture: a photo, a frame of a clip, or a strategy's own drawing."""

    data: bytes = field(repr=False)
    mime: str = "image/jpeg"
    time: float | None = None
    """A frame's true time in its clip, in seconds."""
    digest: str = ""

    def __post_init__(self) -> None:
        if not self.digest:
            object.__setattr__(self, "digest", digest_bytes(self.data))


@dataclass(frozen=True, slots=True)
class Video:
    """A whole clip, for models that take video natively."""

    digest: str
    mime: str
    read: Callable[[], bytes] = field(repr=False, compare=False)
    duration: float | None = field(default=None, metadata=ADDED)
    """In seconds."""


Part: TypeAlias = str | Visual | Image | Video
"""Strategies write text, `Visual` and `Image`. Models get text, `Image` and `Video`."""


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    parts: tuple[Part, ...]


@dataclass(frozen=True, slots=True)
class Request:
    """A conversation to continue. None leaves a setting to the model."""

    messages: tuple[Message, ...]
    max_tokens: int | None = None
    temperature: float | None = None
    candidates: tuple[str, ...] = ()
    """Answers whose probability as the reply's first word is wanted, such as ("yes", "no")."""
    choices: tuple[str, ...] = ()
    """The options in the order shown, so that baselines can follow a rotation."""
    seed: int | None = None
    """Set by `ask`, from the run's seed, the repeat and the draw."""

    @classmethod
    def user(cls, *parts: Part, **settings: Any) -> "Request":
        """A request of one user message."""
        return cls((Message("user", parts),), **settings)

    def parts(self) -> Iterator[Part]:
        for message in self.messages:
            yield from message.parts

    @property
    def text(self) -> str:
        """All of its text, a line a part."""
        return "\n".join(part for part in self.parts() if isinstance(part, str))

    @property
    def images(self) -> list[Image]:
        return [part for part in self.parts() if isinstance(part, Image)]


@dataclass(frozen=True, slots=True)
class Sampling:
    """How clips become frames."""

    frames: int | None = None
    """None is the default: native video where the model takes it, else `DEFAULT_FRAMES`."""
    decoder: Literal["pyav", "decord"] = "pyav"
    max_side: int | None = None
    """Shrink frames and images whose longer side is above this many pixels."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model said. A failure to get a reply is an exception, never a `Reply`."""

    text: str
    stop: Stop = "end"
    probabilities: Mapping[str, float] | None = None
    """For the request's `candidates`, summing to 1. None where the back end cannot tell, or where
    the reply does not open with a candidate, or they hold no more than half of the mass there."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    """Thinking included."""
    cached_tokens: int | None = None
    """The part of `input_tokens` that the provider read from its cache."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """JSON values worth keeping: that images were tiled, or which parameters were really sent."""
    billed: Mapping[str, float] = field(default_factory=dict, metadata=ADDED)
    """Further counts that the price depends on, by their names in genai-prices, such as
    `cache_write_tokens`, a part of `input_tokens`. `cost` is the server's own figure in dollars."""

    @property
    def said(self) -> str:
        """The text without its thinking, whatever marks that."""
        return find_said(self.text, cut_off=self.stop == "length").text
