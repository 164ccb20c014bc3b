"""The plots beside the report's tables of scores, comparisons and audits."""

from collections.abc import Iterator, Sequence

from mfmeval.analysis.contrasts import Comparison, Finding, Pair, Ranking, TagContrast
from mfmeval.analysis.summary import Summary
from mfmeval.auditing.agreement import DIFFERENCES
from mfmeval.auditing.audit import Audit
from mfmeval.auditing.judge_audit import JudgeAudit
from mfmeval.core.results import INCOMPLETE
from mfmeval.plots.charts import confusion, forest, scatter
from mfmeval.plots.drawing import MAX_SERIES, Drawing
from mfmeval.plots.radar import radar
from mfmeval.report import rankings
from mfmeval.report.audit import points_shown
from mfmeval.report.comparison import titled_pairs
from mfmeval.report.scores import labels_of, ranking, slices, title_of
from mfmeval.report.sections import marked_partial, metric_title
from mfmeval.text.numbers import count, number

MAX_CONFUSION_LABELS = 11
RADAR_AXES = range(3, 17)


def of_scores(summary: Summary) -> Iterator[Drawing]:
    ranked, names = ranking(summary), labels_of(summary)
    metric = title_of(ranked[0].primary)
    chances = {number(v.primary.chance) for v in ranked if v.primary.value is not None}
    chance = ranked[0].primary.chance if len(chances) == 1 else None
    is_share = all(0 <= (v.primary.value or 0) <= 1 for v in ranked)
    left_out = any(v.statuses[status] for v in ranked for status in INCOMPLETE)
    yield forest(
        f"{metric} by variant" + " (some rows have no score)" * left_out,
        [(marked_partial(names[v.variant], v.partial), [v.primary]) for v in ranked],
        spans=(0, 1) if is_share else (0,),
        rule=chance,
        rows_are_series=len(ranked) <= MAX_SERIES,
        note="Lines are 95% intervals." + " The dashed line is chance." * (chance is not None),
    )
    # The radar goes by the suite's own sections, or else by aspect, or else by any tag that fits.
    if fitting := {key: own for key, own in slices(summary).items() if len(own) in RADAR_AXES}:
        tag, name = min(fitting, key=lambda key: (key[0] != summary.section, key[0] != "aspect"))
        parts = fitting[tag, name]
        series = {
            marked_partial(names[v.variant], v.partial): [x.get(v.variant) for x in parts.values()]
            for v in ranked
        }
        title = f"{metric if name == summary.metric else name} by {tag}"
        yield radar(title, list(parts), series, "no value")


def of_comparison(found: Comparison, section: str | None) -> Iterator[Drawing]:
    """A single pair is also drawn by the suite's sections, or else by its first tag."""
    if not found.rests_on_pairs:
        for one in found.rankings:
            yield from of_ranking(one, found.rankings)
        return
    metric = metric_title(found.metric, found.higher_is_better)
    yield _differences(f"Difference in {metric}", titled_pairs(found))
    parts = [part for part in found.pairs[0].by_tag if part.difference.n]
    if len(found.pairs) == 1 and parts:
        tag = next((part.tag for part in parts if part.tag == section), parts[0].tag)
        rows = [(part.tag_value, part) for part in parts if part.tag == tag]
        yield _differences(f"By {tag} (exploratory)", rows)


def of_ranking(found: Ranking, among: Sequence[Ranking]) -> Iterator[Drawing]:
    tests = [(rankings.label_of(found, x), x.against) for x in found.places if x.against]
    if tests:
        first = next(rankings.label_of(found, x) for x in found.places if x.name == found.reference)
        title = f"{rankings.score_title(found)}: difference from {first}"
        yield _differences(rankings.titled(title, found, among), tests)


def of_averages(found: Ranking, among: Sequence[Ranking]) -> Drawing:
    return forest(
        rankings.titled(f"{rankings.score_title(found)} by {found.factor}", found, among),
        [(rankings.label_of(found, place), [place.estimate]) for place in found.places],
        note="Lines are 95% intervals. The verdicts rest on paired differences, which are finer.",
    )


def _differences(title: str, rows: Sequence[tuple[str, Pair | TagContrast | Finding]]) -> Drawing:
    shown = [(x, own.difference if isinstance(own, TagContrast) else own.tested) for x, own in rows]
    is_corrected = any(not isinstance(own, TagContrast) and own.corrected for _, own in rows)
    return forest(
        title,
        [(name, [difference]) for name, difference in shown],
        rule=0,
        signed=True,
        note="Paired by case, with unadjusted 95% intervals."
        + " Corrected by the human labels." * is_corrected,
    )


def of_judge(found: Audit, judge: JudgeAudit) -> Iterator[Drawing]:
    points = found.points[found.points["judge"] == judge.name]
    human, score = points["human"].to_numpy(float), points["score"].to_numpy(float)
    yield scatter(
        f"{judge.name} against humans",
        ("Mean human rating", "Automatic score"),
        human,
        score,
        note=f"{count(len(points), 'item')}.",
    )
    levels = [judge.agreement.statistics[name].value for name in DIFFERENCES]
    if rules := [level for level in levels if level is not None]:
        bias, low, high = (number(level, signed=True) for level in levels)
        yield scatter(
            f"{judge.name}: Bland-Altman",
            ("Mean of the two", "Automatic minus human"),
            (human + score) / 2,
            score - human,
            rules=rules,
            note=f"Bias {bias}; 95% limits of agreement {low} to {high}.",
        )
    cells = judge.agreement.confusion
    if cells is not None and len(cells.labels) <= MAX_CONFUSION_LABELS:
        labels = ("Automatic score", "Human rating")
        yield confusion(
            f"{judge.name}: confusion", labels, points_shown(cells, found.scale), cells.counts
        )
