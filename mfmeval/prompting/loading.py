"""From `PROMPT[,key=value...]` to a strategy with its settings."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from mfmeval.core import registry
from mfmeval.core.errors import InputError, unknown
from mfmeval.core.fingerprint import Fingerprint
from mfmeval.core.hashing import digest
from mfmeval.core.strategy import Strategy
from mfmeval.files.paths import user_path
from mfmeval.files.text import encoded_as
from mfmeval.prompting.strategy import TemplateStrategy
from mfmeval.prompting.template import SUFFIX, Settings, Template, builtin_templates, load_template
from mfmeval.text.spec import (
    build,
    format_spec,
    parse_spec,
    takes_option,
    too_small,
    without_encoding,
)

MAX_FRAMES = 1024


@dataclass(frozen=True, kw_only=True)
class PromptOptions:
    """What any prompt takes, whatever its strategy."""

    name: str | None = None
    frames: int | None = None
    decoder: Literal["pyav", "decord"] = "pyav"
    max_side: int | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    examples: str | None = None
    """The suite that few-shot examples come from, if not the one being run."""


_SHARED = [field.name for field in fields(PromptOptions)]


@dataclass(frozen=True)
class Prompt:
    name: str
    strategy: Strategy
    options: PromptOptions
    settings: Mapping[str, Any]
    """Everything about it that can move a score."""
    samples: bool = False
    """Whether it is a template that samples, at a temperature that goes before a model's."""

    @property
    def shots(self) -> int:
        """How many solved examples it shows."""
        return getattr(self.strategy, "shots", 0)

    @property
    def identity(self) -> str:
        return digest(self.name, dict(self.settings))


def _builtin_paths() -> dict[str, Path]:
    """Of the templates that are prompts by themselves."""
    return {name: path for name, path in builtin_templates().items() if not name.startswith("_")}


def builtin_prompts() -> dict[str, str]:
    """Their descriptions, by name."""
    described = {name: load_template(name).settings.description for name in _builtin_paths()}
    for name in registry.names("strategies"):
        described[name] = (registry.load("strategies", name).__doc__ or "").strip().split("\n")[0]
    return described


def load_prompt(spec: str | Strategy, *, frames: int | None = None, seed: int = 0) -> Prompt:
    """`frames` is the run's setting, which a prompt's option replaces."""
    given: dict[str, str] = {}
    front = Settings()
    if not isinstance(spec, str):
        name, strategy = getattr(spec, "__name__", type(spec).__name__), spec
    else:
        name, given = parse_prompt_spec(spec)
        encoding = None if name in registry.names("strategies") else given.pop("encoding", None)
        own = {key: value for key, value in given.items() if key not in _SHARED}
        name, strategy, front = _strategy(name, own, encoding)
        frames = frames or front.frames
    shared = {key: given[key] for key in _SHARED if key in given}
    options = build(PromptOptions, options={"frames": frames} | shared, where=name)
    _check(name, options)
    shown = {key: value for key, value in given.items() if key not in shared}
    shown |= {k: v for k, v in vars(options).items() if v != getattr(PromptOptions, k)}
    shown |= {"seed": str(seed)} if seed else {}
    shown |= {"examples": without_encoding(options.examples)} if options.examples else {}
    shown.pop("name", None)
    if options.examples and not getattr(strategy, "shots", 0):
        raise InputError(f"{name} shows no examples, so examples= needs shots=N.")
    settings = {
        "source": getattr(strategy, "source", None) or Fingerprint(strategy).digest,
        **shown,
    }
    name = options.name or format_spec(name, shown)
    samples = front.votes > 1 if front.temperature is None else front.temperature > 0
    return Prompt(name, strategy, options, settings, samples)


def parse_prompt_spec(spec: str) -> tuple[str, dict[str, str]]:
    return parse_spec(spec, lambda name: os.path.isfile(user_path(name)))


def prompt_takes(name: str, option: str) -> bool:
    """Whether that is an option of the strategy, or else of the template, that has this name."""
    is_strategy = name in registry.names("strategies")
    return option in _SHARED or takes_option(
        registry.load("strategies", name) if is_strategy else Settings, option
    )


def _strategy(
    name: str, options: dict[str, str], encoding: str | None
) -> tuple[str, Strategy, Settings]:
    if name in registry.names("strategies"):
        factory = registry.load("strategies", name)
        return name, build(factory, options=options, where=name, shared=_SHARED), Settings()
    builtin = _builtin_paths()
    path = builtin.get(name) or user_path(name)
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"the template {name} does not exist.")
        known = [*builtin, *registry.names("strategies")]
        raise InputError(f"{unknown('prompt', name, known)} Or give a {SUFFIX} file's path.")
    build(Settings, options=options, where=name, shared=_SHARED)  # the message names them all
    if name in builtin and encoding is not None:
        raise InputError(
            f"the built-in prompt {name} takes no encoding. "
            'For a file of examples, write examples="FILE,encoding=NAME" with the quotes.'
        )
    with encoded_as(encoding, path, name):
        template = Template(path, **options)
    # A user's own `direct.jinja` must not pass for the built-in one.
    shown = path.name if name not in builtin and path.stem in builtin else path.stem
    return shown, TemplateStrategy(template), template.settings


def _check(name: str, options: PromptOptions) -> None:
    problems = too_small(name, options, frames=1, max_side=16, max_tokens=1, temperature=0)
    if (options.frames or 0) > MAX_FRAMES:
        problems.append(f"{name}: frames can be at most {MAX_FRAMES}.")
    if problems:
        raise InputError(problems)
    if options.decoder == "decord":
        registry.require("decord", "decord")
