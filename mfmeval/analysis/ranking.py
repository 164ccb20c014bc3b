"""Ranks the entrants of a contest, and tests each against the one that leads or the baseline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import combinations
from statistics import fmean

from mfmeval.analysis import factors, metrics, missing
from mfmeval.analysis.contests import VARIANT, Contest, Setting, scale_of
from mfmeval.analysis.contrasts import FEW, Effect, EffectPart, Finding, Place, Ranking
from mfmeval.analysis.evidence import Couple
from mfmeval.analysis.graders import how_graded_differently
from mfmeval.analysis.pairing import SuiteCases, VariantRows
from mfmeval.analysis.pools import pooled_correction, pooled_figure
from mfmeval.analysis.ranking_verdict import ranking_sentence, standing
from mfmeval.analysis.summary import Figure
from mfmeval.analysis.verdict import Decision, decide

Match = tuple[str, str]

FEWER_CASES = "on fewer cases than another, so that only their paired test compares them"


def rank(contest: Contest, baseline: str | None) -> Ranking:
    """The data pick the leader, so its tests are corrected as if every pair had been tested."""
    order, scores = _order(contest)
    leader = order[0] if order[0] in scores else None
    reference = (baseline if baseline in contest.tested else None) if baseline else leader
    against = _against(contest, reference, is_given=bool(baseline)) if reference else {}
    # A score on other cases than the rest had can be the highest, and still lose to theirs.
    beaten = {reference}
    while not baseline and (rival := _beats_the_first(contest, order, against, beaten)):
        reference, against = rival, _against(contest, rival, is_given=False)
        order = [rival, *(name for name in order if name != rival)]
        beaten.add(rival)
    places = [_place(contest, name, against.get(name)) for name in order]
    metric = contest.metric
    found = Ranking(
        factor=contest.factor,
        metrics={suite.name: own[0].metric.name for suite, own in contest.suites.items()},
        models=tuple(
            dict.fromkeys(factors.bare(x.model) for own in contest.suites.values() for x in own)
        ),
        higher_is_better=metric.higher_is_better,
        direction_known=not isinstance(metric, metrics.Undirected),
        is_share=all(scale_of(own) == (0, 1) for own in contest.suites.values()),
        reference=reference,
        places=tuple(replace(x, standing=standing(x, places, reference, baseline)) for x in places),
        graded_differently=tuple(x.name for x, own in contest.suites.items() if _are_unlike(own)),
        verdict="",
    )
    return replace(found, verdict=ranking_sentence(found, baseline))


def _against(contest: Contest, reference: str, *, is_given: bool) -> dict[str, Finding]:
    others = [name for name in contest.tested if name != reference]
    matches = [(reference, name) for name in others]
    rest = 0 if is_given else len(others) * (len(others) - 1) // 2
    if rest and len(contest.tested) <= FEW:
        decisions = _decided(contest, [*matches, *combinations(others, 2)])
    else:
        decisions = _decided(contest, matches, rest)
    return {match[1]: _finding(contest, match, decisions[match]) for match in matches}


def _beats_the_first(
    contest: Contest, order: Sequence[str], against: Mapping[str, Finding], beaten: Set[str | None]
) -> str | None:
    rivals = (name for name in order if name in against and name not in beaten)
    ahead = (name for name in rivals if (against[name].better or against[name].higher) == name)
    return next((name for name in ahead if not _is_dropped(contest, name)), None)


def _is_dropped(contest: Contest, name: str) -> bool:
    sides = contest.entrants[name].values()
    return contest.factor == VARIANT and any(side.is_partial for side in sides)


def effects(contest: Contest, baseline: str | None, *, all_pairs: bool) -> list[Effect]:
    """Of each value against the baseline, or else of every pair if they are few or wanted."""
    if not (baseline or all_pairs or len(contest.entrants) <= FEW):
        return []
    matches = list(matches_of(contest, baseline))
    return [_effect(contest, *one) for one in _decided(contest, matches).items()]


def matches_of(contest: Contest, baseline: str | None) -> Iterator[Match]:
    if baseline is None:
        return combinations(contest.entrants, 2)
    others = contest.entrants if baseline in contest.entrants else ()
    return ((baseline, name) for name in others if name != baseline)


def _decided(
    contest: Contest, matches: Sequence[Match], untested: int = 0
) -> dict[Match, Decision]:
    family = [contest.matchups.evidence(contest.couples(*match)) for match in matches]
    return dict(zip(matches, decide(family, untested), strict=True))


def _finding(contest: Contest, match: Match, decision: Decision) -> Finding:
    if contest.factor != VARIANT:
        return _effect(contest, match, decision)
    return Finding(**contest.finding(*match, contest.couples(*match), decision))


def _effect(contest: Contest, match: Match, decision: Decision) -> Effect:
    couples = contest.couples(*match)
    parts = list(_parts(contest, couples))
    decisions = decide([contest.matchups.evidence(own) for *_, own in parts])
    return Effect(
        **contest.finding(*match, couples, decision),
        factor=contest.factor,
        parts=tuple(
            EffectPart(**contest.finding(*match, own, decided), by=by, name=name)
            for (by, name, own), decided in zip(parts, decisions, strict=True)
        ),
    )


def _parts(contest: Contest, couples: Sequence[Couple]) -> Iterator[tuple[str, str, list[Couple]]]:
    """The couples of each model, or of each prompt if models compete, and of each suite."""
    sides = [side for own in contest.suites.values() for side in own]
    options = [*factors.crossed_options([side.parts for side in sides]), contest.factor]
    other = factors.PROMPT if contest.factor == factors.MODEL else factors.MODEL
    found: dict[str, dict[str, list[Couple]]] = defaultdict(lambda: defaultdict(list))
    for first, second in couples:
        found[other][getattr(first.parts, other).without(options)].append((first, second))
        found["suite"][first.suite.name].append((first, second))
    for by, own in found.items():
        yield from ((by, name, part) for name, part in own.items() if len(own) > 1)


def _order(contest: Contest) -> tuple[list[str], dict[str, float]]:
    """Best first, and the scores that this goes by: how far each is ahead in the same settings.

    Rows with no score count against their variant, and one that a race dropped cannot lead.
    Nor can one whose judge's scores have no correction by human labels, where others' have.
    """
    values: dict[Setting, dict[str, float]] = defaultdict(dict)
    labelled = {x for x, own in contest.suites.items() if any(side.corrected for side in own)}
    for name in contest.tested:
        for setting, side in contest.entrants[name].items():
            figure = side.figure
            value = figure.value if figure.worst is None else figure.worst
            if side.corrected:
                value = side.corrected.value
            if value is not None:
                values[setting][name] = value if figure.higher_is_better else -value
    ahead: dict[str, dict[SuiteCases, list[float]]] = defaultdict(lambda: defaultdict(list))
    for setting, own in values.items():
        usual = fmean(own.values())
        for name, value in own.items():
            ahead[name][setting.suite].append(value - usual)
    scores = {
        name: round(fmean(map(fmean, own.values())), 12)
        for name, own in ahead.items()
        if len(own) == len(contest.suites)
    }

    def place(name: str) -> tuple[bool, bool, bool, float]:
        sides = (side for side in contest.entrants[name].values() if side.suite in labelled)
        lacks_labels = any(x.rests_on_judge and (not x.labels or x.labels.flaw) for x in sides)
        return name not in scores, _is_dropped(contest, name), lacks_labels, -scores.get(name, 0)

    return sorted(contest.entrants, key=place), scores


def _place(contest: Contest, name: str, against: Finding | None) -> Place:
    entrant = contest.entrants[name]
    sides = {suite: list[VariantRows]() for suite in contest.suites}
    for setting in filter(contest.common_settings.__contains__, entrant):
        sides[setting.suite].append(entrant[setting])
    by_suite = {
        suite.name: _marked(contest, name, own) if own else None for suite, own in sides.items()
    }
    average = next(iter(by_suite.values()))
    if len(sides) > 1:
        everywhere = [side for own in sides.values() for side in own]
        average = _marked(contest, name, everywhere) if all(sides.values()) else None
    return Place(
        name=name,
        label=contest.labels[name],
        estimate=average,
        by_suite=by_suite,
        partial=any(side.is_partial for side in entrant.values()),
        against=against,
        standing="",
        corrected=pooled_correction(list(sides.values())),
    )


def _marked(contest: Contest, name: str, sides: Sequence[VariantRows]) -> Figure:
    """Their average, with a note if it covers less than the others' or than its own tests."""
    found, suites = pooled_figure(sides), {side.suite for side in sides}
    settings = sum(setting.suite in suites for setting in contest.entrants[name])
    if settings > len(sides):
        note = f"on {len(sides)} of its {settings} settings, since not all have the others"
        found = missing.with_note(found, note)
    if any(len(x.ids) < contest.most_cases[x.suite] and not x.is_partial for x in sides):
        found = missing.with_note(found, FEWER_CASES)
    return found


def _are_unlike(sides: Sequence[VariantRows]) -> bool:
    ways = {tuple(replace(way, variant="") for way in side.gradings) for side in sides}
    return any(how_graded_differently(first, second) for first, second in combinations(ways, 2))
