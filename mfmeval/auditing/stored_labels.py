"""Brings a file's labels into a run, and writes a run's labels to a file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mfmeval.analysis import raters
from mfmeval.auditing.blind import rater_name
from mfmeval.auditing.label_files import read_labels
from mfmeval.auditing.sheet import key_of, points_of, safe_cell, write_rows
from mfmeval.core.errors import InputError, log
from mfmeval.files.text import warn_once_per_file
from mfmeval.store import search
from mfmeval.store.records import Label, rubric_family
from mfmeval.store.run_store import RunStore, open_run
from mfmeval.text.spec import named_file

_COLUMNS = ("item", "case_id", "variants", "rater", "rating", "scale", "rubric", "note", "created")


@dataclass(frozen=True, slots=True)
class ImportedLabels:
    ratings: Mapping[str, int]
    """How many the file holds, by rater."""
    changed: int
    """Those that take the place of another rating by the same rater."""
    unchanged: int
    """Those that the run held already."""
    skipped: int


@warn_once_per_file()
def import_labels(
    run: str | os.PathLike[str],
    file: str | os.PathLike[str],
    *,
    rater: str | None = None,
    rubric: str | os.PathLike[str] | None = None,
) -> ImportedLabels:
    """Store the ratings of a filled sheet or of Label Studio's export in a run: all, or none.

    `rater` gave them, unless the file names who did. `rubric` is the one that the raters had, if
    that is not the one which the file or the run says.
    """
    name = None if rater is None else rater_name(rater)
    with open_run(run) as store, named_file(file) as path:
        labels = read_labels(store, path, name, os.fspath(rubric) if rubric else None)
        labels = list({(label.rater, label.item): label for label in labels}.values())
        store.add_labels([])  # makes the store writable
        with store.database.transaction():
            found = _add(store, labels)
        for warning in raters.namesakes(store.labels()["rater"].unique()):
            log.warning("Warning: %s", warning)
    return found


def _add(store: RunStore, labels: Sequence[Label]) -> ImportedLabels:
    """An empty cell takes nothing back."""
    ratings, new, changed, skipped = dict[str, int](), [], 0, 0
    held = {name: search.standing_labels(store, name) for name in {x.rater for x in labels}}
    for label in labels:
        earlier = held[label.rater].get(label.item)
        if label.value is None:
            new += [label] * (earlier is None)
            skipped += earlier is None or earlier.value is None
            continue
        ratings[label.rater] = ratings.get(label.rater, 0) + 1
        if earlier:
            seed = earlier.seed if label.seed is None else label.seed
            label = replace(label, seed=seed, note=label.note or earlier.note)
            changed += earlier.value not in (None, label.value)
        if earlier is None or _in_essence(label) != _in_essence(earlier):
            new.append(label)
    store.add_labels(new)
    unchanged = sum(ratings.values()) - sum(label.value is not None for label in new)
    return ImportedLabels(ratings, changed, unchanged, skipped)


def _in_essence(label: Label) -> Label:
    return replace(label, rubric=rubric_family(label.rubric))


def write_labels(store: RunStore, path: Path) -> None:
    """As a table that `import_labels` reads."""
    rows = list(_rows(store))
    if not rows:
        raise InputError(f"{store.path} holds no human labels of its present replies.")
    write_rows([_COLUMNS, *rows], path)


def _rows(store: RunStore) -> Iterator[Sequence[object]]:
    results, labels = store.results(columns=["item", "case_id", "variant"]), store.labels()
    results = results[results["item"].isin(labels["item"])].drop_duplicates()
    about = results.groupby("item").agg({"case_id": "first", "variant": "; ".join}).to_dict("index")
    labels = raters.counted(labels)
    if stale := int((~labels["item"].isin(results["item"])).sum()):
        log.warning("Warning: %s labels of replies that the run no longer has are left out.", stale)
    for x in labels[labels["item"].isin(results["item"])].to_dict("records"):
        own = about[x["item"]]
        yield (
            key_of(x["item"], x["seed"]),
            *map(safe_cell, (own["case_id"], own["variant"], x["rater"])),
            *(f"{x['raw']:g}", f"[{points_of(x['scale'])}]", safe_cell(rubric_family(x["rubric"]))),
            *(safe_cell(x["note"]), x["created"]),
        )
