"""Puts a ranking's tests into words. It decides nothing: `verdict.decide` has done that."""

from collections.abc import Iterator, Sequence

from mfmeval.analysis import factors
from mfmeval.analysis.contests import VARIANT
from mfmeval.analysis.contrasts import Effect, Finding, Place, Ranking
from mfmeval.analysis.verdict import RACED, of_labels, sentence_of
from mfmeval.text.numbers import NAMES_LISTED, count, listed

BEST, LEADS, BASELINE = "best", "leads", "baseline"
BETTER, WORSE, HIGHER, LOWER = "better", "worse", "higher", "lower"
UNCLEAR, WITHHELD, GAP = "cannot tell", "no verdict", "not ranked"

_LIST_LENGTH = 60
"""The characters of names that a verdict can list and still be read at a glance."""


def outcome(found: Finding) -> str:
    """How the second side came out against the first."""
    if found.better:
        return BETTER if found.better == found.second else WORSE
    if found.higher:
        return HIGHER if found.higher == found.second else LOWER
    return WITHHELD if found.withheld or found.p is None else UNCLEAR


def standing(
    place: Place, places: Sequence[Place], reference: str | None, baseline: str | None
) -> str:
    if place.name != reference:
        return outcome(place.against) if place.against else GAP
    others = [x.against and outcome(x.against) for x in places if x is not place]
    return BASELINE if baseline else BEST if set(others) == {WORSE} else LEADS


def called(factor: str, label: str) -> str:
    """An option's value needs the option's name beside it."""
    return label if factor in (VARIANT, factors.MODEL, factors.PROMPT) else f"{factor}={label}"


def ranking_sentence(found: Ranking, baseline: str | None) -> str:
    def names(*standings: str) -> list[str]:
        return [called(found.factor, x.label) for x in found.places if x.standing in standings]

    if len(found.places) == 1:
        return "There is only one variant, so nothing is compared."
    if found.reference is None:
        where = "on every suite" if len(found.metrics) > 1 else "here"
        who = f"The baseline {baseline} does not have" if baseline else "No variant has"
        return f"{who} a score {where}, so nothing is ranked."
    (first,) = names(BEST, LEADS, BASELINE)
    if not any(place.against for place in found.places):
        return f"Only {first} has a score on every suite, so nothing is ranked."
    ahead, behind, unclear = names(BETTER, HIGHER), names(WORSE, LOWER), names(UNCLEAR)
    better, worse = (BETTER, WORSE) if found.direction_known else (HIGHER, LOWER)
    if baseline:
        sentences = [
            f"{listed(own)} {'is' if len(own) == 1 else 'are'} {word} than {first}."
            for own, word in ((ahead, better), (behind, worse))
            if own
        ]
        if unclear:
            sentences.append(f"These cases cannot tell {listed(unclear, 'or')} from {first}.")
    elif names(BEST):
        others = listed(behind) if _are_few(behind) else "all the others"
        sentences = [f"{first} is the best: it is better than {others}."]
    else:
        but = f", but these cases cannot tell it from {_rivals(unclear)}" if unclear else ""
        sentences = [f"{first} leads{but}."]
        if behind:
            others = listed(behind) if _are_few(behind) else f"{len(behind):,} others"
            sentences.append(f"It is {better} than {others}.")
        if ahead:
            sentences.append(f"On the cases that both have, it is {worse} than {listed(ahead)}.")
    return " ".join([*sentences, *_doubts(found)])


def _are_few(names: Sequence[str]) -> bool:
    return len(names) == 1 or (len(names) <= NAMES_LISTED and sum(map(len, names)) <= _LIST_LENGTH)


def _rivals(names: Sequence[str]) -> str:
    """Of long names only the first, which is the closest."""
    if len(names) > 2 and not _are_few(names[:NAMES_LISTED]):
        return f"{names[0]} or {len(names) - 1:,} more"
    return listed(names, "or")


def _only_winner(parts: Sequence[Finding], leader: str) -> str | None:
    """That the leader wins some parts is news only if it loses others."""
    return leader if {x.better or x.higher for x in parts} <= {leader, None} else None


def _doubts(found: Ranking) -> Iterator[str]:
    labels = {x.name: called(found.factor, x.label) for x in found.places}
    tests = [x.against for x in found.places if x.against]
    for test in tests:
        parts = test.parts if isinstance(test, Effect) else ()
        for winner in (test.second, test.first):
            own = [f"the {x.by} {x.name}" for x in parts if (x.better or x.higher) == winner]
            if own and winner != (test.better or test.higher or _only_winner(parts, test.first)):
                loser = test.first if winner == test.second else test.second
                yield f"But for {listed(own)}, {labels[winner]} is ahead of {labels[loser]}."
    if withheld := [test for test in tests if outcome(test) == WITHHELD]:
        one = withheld[0]
        reason = one.withheld or f"the difference is {one.tested.note}"
        if not one.withheld and one.tested.value is not None:
            reason = str(one.tested.note)
        example = f". For {labels[one.second]}," if withheld[1:] else ":"
        names = listed([labels[test.second] for test in withheld])
        yield f"There is no verdict on {names}{example} {reason}."
    if gaps := [labels[x.name] for x in found.places if x.standing == GAP]:
        yield f"Not ranked, for lack of a score on some suite: {listed(gaps)}."
    if raced := sum(RACED in (test.tested.note or "") for test in tests):
        yield sentence_of(f"in {count(raced, 'test')} {RACED}")
    yield from of_labels(tests)
