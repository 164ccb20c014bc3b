"""Is any side worse than the baseline by more than a margin? A gate for a new checkpoint."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mfmeval.analysis import metrics
from mfmeval.analysis.contests import Contest, scale_of
from mfmeval.analysis.contrasts import Gate, GateCheck
from mfmeval.analysis.evidence import Couple, Evidence
from mfmeval.analysis.pairing import SuiteCases
from mfmeval.analysis.ranking_verdict import called
from mfmeval.analysis.verdict import RACED, Decision, decide, of_labels, sentence_of
from mfmeval.core.errors import InputError
from mfmeval.stats.intervals import span_of


class _Check(NamedTuple):
    contest: Contest
    name: str
    where: str
    couples: Sequence[Couple]


def check_gate(
    contests: Sequence[Contest], suites: Sequence[SuiteCases], baseline: str, margin: float
) -> Gate:
    """Each suite is checked, and each average of suites. The checks are one family of tests."""
    _check_margin(contests, margin)
    several = len(set(suites)) > 1
    wanted = [check for contest in contests for check in _checks(contest, baseline, several)]
    if not wanted:
        raise InputError(f"there is nothing to check against the baseline {baseline}.")
    rivals = {check.name: check.contest for check in wanted}
    for suite in dict.fromkeys(suites):
        if not any(suite in contest.suites for contest in contests):  # nothing on it has a partner
            wanted += [_Check(own, name, f" on {suite.name}", ()) for name, own in rivals.items()]
    decisions = decide([_with_margin(check, margin) for check in wanted])
    checks = [_checked(*one, baseline) for one in zip(wanted, decisions, strict=True)]
    failed = any(check.outcome == "worse" for check in checks)
    sentences = [_sentence(*one, margin) for one in zip(wanted, checks, strict=True)]
    if any(RACED in (check.tested.note or "") for check in checks):
        sentences.append(sentence_of(f"in some checks {RACED}"))
    sentences += of_labels(checks)
    judged = all(check.outcome != "not judged" for check in checks)
    return Gate(
        margin=margin,
        checks=tuple(checks),
        failed=failed,
        judged=judged,
        sentences=tuple(sentences),
    )


def _check_margin(contests: Sequence[Contest], margin: float) -> None:
    if not (math.isfinite(margin) and margin >= 0):
        raise InputError("--margin must be a number, and at least 0.")
    for contest in contests:
        metric, span = contest.metric, span_of(scale_of(next(iter(contest.suites.values()))))
        if isinstance(metric, metrics.Undirected):
            raise InputError(
                f"{metric.name} is a scorer's own figure, so it is not known which way is worse. "
                "Give another --metric, or in Python a Metric with higher_is_better."
            )
        if span is not None and margin >= span:
            raise InputError(
                f"no difference in {metric.name} can exceed --margin {margin:g}. The margin is in "
                "the metric's own units: two points of a score are 0.02."
            )


def _checks(contest: Contest, baseline: str, several: bool) -> Iterator[_Check]:
    for name in (name for name in contest.entrants if name != baseline):
        couples = contest.couples(baseline, name) if baseline in contest.entrants else []
        for suite in contest.suites:
            own = [couple for couple in couples if couple[0].suite is suite]
            yield _Check(contest, name, f" on {suite.name}" * several, own)
        suites = {first.suite for first, _ in couples}
        if 1 < len(suites) == len(contest.suites):
            yield _Check(contest, name, " on average", couples)


def _better_is(check: _Check) -> int:
    return 1 if check.contest.metric.higher_is_better else -1


def _with_margin(check: _Check, margin: float) -> Evidence:
    return check.contest.matchups.evidence(check.couples, _better_is(check) * margin)


def _checked(check: _Check, decision: Decision, baseline: str) -> GateCheck:
    """It has the difference itself, and the test of that against the margin."""
    plain = decide([check.contest.matchups.evidence(check.couples)])[0]
    found = check.contest.finding(baseline, check.name, check.couples, decision)
    found |= {
        "difference": plain.difference,
        "corrected": plain.corrected,
        "better": None,
        "higher": None,
    }
    if decision.sign:
        return GateCheck(
            **found, outcome="not worse" if decision.sign == _better_is(check) else "worse"
        )
    is_blocked = decision.withheld or decision.tested.value is None
    return GateCheck(**found, outcome="not judged" if is_blocked else "too little evidence")


def _sentence(check: _Check, found: GateCheck, margin: float) -> str:
    contest, difference = check.contest, found.tested
    name, baseline = (
        called(contest.factor, contest.labels[x]) for x in (found.second, found.first)
    )
    claim = f"worse than {baseline}{check.where}" + f" by more than {margin:g}" * bool(margin)
    ends = (difference.low, difference.high)
    known = [f"{end:+z.3g}" for end in ends if end is not None]
    interval = f" The difference is from {' to '.join(known)} (95% interval)." * (len(known) == 2)
    if found.outcome == "worse":
        return f"Gate failed: {name} is {claim}.{interval}"
    if found.outcome == "not worse":
        return f"Gate passed: {name} is not {claim}.{interval}"
    if found.outcome == "not judged":
        reason = found.withheld or "no shared case has a value for both"
        if difference.n and not found.withheld:
            reason = f"the difference is {difference.note}"
        return f"The gate cannot judge whether {name} is {claim}: {reason}."
    alone = [
        _better_is(check) * x
        for x in (found.difference.low, found.difference.high)
        if x is not None
    ]
    if found.corrected and len(alone) == 2 and max(alone) < -margin:
        interval += " By the automatic scores alone it is worse, and more labels may confirm that."
    return (
        f"Too little evidence to judge whether {name} is {claim}.{interval} The gate does not "
        "fail, but these cases do not rule that out."
    )
