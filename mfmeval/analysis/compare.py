"""Is one variant really better than another? Paired tests on the cases that they share."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_type_hints

from mfmeval.analysis import contests, metrics, ranking
from mfmeval.analysis.conditions import cautions
from mfmeval.analysis.contests import Contest
from mfmeval.analysis.contrasts import PAIRS_IN_DETAIL, Comparison, Effect, Pair, Ranking, Standing
from mfmeval.analysis.editions import shared_names
from mfmeval.analysis.evidence import Couple, Matchups
from mfmeval.analysis.gate import check_gate
from mfmeval.analysis.pairing import VariantRows
from mfmeval.analysis.pairs import pairs_of, tags_of
from mfmeval.analysis.raters import RaterChoice
from mfmeval.analysis.summary import Usage
from mfmeval.analysis.variants import find_variant, matching, read_variants
from mfmeval.analysis.verdict import overall_sentence
from mfmeval.core.errors import InputError
from mfmeval.core.metric import Metric
from mfmeval.core.results import Status
from mfmeval.engine.argument_types import check_types
from mfmeval.stats.bootstrap import one_thread
from mfmeval.text.numbers import listed


@dataclass(frozen=True, kw_only=True)
class Query:
    """What is asked of some variants. Unless `pairs` or `tags` is set, only what a table shows."""

    baseline: str | None = None
    by: Sequence[str] = ()
    factor: str | None = None
    only: Sequence[str] = ()
    fail_if_worse: bool = False
    margin: float | None = None
    raters: RaterChoice | None = None
    pairs: bool = False
    """Every pair, however many there are."""
    tags: bool = False
    """Every pair's breakdown by tag."""

    def check(self) -> None:
        if self.fail_if_worse and self.baseline is None:
            raise InputError(
                "--fail-if-worse needs --baseline, to say what nothing may be worse than."
            )
        if self.margin is not None and not self.fail_if_worse:
            raise InputError("--margin has no effect without --fail-if-worse.")


def compare(
    *runs: str | os.PathLike[str],
    baseline: str | None = None,
    metric: str | Metric | None = None,
    by: str | Sequence[str] = (),
    factor: str | None = None,
    only: str | Sequence[str] = (),
    fail_if_worse: bool = False,
    margin: float | None = None,
    pairs: bool = True,
    without: str | Sequence[str] = (),
    same: str | Sequence[str] = (),
) -> Comparison:
    """Compare the variants in these runs or folders of runs, as `mfmeval compare` does.

    `baseline` is any part of a variant's name that is unique, or a value of the `factor`. `metric`
    replaces each suite's primary one, and `by` the tags that results are broken down by.
    `pairs=False` saves the time of the pairs that the verdict does not rest on. `without` and
    `same` choose whose human labels count, as in `audit`.
    """
    hints = get_type_hints(compare)
    given = {"baseline": baseline, "metric": metric, "by": by, "factor": factor, "only": only}
    given |= {"without": without, "same": same}
    check_types(hints, given | {"fail_if_worse": fail_if_worse, "margin": margin, "pairs": pairs})
    for run in runs:
        check_types({"each run": hints["runs"]}, {"each run": run})
    query = Query(
        baseline=baseline,
        by=[by] if isinstance(by, str) else by or (),
        factor=factor,
        only=[only] if isinstance(only, str) else only or (),
        fail_if_worse=fail_if_worse,
        margin=margin,
        raters=RaterChoice.of(without, same),
        pairs=pairs,
        tags=pairs,
    )
    return compare_runs(runs, metric, query)


def compare_runs(
    runs: Sequence[str | os.PathLike[str]], metric: str | Metric | None, query: Query
) -> Comparison:
    query.check()
    sides = read_variants(runs, metric, raters=query.raters)
    kept = matching(sides, query.only)
    if query.only and query.baseline is not None and not query.factor:
        baseline = find_variant(kept, query.baseline, otherwise=sides)
        kept = [side for side in sides if side in kept or side.key == baseline]
        query = replace(query, baseline=baseline)
    if len(kept) < 2:
        remedy = "Run another model or prompt into the same folder, or name a second run."
        raise InputError(
            f"there is only one variant, {kept[0].name}. "
            + ("Widen --only." if len(sides) > 1 else remedy)
        )
    if all(side.suite is kept[0].suite for side in kept) and not any(
        a.ids.isin(b.ids).any() for a, b in itertools.combinations(kept, 2)
    ):
        raise InputError("the variants have no case id in common. Compare runs of the same suite.")
    return compare_variants(kept, query)


@one_thread()
def compare_variants(sides: Sequence[VariantRows], query: Query | None = None) -> Comparison:
    query, matchups, baseline = query or Query(), Matchups(), None
    if query.factor is None:
        sides, note = contests.with_own_prompts(sides)
        notes = [note] if note else []
        each = contests.of_variants(sides, matchups)
        baseline = None if query.baseline is None else find_variant(sides, query.baseline)
    else:
        each = contests.of_factor(sides, query.factor, matchups)
        baseline = None if query.baseline is None else contests.find_value(each, query.baseline)
        notes = list(_unpaired(sides, each))
    notes += cautions([side.conditions for side in sides], query.factor != "temperature")
    found = Comparison(
        metric=sides[0].metric.name,
        higher_is_better=sides[0].metric.higher_is_better,
        direction_known=not isinstance(sides[0].metric, metrics.Undirected),
        baseline=baseline,
        factor=query.factor,
        sides=tuple(map(_standing, sides)),
        pairs=(),
        verdict="",
        gate=check_gate(each, [side.suite for side in sides], baseline, query.margin or 0.0)
        if baseline and query.fail_if_worse
        else None,
        notes=(*notes, *_unlike_suites(each), *shared_names(sides, query.factor)),
    )
    pairs: list[Pair] = []
    if found.rests_on_pairs or query.pairs or query.by:
        couples = [couple for contest in each for couple in _couples(contest, baseline)]
        has_tags = query.tags or query.by or len(couples) <= PAIRS_IN_DETAIL
        pairs = pairs_of(couples, matchups, tags_of(sides, query.by) if has_tags else {})
    rankings = [ranking.rank(contest, baseline) for contest in each]
    effects: list[Effect] = []
    for contest in each if query.factor else ():
        effects += ranking.effects(contest, baseline, all_pairs=query.pairs)
    verdict = _verdict(rankings)
    if found.rests_on_pairs:
        verdict = overall_sentence(pairs, [side.name for side in sides], baseline)
    return replace(
        found, pairs=tuple(pairs), rankings=tuple(rankings), effects=tuple(effects), verdict=verdict
    )


def _couples(contest: Contest, baseline: str | None) -> list[Couple]:
    found = [x for match in ranking.matches_of(contest, baseline) for x in contest.couples(*match)]
    return sorted(found, key=lambda couple: couple[0].suite.place)


def _standing(side: VariantRows) -> Standing:
    counts = side.rows["status"].value_counts()
    return Standing(
        name=side.name,
        run=side.run,
        model=side.model,
        prompt=side.prompt,
        estimate=side.figure,
        statuses={status.value: int(counts.get(status.value, 0)) for status in Status},
        usage=Usage.of(side.rows),
        suite=side.suite.name,
        partial=side.is_partial,
        corrected=side.corrected,
        waiting=side.waiting,
    )


def _verdict(rankings: Sequence[Ranking]) -> str:
    if len(rankings) == 1:
        return rankings[0].verdict
    return " ".join(f"On {listed(list(one.metrics))}: {one.verdict}" for one in rankings)


def _unpaired(sides: Sequence[VariantRows], each: Sequence[Contest]) -> Iterator[str]:
    factor = each[0].factor
    paired = {side for contest in each for own in contest.suites.values() for side in own}
    if left := [side.name for side in sides if side not in paired]:
        yield f"Left out, with no partner that differs in {factor} alone: {listed(left)}."
    if any(len(set(map(frozenset, contest.entrants.values()))) > 1 for contest in each):
        yield (
            f"Some values of {factor} lack a setting that others have. Averages cover only the "
            "settings that all have, and each effect pools all of its own pairs."
        )


def _unlike_suites(each: Sequence[Contest]) -> Iterator[str]:
    if len(each) > 1:
        yield (
            "There is no average over all suites: their metrics differ in direction or scale, or "
            "have no fixed scale."
        )
