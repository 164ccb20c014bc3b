"""What all builders of sections share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mfmeval.analysis.contrasts import FEW
from mfmeval.analysis.factors import labels
from mfmeval.core.display import Table
from mfmeval.text.numbers import MISSING, Notes

INTERVALS = "Brackets hold 95% intervals, clustered by group."

_MOST_COLUMNS = 20


def table(
    title: str,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    notes: Notes | None = None,
    *,
    more_notes: Sequence[str] = (),
    folded: bool = False,
) -> list[Table]:
    """One table without its empty columns, or none if it has no rows."""
    kept = [i for i in range(len(header)) if not i or any(row[i] != MISSING for row in rows)]
    header, cells = [header[i] for i in kept], [[row[i] for i in kept] for row in rows]
    under = [*(notes.take() if notes else ()), *more_notes]
    return [Table(title, header, cells, notes=under, folded=folded)] if rows else []


def with_variants_down(whole: Table) -> Table:
    """A table with a column for each variant is turned, if they are many and its rows are few."""
    if len(whole.header) <= FEW + 2 or len(whole.rows) > _MOST_COLUMNS:
        return whole
    header, *rows = zip(["Variant", *whole.header[1:]], *whole.rows, strict=True)
    if rows[0][0] == "n":
        sizes = zip(header[1:], rows.pop(0)[1:], strict=True)
        header = (header[0], *(f"{name} (n={n})" for name, n in sizes))
    return replace(whole, header=list(header), rows=list(map(list, rows)))


def short_names(variants: Iterable[Sequence[str]]) -> dict[str, str]:
    """Given each variant's name, model and prompt: the label that `compare` has for it."""
    return labels({name: (model, prompt) for name, model, prompt in variants})


def any_name(names: Iterable[str]) -> re.Pattern[str]:
    """Finds one of them in a sentence, but not as a part of a longer name."""
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![\w/.-])({either})(?![\w/@=-]|[,.]\w)")


def relabelled(texts: Iterable[str], names: Mapping[str, str]) -> list[str]:
    """Sentences with a label in place of each of these names."""
    name = any_name(names)
    return [name.sub(lambda found: names[found[0]], text) for text in texts]


def name_labels(names: Iterable[str]) -> dict[str, str]:
    """For models alone, or prompts alone."""
    return labels({name: (name,) for name in names})


def marked_partial(name: str, is_partial: bool) -> str:
    return f"{name} (partial)" if is_partial else name


def metric_title(metric: str, higher_is_better: bool) -> str:
    return metric if higher_is_better else f"{metric} (lower is better)"
