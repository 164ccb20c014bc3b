"""Jinja for templates that users write: no access to Python, and bounded output."""

import math
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from mfmeval.core.request import Image, Part, Visual

MAX_OUTPUT = 1_000_000
"""Characters in one rendered template."""
MAX_STEPS = 100_000
"""The steps of all its loops together."""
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
        return _bounded(value)
    pictures = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(picture, Visual | Image) for picture in pictures):
        return value
    _rendering.get().pictures.extend(pictures)
    return _MARK * len(pictures)


def _counted(items: Iterable[Any]) -> Iterator[Any]:
    rendering = _rendering.get()
    for item in items:
        rendering.steps += 1
        if rendering.steps > MAX_STEPS:
            raise SecurityError(f"its loops run more than {MAX_STEPS:,} times")
        yield item


def _bounded(value: Any) -> Any:
    if isinstance(value, str | list | tuple) and len(value) > MAX_OUTPUT:
        raise SecurityError(f"a value is longer than {MAX_OUTPUT:,} characters")
    return value


class _Guards(NodeTransformer):
    """Counts the steps of every loop, and checks the size of whatever can grow."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _through("_counted", node.iter)
        if isinstance(node, nodes.Concat) or (isinstance(node, nodes.Filter) and node.node):
            return _through("_bounded", node)
        return node


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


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

    def call(self, context: Context, target: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _bounded(super().call(context, target, *args, **kwargs))


@cache
def _environment() -> _Environment:
    environment = _Environment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_place
    )
    environment.globals = {
        name: environment.globals[name] for name in ("range", "dict", "namespace")
    }
    environment.filters |= {"_counted": _counted, "_bounded": _bounded}
    del environment.filters["random"]  # the same case must always give the same request
    return environment


def compile_template(body: str) -> Template:
    try:
        return _environment().from_string(_Guards().visit(_environment().parse(body)))
    except ValueError:  # Python converts no more than some thousand digits
        raise TemplateSyntaxError("a number in it is too long", 1) from None


def compile_expression(source: str) -> Template:
    return compile_template(f"{{% set value = ({source}) %}}")


def evaluate(expression: Template, values: Mapping[str, Any]) -> Any:
    """The value itself, not its text. It is None for `x if false`."""
    _rendering.set(_Rendering())
    return _defined(vars(expression.make_module(dict(values)))["value"])


def _defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        return str(value) or None  # a name that does not exist raises here
    if isinstance(value, dict):
        return {key: _defined(member) for key, member in value.items()}
    if isinstance(value, list | tuple | range | Iterator):
        return [_defined(member) for member in _counted(value)]
    if not isinstance(value, str | int | float | None):
        raise SecurityError(f"it gives a {type(value).__name__}, and not a text, number or list")
    return value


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
