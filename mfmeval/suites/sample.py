"""The seeded sample behind `--limit`."""

import heapq
from collections.abc import Sequence

from mfmeval.core.case import Case
from mfmeval.core.errors import InputError
from mfmeval.core.hashing import digest


def sample(cases: Sequence[Case], limit: int | None, seed: int = 0) -> list[Case]:
    """`limit` cases in the suite's order, drawn by id. Each size contains the smaller ones."""
    if limit is not None and limit < 1:
        raise InputError("the limit must be at least 1.")
    if limit is None or limit >= len(cases):
        return list(cases)
    drawn = heapq.nsmallest(limit, range(len(cases)), lambda n: digest("sample", seed, cases[n].id))
    return [cases[index] for index in sorted(drawn)]
