"""Decides whether a variant is better than another, and says so no more firmly than is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mfmeval.analysis.contrasts import Finding, Pair
from mfmeval.analysis.evidence import Evidence
from mfmeval.analysis.metrics import Undirected
from mfmeval.analysis.missing import with_note
from mfmeval.analysis.pairing import Pairing
from mfmeval.core.metric import Estimate, Metric
from mfmeval.stats import intervals
from mfmeval.stats.intervals import ALPHA
from mfmeval.stats.ppi import SKIPS_ALLOWED_FOR
from mfmeval.text.numbers import count

RACED = "a side is partial, and the test does not allow for the race's early looks"
FINISH = "Finish the run"
BY_LABELS = ", once the scores are corrected by the human labels"
_PARTLY = (
    "Only some suites are corrected by human labels. On the others the judge is unaudited, and its "
    "scores count as they are."
)
UNAUDITED = (
    "The judge is unaudited: this rests on its verdicts, with no correction by human labels "
    "(`mfmeval label`)."
)


@dataclass(frozen=True, slots=True)
class Decision:
    difference: Estimate
    p: float | None
    p_holm: float | None
    sign: int
    """1 if the second side's value is shown to be higher, -1 if lower, and else 0."""
    withheld: str | None
    """Why no winner may be named, whatever the test says."""
    corrected: Estimate | None = None
    """By human labels. The p-values and the sign are then its own."""
    unaudited: bool = False

    @property
    def tested(self) -> Estimate:
        return self.corrected or self.difference


def decide(family: Sequence[Evidence], untested: int = 0) -> list[Decision]:
    """The only place where a difference is declared, for tests that are made together.

    If the data picked these tests from a larger family, the `untested` rest counts as finding
    nothing. What is declared then would also be declared by testing them all.
    """
    adjusted = intervals.holm([evidence.test.p for evidence in family], untested)
    return [_labelled(_decision(*one), one[0]) for one in zip(family, adjusted, strict=True)]


def _labelled(decision: Decision, evidence: Evidence) -> Decision:
    if evidence.automatic is not None:
        decision = replace(decision, difference=evidence.automatic, corrected=decision.difference)
    return replace(decision, unaudited=evidence.unaudited)


def _decision(evidence: Evidence, p_holm: float | None) -> Decision:
    found, p = evidence.test.estimate, evidence.test.p
    if evidence.raced:
        found = with_note(found, RACED)
    if evidence.graded_differently:
        found = with_note(found, "the two sides were graded in different ways")
        return Decision(found, None, None, 0, evidence.graded_differently)
    if evidence.uncorrectable:
        return Decision(found, None, None, 0, evidence.uncorrectable)
    if evidence.test.doubt and p is not None and p < ALPHA:
        return Decision(found, None, None, 0, f"the test is unreliable: {evidence.test.doubt}")
    sign = _sign(evidence) if p_holm is not None and p_holm < ALPHA else 0
    withheld = _could_fall_either_way(evidence) if evidence.missing and not sign else None
    return Decision(found, p, p_holm, sign, withheld)


def _sign(evidence: Evidence) -> int:
    """The sign that the value, its bounds and its interval all have, or else 0."""
    found = evidence.test.estimate
    figures = (found.value, found.low, found.high, *(evidence.bounds or ()))
    signs = {(x > 0) - (x < 0) for x in figures if x is not None}
    return signs.pop() if len(signs) == 1 else 0


def winners(decision: Decision, first: str, second: str, metric: Metric) -> dict[str, str | None]:
    """The side that is `higher` and the one that is `better`, if any is."""
    higher, lower = {1: (second, first), -1: (first, second)}.get(decision.sign, (None, None))
    better = higher if metric.higher_is_better else lower
    return {"higher": higher, "better": None if isinstance(metric, Undirected) else better}


def _could_fall_either_way(evidence: Evidence) -> str:
    low, high = evidence.bounds or (None, None)
    if low is None or high is None:
        effect = "how far that could move the difference is not known"
    else:
        low, high = low - evidence.shift, high - evidence.shift
        effect = f"the difference could come to anything from {low:+z.3g} to {high:+z.3g}"
    rows = f"{count(evidence.missing, 'row')} {'has' if evidence.missing == 1 else 'have'}"
    remedy = "Have the scorer or a judge score every row" if evidence.left_open else FINISH
    return f"{rows} no score, and {effect}. {remedy}"


def sentence_of(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def pair_sentence(pair: Pair, evidence: Evidence, pairing: Pairing, family: int) -> str:
    """`family` is the number of tests that were made together."""
    sentence = _pair_sentence(pair, evidence, pairing, family)
    return f"{sentence} {UNAUDITED}" if pair.unaudited and pair.p is not None else sentence


def _pair_sentence(pair: Pair, evidence: Evidence, pairing: Pairing, family: int) -> str:
    found, names = pair.tested, f"{pair.first} and {pair.second}"
    if evidence.uncorrectable and pair.withheld == evidence.uncorrectable:
        return f"No winner is named between {names}: {pair.withheld}."
    if pair.withheld:
        return f"These cases cannot tell {names} apart: {pair.withheld}."
    if pair.p_holm is None:
        reason = found.note if found.n else "undefined, because no shared case has a value for both"
        if reason and reason.startswith("undefined"):
            reason = f"the difference is {reason}"
        return f"These cases cannot tell {names} apart: {reason}."
    note = (found.note or "").removesuffix(f"; {RACED}")
    caution = f" The test is {note}." if note.startswith("approximate") else ""
    if evidence.raced:
        caution += f" {sentence_of(RACED)}"
    if pairing.lopsided:
        cases = count(pairing.lopsided, "case")
        caution += f" This leaves out {cases} on which only one of them has a value."
    if pair.higher is not None:
        return f"{_winner(pair, evidence.missing)}{_format_part(pair, pairing)}.{caution}"
    sentence = f"These cases cannot tell {names} apart"
    if pair.p is not None and pair.p < ALPHA and family > 1:
        sentence += ", once the number of pairs is allowed for"
    if pair.corrected:
        return f"{sentence}{BY_LABELS}. {_labels_needed(pair)}{caution}"
    return f"{sentence}. {_power(pair, bool(evidence.test.error))}{caution}"


def _labels_needed(pair: Pair) -> str:
    found = pair.tested
    if found.note == SKIPS_ALLOWED_FOR:
        return "Rate the replies that were skipped, since they could have had any rating."
    if pair.labels_needed:
        return (
            f"If the difference is {abs(found.value or 0):.2g}, as estimated, about "
            f"{count(pair.labels_needed, 'more label')} would settle it."
        )
    if pair.labels_limit is None:
        return "Their replies are too much alike for more labels to settle it."
    return (
        f"More labels cannot settle a difference under {pair.labels_limit:.2g}, because the suite "
        f"has too few groups ({count(found.groups)}). The estimate is {abs(found.value or 0):.2g}."
    )


def _winner(pair: Pair, missing: int) -> str:
    found = pair.tested
    sentence = f"{_ahead(pair)} is {_comparative(pair)} than {_behind(pair)}, by "
    sizes = sorted(abs(x) for x in pair.bounds or [found.value] if x is not None)
    sentence += "at least " * bool(pair.bounds and len(sizes) < 2)
    sentence += " to ".join(dict.fromkeys(f"{size:.3g}" for size in sizes))
    if found.low is not None and found.high is not None:
        low, high = sorted(abs(end) for end in (found.low, found.high))
        sentence += f" (95% interval {low:.3g} to {high:.3g})"
    if pair.corrected:
        sentence += BY_LABELS
    if missing:
        sentence += f", however the {count(missing, 'row')} with no score would have fallen"
    return sentence


def _ahead(pair: Pair) -> str | None:
    return pair.better or pair.higher


def _behind(pair: Pair) -> str:
    return pair.first if _ahead(pair) == pair.second else pair.second


def _comparative(pair: Pair) -> str:
    return "better" if pair.better else "higher"


def _format_part(pair: Pair, pairing: Pairing) -> str:
    """Which way unread replies push depends on the metric, so the replies are counted."""
    value = pair.difference.value
    if pair.corrected or not value or pair.format_part is None or pair.format_part / value < 0.5:
        return ""
    own, other = pairing.unread()[:: 1 if _ahead(pair) == pair.first else -1]
    if own == other:
        return ", but mostly because of replies that held no readable answer"
    share = "more" if own < other else "fewer"
    return f", but mostly because {share} of its replies held a readable answer"


def _power(pair: Pair, has_spread: bool = True) -> str:
    found = pair.difference
    if pair.detectable is None or pair.cases_needed is None or pair.groups_needed is None:
        ends = [abs(end) for end in (found.low, found.high) if end is not None]
        limit = f"; the true difference could be as large as {max(ends):.2g}" if ends else ""
        if has_spread:
            return f"They are too few to detect any difference reliably{limit}."
        return f"No single group moves the difference{limit}."
    sentence = (
        f"They could detect a difference of {pair.detectable:.2g}; one of "
        f"{pair.stated_difference:g} would take about {pair.cases_needed:,} cases"
    )
    if found.groups == found.n:
        return f"{sentence}, each in a group of its own."
    return (
        f"{sentence} in {pair.groups_needed:,} groups. More cases in the present "
        f"{count(found.groups, 'group')} would not do."
    )


def overall_sentence(pairs: Sequence[Pair], names: Sequence[str], baseline: str | None) -> str:
    if len(pairs) == 1:
        return pairs[0].verdict
    beaten: dict[str, list[str]] = {name: [] for name in names}
    comparative = ""
    for pair in pairs:
        if ahead := _ahead(pair):
            beaten[ahead].append(_behind(pair))
            comparative = _comparative(pair)
    sentences = [
        f"{name} is {comparative} than "
        f"{'all the others' if len(others) == len(names) - 1 else ' and '.join(others)}."
        for name, others in sorted(beaten.items(), key=lambda entry: -len(entry[1]))
        if others
    ]
    undecided = [pair for pair in pairs if pair.higher is None and not pair.withheld]
    if len(undecided) > 1:
        sentences.append(_undecided(undecided, len(undecided) == len(pairs), baseline))
    withheld = [pair for pair in pairs if pair.withheld]
    sentences += [
        own[0].verdict.removesuffix(f" {UNAUDITED}")
        for own in (undecided, withheld)
        if len(own) == 1
    ]
    if len(withheld) > 1:
        one = withheld[0]
        sentences.append(
            f"No winner is named in {len(withheld)} pairs. Of {one.first} and {one.second}, "
            f"for example, {one.withheld}."
        )
    if any(RACED in (pair.tested.note or "") for pair in pairs):
        sentences.append(sentence_of(f"in some pairs {RACED}"))
    if baseline is not None:
        sentences.append(f"Pairs without {baseline} were not tested.")
    return " ".join([*sentences, *of_labels(pairs)])


def of_labels(tests: Sequence[Pair | Finding]) -> list[str]:
    """What several verdicts rest on, where that is human labels or a judge without them."""
    made = [test for test in tests if test.p is not None]
    corrected, sentences = sum(test.corrected is not None for test in made), []
    if corrected:
        which = "The verdicts" if corrected == len(made) else f"{corrected} of the verdicts"
        sentences.append(f"{which} go by scores that are corrected by the human labels.")
    if any(test.corrected and test.unaudited for test in made):
        return [_PARTLY]
    return sentences + [UNAUDITED] * any(test.unaudited for test in made)


def _undecided(pairs: Sequence[Pair], are_all: bool, baseline: str | None) -> str:
    if baseline is not None:
        which = "any of the others" if are_all else " or ".join(pair.second for pair in pairs)
        sentence = f"These cases cannot tell {which} from {baseline}."
    else:
        which = "any pair" if are_all else f"{len(pairs)} other pairs"
        sentence = f"These cases cannot tell {which} apart."
    if corrected := [pair for pair in pairs if pair.corrected and pair.p is not None]:
        first = min(corrected, key=lambda pair: pair.labels_needed or math.inf)
        return f"{sentence} Take {first.first} and {first.second}. {_labels_needed(first)}"
    # What is said of them all has to hold for the least sensitive one.
    weakest = max(pairs, key=lambda pair: pair.detectable or math.inf)
    if weakest.detectable is None:
        return sentence
    neediest = max(pairs, key=lambda pair: pair.groups_needed or 0)
    return f"{sentence} {_power(replace(neediest, detectable=weakest.detectable))}"
