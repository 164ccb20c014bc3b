"""What two sides' shared cases show, with every doubt that could reverse it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from mfmeval.analysis import corrected, missing
from mfmeval.analysis.difference import paired_difference
from mfmeval.analysis.graders import how_graded_differently
from mfmeval.analysis.pairing import Pairing, VariantRows
from mfmeval.analysis.pools import by_suite
from mfmeval.core.metric import Estimate
from mfmeval.stats.intervals import Bounds, Difference
from mfmeval.stats.pooling import shifted
from mfmeval.stats.ppi import Prospect

Couple: TypeAlias = tuple[VariantRows, VariantRows]

NO_PAIRS = "undefined, because no two of their variants can be paired"
UNCORRECTABLE = "undefined, because the labels cannot speak for both sides"


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    first_value: float | None
    second_value: float | None
    test: Difference
    """The second minus the first. Its interval and p hold however missing rows would fall."""
    missing: int = 0
    """The rows of either side that have no score."""
    left_open: bool = False
    """Whether a scorer returned None for some of them."""
    bounds: Bounds | None = None
    """The lowest and highest difference that those rows allow."""
    graded_differently: str | None = None
    raced: bool = False
    """Whether a race stopped a side early."""
    shift: float = 0.0
    """What was added to the test's difference and to the bounds."""
    automatic: Estimate | None = None
    """The difference in the automatic scores, if the test is of the one corrected by labels."""
    uncorrectable: str | None = None
    """Why labels that would have the last word cannot give it."""
    prospect: Prospect | None = None
    unaudited: bool = False
    """Whether a judge's verdicts count with no correction."""

    def reversed(self) -> "Evidence":
        """The same, with the sides in the other order."""

        def minus(x: float | None) -> float | None:
            return x and -x

        def opposite(x: Estimate) -> Estimate:
            return replace(x, value=minus(x.value), low=minus(x.high), high=minus(x.low))

        found = opposite(self.test.estimate)
        return replace(
            self,
            first_value=self.second_value,
            second_value=self.first_value,
            test=Difference(found, self.test.p, self.test.doubt, self.test.sensitivity),
            bounds=self.bounds and (minus(self.bounds[1]), minus(self.bounds[0])),
            automatic=self.automatic and opposite(self.automatic),
        )


@dataclass(frozen=True)
class Matchup:
    """Two sides, lined up as they are and at the extremes that their missing rows allow."""

    pairings: Sequence[Pairing]
    """One pair of variants, or several whose differences are pooled."""

    def evidence(self, shift: float = 0.0) -> Evidence:
        """Corrected by any labels. With a `shift`, the test is of the difference plus that."""
        found, suites = self.automatic(shift=shift), by_suite(self.pairings, lambda x: x.first)
        labelled = [x for own in suites.values() if corrected.follows_labels(own) for x in own]
        rest = (x for x in self.pairings if not any(x is other for other in labelled))
        unaudited = any(x.first.rests_on_judge or x.second.rests_on_judge for x in rest)
        if not labelled:
            return replace(found, unaudited=unaudited)
        found = replace(found, automatic=found.test.estimate, unaudited=unaudited)
        if reason := next(filter(None, map(corrected.why_uncorrectable, labelled)), None):
            nothing = Estimate(None, n=found.test.estimate.n, note=UNCORRECTABLE)
            return replace(found, test=Difference(nothing), bounds=None, uncorrectable=reason)
        return self._rateable(labelled)._corrected(found, shift)

    def _rateable(self, labelled: Sequence[Pairing]) -> "Matchup":
        def widened(x: Pairing) -> Pairing:
            is_whole = x.first.rateable is x.first and x.second.rateable is x.second
            is_labelled = any(x is other for other in labelled)
            return (
                x
                if is_whole or not is_labelled
                else Pairing.of(x.first.rateable, x.second.rateable)
            )

        return Matchup(list(map(widened, self.pairings)))

    def _corrected(self, found: Evidence, shift: float) -> Evidence:
        test, prospect = corrected.corrected_difference(self.pairings)
        unknown = sum(int(pairing.missing.sum()) for pairing in self.pairings)
        found = replace(
            found, test=shifted(test, shift), prospect=prospect, missing=unknown, bounds=None
        )
        return self._with_missing(
            found, lambda end: shifted(corrected.corrected_difference(end)[0], shift)
        )

    def automatic(self, cases: NDArray[np.bool_] | None = None, shift: float = 0.0) -> Evidence:
        """By the run's own scores, on all shared cases or on the first side's that are marked."""

        def tested(own: Sequence[Pairing]) -> Difference:
            return shifted(paired_difference([pairing.part(cases) for pairing in own])[2], shift)

        parts = [pairing.part(cases) for pairing in self.pairings]
        first, second, test = paired_difference(parts)
        gradings = ((x.first.gradings, x.second.gradings) for x in self.pairings)
        found = Evidence(
            first_value=first,
            second_value=second,
            test=shifted(test, shift),
            missing=sum(int(part.missing.sum()) for part in parts),
            graded_differently=next(filter(None, starmap(how_graded_differently, gradings)), None),
            raced=any(side.is_partial for side in self._sides),
            shift=shift,
        )
        return self._with_missing(found, tested)

    def _with_missing(
        self, found: Evidence, tested: Callable[[Sequence[Pairing]], Difference]
    ) -> Evidence:
        if not found.missing:
            return found
        lowest, highest = (
            tested(end) if end else Difference(Estimate(None)) for end in self._extremes
        )
        test, sides = _however_they_fall(found.test.estimate, lowest, highest), self._sides
        if any(side.is_skewed for side in sides):
            test = replace(test, estimate=missing.without_value(test.estimate))
        bounds = (lowest.estimate.value, highest.estimate.value)
        left_open = any(missing.left_open(side.metric, side.rows).any() for side in sides)
        return replace(found, test=test, bounds=bounds, left_open=left_open)

    @property
    def _sides(self) -> list[VariantRows]:
        return [side for pairing in self.pairings for side in (pairing.first, pairing.second)]

    @cached_property
    def _extremes(self) -> tuple[list[Pairing] | None, list[Pairing] | None]:
        lowest = _paired([(x.first.highest, x.second.lowest) for x in self.pairings])
        return lowest, _paired([(x.first.lowest, x.second.highest) for x in self.pairings])


class Matchups:
    """Lines up and tests each two sides once, however many tables and verdicts use them."""

    def __init__(self) -> None:
        self._pairings: dict[Couple, Pairing] = {}
        self._evidence: dict[tuple[Couple, ...], Evidence] = {}

    def pairing(self, couple: Couple) -> Pairing:
        if couple not in self._pairings:
            self._pairings[couple] = Pairing.of(*couple)
        return self._pairings[couple]

    def evidence(self, couples: Sequence[Couple], shift: float = 0.0) -> Evidence:
        if not couples:
            nothing = Difference(Estimate(None, note=NO_PAIRS))
            return Evidence(first_value=None, second_value=None, test=nothing)
        if shift:
            return Matchup(list(map(self.pairing, couples))).evidence(shift=shift)
        if found := self._evidence.get(tuple((second, first) for first, second in couples)):
            return found.reversed()
        if (key := tuple(couples)) not in self._evidence:
            self._evidence[key] = Matchup(list(map(self.pairing, couples))).evidence()
        return self._evidence[key]


def _paired(sides: Sequence[tuple[VariantRows | None, VariantRows | None]]) -> list[Pairing] | None:
    found = [Pairing.of(first, second) for first, second in sides if first and second]
    return found if len(found) == len(sides) else None


def _however_they_fall(finished: Estimate, lowest: Difference, highest: Difference) -> Difference:
    """The least favourable test among the extremes. One with no value could be anything."""
    least, most = lowest.estimate, highest.estimate
    ends = [end for end in (lowest, highest) if end.estimate.value is not None]
    if len(ends) == 2:
        found = missing.spanning(finished, least, most)
    else:
        found = replace(finished, low=least.low, high=most.high, note=missing.NOT_ALLOWED_FOR)
    if found.value is not None and not (
        (found.low is None or found.low <= found.value)
        and (found.high is None or found.value <= found.high)
    ):
        unlike = "undefined, because the cases with both scores are unlike the others"
        found = missing.with_note(replace(found, value=None), unlike, first=True)
    p_values = [end.p for end in ends if end.p is not None]
    keeps_its_sign = (least.value or 0) > 0 or (most.value or 0) < 0
    if len(p_values) < len(ends) or (len(ends) < 2 and not keeps_its_sign):
        return Difference(found)
    doubt = next((end.doubt for end in ends if end.doubt), None)
    return Difference(found, max(p_values) if keeps_its_sign else 1.0, doubt=doubt)
