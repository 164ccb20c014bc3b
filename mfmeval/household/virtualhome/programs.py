"""Reads a VirtualHome program: as a script, as JSON with repeated keys, or as calls."""

import re

from mfmeval.household.plan_parser import read_plan
from mfmeval.household.virtualhome.verbs import VERBS
from mfmeval.scoring.extract import MAX_REPLY_CHARS

_OBJECT = r" *+<([^<>\n]{1,60}+)> *+(?:\( *+(?:\d++\.)?(\d{1,9}+) *+\))?"
_SCRIPT_LINE = re.compile(
    rf"(?:<char\d> *+)?\\?\[ *+([a-z_ ]{{2,24}}+)\\?\]((?:{_OBJECT},?){{0,4}})", re.IGNORECASE
)
_SCALAR = r"""(?:"[^"\n]{0,80}+"|'[^'\n]{0,80}+'|\d{1,9}+)"""
_MEMBER = re.compile(
    rf"""(\{{\s*+)?["']([a-z_]{{2,24}}+)["']\s*+:\s*+"""
    rf"(\[(?:\s*+{_SCALAR}\s*+,?){{0,8}}+\s*+\]|{_SCALAR})(\s*+,?\s*+\}})?",
    re.IGNORECASE,
)
_UNBRACKETED = re.compile(
    r"^( *+(?:\d{1,4}[.)]|[-*])? *+\**+)([A-Z][A-Za-z_]++(?: (?:ON|OFF|IN|OUT|UP|AT|TO|BACK)\b)?)"
    r"((?:,? \w++\.\d++){0,2})(?=\**+\.? *+$|\()",
    re.MULTILINE,
)
_LISTS = ("args", "arguments", "parameters", "params", "objects", "plan", "steps", "actions")


def read_program(reply: str) -> list[str]:
    """Each step as `VERB(a.1, b.2)`."""
    text = _MEMBER.sub(_member_as_call, reply[-MAX_REPLY_CHARS:])
    text = _UNBRACKETED.sub(_words_as_call, text)
    steps = read_plan(_SCRIPT_LINE.sub(_line_as_call, text), lambda word: _verb(word) in VERBS)
    return list(map(_normal, steps))


def _verb(written: str) -> str:
    return re.sub("[ _-]", "", written.upper())


def _line_as_call(line: re.Match[str]) -> str:
    if not line[2] and _verb(line[1]) not in VERBS:
        return line[0]
    named = (".".join(filter(None, parts)) for parts in re.findall(_OBJECT, line[2]))
    return f"{_verb(line[1])}({', '.join(named)})"


def _words_as_call(line: re.Match[str]) -> str:
    """Such as `3. SLEEP`, `SWITCHON lamp.3` or `SWITCH ON(lamp.3)`."""
    marker, verb, names = line[1], _verb(line[2]), line[3].replace(",", " ").split()
    if verb not in VERBS:
        return line[0]
    if line.string.startswith("(", line.end()):
        return line[0] if names else marker + verb
    return f"{marker}{verb}({', '.join(names)})" if names or not VERBS[verb].arity else line[0]


def _member_as_call(member: re.Match[str]) -> str:
    """An object's members become a list, in which a verb can come twice."""
    opening, key, values, closing = member.groups()
    has_list, is_verb = values.startswith("["), _verb(key) in VERBS
    is_step = (key.isupper() or is_verb) if has_list else (key.isupper() and is_verb)
    if key.lower() in _LISTS or not is_step:
        return member[0]
    args = ", ".join(re.sub("[\"'\\\\]", "", value) for value in re.findall(_SCALAR, values))
    return '{"plan": [' * bool(opening) + f'"{key}({args})"' + "]}" * bool(closing)


def _normal(step: str) -> str:
    """An argument that is a number is the id of the one before it."""
    verb, bracket, rest = step.partition("(")
    if not bracket:
        return step
    return _verb(verb) + "(" + re.sub(r"(?<=[^\d,]), (\d++)(?=[,)])", r".\1", rest)
