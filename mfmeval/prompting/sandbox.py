"""Jinja for templates that users write: no access to Python, and bounded output."""

import math
import secrets
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any

from jinja2 import StrictUndefined, Template
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from mfmeval.core.request import Image, Part, Visual

MAX_OUTPUT = 1_000_000
"""Characters in one rendered template."""
MAX_STEPS = 100_000
"""The total length of its `range` loops."""
_MAX_BITS = 4096

# Stands for a picture in rendered text. No case can hold it, and it never leaves this module.
_MARK = secrets.token_hex(16)


class _Rendering:
    def __init__(self) -> None:
        self.pictures: list[Visual | Image] = []
        self.steps = 0


_rendering: ContextVar[_Rendering] = ContextVar("rendering")


def _place(value: Any) -> Any:
    if isinstance(value, str):
        return value
    pictures = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(picture, Visual | Image) for picture in pictures):
        return value
    _rendering.get().pictures.extend(pictures)
    return _MARK * len(pictures)


def _range(*bounds: int) -> range:
    steps, rendering = range(*bounds), _rendering.get()
    rendering.steps += len(steps)
    if rendering.steps > MAX_STEPS:
        raise SecurityError(f"its loops run more than {MAX_STEPS:,} times")
    return steps


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "+"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        lengths = [len(x) for x in (left, right) if isinstance(x, str | list | tuple)]
        numbers = [abs(x) for x in (left, right) if isinstance(x, int)]
        if lengths and sum(lengths) * math.prod(numbers if operator == "*" else ()) > MAX_OUTPUT:
            raise SecurityError(f"a value is longer than {MAX_OUTPUT:,} characters")
        if len(numbers) == 2:
            bits = numbers[0].bit_length() * (numbers[1] if operator == "**" else 1)
            if bits > _MAX_BITS:
                raise SecurityError("a number is too large")
        return super().call_binop(context, operator, left, right)


@cache
def _environment() -> _Environment:
    environment = _Environment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_place
    )
    environment.globals = {
        "range": _range,
        "dict": dict,
        "namespace": environment.globals["namespace"],
    }
    del environment.filters["random"]  # the same case must always give the same request
    return environment


def compile_template(body: str) -> Template:
    return _environment().from_string(body)


def render(template: Template, values: Mapping[str, Any]) -> list[Part]:
    """The template's text, cut wherever it prints a picture."""
    rendering, chunks, size = _Rendering(), [], 0
    _rendering.set(rendering)
    for chunk in template.generate(values):
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_OUTPUT:
            raise SecurityError(f"its output is longer than {MAX_OUTPUT:,} characters")
    texts = "".join(chunks).split(_MARK)
    if len(texts) != len(rendering.pictures) + 1:
        raise SecurityError("pictures must be printed where they belong, not kept in a variable")
    parts: list[Part] = [texts[0].strip()]
    for picture, text in zip(rendering.pictures, texts[1:], strict=True):
        parts += [picture, text.strip()]
    return [part for part in parts if part != ""]
