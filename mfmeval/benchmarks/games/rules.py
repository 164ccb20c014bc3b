"""The rules of one episode, as a case's `context` gives them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mfmeval.benchmarks.games import ball_puzzle, tool_puzzle
from mfmeval.benchmarks.games.game import Control, Game
from mfmeval.core.errors import InputError, unknown

MAX_BUDGET = 10_000
MAX_CONTROLS = 64

PUZZLES: dict[str, Callable[[Mapping[str, Any]], Game]] = {
    "phyre": ball_puzzle.BallPuzzle,
    "virtual-tools": tool_puzzle.ToolPuzzle,
}
"""Simulated here. Every attempt starts from the same scene."""
ENVIRONMENTS = ("gymnasium", "language-table", "open", "phy-q")
"""Played in an environment that the user names. Every step goes on from the last."""

MALFORMED = (AttributeError, IndexError, KeyError, OverflowError, TypeError, ValueError)
"""What reading JSON of the wrong shape raises."""

_KEYS = ("game", "budget", "scene", "action", "target", "seed", "options", "show")


@dataclass(frozen=True, slots=True)
class Rules:
    game: str
    budget: int
    """Attempts at a puzzle, or steps in an environment."""
    controls: tuple[Control, ...]
    target: float | None = None
    """The total reward that solves an environment."""
    seed: int = 0
    options: dict[str, Any] | None = None
    """For the environment's `reset`."""
    show: tuple[str, ...] = ()
    """The keys of an observation that are told to the player."""


def read_rules(context: Mapping[str, Any]) -> Rules:
    """Raises `InputError`. It leaves a puzzle's scene to `check_scene`, which is slower."""
    game, budget = str(context.get("game", "gymnasium")), context.get("budget")
    if game not in (*PUZZLES, *ENVIRONMENTS):
        raise InputError(unknown("game", game, (*PUZZLES, *ENVIRONMENTS)))
    if strays := [key for key in context if key not in _KEYS]:
        raise InputError(
            "a case cannot name its environment. Use: -p play,env=ID"
            if key == "env"
            else unknown("key of context", key, _KEYS)
            for key in strays
        )
    budget = check_budget(budget, "context.budget")
    try:
        if game == "phyre":
            return Rules(game, budget, ball_puzzle.CONTROLS[context["scene"]["balls"]])
        if game == "virtual-tools":
            return Rules(game, budget, tool_puzzle.CONTROLS)
        return _environment_rules(game, budget, context)
    except MALFORMED as error:
        raise InputError(f"context is not that of a {game} episode: {explain(error)}.") from None


def check_budget(budget: Any, name: str, most: int = MAX_BUDGET) -> int:
    if type(budget) is not int or not 1 <= budget <= most:
        raise InputError(f"{name} should be a whole number from 1 to {most:,}.")
    return budget


def check_scene(game: str, scene: Any) -> None:
    try:
        PUZZLES[game](scene)
    except MALFORMED as error:
        raise InputError(f"this is not a {game} scene: {explain(error)}.") from None


def explain(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]


def _environment_rules(game: str, budget: int, context: Mapping[str, Any]) -> Rules:
    controls = tuple(map(_control, context["action"]))
    names = {control.name.lower() for control in controls}
    if not 0 < len(names) == len(controls) <= MAX_CONTROLS:
        raise ValueError(f"action should list 1 to {MAX_CONTROLS} numbers with different names")
    target, seed = float(context["target"]), context.get("seed", 0)
    options, show = context.get("options"), context.get("show", [])
    if not math.isfinite(target) or type(seed) is not int or seed < 0:
        raise ValueError("target should be a number, and seed a whole number from 0")
    if not isinstance(options, dict | None) or not isinstance(show, list):
        raise ValueError("options should be an object, and show a list")
    return Rules(game, budget, controls, target, seed, options, tuple(map(str, show)))


def _control(entry: Mapping[str, Any]) -> Control:
    name, low, high = entry["name"], float(entry["low"]), float(entry["high"])
    control = Control(name, low, high, entry.get("whole", False) is True)
    if not (name.isidentifier() and name.isascii() and len(name) <= 32):
        raise ValueError(f"the name {name!r} is not one plain word")
    if not (math.isfinite(high - low) and control.allows(low) and control.allows(high)):
        raise ValueError(f"{name} cannot be {control.allowed}")
    return control
