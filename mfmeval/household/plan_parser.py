"""Reads the steps out of a plan as models write it. Nothing is evaluated, and time is linear."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from mfmeval.household.execution import MAX_STEPS
from mfmeval.household.world import ACTIONS, Step
from mfmeval.scoring.extract import MAX_REPLY_CHARS, json_values, plain
from mfmeval.scoring.extract_json import unclosed_spans

_KNOWN = {action.lower().replace("_", ""): action for action in ACTIONS}
_SPELLED = "|".join("[ _-]?".join(re.split("_|(?=[A-Z])", action)) for action in ACTIONS)
_CALL = re.compile(
    rf"(?<![\w-])(?:(?P<known>{_SPELLED}) ?|(?P<other>[a-z]\w{{1,40}}+)(?P<gap> ?))"
    r"\((?P<args>(?:[^()]|\([^()]{0,40}+\)){0,160}+)\)",
    re.IGNORECASE,
)
_BARE = re.compile(rf"\(?({_SPELLED}):? ([\w., -]{{1,80}}?)[.)]?", re.IGNORECASE)
_MARKER = re.compile(
    r"(?P<bullet>[-*+>|\u2022] ?){0,3}"
    r"(?:step ?(?P<step>\d{1,4})\b ?[.:)|-]?|[(\[]?(?P<number>\d{1,4}) ?[.:)\]|-])? ?",
    re.IGNORECASE,
)
_CONNECTIVE = re.compile(
    r"""(?:[ ,;.>"'\u2192-]|and\b|then\b|next\b|finally\b|(?:step )?\d{1,4}[.:)]){0,16}""",
    re.IGNORECASE,
)
_LEAD = re.compile(
    r"""[ "'\[(\u27e6]{0,4}(?:\w{1,12}\.|(?:(?:next )?action|function|next(?: step)?) ?: ?)?""",
    re.IGNORECASE,
)
_NOT_BEFORE = re.compile(r"\b(?:not|don't|never|skip|no need (?:to|for)|instead of) \Z", re.I)
_NOT_AFTER = re.compile(
    r" (?:(?:is|was|would be) (?:not (?:needed|necessary|required)|unnecessary|skipped)"
    r"|isn't (?:needed|necessary|required)|succeeded|failed)\b",
    re.IGNORECASE,
)
_FENCED = re.compile(r"```(?:[^`]++|`(?!``))*+(?:```)?")
_COMMENT = re.compile(r"^ *+#(?!#)[^\n]*+", re.MULTILINE)
_NOTE = re.compile(
    r"\b(?:(?:pre|post)[ -]?conditions?|effects?|results?|notes?|reason(?:ing)?|explanation"
    r"|assumptions?|locations?|verification|alternatively|(?:initial|current|final) state"
    r"|in \w{1,12} form) ?:",
    re.IGNORECASE,
)
_HEADING = re.compile(
    r"(?:[\w,' ]{0,40}? )??(?:(?P<final>(?:final|revised|corrected|updated|complete|full) "
    r"(?:plan|answer|sequence)|answer)|plan|steps)(?: is)? ?(?::|$)",
    re.IGNORECASE,
)
_REDRAFT = re.compile(
    r"(?:\A|(?<=[.!?] ))(?:(?:here is the |here's the )?(?:final|revised|corrected) "
    r"(?:plan|answer|sequence)|revised|corrected|let me (?:redo|try)[\w ]{0,12}):",
    re.IGNORECASE,
)
_BRANCH = re.compile(
    r"\(?(?:if|else|elif|otherwise|unless|while|until|repeat|for (?:each|every|all|\w+ in))\b", re.I
)
_CONDITION = re.compile(r"[ ,(\[-]{1,4}(?:only )?(?:if|unless|until|for each)\b", re.IGNORECASE)
_ARGUMENT = re.compile(r"""(?:\w{1,20} ?[=:] ?)?["'<\[]?(.*?)["'>\]]?""")

_LISTS = ("plan", "steps", "actions", "final_answer", "answer")
_VERBS = ("action", "function", "action_name", "name", "step")
_OPERANDS = ("args", "arguments", "parameters", "params", "objects")
_OPERAND_KEYS = ("arg1", "tool", "object", "argument", "arg2", "target", "destination", "seconds")
# A plan's key, an action, or a text that breaks off too soon to tell.
_OF_A_PLAN = re.compile(
    rf'"(?:{"|".join((*_LISTS, *_VERBS))})"|"(?:\d++\. )?(?:{_SPELLED})["(]|\{{\s*+"\w*+\s*+\Z'
    rf"|'(?:{_SPELLED})\(",
    re.IGNORECASE,
)
_MAX_NESTING = 6
_MAX_PREAMBLE = 100


def read_plan(reply: str, is_action: Callable[[str], bool] = ACTIONS.__contains__) -> list[str]:
    """Each step as `action(a, b)`. A branch or loop is kept as its own words, with no brackets."""
    text = _after_unclosed_plan(reply[-MAX_REPLY_CHARS:])
    documents = [lines for value in json_values(text) if (lines := list(_json_lines(value)))]
    if all(len(lines) == 1 for lines in documents):  # JSON Lines, with a step in each
        documents = [[line for (line,) in documents]]
    steps: list[str] = []
    for lines in reversed(documents):
        steps = _read_lines([f"- {line}" for line in lines], is_action)
        if any(is_action(step.partition("(")[0]) for step in steps):
            return steps
    text = _FENCED.sub(lambda code: _COMMENT.sub("", code[0]), text).replace("```", "\n~~~\n")
    return _read_lines(plain(text).splitlines(), is_action) or steps


def numbered(steps: Iterable[object]) -> str:
    """A plan as a reply."""
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))


def _after_unclosed_plan(text: str) -> str:
    """A plan in JSON that is never closed lacks steps, and replaces any draft before it."""
    ends = [end for start, end in unclosed_spans(text) if _OF_A_PLAN.search(text, start, end)]
    return text[ends[-1] :] if ends else text


def _json_lines(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield from plain(value).splitlines()
    elif isinstance(value, list) and depth < _MAX_NESTING:
        if depth and value and _action(str(value[0])) in ACTIONS:
            yield f"{value[0]}({', '.join(map(str, value[1:]))})"
        else:
            yield from (line for each in value for line in _json_lines(each, depth + 1))
    elif isinstance(value, dict) and depth < _MAX_NESTING:
        fields = {key.lower(): member for key, member in value.items()}
        verb = next((fields[key] for key in _VERBS if isinstance(fields.get(key), str)), None)
        if any(fields.get(key) for key in ("if", "while", "else")):
            yield "if (a condition):"
        elif lists := [fields[key] for key in _LISTS if key in fields]:
            yield from _json_lines(lists[0], depth + 1)
        elif verb is not None:
            yield verb if "(" in verb else f"{verb}({', '.join(_operands(fields))})"
        elif all(key[-1:].isdigit() for key in fields):
            yield from _json_lines(list(fields.values()), depth + 1)


def _operands(fields: dict[str, Any]) -> list[str]:
    given = next((fields[key] for key in _OPERANDS if key in fields), None)
    if given is None:
        given = [fields[key] for key in _OPERAND_KEYS if fields.get(key) not in (None, "")]
    given = list(given.values()) if isinstance(given, dict) else given
    return [str(each) for each in (given if isinstance(given, list) else [given])]


def _action(written: str) -> str:
    return _KNOWN.get(re.sub("[ _-]", "", written.lower()), written)


@dataclass
class _PlanParser:
    """Reads one plan line by line. `mentioned` and `bare` are fallbacks for an empty `steps`."""

    is_action: Callable[[str], bool]
    steps: list[str] = field(default_factory=list)
    mentioned: list[str] = field(default_factory=list)
    bare: list[str] = field(default_factory=list)
    restarts: set[int] = field(default_factory=set)
    """Where in `steps` a new list or code block begins."""
    item: set[str] = field(default_factory=set)
    """The steps of the current numbered item, which the lines below it may repeat."""
    number: int = 0
    in_note: bool = False
    note_counts: bool = False
    """Whether the note has begun a numbered list of its own."""

    def feed(self, line: str) -> None:
        marker = _MARKER.match(line)
        assert marker is not None
        digits, text = marker["step"] or marker["number"], line[marker.end() :]
        number, listed = int(digits) if digits else None, bool(marker[0].strip())
        if self._is_aside(text, number, listed):
            return
        if number is not None:
            self.number, self.item = number, set()
        if number == 1 or text == "~~~":
            if len(self.steps) < _MAX_PREAMBLE and not any("(" in step for step in self.steps):
                self.steps.clear()  # an "if" in the reasoning before the plan is no branch of it
            self.restarts.add(len(self.steps))
        if note := _NOTE.search(text):
            self.in_note = note.end() == len(text) and number is None
            text, self.note_counts = text[: note.start()], False
        calls, leads = _calls(text, listed, self.is_action)
        if _BRANCH.match(text):
            in_plan = number is not None or (calls and (listed or not self.number))
            if in_plan or text.lower().startswith("repeat") or (text[-1] == ":" and self.steps):
                self.steps.append(_branch(text))
        elif leads or (listed and not self.item):
            self.steps += [call for call in calls if call not in self.item]
        else:
            self.mentioned += calls
        if number is not None:
            self.item = set(calls)
        elif not text:
            self.item = set()
        if bare := _BARE.fullmatch(text):
            self.bare.append(_bare_step(bare))

    def _is_aside(self, text: str, number: int | None, listed: bool) -> bool:
        """Whether a line belongs to a list of conditions or notes, and not to the plan."""
        if self.in_note:
            self.note_counts |= number == 1 and self.number > 0
            goes_on = number == self.number + 1 and not self.note_counts
            self.in_note = not (goes_on or (not listed and not self.number and _CALL.match(text)))
        return self.in_note

    def plan(self) -> list[str]:
        half = len(self.steps) // 2
        if half in self.restarts and self.steps[:half] == self.steps[half:]:
            del self.steps[half:]
        found = (self.steps, self.mentioned, self.bare)
        return next((steps for steps in found if any("(" in step for step in steps)), [])


def _read_lines(lines: list[str], is_action: Callable[[str], bool]) -> list[str]:
    """The last plan that is announced as final, or else all the steps."""
    parsers = [_PlanParser(is_action)]
    for line in map(str.strip, lines):
        if redraft := _REDRAFT.search(line):
            line = line[redraft.end() :].strip()
            parsers.append(_PlanParser(is_action))
        elif heading := _HEADING.match(line):
            line, parsers[-1].in_note = line[heading.end() :].strip(), False
            if heading["final"] or not parsers[-1].steps:
                parsers.append(_PlanParser(is_action))
        parsers[-1].feed(line)
    listed = [each for each in parsers if each.steps] or parsers
    return next(filter(None, (each.plan() for each in reversed(listed))), [])[: MAX_STEPS + 1]


def _calls(text: str, listed: bool, is_action: Callable[[str], bool]) -> tuple[list[str], bool]:
    """The calls that a line makes, and whether it opens with one. Remarks after them are cut."""
    lead = _LEAD.match(text)
    found: list[str] = []
    leads, end = False, lead.end() if lead else 0
    for call in _CALL.finditer(text):
        joined = _CONNECTIVE.fullmatch(text, min(end, call.start()), call.start()) is not None
        if found and not joined and leads:
            break
        before = text[max(call.start() - 16, 0) : call.start()]
        if _NOT_BEFORE.search(before) or _NOT_AFTER.match(text, call.end()):
            continue
        is_strange = call["other"] and (call["gap"] or not is_action(call["other"]))
        if is_strange and not _is_call(call, joined, listed and call.end() >= len(text) - 1):
            continue
        leads, end = leads or (joined and not found), call.end()
        args = (_ARGUMENT.fullmatch(arg.strip()) for arg in call["args"].split(","))
        step = Step(_action(call["known"] or call["other"]), tuple(a[1] for a in args if a))
        found.append(_branch(text) if _CONDITION.match(text, end) else str(step))
    return found, leads


def _is_call(call: re.Match[str], joined: bool, ends_item: bool) -> bool:
    """Whether an unknown word before a bracket is an action, as opposed to `table (left)`."""
    if not call["gap"]:
        return (joined or ends_item or "_" in call["other"]) and call["args"] != "s"
    return joined and ("_" in call["other"] or (ends_item and call["other"].islower()))


def _branch(text: str) -> str:
    return re.sub("[()]", " ", text[:120]).strip()


def _bare_step(found: re.Match[str]) -> str:
    action, rest = _action(found[1]), found[2]
    args = rest.replace(",", " ").split() if ACTIONS[action] == 2 and "," not in rest else None
    return str(Step(action, tuple(args or map(str.strip, rest.split(",")))))
