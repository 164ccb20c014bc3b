"""Pairs of variants in detail: their tests, their power, their tags and the cases that each won."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mfmeval.analysis import metrics
from mfmeval.analysis.contrasts import Pair, TagContrast
from mfmeval.analysis.evidence import Couple, Evidence, Matchup, Matchups
from mfmeval.analysis.pairing import Pairing, SuiteCases, VariantRows
from mfmeval.analysis.pools import by_suite
from mfmeval.analysis.verdict import Decision, decide, pair_sentence, winners
from mfmeval.core.errors import InputError, unknown
from mfmeval.core.metric import Estimate
from mfmeval.stats import intervals
from mfmeval.stats.intervals import ALPHA

LARGEST_STATED_SHARE = 0.05
"""Of the metric's range, or of the first side's value where the metric has no range."""


def pairs_of(
    couples: Sequence[Couple], matchups: Matchups, tags: Mapping[SuiteCases, Sequence[str]]
) -> list[Pair]:
    """They are one family of tests."""
    family = [matchups.evidence([couple]) for couple in couples]
    tests = sum(evidence.test.p is not None for evidence in family)
    return [
        _pair(matchups.pairing(couple), evidence, decision, tests, tags.get(couple[0].suite, ()))
        for couple, evidence, decision in zip(couples, family, decide(family), strict=True)
    ]


def tags_of(sides: Sequence[VariantRows], wanted: Sequence[str]) -> dict[SuiteCases, list[str]]:
    """For each suite, the tags that its pairs are broken down by."""
    found, known = {}, set[str]()
    for suite, own in by_suite(sides, lambda side: side).items():
        cases = max((side.cases["tags"] for side in own), key=len).tolist()
        known.update(tag for tags in cases for tag in tags)
        # Any other metric takes a jackknife for each value of each tag.
        is_mean = own[0].metric.values is not None
        usual = (tag for tag in metrics.tags_to_show(cases) if is_mean or tag == suite.section)
        found[suite] = list(dict.fromkeys(wanted or usual))
    if problems := [unknown("tag", tag, known) for tag in wanted if tag not in known]:
        raise InputError(problems)
    return found


def _contrast(pairing: Pairing, evidence: Evidence, decision: Decision) -> dict[str, Any]:
    """The fields of a `Contrast`."""
    gains = pairing.gains()
    outcomes = {"wins": gains > 0, "ties": gains == 0, "losses": gains < 0}
    return (
        {name: getattr(evidence, name) for name in ("first_value", "second_value", "bounds")}
        | {name: getattr(decision, name) for name in ("difference", "p", "p_holm", "withheld")}
        | {name: int(marks.sum()) for name, marks in outcomes.items()}
    )


def _pair(
    pairing: Pairing, evidence: Evidence, decision: Decision, tests: int, tags: Sequence[str]
) -> Pair:
    first, second, alpha = pairing.first, pairing.second, ALPHA / max(tests, 1)
    named = winners(decision, first.name, second.name, first.metric)
    well_formed = _well_formed(pairing)
    whole, readable = decision.difference.value, well_formed.value if well_formed else None
    gains, ids = pairing.gains(), first.ids.to_numpy()[pairing.in_first]
    by_margin = np.argsort(-np.abs(gains), kind="stable")
    pair = Pair(
        **_contrast(pairing, evidence, decision),
        **_sensitivity(evidence, first.metric.bounds, alpha),
        first=first.name,
        second=second.name,
        better=named["better"],
        higher=named["higher"],
        well_formed=well_formed,
        format_part=None if whole is None or readable is None else whole - readable,
        left_out=pairing.left_out,
        settings={
            key: (first.settings.get(key), second.settings.get(key))
            for key in {**first.settings, **second.settings}
            if first.settings.get(key) != second.settings.get(key)
        },
        gained=tuple(ids[by_margin[gains[by_margin] > 0]]),
        lost=tuple(ids[by_margin[gains[by_margin] < 0]]),
        by_tag=_by_tag(pairing, tags),
        corrected=decision.corrected,
        unaudited=decision.unaudited,
        labels_limit=evidence.prospect.least_shown(alpha) if evidence.prospect else None,
        labels_needed=None if decision.sign else _labels_needed(evidence, pairing, alpha),
    )
    return replace(pair, verdict=pair_sentence(pair, evidence, pairing, tests))


def _well_formed(pairing: Pairing) -> Estimate | None:
    first, second = pairing.first.well_formed, pairing.second.well_formed
    if first is pairing.first and second is pairing.second:
        return None
    return decide([Matchup([Pairing.of(first, second)]).automatic()])[0].difference


def _sensitivity(evidence: Evidence, bounds: intervals.Bounds, alpha: float) -> dict[str, Any]:
    """A pair's fields about power, at the level that Holm's correction sets for a lone winner."""
    test, have = evidence.test, evidence.test.estimate
    detectable = None if evidence.graded_differently else test.detectable(alpha)
    stated = _stated_difference(detectable, bounds, evidence.first_value)
    groups = test.groups_needed(stated, alpha) if stated else None
    return {
        "detectable": detectable,
        "stated_difference": stated,
        "groups_needed": groups,
        "cases_needed": math.ceil(groups * have.n / have.groups)
        if groups and have.groups
        else None,
    }


def _labels_needed(evidence: Evidence, pairing: Pairing, alpha: float) -> int | None:
    """In the runs of the two sides, whose samples are drawn from all their variants."""
    if (growth := evidence.prospect.growth(alpha) if evidence.prospect else None) is None:
        return None
    runs = {x.run: x.labels for x in (pairing.first, pairing.second) if x.labels}.values()
    return sum(min(math.ceil(x.in_run * (growth - 1)), x.left_in_run) for x in runs) or None


def _by_tag(pairing: Pairing, tags: Sequence[str]) -> tuple[TagContrast, ...]:
    matchup, parts = Matchup([pairing]), []
    shared = pairing.missing > 0
    shared[pairing.in_first] = True
    for tag in tags:
        for value, own in pairing.first.by_tag(tag).items():
            marked = np.zeros(len(shared), dtype=bool)
            marked[own] = True
            if shared[own].any():
                parts.append((tag, value, pairing.part(marked), matchup.automatic(marked)))
    decisions = decide([evidence for *_, evidence in parts])
    return tuple(
        TagContrast(**_contrast(part, evidence, decision), tag=tag, tag_value=value)
        for (tag, value, part, evidence), decision in zip(parts, decisions, strict=True)
    )


def _stated_difference(
    detectable: float | None, bounds: intervals.Bounds, value: float | None
) -> float | None:
    """A round difference that these cases would miss. The observed one plays no part."""
    if detectable is None:
        return None
    floor, ceiling = bounds
    size = abs(value or 0) if floor is None or ceiling is None else ceiling - floor
    limit = min(LARGEST_STATED_SHARE * size or math.inf, 0.9 * detectable)
    rounds = (float(f"{digit}e{math.floor(math.log10(limit))}") for digit in (5, 2, 1))
    return next(step for step in rounds if step <= limit * (1 + 1e-9))
