"""The Gymnasium adapter: plays any environment that has a picture and a numeric action."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from mfmeval.benchmarks.games.game import Action, Game, Outcome, Step
from mfmeval.benchmarks.games.rules import Rules
from mfmeval.core.errors import CaseError, InputError, MfmevalError
from mfmeval.core.registry import require

_PICTURE_KEYS = ("rgb", "image", "pixels")
_MAX_SIDE = 768


class Environment(Game):
    """`name` may import a module, so it must come from the user and never from a case."""

    def __init__(self, name: str, rules: Rules, make: Callable[[], Any] | None = None) -> None:
        self._name, self._rules, self._make = name, rules, make
        self._env: Any = None
        self._told: list[str] = []

    def start(self) -> tuple[Image.Image, str]:
        require("sim", "gymnasium")
        import gymnasium

        try:
            make = self._make or partial(gymnasium.make, self._name, render_mode="rgb_array")
            self._env = make()
        except Exception as error:
            raise InputError(f"env={self._name} cannot be made: {error}") from error
        space = self._env.action_space
        for end in ("low", "high"):
            if not self._fits([getattr(control, end) for control in self._rules.controls]):
                wanted = "; ".join(f"{c.name} is {c.allowed}" for c in self._rules.controls)
                raise InputError(f"env={self._name} takes {space}, but in this case {wanted}.")
        try:
            seen, _ = self._env.reset(seed=self._rules.seed, options=self._rules.options)
            return self._picture(seen), self._readings(seen)
        except MfmevalError:
            raise
        except Exception as error:
            raise CaseError(f"env={self._name} failed to start: {error!r}") from error

    def act(self, action: Action) -> Step:
        try:
            seen, reward, ended, cut, _ = self._env.step(self._encode(list(action.values())))
            picture, readings, reward = self._picture(seen), self._readings(seen), float(reward)
        except Exception as error:
            raise CaseError(f"env={self._name} failed in a step: {error!r}") from error
        if not math.isfinite(reward):
            raise CaseError(f"env={self._name} gave the reward {reward}.")
        feedback = f"Reward {reward:g}. {readings}".strip()
        return Step(Outcome.PLAYED, feedback, reward, bool(ended or cut), lambda: picture)

    def close(self) -> None:
        if self._env is not None:
            self._env.close()

    def _encode(self, values: list[float]) -> Any:
        space = self._env.action_space
        array = np.array(values, dtype=space.dtype).reshape(space.shape)
        return array.item() if hasattr(space, "n") and not space.shape else array

    def _fits(self, values: list[float]) -> bool:
        space = self._env.action_space
        if space.shape is None or math.prod(space.shape) != len(values):
            return False
        # An integer space would silently truncate a fraction.
        whole = all(control.whole for control in self._rules.controls)
        return (whole or space.dtype.kind == "f") and bool(space.contains(self._encode(values)))

    def _picture(self, seen: Any) -> Image.Image:
        found = [seen.get(key) for key in _PICTURE_KEYS] if isinstance(seen, Mapping) else [seen]
        pixels = next(filter(_is_picture, found), None)
        if pixels is None and not _is_picture(pixels := self._env.render()):
            raise InputError(f"env={self._name} has no RGB picture to observe or to render.")
        picture = Image.fromarray(np.array(pixels))
        picture.thumbnail((_MAX_SIDE, _MAX_SIDE))
        return picture

    def _readings(self, seen: Any) -> str:
        """The parts of the observation that the case lets the player read, where they changed."""
        told = []
        for key in self._rules.show:
            if not isinstance(seen, Mapping) or key not in seen:
                raise InputError(f"env={self._name} has no {key!r} in its observation.")
            value = np.asarray(seen[key])
            if key == "instruction" and value.dtype.kind in "iu":  # UTF-8, padded with zeros
                told.append(f"{key}: {bytes(value[value != 0].tolist()).decode(errors='replace')}.")
            elif value.dtype.kind == "f":
                told.append(f"{key}: {value.astype(float).round(3).tolist()}.")
            else:
                told.append(f"{key}: {value.tolist()}.")
        news, self._told = [text for text in told if text not in self._told], told
        return " ".join(news)


def _is_picture(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.shape[2:] == (3,)
