"""The tables of an audit: how well judges and rules agree with human ratings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from mfmeval.auditing.agreement import NOT_TWO, Agreement, Confusion
from mfmeval.auditing.audit import Audit
from mfmeval.auditing.biases import LENGTH, SELF
from mfmeval.auditing.disagreements import Disagreement
from mfmeval.auditing.judge_audit import JudgeAudit
from mfmeval.auditing.ratings import Scale
from mfmeval.auditing.run_judges import RULE
from mfmeval.core.display import Section, Table
from mfmeval.core.metric import Estimate
from mfmeval.report.sections import INTERVALS, table
from mfmeval.text.numbers import MISSING, Notes, count, number, p_value, shorten

JUDGES_IN_DETAIL = 3
WORST_LISTED = 3
MAX_CONFUSION_LABELS = 7
RATERS_LISTED = 20

_UNDECIDED = "where rules cannot decide"
_TITLES = {
    "alpha": "Krippendorff's alpha",
    "icc": "ICC",
    "agreement": "Same rating",
    "cohen_kappa": "Cohen's kappa",
    "fleiss_kappa": "Fleiss' kappa",
    "pearson": "Pearson",
    "spearman": "Spearman",
    "bias": "Bias",
}
_BY_SCALE = {
    "binary": ("alpha", "icc", "agreement", "cohen_kappa", "bias"),
    "nominal": ("alpha", "icc", "agreement", "cohen_kappa", "fleiss_kappa"),
    "ordinal": ("alpha", "icc", "spearman", "bias"),
    "interval": ("alpha", "icc", "pearson", "bias"),
}


def audit_section(found: Audit, *, by_tag: bool = False, in_full: bool = False) -> Section:
    """`in_full` adds the statistics that suit the scale less well."""
    notes, scale, main = Notes(), found.scale, main_judges(found)
    fitting = _BY_SCALE[scale.level]
    rules = {x.name: x.verdict for x in found.judges if _is_rule(x) and x not in main}
    earlier = {x.name: x.verdict for x in found.judges if not x.current and x not in main}
    tables = [
        *_agreements("Agreement with humans", fitting, found, notes, folded=False),
        *(_agreements_by_tag(found, notes) if by_tag else ()),
        *_ceilings(found, notes),
        *_pairs(found, notes),
        *_alt_tests(found, notes),
        *_biases(found, notes),
        *_raters(found, notes),
        *_corrections(found, notes, by_tag),
        *_probes(found, notes),
        *_disagreements(found),
        *table("Verdicts on the rules", ["Rule", "Verdict"], list(rules.items()), folded=True),
        *table(
            "Verdicts on earlier versions", ["Judge", "Verdict"], list(earlier.items()), folded=True
        ),
    ]
    if in_full:
        others = [name for name in _TITLES if name not in fitting]
        tables += _agreements("More on agreement", others, found, notes, folded=True)
    span = "" if scale.categories else f", {scale.low:g} to {scale.high:g}"
    if scale.points and (scale.points[0], scale.points[-1]) != (0, 1):
        span += f" for the rubric's {scale.points[0]:g} to {scale.points[-1]:g}"
    unordered = " Categories have no order, so write numbers if yours do." * (
        len(scale.categories) > 2
    )
    aside = {*rules.values(), *earlier.values()}
    size = f"{count(found.items, 'item')}, {found.labelled:,} with human ratings"
    return Section(
        "Judges",
        introduction=f"{found.source}: {size} ({scale.level}{span}).{unordered} {INTERVALS}",
        tables=tables,
        sentences=[verdict for verdict in found.verdict if verdict not in aside],
    )


def main_judges(found: Audit) -> list[JudgeAudit]:
    """The first few that share items with the humans. Rules count only if there is no other."""
    rated = [judge for judge in found.judges if judge.agreement.items]
    rated = [judge for judge in rated if judge.current] or rated
    return ([judge for judge in rated if not _is_rule(judge)] or rated)[:JUDGES_IN_DETAIL]


def _is_rule(judge: JudgeAudit) -> bool:
    return judge.name.startswith(RULE)


def _agreements(
    title: str, names: Sequence[str], found: Audit, notes: Notes, *, folded: bool
) -> list[Table]:
    raters = {"humans": found.humans.agreement}
    for judge in found.judges:
        raters[judge.name] = judge.agreement
        if judge.undecided:
            raters[f"{judge.name}, {_UNDECIDED}"] = judge.undecided
    rows = [[rater, *_cells(own, names, found, notes)] for rater, own in raters.items()]
    header = ["Rater", "Items", *map(_TITLES.__getitem__, names)]
    levels = [
        f"For {x.name}, which rates between the scale's points, alpha is the interval one."
        for x in found.judges
        if x.agreement.between_points and "alpha" in names
    ]
    forms = [*_icc_forms(raters), *_against_the_mean(found)] if "icc" in names else []
    return table(
        title,
        header,
        rows if found.labelled else [],
        notes,
        more_notes=levels + forms,
        folded=folded,
    )


def _agreements_by_tag(found: Audit, notes: Notes) -> list[Table]:
    raters = {"humans": found.humans.by_tag} | {x.name: x.by_tag for x in found.judges}
    names = _BY_SCALE[found.scale.level]
    rows = [
        [rater, f"{x.tag}={x.tag_value}", *_cells(x.agreement, names, found, notes)]
        for rater, parts in raters.items()
        for x in parts
    ]
    header = ["Rater", "Tag", "Items", *map(_TITLES.__getitem__, names)]
    return table("Agreement by tag", header, rows, notes)


def _cells(own: Agreement, names: Sequence[str], found: Audit, notes: Notes) -> list[str]:
    """Where nothing is defined, only the first statistic says why."""
    figures = own.figures(found.scale)
    shown = names if any(x.value is not None for x in figures.values()) else names[:1]
    cells = [
        notes.cell(figures[name], signed=name == "bias")
        if name in shown and figures[name].note != NOT_TWO
        else MISSING
        for name in names
    ]
    return [count(own.items), *cells]


def _icc_forms(raters: Mapping[str, Agreement]) -> list[str]:
    """Which form of the ICC each rater has, and why."""
    designs = defaultdict(list)
    for name, own in raters.items():
        form = own.icc[own.icc_form]
        if form.value is not None and not own.icc_single:
            tested = "" if form.p is None else f" (p {p_value(form.p)})"
            designs[own.icc_form, form.description, own.icc_design].append(name + tested)
    return [
        f"{form} for {', '.join(names)}: {description}. {design}"
        for (form, description, design), names in designs.items()
    ]


def _against_the_mean(found: Audit) -> Iterator[str]:
    each = [
        f"{x.name} {Notes().cell(x.agreement.icc['ICC(2,1)'], marked=False)}"
        for x in found.judges
        if x.agreement.icc_single
    ]
    if each:
        yield (
            "A judge's ICC is ICC(2,1) against one human at a time, as the humans' is against each "
            f"other. Against the mean human, as papers often give it: {'; '.join(each)}."
        )


def _ceilings(found: Audit, notes: Notes) -> list[Table]:
    """Only where the judge and the humans have other items in the table before."""
    rows = []
    for judge in found.judges:
        sizes = {found.humans.agreement.items, (judge.undecided or judge.agreement).items}
        if judge.ceiling and sizes != {judge.ceiling.items} and not _is_rule(judge):
            both = judge.ceiling.judge, judge.ceiling.humans
            cells = [notes.cell(own[name]) for name in ("alpha", "icc") for own in both]
            rows.append([judge.name, count(judge.ceiling.items), *cells])
    header = ["Judge", "Items", "Its alpha", "The humans' alpha", "Its ICC", "The humans' ICC"]
    return table("On the same items as the humans", header, rows, notes)


def _pairs(found: Audit, notes: Notes) -> list[Table]:
    rows = [
        [
            *(f"{x.second} vs {x.first}", count(x.difference.n)),
            *(notes.cell(x.difference, signed=True), p_value(x.p_holm), x.better or "cannot tell"),
        ]
        for x in found.pairs
    ]
    header = ["Pair", "Items", "Difference in alpha", "Holm p", "Better"]
    return table("Judges against each other", header, rows, notes)


def _biases(found: Audit, notes: Notes) -> list[Table]:
    titles = {LENGTH: "the longer half", SELF: "its own model's"}
    rows = [
        [
            *(judge.name, titles[x.name]),
            *(notes.cell(own, signed=True) for own in x.figures),
        ]
        for judge in found.judges
        for x in judge.biases
    ]
    header = [
        "Judge",
        "Replies",
        "More than the humans",
        "At equal human rating",
        "At equal verdict",
    ]
    return table("Favour for some replies", header, rows, notes, folded=True)


def _raters(found: Audit, notes: Notes) -> list[Table]:
    """Of many, those who agree least."""
    shown = list(found.humans.by_rater)
    if len(shown) > RATERS_LISTED:
        shown.sort(
            key=lambda x: (not x.reversed, x.with_others.value is None, x.with_others.value or 0)
        )

    def cell(own: Estimate, signed: bool = False) -> str:
        return MISSING if own.value is None else notes.cell(own, signed=signed)

    rows = [
        [
            *(
                x.name + " (reversed?)" * x.reversed,
                count(x.ratings),
                number(x.mean),
                cell(x.agreement),
            ),
            *(cell(x.with_others), cell(x.offset, signed=True), cell(x.with_automatic)),
        ]
        for x in shown[:RATERS_LISTED]
    ]
    header = ["Rater", "Ratings", "Mean", "Same rating", "r with others", "Offset", "r with score"]
    more = [f"--json has all {len(shown):,} raters."] * (len(shown) > RATERS_LISTED)
    return table("Each rater", header, rows if len(rows) > 1 else [], notes, more_notes=more)


def _alt_tests(found: Audit, notes: Notes) -> list[Table]:
    results = {True: "passed", False: "not passed", None: "undefined"}
    tests = {x.name: x.alt_test for x in found.judges if found.humans.agreement.items}
    rows = [
        [
            *(judge, results[test.passed] + notes.mark(test.note)),
            *(MISSING if x is None else f"{x:.2f}" for x in (test.winning_rate, test.advantage)),
        ]
        for judge, test in tests.items()
    ]
    header = ["Judge", "Result", "Winning rate", "Advantage"]
    return table("Alternative-annotator test", header, rows, notes, folded=True)


def _corrections(found: Audit, notes: Notes, by_tag: bool) -> list[Table]:
    rows = [
        [
            *(x.name, MISSING if x.tag is None else f"{x.tag}={x.tag_value}"),
            *map(notes.cell, (x.corrected, x.automatic, x.human)),
            *(f"{x.labels:,} of {x.corrected.n:,}", count(x.labels_saved)),
        ]
        for x in found.corrections
        if by_tag or x.tag is None
    ]
    header = ["Score of", "Tag", "Corrected", "Automatic alone", "Labels alone", "Labels", "Saved"]
    return table("Scores corrected by the labels", header, rows, notes)


def _probes(found: Audit, notes: Notes) -> Iterator[Table]:
    header = ["Probe", "Moved or wrong", "n", "Score shift", "No verdict"]
    for judge in dict.fromkeys(probe.judge for probe in found.probes):
        rows = [
            [
                *(f"When {probe.description}", notes.cell(probe.failed), count(probe.failed.n)),
                *(notes.cell(probe.shift, signed=True), count(probe.unanswered or None)),
            ]
            for probe in found.probes
            if probe.judge == judge
        ]
        yield from table(f"Probes of {judge}", header, rows, notes)


def _disagreements(found: Audit) -> Iterator[Table]:
    if not found.judges:
        yield from _confusion("the second human", found.humans.agreement, found.scale)
    judges = sorted((judge for judge in found.judges if judge.worst), key=lambda x: not x.current)
    for judge in judges[:JUDGES_IN_DETAIL]:
        yield from _confusion(judge.name, judge.agreement, found.scale)
        rows = [
            row for one in judge.worst[:WORST_LISTED] for row in _disagreement(one, found.scale)
        ]
        yield from table(
            f"Worst disagreements of {judge.name}", ["Item", "Part", "Text"], rows, folded=True
        )


def _disagreement(one: Disagreement, scale: Scale) -> Iterator[list[str]]:
    """Ratings are on their rubric's own scale."""

    def written(rating: float | str) -> str:
        return rating if isinstance(rating, str) else f"{rating:.3g}"

    own = one.judge if isinstance(one.judge, str) else scale.point(one.judge)
    humans = map(written, one.human_ratings or one.humans)
    each = (
        (f"{x} ({name})" for x, name in zip(humans, one.raters, strict=True))
        if one.raters
        else humans
    )
    texts = {
        "It gave": own if one.judge_rating is None else written(one.judge_rating),
        "Humans gave": ", ".join(each),
        "Question": one.question,
        "Reference": "; or ".join(one.reference),
        "Reply": one.reply,
        "Its reasoning": one.reasoning,
        "Raters' notes": " ".join(f"{name}: {note}" for name, note in one.notes.items()),
    }
    for place, (title, text) in enumerate(pair for pair in texts.items() if pair[1]):
        yield ["" if place else one.item, title, shorten(text or "", 300)]


def points_shown(found: Confusion, scale: Scale) -> list[str]:
    return [scale.point(float(label)) if scale.points else label for label in found.labels]


def _confusion(name: str, agreement: Agreement, scale: Scale) -> list[Table]:
    found = agreement.confusion
    if found is None or len(found.labels) > MAX_CONFUSION_LABELS:
        return []
    labels = points_shown(found, scale)
    rows = [[x, *map(count, row)] for x, row in zip(labels, found.counts, strict=True)]
    header = ["Human gave", *(f"It gave {label}" for label in labels)]
    return table(f"Ratings by {name}", header, rows, folded=True)
