"""Gathers a run's ratings: its human labels, its judges' verdicts and its rules' scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mfmeval.analysis import metrics, raters, sampling
from mfmeval.analysis.labels import PICKED, of_present_rubrics, stale
from mfmeval.analysis.raters import RaterChoice
from mfmeval.analysis.sampling import VariantLabels
from mfmeval.auditing import label_files, run_judges
from mfmeval.auditing.blind import Sampler
from mfmeval.auditing.correction import VARIANT
from mfmeval.auditing.ratings import Population, Ratings, Scale
from mfmeval.core.errors import InputError, log, unknown
from mfmeval.core.metric import Floats
from mfmeval.core.request import Reply
from mfmeval.core.results import Status
from mfmeval.files.paths import user_path
from mfmeval.stats import ppi
from mfmeval.stats.intervals import Codes
from mfmeval.stats.labelled import Mask
from mfmeval.store.records import Label
from mfmeval.store.run_store import RunStore
from mfmeval.text.numbers import count, listed
from mfmeval.text.spec import named_file, without_encoding

_COLUMNS = (
    *("result_id", "case_id", "item", "kind", "group", "tags", "variant", "model"),
    *("score", "rule_score", "decided", "status", "judge", "rubric"),
)


def read_run_ratings(
    store: RunStore,
    sheets: Sequence[str] = (),
    by: Sequence[str] = (),
    choice: RaterChoice | None = None,
) -> Ratings:
    """An item is a distinct reply to a case, however many variants gave it. All are on 0 to 1."""
    every_row = store.results(columns=_COLUMNS)
    rows = every_row.dropna(subset="item").reset_index(drop=True)
    items = rows.drop_duplicates("item").reset_index(drop=True)
    index = pd.Index(items["item"])
    item_of = index.get_indexer(pd.Index(rows["item"]))
    every_label, skips = _labels(store, sheets, choice)
    present = every_label[every_label["item"].isin(index)]
    labels, left_out = of_present_rubrics(present, rows)
    if labels.empty:  # labels by any rubric can audit a judge
        labels, left_out = present, []
    item = index.get_indexer(pd.Index(labels["item"]))
    rater, names = pd.factorize(labels["rater"])
    verdicts = run_judges.verdicts(store, rows)
    samples = sampling.labels_by_variant(rows, labels, skips)
    doubts = [
        *_of_samples(samples),
        *stale(len(every_label) - len(present)),
        *left_out,
        *_unanswered(every_row),
    ]
    return Ratings(
        ids=items["case_id"].to_numpy(),
        groups=pd.factorize(items["group"], sort=True)[0],
        item=item,
        rater=rater,
        value=labels["value"].to_numpy(float),
        raters=tuple(names),
        judges=dict(run_judges.scores(items, verdicts)),
        scale=_scale(labels),
        slices=_slices(rows, items, item_of, by),
        populations=tuple(
            Population(
                *(str(name), item_of[own.index], own["score"].to_numpy(float)),
                corrected=partial(_corrected, own, samples[str(name)]),
            )
            for name, own in rows.groupby("variant", sort=False)
        ),
        is_random=not any(own.picked for own in samples.values()),
        warnings=(*doubts, *run_judges.other_rubrics(store, labels, verdicts)),
        earlier=frozenset(verdicts["name"]) - set(verdicts["name"][verdicts["current"]]),
        undecided=~items["decided"].to_numpy(bool),
        unjudged=np.asarray(index.isin(rows["item"][rows["status"] == Status.UNJUDGED])),
        lengths=_lengths(store, items, np.unique(item)),
        own_replies=run_judges.own_replies(store, rows, index, verdicts),
        describe=partial(_describe, store, items, labels, verdicts),
    )


def _labels(
    store: RunStore, sheets: Sequence[str], choice: RaterChoice | None
) -> tuple[pd.DataFrame, set[str]]:
    """The stored labels, then those of the sheets, and the items that were skipped."""
    found, skips = [store.labels().drop(columns="created")], store.skips()
    paths = {spec: user_path(without_encoding(spec)) for spec in sheets}
    distinct = list({path.resolve(): spec for spec, path in paths.items()}.values())
    for spec in distinct:
        with named_file(spec) as path:
            is_unique = sum(paths[other].stem == path.stem for other in distinct) == 1
            labels = label_files.read_labels(store, path, path.stem if is_unique else str(path))
        _warn_if_stored(found[0], labels, path)
        skips |= {label.item for label in labels if label.value is None}
        found.append(pd.DataFrame(asdict(label) for label in labels if label.value is not None))
    together = pd.concat([own for own in found if len(own)] or found, ignore_index=True)
    return raters.counted(together, choice.names(set(together["rater"])) if choice else None), skips


def _warn_if_stored(stored: pd.DataFrame, labels: Sequence[Label], path: Path) -> None:
    given = {(x.item, x.value) for x in labels if x.value is not None}
    for name, own in stored.groupby("rater"):
        if name != labels[0].rater and given == set(zip(own["item"], own["value"], strict=True)):
            log.warning(
                "Warning: %s holds just the labels that the run has from %s. If it was imported, "
                "leave out --labels, or it counts as a second rater who always agrees.",
                *(path, name),
            )


def _scale(labels: pd.DataFrame) -> Scale:
    scales = set(map(tuple, labels["scale"]))
    level = Scale.of(labels["value"].to_numpy(float)).level
    if level == "binary" and any(len(points) > 2 for points in scales):
        level = "ordinal"
    return Scale(level, 0, 1, points=scales.pop() if len(scales) == 1 else ())


def _corrected(rows: pd.DataFrame, own: VariantLabels, kept: Mask) -> ppi.Corrected:
    return sampling.corrected_score(rows[kept], own)


def _lengths(store: RunStore, items: pd.DataFrame, labelled: Codes) -> Floats:
    replies = store.results(result_ids=items["result_id"].iloc[labelled], columns=["reply"])
    lengths = np.full(len(items), np.nan)
    lengths[labelled] = [len(Reply(reply or "").said) for reply in replies["reply"]]
    return lengths


def _describe(
    store: RunStore,
    items: pd.DataFrame,
    labels: pd.DataFrame,
    verdicts: pd.DataFrame,
    judge: str,
    index: int,
) -> dict[str, Any]:
    row = items.iloc[index]
    shown = Sampler(store).show(int(row["result_id"]))
    own = verdicts[verdicts["item"] == row["item"]]
    if judge == run_judges.FINAL_SCORE:
        own = own[(own["judge"] == row["judge"]) & (own["rubric"] == row["rubric"])]
    else:
        own = own[own["name"] == judge]
    rated = labels[labels["item"] == row["item"]]
    return {
        "result_id": int(row["result_id"]),
        "question": shown.question,
        "reference": shown.reference,
        "reply": shown.reply,
        "reasoning": own["reasoning"].iloc[-1] if len(own) else None,
        "judge_rating": float(own["raw"].iloc[-1]) if len(own) else None,
        "human_ratings": tuple(rated["raw"]),
        "notes": {
            name: note for name, note in zip(rated["rater"], rated["note"], strict=True) if note
        },
    }


def _slices(
    rows: pd.DataFrame, items: pd.DataFrame, item_of: Codes, by: Sequence[str]
) -> Mapping[tuple[str, str], Codes]:
    tags = items["tags"].tolist()
    known = {tag for own in tags for tag in own} | {VARIANT}
    if problems := [unknown("tag", tag, known) for tag in by if tag not in known]:
        raise InputError(problems)
    slices = {
        (tag, value): own
        for tag in by or metrics.tags_to_show(tags)
        for value, own in metrics.split_by_tag(tags, tag).items()
    }
    if VARIANT in by:
        for name, own in rows.groupby("variant", sort=False):
            slices[VARIANT, str(name)] = np.unique(item_of[own.index])
    return slices


def _of_samples(samples: Mapping[str, VariantLabels]) -> Iterator[str]:
    if any(own.picked and own.replies for own in samples.values()):
        yield PICKED
    if gaps := {name: own for name, own in samples.items() if len(own.labels.skipped)}:
        unrated = len(np.unique(np.concatenate([own.labels.skipped for own in gaps.values()])))
        yield (
            f"{count(unrated, 'item')} of the sample {'has' if unrated == 1 else 'have'} no label, "
            f"which weakens the correction of {listed(list(gaps))}. Label those too: the raters "
            "skipped them, or the run has grown since."
        )
    if beyond := sum(own.beyond for own in samples.values()):
        yield (
            f"The corrected scores leave out {count(beyond, 'label')} from beyond the part of the "
            "sample that was rated without gaps."
        )


def _unanswered(rows: pd.DataFrame) -> Iterator[str]:
    if unanswered := int(rows["item"].isna().sum()):
        yield f"The corrected scores leave out {count(unanswered, 'row')} with no reply."
