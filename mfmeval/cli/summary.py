"""Shows a run's summary."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from mfmeval.cli.console import say, show_table
from mfmeval.cli.figures import MISSING, Footnotes, count, dollars, number, section, sentence
from mfmeval.report.remarks import remarks

if TYPE_CHECKING:
    from mfmeval.analysis.summary import Figure, Slice, Summary, VariantSummary

VARIANTS_ACROSS = 2
MAX_PUBLISHED = 12
SYSTEMS_ACROSS = 6


def show_summary(summary: "Summary") -> None:
    notes = Footnotes()
    size = f"{count(summary.cases, 'case')} in {count(summary.groups, 'group')}"
    sentence(f"{summary.suite}: {size}. Brackets hold 95% intervals, clustered by group.")
    if not summary.variants:
        return
    say()
    rows = [[v.variant, *_against_baselines(v.primary, notes)] for v in summary.variants]
    show_table(["Variant", summary.metric, "n", "Chance", "Best constant"], rows)
    variants = short_names(summary.variants)
    _show_replies(variants, notes)
    _show_metrics(variants, summary.metric, notes)
    _show_tags(variants, notes)
    _show_published(summary)
    notes.show()
    if cautions := remarks(summary):
        say()
        for caution in cautions:
            sentence(caution)


def short_names(variants: Sequence["VariantSummary"]) -> dict[str, "VariantSummary"]:
    """The variants by the part of their names in which they differ."""
    if len({v.model for v in variants}) == 1:
        return {v.prompt: v for v in variants}
    if len({v.prompt for v in variants}) == 1:
        return {v.model: v for v in variants}
    return {v.variant: v for v in variants}


def _against_baselines(figure: "Figure", notes: Footnotes) -> list[str]:
    return [notes.cell(figure), count(figure.n), number(figure.chance), number(figure.constant)]


def _show_replies(variants: Mapping[str, "VariantSummary"], notes: Footnotes) -> None:
    rows = [
        [
            name,
            ", ".join(f"{n:,} {status}" for status, n in v.statuses.items() if n),
            notes.cell(v.answered if v.score.value is not None else None),
            count(v.usage.input_tokens),
            count(v.usage.output_tokens),
            dollars(v.usage.cost),
        ]
        for name, v in variants.items()
    ]
    section(["", "Replies", "Score when answered", "Tokens in", "out", "Cost"], rows)


def _show_metrics(variants: Mapping[str, "VariantSummary"], primary: str, notes: Footnotes) -> None:
    figures = {name: {v.score.metric: v.score, **v.metrics} for name, v in variants.items()}
    rows = []
    for metric in next(iter(figures.values())):
        if metric == primary or all(own[metric].value is None for own in figures.values()):
            continue
        for position, (name, own) in enumerate(figures.items()):
            label = metric if own[metric].higher_is_better else f"{metric} (lower is better)"
            shown = name if len(figures) > 1 else MISSING
            rows.append(["" if position else label, shown, *_against_baselines(own[metric], notes)])
    section(["Metric", "", "Value", "n", "Chance", "Best constant"], rows)


def _show_tags(variants: Mapping[str, "VariantSummary"], notes: Footnotes) -> None:
    parts: dict[tuple[str, str, str], dict[str, Slice]] = {}
    for name, variant in variants.items():
        for part in variant.by_tag:
            if part.estimate.n:
                parts.setdefault((part.metric, part.tag, part.value), {})[name] = part
    names = list(variants)
    across = len(names) if len(names) <= VARIANTS_ACROSS + 1 else VARIANTS_ACROSS
    defined = (
        p for found in parts.values() for p in found.values() if p.estimate.value is not None
    )
    for metric in dict.fromkeys(part.metric for part in defined):
        for start in range(0, len(names), across):
            shown, rows = names[start : start + across], []
            for (own_metric, tag, value), found in parts.items():
                estimates = [found[name].estimate if name in found else None for name in shown]
                sizes = sorted({estimate.n for estimate in estimates if estimate})
                if own_metric == metric and sizes:
                    n = "-".join(map(count, dict.fromkeys([sizes[0], sizes[-1]])))
                    rows.append([f"{tag}={value}", n, *map(notes.cell, estimates)])
            section([f"{metric} by tag", "n", *shown], rows)


def _show_published(summary: "Summary") -> None:
    """A paper's whole table if it fits; else the primary metric's figures, or else the others."""
    whole = [figure for figure in summary.published if figure.section is None]
    cells = {(figure.metric, figure.system): number(figure.value) for figure in whole}
    names, systems = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    is_table = len(names) > 1 and len(summary.published) == len(names) * len(systems) == len(cells)
    if is_table and len(systems) <= SYSTEMS_ACROSS:
        section(["Published", *systems], [[n, *(cells[n, s] for s in systems)] for n in names])
        return
    figures = [f for f in whole if f.metric == summary.metric] or whole or summary.published
    rows = [
        [figure.system, figure.section or MISSING, figure.metric, number(figure.value)]
        for figure in figures[:MAX_PUBLISHED]
    ]
    section(["Published", "Section", "Metric", "Value"], rows)
    if rows and (hidden := len(summary.published) - len(rows)):
        say(f"--json has {hidden} more.")
