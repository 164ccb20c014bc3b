"""Who competes, variants or a factor's values, and which pairs of variants stand for them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mfmeval.analysis import factors, metrics
from mfmeval.analysis.editions import editions, shared_names
from mfmeval.analysis.evidence import Couple, Matchups
from mfmeval.analysis.pairing import SuiteCases, VariantRows
from mfmeval.analysis.pools import by_suite
from mfmeval.analysis.verdict import Decision, winners
from mfmeval.core.errors import InputError, unknown
from mfmeval.core.metric import Metric
from mfmeval.stats import intervals

VARIANT = "variant"


class Setting(NamedTuple):
    """All that two variants share if they differ in the factor alone."""

    suite: SuiteCases
    rest: Hashable = None


@dataclass(frozen=True)
class Contest:
    """On suites that can be averaged."""

    factor: str
    entrants: Mapping[str, Mapping[Setting, VariantRows]]
    labels: Mapping[str, str]
    matchups: Matchups

    @cached_property
    def suites(self) -> dict[SuiteCases, list[VariantRows]]:
        sides = (side for own in self.entrants.values() for side in own.values())
        found = by_suite(sides, lambda side: side)
        return {suite: found[suite] for suite in sorted(found, key=lambda suite: suite.place)}

    @cached_property
    def most_cases(self) -> dict[SuiteCases, int]:
        return {suite: max(len(side.ids) for side in own) for suite, own in self.suites.items()}

    @property
    def metric(self) -> Metric:
        """The others have its direction and scale."""
        return next(iter(self.suites.values()))[0].metric

    @cached_property
    def tested(self) -> list[str]:
        """Those with no gap. The others have no average."""
        return [
            name
            for name, own in self.entrants.items()
            if len({setting.suite for setting in own}) == len(self.suites)
        ]

    @cached_property
    def common_settings(self) -> set[Setting]:
        """Those that every entrant on their suite has, so that averages over them compare."""
        holders = Counter(setting for own in self.entrants.values() for setting in own)
        rivals = Counter(
            suite for own in self.entrants.values() for suite in {x.suite for x in own}
        )
        return {setting for setting, count in holders.items() if count == rivals[setting.suite]}

    def couples(self, first: str, second: str) -> list[Couple]:
        ours, theirs = self.entrants[first], self.entrants[second]
        found = [(side, theirs[setting]) for setting, side in ours.items() if setting in theirs]
        if self.factor == VARIANT:
            return found
        pairings = map(self.matchups.pairing, found)
        return [(x.first, x.second) for x in pairings if len(x.groups) or x.missing.any()]

    def finding(
        self, first: str, second: str, couples: Sequence[Couple], decision: Decision
    ) -> dict[str, Any]:
        """The fields of a `Finding`."""
        evidence = self.matchups.evidence(couples)
        return (
            {"first": first, "second": second, "pooled": len(couples)}
            | {"suites": tuple(dict.fromkeys(side.suite.name for side, _ in couples))}
            | {name: getattr(evidence, name) for name in ("first_value", "second_value", "bounds")}
            | {x: getattr(decision, x) for x in ("difference", "p", "p_holm", "withheld")}
            | {"corrected": decision.corrected, "unaudited": decision.unaudited}
            | winners(decision, first, second, self.metric)
        )


def scale_of(sides: Sequence[VariantRows]) -> intervals.Bounds:
    """The bounds of a suite's metric, as far as its values keep to them."""
    metric = sides[0].metric
    each = [x.values if metric.values else np.array([x.estimate.value], float) for x in sides]
    values = np.concatenate(each)
    known = values[np.isfinite(values)]
    return (
        intervals.kept_bounds(metric.bounds, known.min(), known.max())
        if len(known)
        else metric.bounds
    )


def by_scale(sides: Sequence[VariantRows]) -> list[list[VariantRows]]:
    """Suites can be averaged if their metrics point one way and have the same two ends."""
    found: dict[Hashable, list[VariantRows]] = defaultdict(list)
    for suite, own in by_suite(sides, lambda side: side).items():
        metric, scale = own[0].metric, scale_of(own)
        is_apart = None in scale or isinstance(metric, metrics.Undirected)
        found[suite if is_apart else (metric.higher_is_better, scale)] += own
    return list(found.values())


def of_variants(sides: Sequence[VariantRows], matchups: Matchups) -> list[Contest]:
    pieces = {x.key: (x.model, x.key.removeprefix(f"{x.model}/")) for x in sides}
    has_prefix = any("/".join(own) != name for name, own in pieces.items())
    labels = {name: name for name in pieces} if has_prefix else factors.labels(pieces)
    contests = []
    for scale in by_scale(sides):
        entrants: dict[str, dict[Setting, VariantRows]] = {name: {} for name in pieces}
        for side in scale:
            entrants[side.key][Setting(side.suite)] = side
        contests.append(Contest(VARIANT, entrants, labels, matchups))
    return contests


def of_factor(sides: Sequence[VariantRows], factor: str, matchups: Matchups) -> list[Contest]:
    """Raises `InputError` unless some variants differ in the factor alone."""
    parts = [side.parts for side in sides]
    named = zip(sides, factors.levels(parts, factor), editions(sides, factor), strict=True)
    levels: dict[VariantRows, tuple[str, Hashable]] = {
        side: (value, (rest, edition)) for side, (value, rest), edition in named
    }
    values = list(dict.fromkeys(value for value, _ in levels.values()))
    if factor not in (factors.MODEL, factors.PROMPT):
        values.sort(key=lambda value: (value != factors.DEFAULT, metrics.natural_order(value)[0]))
    labels, contests = factors.labels({value: (value,) for value in values}), []
    for scale in by_scale(sides):
        entrants: dict[str, dict[Setting, VariantRows]] = {value: {} for value in values}
        for setting, own in _settings({side: levels[side] for side in scale}, factor):
            for side in own:
                entrants[levels[side][0]][setting] = side
        if paired := {value: own for value, own in entrants.items() if own}:
            contests.append(Contest(factor, paired, labels, matchups))
    if not contests:
        raise InputError(" ".join([_no_pairs(parts, factor, values), *shared_names(sides, factor)]))
    return contests


def _settings(
    levels: Mapping[VariantRows, tuple[str, Hashable]], factor: str
) -> Iterator[tuple[Setting, list[VariantRows]]]:
    """Those with several values. Where two runs hold one variant, each run keeps to itself."""
    uses = Counter((side.suite, *level) for side, level in levels.items())
    shared = {(suite, rest) for (suite, _, rest), times in uses.items() if times > 1}
    found = defaultdict(list)
    for side, (_, rest) in levels.items():
        run = side.run if (side.suite, rest) in shared else None
        found[Setting(side.suite, (rest, run))].append(side)
    for setting, own in found.items():
        seen: dict[str, VariantRows] = {}
        for side in own:
            if (other := seen.setdefault(levels[side][0], side)) is not side:
                raise InputError(
                    f"{other.name} and {side.name} have the same {factor}, and differ in nothing "
                    "else. Keep one of them, with --only."
                )
        if len(own) > 1:
            yield setting, own


def _no_pairs(parts: Sequence[factors.Parts], factor: str, values: Sequence[str]) -> str:
    varying = factors.varying(parts)
    if len(values) > 1:
        return (
            f"no two variants of one suite differ in {factor} alone. Run each value with the "
            "same other settings, and with no edit to the model or the prompt in between."
        )
    if values == [factors.DEFAULT] and factor not in (factors.MODEL, factors.PROMPT):
        return unknown("factor", factor, varying)
    others = f" These vary: {', '.join(varying)}." if varying else ""
    return f"every variant has the same {factor}, {values[0]}.{others}"


def find_value(contests: Sequence[Contest], wanted: str) -> str:
    """The factor's value that is called so, or else the one name with this text in it."""
    factor = contests[0].factor
    labels = {value: one.labels[value] for one in contests for value in one.entrants}
    is_name = factor in (factors.MODEL, factors.PROMPT)
    for matches in (
        [value for value in labels if value in (wanted, factors.plain_value(wanted))],
        [value for value, label in labels.items() if label == wanted],
        [value for value in labels if is_name and wanted.casefold() in value.casefold()],
    ):
        if len(matches) > 1:
            names = ", ".join(matches)
            raise InputError(f"the baseline {wanted!r} could be any of {names}. Give more of it.")
        if matches:
            return matches[0]
    raise InputError(
        f"with --factor, --baseline names a value of {factor}: {unknown('value', wanted, labels)}"
    )


def with_own_prompts(sides: Sequence[VariantRows]) -> tuple[list[VariantRows], str | None]:
    """Where each suite has one prompt of its own, a model is one variant on all of them."""
    whole = _own_prompts(sides, lambda side: side.prompt)
    if not (prompts := whole or _own_prompts(sides, lambda side: side.parts.prompt.head)):
        return list(sides), None

    def renamed(side: VariantRows) -> VariantRows:
        star = "*" if whole else replace(side.parts.prompt, head="*").without(())
        return replace(side, name_in_suite=side.key.removesuffix(side.prompt) + star)

    names = ", ".join(f"{own} for {suite}" for suite, own in prompts.items())
    note = f"Each suite has its own prompt, written as * in a name: {names}."
    return list(map(renamed, sides)), note


def _own_prompts(
    sides: Sequence[VariantRows], name: Callable[[VariantRows], str]
) -> dict[str, str]:
    """By suite. Nothing if a suite has several, or all have the same."""
    suites = by_suite(sides, lambda side: side)
    found = {suite.name: set(map(name, own)) for suite, own in suites.items()}
    if any(len(own) > 1 for own in found.values()) or len(set(map(name, sides))) < 2:
        return {}
    return {suite: own.pop() for suite, own in found.items()}
