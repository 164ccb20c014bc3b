"""The contract of a game, and the result of one action in it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Protocol, TypeAlias

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

Action: TypeAlias = Mapping[str, float]
"""A value for each control, in the controls' order."""


@dataclass(frozen=True, slots=True)
class Control:
    """One number of an action."""

    name: str
    low: float
    high: float
    whole: bool = False

    @property
    def allowed(self) -> str:
        return f"a {'whole ' * self.whole}number from {self.low:g} to {self.high:g}"

    def allows(self, value: float) -> bool:
        return self.low <= value <= self.high and (not self.whole or value == int(value))


class Outcome(StrEnum):
    SOLVED = "solved"
    PLAYED = "played"
    REFUSED = "refused"
    """Against the rules. Nothing happened, and it is not one of the budget's attempts."""
    UNREADABLE = "unreadable"
    """The reply held no action. Nothing happened, but an attempt is gone."""


@dataclass(frozen=True, slots=True)
class Step:
    outcome: Outcome
    feedback: str
    """What the player is told."""
    reward: float | None = None
    last: bool = False
    """Whether the game has ended, solved or not."""
    draw: "Callable[[], Picture] | None" = None
    """Draws what happened."""


def attempted(solved: bool, draw: "Callable[[], Picture]") -> Step:
    """The step of a puzzle's attempt that was played."""
    if solved:
        return Step(Outcome.SOLVED, "Solved.", last=True, draw=draw)
    return Step(Outcome.PLAYED, "Not solved.", draw=draw)


class Game(Protocol):
    """One episode. The same actions must give the same steps and the same pixels."""

    def start(self) -> "tuple[Picture, str]":
        """The opening scene, and whatever the game says about it."""
        ...

    def act(self, action: Action) -> Step:
        """Play an action whose values are all within their ranges."""
        ...

    def close(self) -> None:
        """Release what `start` took."""
