"""The three baselines: what guessing, one constant answer and the gold answer would get."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from random import Random

from mfmeval.core.case import Case, shift_letters
from mfmeval.core.errors import InputError, unknown
from mfmeval.core.model import ModelInfo
from mfmeval.core.registry import checker_for
from mfmeval.core.request import Reply, Request

_NAMES = ("random", "majority", "oracle")
_NO_ANSWER = "I do not know."


class Baseline:
    """random, majority or oracle: a guess, the commonest answer, or the gold answer.

    The only model that is shown the case, through `reply` in place of `generate`.
    """

    def __init__(self, name: str) -> None:
        if name not in _NAMES:
            raise InputError(unknown("baseline", name, _NAMES))
        self._name = name
        self._section: str | None = None
        self._commonest: dict[tuple[str, str | None], str] = {}
        self.info = ModelInfo(identity={"name": name}, local=True)

    def study(self, cases: Iterable[Case], section: str | None) -> None:
        """Find the commonest gold answer of each kind, in each section of the suite."""
        if self._name != "majority":
            return
        self._section = section
        counts: dict[tuple[str, str | None], Counter[str]] = defaultdict(Counter)
        for case in cases:
            if (gold := checker_for(case.kind).gold_reply(case)) is not None:
                counts[self._stratum(case)][gold] += 1
        self._commonest = {key: max(sorted(n), key=n.__getitem__) for key, n in counts.items()}

    def reply(self, case: Case, request: Request, key: str) -> Reply:
        checker = checker_for(case.kind)
        if self._name == "random":
            return Reply(checker.guess(case, Random(f"{case.id} {key}")))
        if self._name == "majority":
            return Reply(self._commonest.get(self._stratum(case), _NO_ANSWER))
        gold = checker.gold_reply(_as_posed(case, request.choices))
        return Reply(_NO_ANSWER if gold is None else gold)

    async def generate(self, request: Request) -> Reply:
        raise InputError(f"baseline:{self._name} answers only the cases of a suite.")

    def _stratum(self, case: Case) -> tuple[str, str | None]:
        return case.kind, case.tags.get(self._section) if self._section else None


def _as_posed(case: Case, posed: tuple[str, ...]) -> Case:
    """The case with its options rotated as the request shows them."""
    choices = case.choices
    if posed != choices:
        for shift in range(1, len(choices)):
            if posed == choices[shift:] + choices[:shift]:
                answer = shift_letters(case.answer, -shift, len(choices))
                return replace(case, choices=posed, answer=answer)
    return case
