"""Takes variants' names apart, to say which differ in one thing alone and to label them briefly."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from itertools import takewhile
from typing import Any

from mfmeval.core.errors import InputError
from mfmeval.core.request import DEFAULT_FRAMES
from mfmeval.prompting.loading import PromptOptions
from mfmeval.prompting.template import Settings
from mfmeval.store.records import Variant
from mfmeval.text.spec import format_spec, parse_spec

MODEL, PROMPT = "model", "prompt"
DEFAULT = "default"
"""The value of an option that is unset, where the run does not show what it came to."""
WHOLE_CLIP = "whole clip"

_GENERAL = {one.name for one in fields(PromptOptions)} - {"name", "examples"} | {"seed"}
"""The options that mean the same whatever the model or the prompt."""
_SHORT_NAME = 16
_OWNER = re.compile(r"\A[\w-]+:\w[\w.-]*/(?=[^/]+\Z)")
_BETWEEN_WORDS = re.compile(r"(?<!\d)(?<!\de)-|-(?!\d)")
"""A hyphen, but not one inside a number or a version, as in `lr1e-4` or `3-5`."""
_EDITION = re.compile(r"@\d+\Z")


@dataclass(frozen=True)
class Spec:
    """A model or a prompt."""

    head: str = ""
    """Its name without options."""
    shown: Mapping[str, str] = field(default_factory=dict)
    """The options in its name."""
    options: Mapping[str, str] = field(default_factory=dict)
    """With those that a `name=` hides."""
    origin: str = ""
    """What it is without its options, whatever it is called."""

    def without(self, options: Iterable[str]) -> str:
        dropped = set(options)
        return format_spec(self.head, {k: v for k, v in self.shown.items() if k not in dropped})


@dataclass(frozen=True)
class Parts:
    model: Spec = Spec()
    prompt: Spec = Spec()
    defaults: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, variant: Variant, *, whole_clips: bool = False) -> "Parts":
        head, shown = _split(variant.model.name)
        origin, given = _split(str(variant.model.settings.get("spec", head)))
        origin += "".join(_EDITION.findall(head))
        hidden = given if given.pop("name", None) else {}
        model = Spec(head, shown, _plain(hidden | shown), origin)
        head, shown = _split(variant.prompt.name)
        own = dict(variant.prompt.settings)
        front, line, body = str(own.pop("source", head)).partition("---\n")
        prompt = Spec(head, shown, _plain(own | shown), body or front)
        frames = WHOLE_CLIP if whole_clips else DEFAULT_FRAMES
        defaults = {"frames": frames, "decoder": PromptOptions.decoder, "seed": 0}
        if line:  # a template, whose source opens with the settings that it changes
            written = dict(re.findall(r"^(\w+): (.*)$", front, re.MULTILINE))
            defaults |= {k: v for k, v in vars(Settings()).items() if v is not None} | written
        return cls(model, prompt, _plain(defaults))

    @property
    def options(self) -> dict[str, str]:
        """A prompt's option replaces its model's, as it does in a request."""
        return {**self.model.options, **self.prompt.options}

    def value(self, option: str, *, with_default: bool = True) -> str:
        unset = self.defaults.get(option, DEFAULT) if with_default else DEFAULT
        return self.options.get(option, unset)


def _split(name: str) -> tuple[str, dict[str, str]]:
    """An earlier edition, such as `cot,frames=4@1`, keeps its mark with its head."""
    try:
        head, options = parse_spec(_EDITION.sub("", name))
    except InputError:  # a name from a file can be any text
        return name, {}
    return head + "".join(_EDITION.findall(name)), options


def bare(name: str) -> str:
    """A model or prompt without the options that any of them takes."""
    return Spec(*_split(name)).without(_GENERAL)


def _plain(options: Mapping[str, Any]) -> dict[str, str]:
    return {key: plain_value(value) for key, value in options.items()}


def plain_value(value: object) -> str:
    """One text for `0`, `0.0` and `"0.00"`, and one for `True` and `true`."""
    text = str(value)
    with suppress(ValueError):
        if "." in text:
            return repr(float(text)).removesuffix(".0")
    return text.lower() if text in ("True", "False") else text


def crossed_options(variants: Sequence[Parts]) -> list[str]:
    """The options that are factors of their own, and not a part of a model's or a prompt's name.

    A general one is if it varies under any one name. Any other has to do so under two.
    """
    found = []
    for option in sorted({option for one in variants for option in one.options}):
        counts = []
        for specs in ([one.model for one in variants], [one.prompt for one in variants]):
            values = defaultdict(set)
            for spec in specs:
                values[spec.head].add(spec.options.get(option))
            counts.append(sum(len(own) > 1 for own in values.values()))
        if max(counts) >= (1 if option in _GENERAL else 2):
            found.append(option)
    return found


def levels(variants: Sequence[Parts], factor: str) -> list[tuple[str, Hashable]]:
    """Each variant's value of the factor, and what another must share to differ in that alone."""
    if factor not in (MODEL, PROMPT):
        return _option_levels(variants, factor)
    crossed, found = crossed_options(variants), list[tuple[str, Hashable]]()
    # An option that is set to its default must not fall together with the same one left unset.
    settled = [_takes_default(variants, option) for option in crossed]
    for one in variants:
        own, other = (one.model, one.prompt) if factor == MODEL else (one.prompt, one.model)
        values = (one.value(x, with_default=fill) for x, fill in zip(crossed, settled, strict=True))
        found.append((own.without(crossed), (other.without(crossed), *values)))
    return found


def _rest(one: Parts, option: str, *, by_name: bool = False) -> Hashable:
    return tuple(
        (
            spec.head if by_name else spec.origin,
            frozenset(item for item in spec.options.items() if item[0] != option),
        )
        for spec in (one.model, one.prompt)
    )


def _takes_default(variants: Sequence[Parts], option: str) -> bool:
    def kinds(fill: bool) -> int:
        rests = [_rest(one, option, by_name=True) for one in variants]
        values = [one.value(option, with_default=fill) for one in variants]
        return len(set(zip(rests, values, strict=True)))

    return kinds(True) == kinds(False)


def _option_levels(variants: Sequence[Parts], option: str) -> list[tuple[str, Hashable]]:
    """Names count only where the variants that have them would otherwise fall together."""
    fill = _takes_default(variants, option)
    found = [
        (x.value(option, with_default=fill), _rest(x, option), _rest(x, option, by_name=True))
        for x in variants
    ]
    uses = Counter((value, origin) for value, origin, _ in set(found))
    shared = {origin for (_, origin), times in uses.items() if times > 1}
    return [(value, named if origin in shared else origin) for value, origin, named in found]


def varying(variants: Sequence[Parts]) -> list[str]:
    """The factors that take more than one value."""
    factors = [PROMPT, MODEL, *crossed_options(variants)]
    return [x for x in factors if len({value for value, _ in levels(variants, x)}) > 1]


def without_shared(names: Sequence[str]) -> list[str]:
    """Models or prompts, without their owners, and what else all of them have in common."""
    heads, options = zip(*map(_split, names), strict=True)
    shared = {k for k, v in options[0].items() if all(own.get(k) == v for own in options)}
    if len(set(heads)) > 1:
        heads = tuple(_without_family(_without_owners(heads)))
    elif all(own.keys() - shared for own in options):
        heads = ("",) * len(heads)
    return [Spec(*one).without(shared).lstrip(",") for one in zip(heads, options, strict=True)]


def _without_owners(names: Sequence[str]) -> list[str]:
    """`hf:Org/Model` becomes `Model`, unless another name would then be the same."""
    short = {name: _OWNER.sub("", name) for name in names}
    uses = Counter(short.values())
    return [short[name] if uses[short[name]] == 1 else name for name in names]


def _without_family(names: Sequence[str]) -> list[str]:
    """`hf:Org/Family-3B-Chat` and `hf:Org/Family-7B-Chat` become `3B` and `7B`."""
    start = re.sub(r"[^:/]*\Z", "", _shared_start(names))
    names = [name.removeprefix(start) for name in names]
    words = [_BETWEEN_WORDS.split(name) for name in names]
    for end in (0, -1):
        while all(own[1:] for own in words) and len({own[end] for own in words}) == 1:
            for own in words:
                own.pop(end)
    rests = list(map("-".join, words))
    are_words = all(re.search(r"[^\W\d]", rest) for rest in rests)
    return rests if are_words and max(map(len, names)) > _SHORT_NAME else names


def _shared_start(texts: Sequence[str]) -> str:
    same = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in same)


def labels(variants: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Given the pieces of each name, such as its model and prompt: what tells it from the rest."""
    columns = [own for own in zip(*variants.values(), strict=True) if len(set(own)) > 1]
    found = ["/".join(row) for row in zip(*map(without_shared, columns), strict=True)]
    is_clear = len(set(found) - {""}) == len(variants)
    return dict(zip(variants, found if is_clear else variants, strict=True))
