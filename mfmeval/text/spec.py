"""The `NAME[,key=value...]` form shared by models, prompts, suites and replies files."""

import inspect
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from mfmeval.core.errors import InputError, unknown
from mfmeval.files.paths import user_path
from mfmeval.files.text import encoded_as

T = TypeVar("T")

_KEY = re.compile(r",\s{0,8}([A-Za-z_][\w-]{0,63})(\.[^\s,=]{1,64})?=")
_VALUE = re.compile(r""""([^"]*)"(?=,|\Z)|'([^']*)'(?=,|\Z)|([^,]*)""")
LONGEST_PATH = 4096
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number"}


def parse_spec(
    spec: str, exists: Callable[[str], bool] = lambda name: False
) -> tuple[str, dict[str, str]]:
    """Split off the options. The name is the longest that `exists`, else ends at the first key."""
    ends = [*(key.start() for key in _KEY.finditer(spec, 0, LONGEST_PATH)), len(spec)]
    found = next((end for end in reversed(ends) if exists(spec[:end])), None)
    position = found or ends[0]
    name, options = spec[:found] if found else spec[:position].strip(), {}
    while position < len(spec):
        key = _KEY.match(spec, position)
        if key is None:
            raise InputError(
                f"{name}: an option is not written as key=value. Quote a value that holds a comma."
            )
        value = _VALUE.match(spec, key.end())
        assert value is not None and value.lastindex is not None
        option = key[1].replace("-", "_") + (key[2] or "")
        if option in options:
            raise InputError(f"{name}: the option {option!r} is given twice.")
        options[option] = value[value.lastindex]
        position = value.end()
    return name, options


def is_option(key: str) -> bool:
    """Whether a spec could have an option of this name."""
    return bool(_KEY.fullmatch(f",{key}="))


def path_exists(name: str) -> bool:
    return os.path.exists(user_path(name))


@contextmanager
def named_file(spec: str | os.PathLike[str]) -> Iterator[Path]:
    """The path in `FILE[,encoding=NAME]`. Read it within the block."""
    name, options = parse_spec(os.fspath(spec), path_exists)
    if options and not path_exists(name):
        raise InputError(f"{name}: no such file or folder.")
    with encoded_as(only_encoding(name, options), user_path(name), name):
        yield user_path(name)


def only_encoding(name: str, options: Mapping[str, str]) -> str | None:
    """For a file that takes no other option."""
    if others := [key for key in options if key != "encoding"]:
        raise InputError(f"{name}: {unknown('option', key, ['encoding'])}" for key in others)
    return options.get("encoding")


def without_encoding(spec: str) -> str:
    """For names and identities, which do not depend on how a file was saved."""
    return spec if path_exists(spec) else re.sub(r",\s{0,8}encoding=[^,]*", "", spec)


def takes_option(factory: Callable[..., Any], key: str) -> bool:
    return any(parameter.name == key for parameter in _parameters(factory))


def format_spec(name: str, options: Mapping[str, Any]) -> str:
    """The inverse of `parse_spec`, with the options in alphabetical order."""
    texts = {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in options.items()}
    return ",".join([name, *(f"{k}={_quoted(v)}" for k, v in sorted(texts.items()))])


def _quoted(value: str) -> str:
    quote = "" if "," not in value else "'" if '"' in value else '"'
    return f"{quote}{value}{quote}"


def build(
    factory: Callable[..., T],
    *args: Any,
    options: Mapping[str, Any],
    where: str,
    shared: Iterable[str] = (),
) -> T:
    """Call a factory with options, converting each text by its parameter's annotation.

    `shared` names the options that the caller has taken out, for the message about a wrong one.
    """
    parameters = _parameters(factory)[len(args) :]
    named = {p.name: p for p in parameters if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    values = {}
    problems = [
        f"{where}: the option {name}=... is required."
        for name, parameter in named.items()
        if parameter.default is parameter.empty and name not in options
    ]
    for key, value in options.items():
        if key not in named and not takes_any:
            problems.append(f"{where}: {unknown('option', key, [*named, *shared])}")
            continue
        try:
            values[key] = convert(value, _wanted(named.get(key)))
        except ValueError as error:
            problems.append(f"{where}: {key}={value} should be {error}.")
    if problems:
        raise InputError(problems)
    return factory(*args, **values)


def too_small(where: str, options: object, **least: float) -> list[str]:
    """A message for each of these options that is set, and below its least value."""
    return [
        f"{where}: {key} must be at least {bound}."
        for key, bound in least.items()
        if (value := getattr(options, key)) is not None and value < bound
    ]


def _parameters(factory: Callable[..., Any]) -> list[inspect.Parameter]:
    """A name that is imported only for type checkers stands for `object`."""
    missing: dict[str, Any] = {}
    while True:
        try:
            signature = inspect.signature(factory, eval_str=True, locals=missing)
            return list(signature.parameters.values())
        except NameError as error:
            if error.name is None or error.name in missing:
                raise
            missing[error.name] = object


def _wanted(parameter: inspect.Parameter | None) -> Any:
    if parameter is None:
        return str
    return (
        type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation
    )


def convert(value: Any, wanted: Any) -> Any:
    """An option's text as the type that it is declared with. A `ValueError` says what fits."""
    if get_origin(wanted) in (Union, UnionType):
        if value is None and NoneType in get_args(wanted):
            return None
        wanted = next(member for member in get_args(wanted) if member is not NoneType)
    text = str(value).strip()
    if get_origin(wanted) is Literal:
        allowed = {str(choice).lower(): choice for choice in get_args(wanted)}
        if text.lower() not in allowed:
            raise ValueError(f"one of {', '.join(allowed)}")
        return allowed[text.lower()]
    if wanted is Path:
        return user_path(text)
    if wanted not in _EXPECTED:
        return value
    try:
        converted = _TRUTH[text.lower()] if wanted is bool else wanted(text)
        if math.isfinite(converted):
            return converted
    except (KeyError, ValueError, OverflowError):
        pass
    raise ValueError(_EXPECTED[wanted])
