"""Rubrics: a scale and the criteria for its points, the same for a judge and for a rater."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import meta

from mfmeval.core.case import Case, lettered
from mfmeval.core.errors import InputError, unknown
from mfmeval.core.hashing import digest
from mfmeval.core.request import Part, Visual
from mfmeval.files.front_matter import read_front_matter
from mfmeval.files.paths import user_path
from mfmeval.files.resources import PROMPTS
from mfmeval.files.text import encoded_as
from mfmeval.prompting.sandbox import compile_template, render
from mfmeval.prompting.template import SUFFIX, syntax_errors
from mfmeval.scoring import grade_words
from mfmeval.text.spec import build, format_spec, parse_spec

DEFAULT_RUBRIC = "binary"
FOLDER = PROMPTS / "rubrics"
MAX_POINTS = 101

_VARIABLES = ("kind", "context", "reference")
_PROMPT_VARIABLES = ("question", "options", "choices", "reply", "answer", "answers", "media")
"""Those that only a whole prompt has."""
_compiled = cache(compile_template)


@dataclass(frozen=True, kw_only=True)
class _Settings:
    scale: object
    description: str = ""
    media: bool = False
    system: str = ""
    probabilities: bool = False


@dataclass(frozen=True, kw_only=True)
class Rubric:
    name: str
    spec: str
    """What `load_rubric` loads it from, whatever the working folder."""
    scale: tuple[float, ...]
    """Its points, from worst to best."""
    source: str = field(repr=False)
    """The template of its criteria, or of the judge's whole prompt."""
    description: str = ""
    media: bool = False
    """Whether the judge sees the case's media."""
    system: str = ""
    """The system message of a whole prompt."""
    probabilities: bool = False
    """Whether a verdict is the expected grade, from the judge's probabilities."""

    @property
    def is_whole_prompt(self) -> bool:
        """Whether it places the reply itself, so that nothing is added to it."""
        return "reply" in _variables(self.source)

    @property
    def settings(self) -> Mapping[str, Any]:
        """Everything about it that can move a verdict."""
        own = {"scale": list(self.scale), "media": self.media, "source": self.source}
        rare = {"system": self.system, "probabilities": self.probabilities}
        return own | {name: value for name, value in rare.items() if value}

    @property
    def identity(self) -> str:
        return digest(self.settings)

    def value(self, point: float) -> float:
        """A point of the scale as a score from 0 to 1."""
        return (point - self.scale[0]) / (self.scale[-1] - self.scale[0])

    def instructions(self, case: Case) -> str:
        """The criteria in words. A whole prompt has stand-ins for what raters see beside it."""
        values = {}
        if self.is_whole_prompt:
            accepted = (
                len(case.answer) if isinstance(case.answer, list) and case.kind == "open" else 1
            )
            golds = ["[the reference answer]", *["[another accepted answer]"] * (accepted - 1)]
            values = prompt_values("[the question]", case.choices, golds, "[the reply]")
        return "\n\n".join(map(str, filter(None, [self.system, *self.parts(case, values)])))

    def parts(self, case: Case, values: Mapping[str, Any]) -> list[Part]:
        """Its template, filled in from the case and from these further values."""
        own = {name: getattr(case, name) for name in _VARIABLES}
        try:
            return render(_compiled(self.source), {**own, **values})
        except Exception as error:  # a template can raise whatever its operators and filters do
            raise InputError(f"rubric {self.name}, case {case.id}: {error}") from None


def prompt_values(
    question: str,
    choices: Sequence[str],
    golds: Sequence[str],
    reply: str,
    media: Sequence[Visual] = (),
) -> dict[str, Any]:
    """What a whole prompt can print. Without a gold answer it has no `answer`."""
    options = "\n".join(lettered(choices).values())
    values = {"question": question, "options": options, "choices": list(choices), "reply": reply}
    return (
        values | {"answers": list(golds), "media": media} | ({"answer": golds[0]} if golds else {})
    )


@cache
def _variables(source: str) -> set[str]:
    return meta.find_undeclared_variables(_compiled(source).environment.parse(source))


def _builtin_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob(f"[!_]*{SUFFIX}"))}


def builtin_rubrics() -> dict[str, str]:
    """Their descriptions, by name."""
    return {name: load_rubric(name).description for name in _builtin_paths()}


def load_rubric(spec: str | Path, folder: Path = Path()) -> Rubric:
    """The rubric `NAME[,key=value...]`: a built-in one, or a file relative to `folder`."""
    builtin = _builtin_paths()

    def find(name: str) -> Path:
        return builtin.get(name) or folder / user_path(name.replace("\\", "/"))

    name, given = parse_spec(str(spec), lambda name: os.path.isfile(find(name)))
    path, options = find(name), {key: given[key] for key in given if key != "encoding"}
    if not os.path.isfile(path):
        if path.suffix or "/" in name:
            raise InputError(f"the rubric {path} does not exist.")
        raise InputError(f"{unknown('rubric', name, builtin)} Or give a {SUFFIX} file's path.")
    with encoded_as(given.get("encoding"), path, name):
        front, body, first_line = read_front_matter(path)
    if "scale" not in front | options:
        raise InputError(f"{path}: a rubric needs front matter with a line like 'scale: [0, 1]'.")
    settings = build(_Settings, options=front | options, where=str(path))
    _check_body(body, settings, path, first_line)
    # A user's own `binary.jinja` must not pass for the built-in one.
    shown = path.name if name not in builtin and path.stem in builtin else path.stem
    rubric = Rubric(
        name=format_spec(shown, options),
        spec=format_spec(name if name in builtin else str(path.resolve()), given),
        scale=_scale(settings.scale, path),
        source=body.strip(),
        description=str(settings.description),
        media=settings.media,
        system=str(settings.system).strip(),
        probabilities=settings.probabilities,
    )
    if rubric.probabilities:
        _check_for_probabilities(rubric)
    return rubric


def stored_rubric(name: str, settings: Mapping[str, Any]) -> Rubric:
    """As a run holds it, since its file may have changed or gone."""
    keys = ("spec", "source", "media", "system", "probabilities")
    own = {key: settings[key] for key in keys if key in settings}
    return Rubric(name=name, scale=tuple(settings["scale"]), **own)


def _scale(given: object, path: Path) -> tuple[float, ...]:
    try:
        items = given if isinstance(given, list) else str(given).strip("[]").split(",")
        points = [float(str(item)) for item in items]
    except ValueError:
        points = []
    rising = points == sorted(set(points)) and math.isfinite(sum(points))
    if not (rising and 2 <= len(points) <= MAX_POINTS):
        raise InputError(
            f"{path}: the scale should list 2 to {MAX_POINTS} different numbers in order, "
            f"lowest and worst first, such as [0, 0.5, 1], but is {given!r:.60}."
        )
    return tuple(points)


def _check_for_probabilities(rubric: Rubric) -> None:
    if rubric.is_whole_prompt and not grade_words.as_digits(rubric.scale):
        raise InputError(
            f"the rubric {rubric.name} is a whole prompt, so probabilities=true needs a scale of "
            "single digits."
        )
    if len(rubric.scale) > grade_words.MAX_POINTS:
        raise InputError(
            f"the rubric {rubric.name} has {len(rubric.scale)} points, and probabilities=true "
            f"takes up to {grade_words.MAX_POINTS}."
        )


def _check_body(body: str, settings: _Settings, path: Path, first_line: int) -> None:
    if not body.strip():
        raise InputError(f"{path}: the rubric has no criteria below its front matter.")
    with syntax_errors(path, first_line):
        used = _variables(body)
    known = (*_VARIABLES, *_PROMPT_VARIABLES)
    problems = [unknown("variable", name, known) for name in sorted(used.difference(known))]
    extra = sorted(used.intersection(_PROMPT_VARIABLES)) + ["system"] * bool(settings.system)
    if extra and "reply" not in used:
        problems.append(
            f"it uses {extra[0]} but not reply. A whole prompt needs {{{{ reply }}}}. A rubric of "
            "criteria needs neither: the question, gold answer and reply are added for it."
        )
    elif "media" in used and not settings.media:
        problems.append("it prints media, so its front matter needs the line 'media: true'.")
    if problems:
        raise InputError(f"{path}: {problem}" for problem in problems)
