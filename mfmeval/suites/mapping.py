"""Builds a case's fields from a row's columns, by name or by sandboxed template."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

from jinja2 import TemplateSyntaxError, meta

from mfmeval.core.errors import InputError
from mfmeval.files.cells import cell_text, is_blank
from mfmeval.prompting.sandbox import compile_expression, compile_template, evaluate, render
from mfmeval.suites import cells
from mfmeval.suites.schema import OBJECTS

ROW, FOLDER, EACH = "_row", "_folder", "_each"
"""Columns that a table gains: a row's number from 0, its file's folder, and its item of `each`."""

MAX_TEMPLATE = 10_000

Row: TypeAlias = Mapping[str, Any]

_SOLE_EXPRESSION = re.compile(r"\{\{((?:(?!\{\{|\{%).)*)\}\}", re.DOTALL)
_SEVERAL = re.compile(r"[+|]")
_MAY_BE_CONSTANT = ("kind", "rubric", "tolerance", "context.coordinates", "context.axes")
_LISTS = ("choices", "media", "answer")
_HELPERS: dict[str, Callable[[Any], Any]] = {
    "as_list": lambda cell: (
        [] if is_blank(cell) else cells.as_list(cell, "it") if isinstance(cell, str) else cell
    )
}


class Template:
    """A lone `{{ expression }}` gives its value, which may be a list. Any other gives a text."""

    def __init__(self, field: str, source: str) -> None:
        if len(source) > MAX_TEMPLATE:
            raise InputError(f"the template of {field} is over {MAX_TEMPLATE:,} characters.")
        self._field = field
        sole = _SOLE_EXPRESSION.fullmatch(source.strip())
        self.is_sole = sole is not None
        try:
            self._compiled = compile_expression(sole[1]) if sole else compile_template(source)
            names = meta.find_undeclared_variables(self._compiled.environment.parse(source))
        except (TemplateSyntaxError, RecursionError, SyntaxError, MemoryError) as error:
            raise InputError(f"the template of {field} is not valid: {error}.") from None
        self.needs = sorted(names - {"row", *_HELPERS})
        found = re.findall(r"""\brow(?:\[|\.get\()["']([^"']+)["']""", source)
        self.uses = [*self.needs, *found]

    def __call__(self, row: Row) -> Any:
        """An empty cell is an empty text here, however its table writes it."""
        own = {name: "" if is_blank(cell) else cell for name, cell in row.items()}
        values = dict.fromkeys(self.needs, "") | own | _HELPERS | {"row": own}
        try:
            if self.is_sole:
                return evaluate(self._compiled, values)
            return "".join(map(str, render(self._compiled, values)))
        except Exception as error:  # a template can raise whatever its operators and filters do
            mixes = isinstance(error, TypeError) and "'str'" in str(error)
            advice = ". A cell may be a text, or empty: for its number, write COLUMN | float."
            raise InputError(f"the template of {self._field}: {error}{advice * mixes}") from None


def is_template(rule: object) -> bool:
    return isinstance(rule, str) and ("{{" in rule or "{%" in rule)


def names_in(rule: Any, columns: Collection[str] = ()) -> list[str]:
    """The columns in `a`, `a+b` or a list."""
    if isinstance(rule, list | tuple):
        return [str(name) for name in rule]
    return [rule] if rule in columns else [name.strip() for name in _SEVERAL.split(str(rule))]


def mentioned(rules: Mapping[str, Any]) -> list[str]:
    """What may be the name of a column, before the table is read."""
    return [
        name
        for field, rule in rules.items()
        for name in (
            Template(field, rule).uses if is_template(rule) else [str(rule), *names_in(rule)]
        )
    ]


class FieldMap:
    """Rules for fields, bound to a table's columns."""

    def __init__(self, rules: Mapping[str, Any], columns: Collection[str]) -> None:
        self.needs: list[str] = []
        self.used_by: dict[str, list[str]] = {}
        """By field, the columns that it looks at."""
        self.copied: dict[str, list[str]] = {}
        """By field, the columns that it takes as they are."""
        self._columns = {*columns, ROW, FOLDER}
        self._rules = {field: self._compile(field, rule) for field, rule in rules.items()}

    def __call__(self, row: Row) -> dict[str, Any]:
        return {field: rule(row) for field, rule in self._rules.items()}

    @property
    def uses(self) -> set[str]:
        return {name for names in self.used_by.values() for name in names}

    @property
    def missing(self) -> list[str]:
        return [name for name in dict.fromkeys(self.needs) if name not in self._columns]

    def _compile(self, field: str, rule: Any) -> Callable[[Row], Any]:
        if is_template(rule):
            template = Template(field, rule)
            self.needs += template.needs
            self.used_by[field] = template.uses
            return template
        if isinstance(rule, int | float) or (
            field in _MAY_BE_CONSTANT and str(rule) not in self._columns
        ):
            return lambda row: rule
        names = self.copied[field] = names_in(rule, self._columns)
        self.needs += names
        self.used_by[field] = names
        if field in OBJECTS:
            return lambda row: _members(row, names)
        if len(names) == 1 and not (field == "choices" and isinstance(rule, list)):
            return lambda row: row.get(names[0])
        if field == "question":
            return lambda row: "\n".join(str(row[n]) for n in names if not _is_empty(row.get(n)))
        if field == "id" or field == "group":
            return lambda row: "/".join(cell_text(row.get(name)) for name in names)
        if field not in _LISTS:
            raise InputError(f"{field} takes one column, or a template.")
        return lambda row: _items(field, row, names)


def _members(row: Row, names: list[str]) -> dict[str, Any]:
    """Each column under its own name. One that holds an object gives its members."""
    found: dict[str, Any] = {}
    for name in (name for name in names if not is_blank(row.get(name))):
        found |= row[name] if isinstance(row[name], dict) else {name: row[name]}
    return found


def _is_empty(cell: object) -> bool:
    """Tables that have been through pandas often hold its word for an empty cell."""
    return is_blank(cell) or cell == "nan" or cell == []


def _items(field: str, row: Row, names: list[str]) -> list[Any] | None:
    filled = [name for name in names if not _is_empty(row.get(name))]
    gap = next((name for name, own in zip(names, filled, strict=False) if name != own), None)
    if gap and field == "choices":
        raise InputError(f"the option {gap} is empty, but a later one is not.")
    if gap and field == "media" and gap[-1].isdigit() and gap.rstrip("0123456789") in filled[-1]:
        raise InputError(f"{gap} is empty, but {filled[-1]} is not, so their numbers are unclear.")
    return [row[name] for name in filled] or None
