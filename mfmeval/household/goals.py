"""Goals in BDDL's condition language: parsed, expanded over a scene's objects, and tested."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from mfmeval.core.errors import InputError, unknown
from mfmeval.household.world import RELATIONS, STATES, Scene, State, type_of

MAX_DEPTH = 32
MAX_TERMS = 20_000

Expression: TypeAlias = "str | list[Expression]"

_TOKEN = re.compile(r";[^\n]*|[()]|[^\s();]+")
_ARITY = {
    **dict.fromkeys((*STATES, "holding"), 1),
    **dict.fromkeys((*RELATIONS, "onfloor"), 2),
}
_QUANTIFIERS = {"forall": 1, "exists": 1, "forn": 1, "forpairs": 2, "fornpairs": 2}


class Atom(NamedTuple):
    predicate: str
    first: str
    second: str = ""


@dataclass(frozen=True, slots=True)
class Count:
    """True when from `low` to `high` of its parts are. Every connective is one of these."""

    low: int
    high: int
    parts: "tuple[Formula, ...]"


Formula: TypeAlias = Atom | Count


@dataclass(frozen=True, slots=True)
class Condition:
    text: str
    formula: Formula

    def holds(self, state: State) -> bool:
        return is_true(self.formula, state)

    def unmet(self, state: State) -> list[str]:
        """Its text if it is false. Of an `and`, only the parts that are."""
        if self.holds(state):
            return []
        match parse(self.text), self.formula:
            case [["and", *texts]], Count(parts=parts):
                return [
                    write(x)
                    for x, part in zip(texts, parts, strict=True)
                    if not is_true(part, state)
                ]
        return [self.text]


class Order(NamedTuple):
    """`then` may not become true before `first` has been."""

    first: Condition
    then: Condition


def is_true(formula: Formula, state: State) -> bool:
    if isinstance(formula, Atom):
        return state.holds(*formula)
    return formula.low <= sum(is_true(part, state) for part in formula.parts) <= formula.high


def parse(text: str) -> list[Expression]:
    """The bracketed expressions in a text, in lower case."""
    stack: list[list[Expression]] = [[]]
    for token in _TOKEN.findall(text.lower()):
        if token == "(":
            stack.append([])
            if len(stack) > MAX_DEPTH:
                raise InputError(f"brackets are nested more than {MAX_DEPTH} deep.")
        elif token == ")":
            if len(stack) == 1:
                raise InputError("a ')' closes nothing.")
            closed = stack.pop()
            stack[-1].append(closed)
        elif not token.startswith(";"):
            stack[-1].append(token)
    if len(stack) > 1:
        raise InputError("a '(' is never closed.")
    return stack[0]


def write(expression: Expression, bound: Mapping[str, str] | None = None) -> str:
    if isinstance(expression, str):
        return (bound or {}).get(expression, expression)
    return f"({' '.join(write(part, bound) for part in expression)})"


def read_atom(expression: Expression, objects: Mapping[str, object]) -> Atom:
    """A fact such as `(inside apple fridge)` about known objects."""
    words = [] if isinstance(expression, str) else [w for w in expression if isinstance(w, str)]
    if not words or len(words) != len(expression):
        raise InputError(f"{write(expression)[:80]} is not a fact such as (inside apple fridge).")
    predicate, *names = words
    if predicate not in _ARITY:
        raise InputError(unknown("predicate", predicate, _ARITY))
    if len(names) != _ARITY[predicate]:
        raise InputError(f"{write(expression)[:80]} should name {_ARITY[predicate]} object(s).")
    names = [name.removeprefix("?") for name in names]
    for name in names:
        if name not in objects:
            raise InputError(unknown("object", name, objects))
    return Atom("ontop" if predicate == "onfloor" else predicate, *names)


def read_goal(text: str, scene: Scene) -> tuple[Condition, ...]:
    """One condition for each top-level expression, and for each object of a top-level `forall`."""
    expressions = parse(text)
    if len(expressions) == 1 and expressions[0][:1] == ["and"]:
        expressions = list(expressions[0][1:])
    expander = _Expander(scene)
    conditions: dict[Formula, Condition] = {}
    for expression in expressions:
        body, bindings = expression, [dict[str, str]()]
        match expression:
            case ["forall", variable, body]:
                bindings = list(expander.bind(variable, {}))
        for bound in bindings:
            formula = expander.expand(body, bound)
            conditions.setdefault(formula, Condition(write(body, bound), formula))
    if not conditions:
        raise InputError("there is no condition, such as (inside apple fridge).")
    return tuple(conditions.values())


def read_order(pairs: object, scene: Scene) -> tuple[Order, ...]:
    def condition(text: str) -> Condition:
        parts = parse(text)
        expression = parts[0] if len(parts) == 1 else ["and", *parts]
        return Condition(write(expression), _Expander(scene).expand(expression, {}))

    listed: Any = pairs if isinstance(pairs, list | tuple) else [None]
    if not all(isinstance(x, list | tuple) and list(map(type, x)) == [str, str] for x in listed):
        raise InputError(
            'it should list pairs of conditions, such as [["(sliced pear)", "(cooked pear)"]].'
        )
    return tuple(Order(condition(first), condition(then)) for first, then in listed)


def _at_least(count: int, parts: list[Formula]) -> Count:
    return Count(count, len(parts), tuple(parts))


class _Expander:
    """Replaces quantifiers by counts over the scene's objects, as BDDL evaluates them."""

    def __init__(self, scene: Scene) -> None:
        self.objects = scene.properties
        self.start, self.terms = scene.start, 0

    def bind(self, variable: Expression, bound: dict[str, str]) -> Iterator[dict[str, str]]:
        match variable:
            case [str(label), "-", str(kind)]:
                names = [name for name in self.objects if type_of(name) == kind]
                if not names:
                    raise InputError(unknown("type", kind, set(map(type_of, self.objects))))
                return ({**bound, label: name} for name in names)
        raise InputError(f"{write(variable)[:80]} is not a variable such as (?a - apple).")

    def expand(self, expression: Expression, bound: dict[str, str]) -> Formula:
        self.terms += 1
        if self.terms > MAX_TERMS:
            raise InputError(f"its quantifiers expand to more than {MAX_TERMS:,} terms.")
        match expression:
            case ["and" | "or" as word, *parts] if parts:
                formulas = [self.expand(part, bound) for part in parts]
                return _at_least(len(parts) if word == "and" else 1, formulas)
            case ["not", part]:
                return Count(0, 0, (self.expand(part, bound),))
            case ["unchanged", str(name)]:
                return self._unchanged(read_atom(["holding", bound.get(name, name)], self.objects))
            case ["imply", premise, conclusion]:
                return self.expand(["or", ["not", premise], conclusion], bound)
            case [str(word), *rest, body] if word in _QUANTIFIERS:
                return self._quantify(word, rest, body, bound)
            case [*words]:
                expression = [bound.get(w, w) if isinstance(w, str) else w for w in words]
        return read_atom(expression, self.objects)

    def _unchanged(self, held: Atom) -> Count:
        """Where and as it was at the start. Whatever waits in a closed fridge freezes anyway."""
        name, start = held.first, self.start
        atoms = [held, *(Atom(state, name) for state in STATES if state != "frozen")]
        atoms += [Atom(*link) for link in sorted(start.links) if link[1] == name]
        atoms += [Atom(relation, name, holder) for relation, holder in start.supports(name)][:1]
        atoms += [Atom("at", name, place) for place in [start.place_of(name)] if place]
        parts = [atom if start.holds(*atom) else Count(0, 0, (atom,)) for atom in atoms]
        return _at_least(len(parts), list(parts))

    def _quantify(
        self, word: str, variables: list[Expression], body: Expression, bound: dict[str, str]
    ) -> Formula:
        count = None
        if word.startswith("forn"):
            match variables:
                case [[str(digits)], *variables] if re.fullmatch("[0-9]{1,6}", digits):
                    count = int(digits)
                case _:
                    raise InputError(f"{word} starts with a number in brackets, such as (2).")
        if len(variables) != _QUANTIFIERS[word]:
            raise InputError(f"{word} takes {_QUANTIFIERS[word]} variable(s) and one condition.")
        outer = list(self.bind(variables[0], bound))
        if len(variables) == 1:
            parts = [self.expand(body, each) for each in outer]
            if count is not None:
                return Count(count, count, tuple(parts))
            return _at_least(len(parts) if word == "forall" else 1, parts)
        rows = [
            [
                self.expand(body, pair)
                for pair in self.bind(variables[1], each)
                if pair[variables[0][0]] != pair[variables[1][0]]  # type: ignore[index]
            ]
            for each in outer
        ]
        columns = [list(column) for column in zip(*rows, strict=True)]
        pairs = min(len(rows), len(columns)) if count is None else count
        sides = [
            _at_least(pairs, [_at_least(1, line) for line in side]) for side in (rows, columns)
        ]
        return Count(2, 2, tuple(sides))
