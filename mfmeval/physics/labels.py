"""Reads a label or a verdict as people write it: a truth value, or the names of categories."""

import re
from typing import Any

from mfmeval.core.errors import InputError
from mfmeval.physics.taxonomy import Taxonomy, slug

_FAULTY = "true yes y 1 violation violations glitch glitchy faulty buggy abnormal impossible"
_NORMAL = "false no n 0 none normal correct ok possible no-violation no-glitch non-buggy"
_TRUTH = dict.fromkeys(_FAULTY.split(), True) | dict.fromkeys(_NORMAL.split(), False)
_NUMBER = re.compile(r"([01])[.,]0++")
_SEPARATOR = re.compile(r"[,;|+\n]")


def truth(value: Any) -> bool | None:
    """True for a word that means a failure, False for one that means none, else None."""
    text = str(value).strip()
    if number := _NUMBER.fullmatch(text):
        return number[1] == "1"
    return _TRUTH.get(slug(text)) if text[:1].isalnum() else None


def read_label(value: Any, taxonomy: Taxonomy) -> bool | list[str]:
    """False, True, or category ids in the taxonomy's order. Raises `InputError`."""
    if not isinstance(value, list | tuple):
        if whole := taxonomy.find(str(value)):
            return [whole.id]
        if (flag := truth(value)) is not None:
            return flag
        if not isinstance(value, str) or not any(map(str.isalpha, value.replace("[]", "x"))):
            raise InputError(f"the label {value!r:.60} should be true, false or categories.")
        value = [name for name in _SEPARATOR.split(value) if slug(name)]
    if len(value) == 1 and truth(value[0]) is not None and not taxonomy.find(str(value[0])):
        return bool(truth(value[0]))
    return taxonomy.resolve(str(name).strip() for name in value) or False
