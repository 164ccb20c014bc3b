"""The tables of rankings, of scores by suite and of pooled effects."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mfmeval.analysis import factors
from mfmeval.analysis.contrasts import Comparison, Effect, Finding, Pair, Place, Ranking
from mfmeval.analysis.ranking_verdict import BASELINE, called
from mfmeval.analysis.unread import COMMON
from mfmeval.core.display import Table
from mfmeval.core.metric import Estimate
from mfmeval.core.results import FORMAT_FAILURES
from mfmeval.report import scores
from mfmeval.report.sections import marked_partial, metric_title, table
from mfmeval.text.numbers import MISSING, Notes, count, listed, number, p_value

AVERAGE, CORRECTED = "Average", "Corrected"
INTERVALS = "Brackets and \N{PLUS-MINUS SIGN} are 95% intervals, clustered by group."
WARNINGS_LISTED = 3
_PARTS = (factors.MODEL, factors.PROMPT, "suite")
_HOLDS = "A count such as 2/3: the difference is also shown for two of those three, each alone."


def of_corrected(tests: Iterable[Pair | Finding | None]) -> list[str]:
    note = (
        f"{CORRECTED} is what human raters would have found. The p-values and verdicts follow it."
    )
    return [note] * any(test and test.corrected for test in tests)


def label_of(found: Ranking, place: Place) -> str:
    return marked_partial(called(found.factor, place.label), place.partial)


def suite_title(found: Ranking, suite: str) -> str:
    metric = metric_title(found.metrics[suite], found.higher_is_better)
    return suite if metric == "score" else f"{suite}: {metric}"


def score_title(found: Ranking) -> str:
    name = AVERAGE if len(found.metrics) > 1 else next(iter(found.metrics.values()))
    return metric_title(name, found.higher_is_better)


def titled(title: str, found: Ranking, among: Sequence[Ranking]) -> str:
    """Suites that rank apart are named."""
    is_alone = all(one.metrics == found.metrics for one in among)
    return title if is_alone else f"{title} on {listed(list(found.metrics))}"


def against_title(found: Ranking) -> str:
    is_given = any(place.standing == BASELINE for place in found.places)
    is_corrected = any(place.against and place.against.corrected for place in found.places)
    return f"Against the {'baseline' if is_given else 'first'}" + ", corrected" * is_corrected


def ranking_table(found: Ranking, title: str, notes: Notes) -> list[Table]:
    has_one_size = len({place.estimate.n for place in found.places if place.estimate}) == 1
    rows = [
        [
            *(label_of(found, x), notes.cell(x.estimate), notes.cell(x.corrected)),
            scores.bounds_cell(x.estimate.bounds if x.estimate else None),
            count(x.estimate.n if x.estimate and not has_one_size else None),
            notes.cell(x.against.tested if x.against else None, signed=True),
            *(p_value(x.against.p_holm if x.against else None), x.standing),
        ]
        for x in found.places
    ]
    header = [found.factor.capitalize(), score_title(found), CORRECTED, scores.BOUNDS_COLUMN, "n"]
    header += [against_title(found), "Holm p", "Verdict"]
    return table(title, header, rows, notes, more_notes=[sizes(found)])


def suite_table(
    found: Ranking, title: str, notes: Notes, *, rows_kept: int | None = None
) -> list[Table]:
    """With `rows_kept` it stands in for the ranking: it has the first rows, and their verdicts."""
    places, averaged = found.places[:rows_kept], [score_title(found)] * (len(found.metrics) > 1)
    rows = [
        [
            label_of(found, x),
            *(narrow(notes, own) for own in [*x.by_suite.values(), *[x.estimate] * len(averaged)]),
            x.standing if rows_kept and len(found.places) > 1 else MISSING,
        ]
        for x in places
    ]
    header = [found.factor.capitalize(), *(suite_title(found, x) for x in found.metrics)]
    if len(places) < len(found.places):
        title += f": the first {len(places)} of {len(found.places):,}"
    return table(title, [*header, *averaged, "Verdict"], rows, notes, more_notes=[sizes(found)])


def narrow(notes: Notes, found: Estimate | None) -> str:
    """The value, with the longer side of its interval."""
    if found is None or found.value is None or found.low is None or found.high is None:
        return notes.cell(found)
    reach = max(found.value - found.low, found.high - found.value)
    return f"{number(found.value)} \N{PLUS-MINUS SIGN}{number(reach)}{notes.mark(found.note)}"


def sizes(found: Ranking) -> str:
    """What each suite's figures rest on, and what they should be read against."""
    parts = []
    for suite in found.metrics:
        own = [figure for x in found.places if (figure := x.by_suite[suite])]
        if fullest := max(own, key=lambda figure: figure.n, default=None):
            fewer = "up to " * (min(figure.n for figure in own) < fullest.n)
            baseline = "" if fullest.chance is None else f", chance {number(fullest.chance)}"
            if not baseline and fullest.constant is not None:
                baseline = f", best constant {number(fullest.constant)}"
            parts.append(f"{suite}: {fewer}{count(fullest.n, 'case')}{baseline}")
    return f"{'; '.join(parts)}." if parts else "No suite has a score for all of them."


def factors_table(rankings: Sequence[Ranking], title: str, notes: Notes) -> list[Table]:
    """The values of several factors, each against its own factor's first."""
    rows = [
        [
            marked_partial(f"{one.factor}={x.label}", x.partial),
            narrow(notes, x.estimate),
            notes.cell(x.against.tested if x.against else None, signed=True),
            *(x.standing, *_holds(x.against)),
        ]
        for one in rankings
        for x in one.places
    ]
    header = ["Factor", score_title(rankings[0]), against_title(rankings[0]), "Verdict"]
    return _with_holds(title, header, rows, notes)


def _holds(found: Finding | None) -> list[str]:
    """For how many of its parts of each sort an effect is shown."""
    if not isinstance(found, Effect) or not found.higher:
        return [MISSING] * len(_PARTS)
    each = ([part.higher == found.higher for part in found.parts if part.by == by] for by in _PARTS)
    return [f"{sum(own)}/{len(own)}" if own else MISSING for own in each]


def _with_holds(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], notes: Notes
) -> list[Table]:
    is_shown = any(cell != MISSING for row in rows for cell in row[len(header) :])
    full = [*header, *(f"{by}s".capitalize() for by in _PARTS)]
    return table(title, full, rows, notes, more_notes=[_HOLDS] * is_shown)


def shown_effects(found: Comparison, ranking: Ranking) -> list[Effect]:
    """Every effect of a ranking's suites if they were all tested, or else its own."""
    every = [x for x in found.effects if set(x.suites) <= ranking.metrics.keys()]
    return every or [x.against for x in ranking.places if isinstance(x.against, Effect)]


def effect_title(ranking: Ranking, effect: Finding) -> str:
    labels = {place.name: called(ranking.factor, place.label) for place in ranking.places}
    return f"{labels[effect.second]} vs {labels[effect.first]}"


def effect_tables(found: Comparison, ranking: Ranking, notes: Notes) -> list[Table]:
    effects, labels = shown_effects(found, ranking), {x.name: x.label for x in ranking.places}
    rows = [
        [
            *(effect_title(ranking, x), notes.cell(x.difference, signed=True)),
            notes.cell(x.corrected, signed=True),
            *(scores.bounds_cell(x.bounds, signed=True), count(x.pooled), p_value(x.p_holm)),
            labels.get(x.better or x.higher or "", MISSING),
            *_holds(x),
        ]
        for x in effects
    ]
    header = ["Effect", "Difference", CORRECTED, scores.BOUNDS_COLUMN, "Pairs", "Holm p"]
    header += ["Better" if ranking.direction_known else "Higher"]
    return [
        *_with_holds(titled("Pooled effects", ranking, found.rankings), header, rows, notes),
        *_parts_table(ranking, titled("Does it hold for each?", ranking, found.rankings), notes),
    ]


def _parts_table(ranking: Ranking, title: str, notes: Notes) -> list[Table]:
    """The ranking's own effects, for each model and each suite. The longer list runs downwards."""
    effects = [place.against for place in ranking.places if isinstance(place.against, Effect)]
    cells = {
        (effect_title(ranking, effect), part.by, part.name): notes.cell(part.tested, signed=True)
        for effect in effects
        for part in effect.parts
    }
    parts: dict[tuple[str, str], str] = {}
    for by in _PARTS:
        names = {name: (name,) for _, own, name in cells if own == by}
        labels = {name: name for name in names} if by == "suite" else factors.labels(names)
        parts |= {(by, name): f"{by}={label}" for name, label in labels.items()}
    titles = list(dict.fromkeys(effect for effect, *_ in cells))
    grid = [["Part", *titles]]
    grid += [
        [x, *(cells.get((own, part[0], part[1]), MISSING) for own in titles)]
        for part, x in parts.items()
    ]
    if len(titles) > len(parts):
        grid = [list(row) for row in zip(["Effect", *titles], *grid[1:], strict=True)]
    return table(title, grid[0], grid[1:], notes)


def scope(rankings: Sequence[Ranking]) -> str:
    """What a pooled effect can speak for: the cases are a sample, and nothing else is."""
    models = {model for one in rankings for model in one.models}
    suites = {suite for one in rankings for suite in one.metrics}
    who = "this model" if len(models) == 1 else f"these {len(models)} models"
    where = "this suite" if len(suites) == 1 else f"these {len(suites)} suites"
    return f"Pooled effects speak for {who} only, with these prompts and on {where}."


def how_to_read(found: Comparison) -> str:
    """A ranking's error rate, and what its labels leave out."""
    one = found.rankings[0]
    parts = ["Suites weigh equally in an average."] * any(
        len(x.metrics) > 1 for x in found.rankings
    )
    if found.baseline is None and len(one.places) > 1:
        parts.append(
            "Although the scores pick the first, a ranking has a false verdict at most 5% of the "
            "time."
        )
    return " ".join(filter(None, [*parts, names_note(found)]))


def names_note(found: Comparison) -> str:
    first = found.rankings[0].places[0]
    return f"Names are shortened: {first.label} is {first.name}." * (first.label != first.name)


def _leaves_cases_out(found: Ranking) -> bool:
    sizes = {place.name: place.estimate.n for place in found.places if place.estimate}
    tests = [place.against for place in found.places if place.against]
    return any(x.difference.n < sizes.get(side, 0) for x in tests for side in (x.first, x.second))


def warnings(found: Comparison) -> Iterator[str]:
    """What a reader must know beside a ranking, in few enough lines to leave room for it."""
    warned = defaultdict(list)
    for side in (side for side in found.sides if side.estimate.warning):
        warned[side.estimate.warning].append(side.name)
    for warning, names in list(warned.items())[:WARNINGS_LISTED]:
        yield f"Warning for {listed(names)}: {warning}"
    if more := list(warned)[WARNINGS_LISTED:]:
        yield f"Each run's report has its warnings, of which {len(more):,} more are not shown here."
    if any(map(_leaves_cases_out, found.rankings)):
        yield (
            "Each test uses the cases that both sides have a value for, and some leave cases out. "
            "`mfmeval compare --pairs` counts those."
        )
    unread = {
        side.name: sum(side.statuses[x] for x in FORMAT_FAILURES) / sum(side.statuses.values())
        for side in found.sides
    }
    if (share := unread[name := max(unread, key=unread.__getitem__)]) >= COMMON:
        yield (
            f"Unparsed and truncated replies count as wrong, and {name} has {share:.0%} of them. "
            "`mfmeval compare --pairs` shows how much of each difference they make."
        )
