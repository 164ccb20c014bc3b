"""Says in plain sentences what an audit found. A claim rests on an interval, never on a value."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mfmeval.auditing.agreement import Agreement
from mfmeval.auditing.biases import LENGTH, Bias
from mfmeval.auditing.choice import JudgePair
from mfmeval.auditing.judge_audit import JudgeAudit, telling_part
from mfmeval.auditing.outlook import RELIABLE, TENTATIVE, Outlook, outlook
from mfmeval.auditing.probes import KNOWN_ANSWERS, Probe
from mfmeval.auditing.ratings import Ratings, Scale
from mfmeval.core.metric import Estimate
from mfmeval.stats.alt_test import AltTest
from mfmeval.stats.intervals import MIN_GROUPS
from mfmeval.text.numbers import count

TOLERATED_FAILURES = 0.05


def of_humans(found: Agreement, ratings: Ratings) -> str:
    alpha = found.alpha(ratings.scale)
    if alpha.value is None:
        return f"Agreement among humans, the ceiling for any judge, is {alpha.note}."
    verdict = f"The humans {_grade(found, alpha, 'agree', 'each other')}."
    if _is_firm(alpha) and alpha.high is not None and alpha.high < TENTATIVE:
        verdict += " One human's label is a weak reference: sharpen the rubric or average several."
    if _is_open(found, alpha):
        verdict += f" {_remedy(outlook(ratings, found, None), 'more item', ' with two labels')}"
    return verdict


def with_verdict(judge: JudgeAudit, ratings: Ratings) -> JudgeAudit:
    name, scale, found = judge.name, ratings.scale, judge.undecided or judge.agreement
    alpha, overall = found.alpha(scale), judge.agreement.alpha(scale)
    where = "Where the rules cannot decide, " * bool(judge.undecided)
    if alpha.value is None:
        subject = f"{where}the" if where else "The"
        sentences = [f"{subject} agreement of {name} with the humans is {alpha.note}."]
        if (ranks := found.statistics["spearman"]).value is not None:
            sentences.append(f"Spearman's rho is {_figure(ranks)}.")
    else:
        sentences = [f"{where}{name} {_grade(found, alpha, 'agrees', 'the humans')}."]
    if alpha.value is not None and _is_open(found, alpha):
        ahead = outlook(telling_part(ratings, name), found, name)
        sentences.append(_remedy(ahead, "more label", " of such replies" * bool(where)))
        judge = replace(judge, labels_needed=ahead.labels)
    if judge.ceiling:
        own, best = judge.ceiling.judge["alpha"], judge.ceiling.humans["alpha"]
        if own.high is not None and best.low is not None and own.high < best.low:
            sentences.append("It is below their agreement with each other, on the same items.")
    sentences += _offset(found.statistics["bias"], scale)
    sentences += [_bias(bias, scale) for bias in judge.biases if bias.sign]
    if judge.unrated and judge.agreement.items:
        sentences.append(
            f"This leaves out {count(judge.unrated, 'labelled item')} that it gave no rating."
        )
    if judge.unrated <= TOLERATED_FAILURES * judge.agreement.items or not judge.alt_test.passed:
        sentences += _fitness(judge.alt_test)
    if where and overall.value is not None:
        sentences.append(f"With the items that the rules decide, its alpha is {_figure(overall)}.")
    return replace(judge, verdict=" ".join(sentences))


def _offset(bias: Estimate, scale: Scale) -> Iterator[str]:
    if bias.value and bias.low is not None and bias.high is not None and bias.low * bias.high > 0:
        side = "higher" if bias.value > 0 else "lower"
        yield f"It scores {scale.distance(bias.value)} {side} than they do on average."


def _bias(bias: Bias, scale: Scale) -> str:
    favoured = (
        "the longer half of the replies" if bias.name == LENGTH else "its own model's replies"
    )
    return (
        f"It {'favours' if bias.sign > 0 else 'marks down'} {favoured}, by "
        f"{scale.distance(bias.beyond_humans.value or 0)} more than the humans do."
    )


def _fitness(test: AltTest) -> Iterator[str]:
    if test.passed is not None:
        outcome = "It may replace" if test.passed else "It is not shown fit to replace"
        joint = ", but that is " if (test.note or "").startswith("weak") else ": "
        yield (
            f"{outcome} a human by the alternative-annotator test at epsilon {test.epsilon:g}"
            f"{joint + test.note if test.note else ''}."
        )


def _remedy(ahead: Outlook, noun: str, of_what: str) -> str:
    if ahead.labels:
        return f"If it stays at that, about {count(ahead.labels, noun)}{of_what} would settle it."
    if ahead.groups < MIN_GROUPS:
        return (
            f"More labels cannot settle it: a verdict takes {MIN_GROUPS} groups, and the suite has "
            f"too few ({ahead.groups})."
        )
    if not ahead.unlabelled:
        return "More labels cannot settle it, since every item has one. It takes more groups."
    return (
        f"If it stays at that, labels for the {count(ahead.unlabelled, 'item')} left cannot settle "
        f"it: the suite has too few groups ({ahead.groups:,})."
    )


def of_pairs(pairs: Sequence[JudgePair]) -> Iterator[str]:
    for pair in pairs:
        if pair.better:
            other = pair.first if pair.better == pair.second else pair.second
            found = pair.difference
            low, high = sorted(abs(end or 0) for end in (found.low, found.high))
            yield (
                f"{pair.better} agrees better with the humans than {other}, by "
                f"{abs(found.value or 0):.2f} [{low:.2f}, {high:.2f}] in alpha on the same "
                f"{count(found.n, 'item')}."
            )
    if len(unclear := [pair for pair in pairs if not pair.better]) == 1:
        yield f"These labels cannot tell {unclear[0].first} and {unclear[0].second} apart."
    elif unclear:
        yield f"In {len(unclear)} pairs of judges, these labels cannot tell which is better."


def of_probes(probes: Sequence[Probe]) -> Iterator[str]:
    for judge in dict.fromkeys(probe.judge for probe in probes):
        own = [probe for probe in probes if probe.judge == judge]
        faults = [
            f"{'is wrong' if probe.name in KNOWN_ANSWERS else 'changes its verdict'} "
            f"{probe.failed.value:.0%} of the time when {probe.description}"
            for probe in own
            if (probe.failed.low or 0) > TOLERATED_FAILURES
        ]
        limits = [probe.failed.high for probe in own if probe.failed.high is not None]
        if faults:
            yield f"{judge} {'; it '.join(faults)}."
        elif limits:
            yield (
                f"The probes show no clear fault in {judge}. They cannot rule out one that touches "
                f"up to {max(limits):.0%} of its verdicts."
            )
        else:
            yield f"The probes got too few verdicts from {judge} to say anything."


def _grade(found: Agreement, alpha: Estimate, agree: str, whom: str) -> str:
    same = found.statistics["agreement"]
    if same.value == 1 and same.low:
        return (
            f"{agree} with {whom} on all {found.items:,} items; "
            f"the true share of agreement may be as low as {same.low:.0%}"
        )
    stated = f"alpha {_figure(alpha)} on {found.items:,} items"
    if found.is_lopsided and same.value is not None:
        return (
            f"{agree} with {whom} on {same.value:.0%} of {found.items:,} items, but too few have "
            "any other than the commonest rating for a verdict"
        )
    if not _is_firm(alpha) or alpha.low is None or alpha.high is None:
        return f"{agree} with {whom} at {stated}, which is too little evidence for a verdict"
    if alpha.low >= RELIABLE:
        return f"{agree} well with {whom} ({stated})"
    if alpha.low >= TENTATIVE:
        return f"{agree} with {whom} well enough for tentative conclusions ({stated})"
    if alpha.high < TENTATIVE:
        return f"{agree} poorly with {whom} on single items ({stated})"
    return f"{agree} with {whom} at {stated}, which may be enough or not"


def _is_open(found: Agreement, alpha: Estimate) -> bool:
    if found.statistics["agreement"].value == 1:
        return False
    return (
        alpha.low is None
        or alpha.high is None
        or not _is_firm(alpha)
        or alpha.low < TENTATIVE <= alpha.high
    )


def _is_firm(alpha: Estimate) -> bool:
    return (alpha.groups or 0) >= MIN_GROUPS


def _figure(found: Estimate) -> str:
    interval = "" if found.low is None else f" [{found.low:z.2f}, {found.high:z.2f}]"
    return f"{found.value:z.2f}{interval}"
