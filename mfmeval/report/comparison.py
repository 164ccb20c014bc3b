"""The tables of a paired comparison."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mfmeval.analysis.contrasts import PAIRS_IN_DETAIL, Comparison, Contrast, Pair
from mfmeval.analysis.factors import labels
from mfmeval.analysis.verdict import FINISH
from mfmeval.core.display import Section, Table
from mfmeval.core.results import Status
from mfmeval.report import rankings, scores
from mfmeval.report.sections import INTERVALS, metric_title, table
from mfmeval.text.numbers import MISSING, Notes, count, number, p_value, shorten

TITLE = "Comparison"
CASES_LISTED = 5
SETTINGS_LISTED = 12


def comparison_section(
    found: Comparison, *, in_detail: bool = False, standalone: bool = False
) -> Section:
    """A few pairs get their tags and cases listed anyway, and `in_detail` asks that for all.

    Away from a run's report it is `standalone`, and also has the variants' scores and settings.
    """
    notes, in_detail = Notes(), in_detail or len(found.pairs) <= PAIRS_IN_DETAIL
    if not found.rests_on_pairs:
        return ranked_section(found, in_detail=in_detail)
    tables = _pair_tables(found, notes, in_detail)
    if standalone:
        tables = [*_variants(found, notes), *tables, *_settings(found, _names(found))]
    metric = metric_title(found.metric, found.higher_is_better)
    warned = [side for side in found.sides if standalone and side.estimate.warning]
    warnings = [f"Warning for {side.name}: {side.estimate.warning}" for side in warned]
    more = "`mfmeval compare` with --by TAG or --json shows each pair's tags and the cases it won."
    return Section(
        TITLE,
        introduction=f"Paired by case on {metric}.{_against(found)} {INTERVALS}",
        tables=tables,
        sentences=[*warnings, *_cautions(found), *([] if in_detail else [more]), found.verdict],
    )


def ranked_section(found: Comparison, *, in_detail: bool = False) -> Section:
    """The rankings, and then the pairs if they were asked for."""
    notes, tables = Notes(), list[Table]()
    for one in found.rankings:
        tables += rankings.ranking_table(
            one, rankings.titled("Ranking", one, found.rankings), notes
        )
        if found.factor:
            tables += rankings.effect_tables(found, one, notes)
        elif len(one.metrics) > 1:
            tables += rankings.suite_table(
                one, rankings.titled("By suite", one, found.rankings), notes
            )
    if found.pairs:
        tables += [*_pair_tables(found, notes, in_detail), *_settings(found, _names(found))]
    last = (
        rankings.scope(found.rankings)
        if found.factor
        else "`mfmeval compare --pairs` tests every pair."
    )
    parts = [f"Paired by case.{_against(found)}", rankings.INTERVALS, rankings.how_to_read(found)]
    return Section(
        f"The effect of {found.factor}" if found.factor else TITLE,
        introduction=" ".join(filter(None, parts)),
        tables=tables,
        sentences=[
            *(*rankings.warnings(found), *_cautions(found)),
            *[last] * bool(found.factor or not (found.pairs or found.baseline)),
            found.verdict,
        ],
    )


def while_running(found: Comparison) -> Comparison:
    """With a verdict that does not ask for what is being done already."""
    tests = [*found.pairs, *(place.against for one in found.rankings for place in one.places)]
    if FINISH in found.verdict and not any(test and test.higher for test in tests):
        return replace(found, verdict="It is too early to say: the rows to come could decide it.")
    return replace(found, verdict=found.verdict.replace(f" {FINISH}.", ""))


def _against(found: Comparison) -> str:
    what = "value" if found.factor else "variant"
    return f" Each {what} is compared with {found.baseline}." if found.baseline else ""


def _cautions(found: Comparison) -> list[str]:
    undirected = [
        name for x in found.rankings if not x.direction_known for name in x.metrics.values()
    ]
    return [
        *found.notes,
        *(
            f"{name} is a scorer's own figure, so it is not known whether higher is better. A win "
            "here is a higher value."
            for name in dict.fromkeys(undirected)
        ),
    ]


def _pair_tables(found: Comparison, notes: Notes, in_detail: bool) -> list[Table]:
    names, pairs = _names(found), titled_pairs(found)
    tables = [
        *_contrasts("Paired differences", "Pair", pairs, notes, folded=False),
        *_left_out(pairs, names),
        *_format_effects(pairs, notes),
    ]
    for title, pair in pairs if in_detail else ():
        parts = [(f"{x.tag}={x.tag_value}", x) for x in pair.by_tag if x.difference.n]
        title += ", by tag (exploratory" + ", not corrected" * bool(pair.corrected) + ")"
        tables += _contrasts(title, "Tag", parts, notes, folded=True)
    return tables + _cases_won(pairs if in_detail else (), names)


def titled_pairs(found: Comparison) -> list[tuple[str, Pair]]:
    """Each is called SECOND vs FIRST. A model that both share is named at most once."""
    names, variants = _names(found), {side.name: side for side in found.sides}

    def title(pair: Pair) -> str:
        first, second = variants[pair.first], variants[pair.second]
        same_model = (first.run, first.model) == (second.run, second.model)
        return f"{names[pair.second]} vs {first.prompt if same_model else names[pair.first]}"

    return [(title(pair), pair) for pair in found.pairs]


def _names(found: Comparison) -> dict[str, str]:
    return labels({side.name: (side.suite, side.model, side.prompt) for side in found.sides})


def _variants(found: Comparison, notes: Notes) -> list[Table]:
    rows = [
        [
            *(side.name, notes.cell(side.estimate), notes.cell(side.corrected)),
            scores.bounds_cell(side.estimate.bounds),
            count(side.estimate.n),
            number(side.estimate.chance),
            scores.status_counts({**side.statuses, Status.SCORED: 0}, side.waiting),
            *scores.usage_cells(side.usage),
        ]
        for side in found.sides
    ]
    header = [
        "Variant",
        found.metric,
        rankings.CORRECTED,
        scores.BOUNDS_COLUMN,
        "n",
        "Chance",
        "Not scored",
    ]
    header += scores.USAGE_COLUMNS
    return table("Variants", header, rows, notes)


def _contrasts(
    title: str, what: str, contrasts: Sequence[tuple[str, Contrast]], notes: Notes, *, folded: bool
) -> list[Table]:
    rows = [
        [
            *(name, notes.cell(x.difference, signed=True)),
            notes.cell(x.corrected if isinstance(x, Pair) else None, signed=True),
            *(scores.bounds_cell(x.bounds, signed=True), count(x.difference.n)),
            *(p_value(x.p), p_value(x.p_holm), f"{x.wins}/{x.ties}/{x.losses}"),
        ]
        for name, x in contrasts
    ]
    header = [what, "Difference", rankings.CORRECTED, scores.BOUNDS_COLUMN, "n", "p", "Holm p"]
    more = rankings.of_corrected(x for _, x in contrasts if isinstance(x, Pair))
    return table(title, [*header, "Win/tie/loss"], rows, notes, more_notes=more, folded=folded)


def _left_out(pairs: Sequence[tuple[str, Pair]], names: Mapping[str, str]) -> list[Table]:
    rows = []
    for title, pair in pairs:
        reasons = {
            f"only in {names[pair.first]}": pair.left_out.only_first,
            f"only in {names[pair.second]}": pair.left_out.only_second,
            "with other content on the two sides": pair.left_out.changed,
            "with no score on one side or both": pair.left_out.no_score,
        }
        if cases := [f"{count(n, 'case')} {reason}" for reason, n in reasons.items() if n]:
            values = f"{number(pair.second_value)} vs {number(pair.first_value)}"
            rows.append([title, "; ".join(cases), values if pair.difference.n else MISSING])
    return table("Cases left out", ["Pair", "Left out", "On the other cases"], rows)


def _format_effects(pairs: Sequence[tuple[str, Pair]], notes: Notes) -> list[Table]:
    rows = [
        [
            *(title, notes.cell(pair.well_formed, signed=True), count(pair.well_formed.n)),
            "possibly all" if pair.format_part is None else number(pair.format_part, signed=True),
        ]
        for title, pair in pairs
        if pair.well_formed is not None and pair.difference.n
    ]
    header = ["Pair", "Difference", "n", "Due to format"]
    return table("Without unparsed and truncated replies", header, rows, notes, folded=True)


def _cases_won(pairs: Sequence[tuple[str, Pair]], names: Mapping[str, str]) -> list[Table]:
    def listed(ids: Sequence[str]) -> str:
        more = f" and {len(ids) - CASES_LISTED:,} more" if len(ids) > CASES_LISTED else ""
        return ", ".join(ids[:CASES_LISTED]) + more

    rows = [
        [names[winner], names[loser], listed(ids)]
        for _, pair in pairs
        for winner, loser, ids in (
            (pair.second, pair.first, pair.gained),
            (pair.first, pair.second, pair.lost),
        )
        if ids
    ]
    return table("Cases won", ["Variant", "Against", "Cases"], rows, folded=True)


def _settings(found: Comparison, names: Mapping[str, str]) -> list[Table]:
    values: dict[str, dict[str, Any]] = defaultdict(dict)
    for pair in found.pairs:
        for key, (first, second) in pair.settings.items():
            values[key] |= {names[pair.first]: first, names[pair.second]: second}
    rows = [[key, *row] for key in list(values)[:SETTINGS_LISTED] for row in _by_value(values[key])]
    hidden = len(values) - SETTINGS_LISTED
    more = [f"--json has {count(hidden, 'more setting')}."] if hidden > 0 else []
    return table("Settings that differ", ["Setting", "Value", "Variants"], rows, more_notes=more)


def _by_value(values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each value of a setting, with the variants that have it."""
    variants = defaultdict(list)
    for variant, value in values.items():
        variants["not set" if value is None else str(value)].append(variant)
    if any("\n" in text for text in variants):
        yield "the texts differ", MISSING
    else:
        yield from ((shorten(text, 60), ", ".join(own)) for text, own in variants.items())
