"""Hypothesis strategies that damage a good document or file in one place."""

from copy import deepcopy

from hypothesis import strategies as st

_ABSENT = object()
_ODD = [None, True, -1, 10**30, 10**400, 0.5, "", "x", "²", "\0", "[", "**x", "{{ x"]
_ODD += [[], [[]], [None], ["x", 1], {}, {"a": 1}]


def _places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _places(value[key], (*path, key))


def _replaced(value, path, new):
    if not path:
        return None if new is _ABSENT else new
    if len(path) == 1 and new is _ABSENT:
        del value[path[0]]
    else:
        value[path[0]] = _replaced(value[path[0]], path[1:], new)
    return value


def damaged_json(document):
    """Copies in which one value is absent, or of another kind."""
    places, values = st.sampled_from(list(_places(document))), st.sampled_from([*_ODD, _ABSENT])
    return st.tuples(places, values).map(lambda pair: _replaced(deepcopy(document), *pair))


def damaged_bytes(data):
    """Copies in which a few bytes are overwritten, or the end is cut off."""

    def damage(at, new):
        return data[:at] + new + data[at + len(new) :] if new else data[:at]

    return st.builds(damage, st.sampled_from(range(len(data))), st.binary(max_size=3))


def texts_of(*pieces):
    """Texts that are made of these, and of any character."""
    return st.lists(st.sampled_from(pieces) | st.characters(), max_size=25).map("".join)
