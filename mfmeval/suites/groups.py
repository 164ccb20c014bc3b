"""Finds the cases that are not independent, for intervals and tests to cluster on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from mfmeval.core.case import Case

_A_HANDFUL = 5


def link_groups(cases: Sequence[Case], digests: Mapping[Path, str]) -> list[str]:
    """Each case's own group, or else the least id among the cases that its media link it to.

    Media are compared by their digests, or by path where they have none. One that most cases
    share, such as a legend, links nothing; in a tiny suite a handful of cases is not "most".
    """
    contents = [tuple({digests.get(m.path) or str(m.path) for m in case.media}) for case in cases]
    uses = Counter(content for own in contents for content in own)
    most = min(len(cases) - 1, max(len(cases) // 2, _A_HANDFUL))
    parents = list(range(len(cases)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    first_user: dict[str, int] = {}
    for index, case in enumerate(cases):
        for content in contents[index] if case.group is None else ():
            if uses[content] <= most:
                roots = (root(index), root(first_user.setdefault(content, index)))
                least, other = sorted(roots, key=lambda at: cases[at].id)
                parents[other] = least
    given = {case.group for case in cases}
    linked = (cases[root(index)].id for index in range(len(cases)))
    return [
        case.group if case.group is not None else f"case {name}" if name in given else name
        for case, name in zip(cases, linked, strict=True)
    ]
