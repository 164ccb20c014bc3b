"""Whether two variants got their scores in the same way, and whether a metric heeds a judge."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from mfmeval.analysis import metrics
from mfmeval.core.metric import Metric, Rows
from mfmeval.store.records import Grading, Variant
from mfmeval.store.run_store import RunStore
from mfmeval.text.numbers import count


@dataclass(frozen=True, slots=True)
class _Imported(Grading):
    by: str
    """The scorer in another tool's log."""


def gradings_by_variant(
    store: RunStore, variants: Sequence[Variant] = ()
) -> defaultdict[str, list[Grading]]:
    """Give the run's `variants` if they are at hand: listing them takes a pass over its rows."""
    models = {variant.name: variant.model.settings for variant in variants or store.variants()}
    found = defaultdict[str, list[Grading]](list)
    for way in store.gradings():
        tool, scorer = (models[way.variant].get(key) for key in ("tool", "scorer"))
        is_imported = scorer and "replies" in models[way.variant]
        by = f"{scorer} of {tool}" if tool else "a table's column"
        found[way.variant].append(_Imported(**asdict(way), by=by) if is_imported else way)
    return found


def how_graded_differently(first: Sequence[Grading], second: Sequence[Grading]) -> str | None:
    """A clause that names the difference and what to do about it, or None if there is none.

    Only like is set against like. A variant whose replies the rules could all decide needs no
    judge, and so is graded as one whose other replies had a judge.
    """
    if len(logged := {way.by for way in (*first, *second) if isinstance(way, _Imported)}) > 1:
        return (
            f"their logs were scored by {' and by '.join(sorted(logged))}. Score the replies of "
            "both in one way, with `mfmeval score`"
        )
    for kind in sorted({way.kind for way in first} & {way.kind for way in second}):
        ways = [way for way in (*first, *second) if way.kind == kind]
        if scorers := several_scorers(ways):
            return f"they were scored by {scorers}. Score both in one command, with one --scorer"
        if len({way.checker for way in ways} - {None}) > 1:
            return (
                f"different versions of mfmeval's rules scored their {kind} replies. Repeat the "
                "command that made each, which scores the stored replies again"
            )
    ours, theirs = _graders(first), _graders(second)
    for key in ours:
        if key not in theirs:
            continue
        decided = key[-1]
        if ours[key].keys() != theirs[key].keys() or (len(ours[key]) > 1 and not decided):
            named = _named([*ours[key].values(), *theirs[key].values()], decided)
            flag = " and --judge-all" if decided else ""
            return (
                f"they were graded in different ways, by {named}. Run both with one --judge{flag}"
            )
    return None


def several_scorers(ways: Iterable[Grading]) -> str | None:
    """Names what gave these scores, unless that is one scorer or the built-in rules alone."""
    labels = {way.scorer for way in ways}
    names = {f"the scorer {x.rpartition('@')[0]}" if x else "the built-in rules" for x in labels}
    if len(names) > 1:
        return " and by ".join(sorted(names))
    return f"different versions of {names.pop()}, or of what it uses" if len(labels) > 1 else None


def _graders(
    ways: Sequence[Grading],
) -> dict[tuple[str, str | None, bool], dict[str | None, Grading]]:
    found: dict[tuple[str, str | None, bool], dict[str | None, Grading]] = defaultdict(dict)
    for way in ways:
        if way.answered or not way.decided:  # else no judge would have seen the reply
            found[way.kind, way.case_rubric, way.decided][way.judge_identity] = way
    return found


def _named(ways: Iterable[Grading], decided: bool) -> str:
    rules = "the rules" if decided else "exact match"
    names = {
        f"{way.judge} with the rubric {way.rubric}"
        if way.judge
        else "the scorer"
        if way.scorer
        else rules
        for way in ways
    }
    return " and by ".join(sorted(names)) if len(names) > 1 else f"two versions of {names.pop()}"


def verdicts_ignored(metric: Metric, rows: Rows) -> str | None:
    """A note, if a judge changed scores and the metric would be the same whatever it had said."""
    if metric.name == metrics.SCORE:
        return None
    changed = rows["judge_score"].notna() & (rows["judge_score"] != rows["rule_score"])
    if not changed.any():
        return None
    worst, best = (
        metrics.value_of(metric, rows.assign(score=scores, judge_score=scores.where(changed)))
        for scores in (rows["score"].mask(changed, end) for end in (0.0, 1.0))
    )
    if worst != best:
        return None
    return (
        f"a judge changed the score of {count(int(changed.sum()), 'row')}, but {metric.name} goes "
        "by the rules alone. The verdicts count in --metric score"
    )
