"""Can the judge be trusted? Its agreement with humans, its biases and the score that it misses."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mfmeval.analysis import metrics, raters
from mfmeval.analysis.contrasts import FEW
from mfmeval.analysis.raters import Rater, RaterChoice
from mfmeval.auditing import conclusions
from mfmeval.auditing.agreement import Agreement, among_humans
from mfmeval.auditing.choice import JudgePair, judge_pairs
from mfmeval.auditing.correction import Correction, corrections, sampling_doubt
from mfmeval.auditing.judge_audit import JudgeAudit, TagAgreement, audit_judge
from mfmeval.auditing.probes import Probe, probe_judges
from mfmeval.auditing.ratings import Ratings, Scale
from mfmeval.auditing.ratings_run import read_run_ratings
from mfmeval.auditing.ratings_table import Columns, read_ratings_table
from mfmeval.auditing.run_judges import FINAL_SCORE, is_judge
from mfmeval.core.errors import InputError
from mfmeval.files.text import warn_once_per_file
from mfmeval.stats.alt_test import MIN_ITEMS
from mfmeval.stats.bootstrap import one_thread
from mfmeval.stats.labelled import Labels
from mfmeval.store.run_store import open_run
from mfmeval.suites.logs.reading import is_from_a_tool
from mfmeval.text.spec import named_file

DEFAULT_EPSILON = 0.2
RESAMPLES = 1000
TAG_RESAMPLES = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class HumanAudit:
    raters: tuple[str, ...]
    agreement: Agreement
    by_tag: tuple[TagAgreement, ...]
    verdict: str
    by_rater: tuple[Rater, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Audit:
    source: str
    items: int
    labelled: int
    scale: Scale
    humans: HumanAudit
    judges: tuple[JudgeAudit, ...]
    corrections: tuple[Correction, ...]
    probes: tuple[Probe, ...]
    warnings: tuple[str, ...]
    verdict: tuple[str, ...]
    """Sentences: the humans, each judge, the pairs of judges and the probes."""
    points: pd.DataFrame = field(repr=False, compare=False)
    """`item`, `judge`, `score` and mean `human` rating of what both rated; empty for categories."""
    pairs: tuple[JudgePair, ...] = ()

    def table(self) -> pd.DataFrame:
        """A row for each rater ("humans" or a judge), tag value and statistic."""
        parts: list[tuple[str, HumanAudit | JudgeAudit]] = [("humans", self.humans)]
        parts += [(judge.name, judge) for judge in self.judges]
        return pd.DataFrame(
            {"rater": name, "tag": tag, "tag_value": value, "statistic": statistic}
            | metrics.columns(found)
            | {"p": getattr(found, "p", None)}
            for name, part in parts
            for tag, value, agreement in [
                (None, None, part.agreement),
                *((x.tag, x.tag_value, x.agreement) for x in part.by_tag),
            ]
            for statistic, found in {
                **agreement.icc,
                **agreement.statistics,
                "icc_single": agreement.icc_single,
            }.items()
            if found
        )

    def scores(self) -> pd.DataFrame:
        """A row for each corrected score, which `value` to `note` describe."""
        return pd.DataFrame(
            {"name": x.name, "tag": x.tag, "tag_value": x.tag_value}
            | metrics.columns(x.corrected)
            | {"automatic": x.automatic.value, "human": x.human.value}
            | {"labels": x.labels, "labels_saved": x.labels_saved}
            for x in self.corrections
        )


@warn_once_per_file()
def audit(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    labels: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    probe: bool = False,
    epsilon: float = DEFAULT_EPSILON,
    human: str | Sequence[str] = (),
    judge: str | Sequence[str] = (),
    item: str | None = None,
    group: str | None = None,
    by: str | Sequence[str] = (),
    without: str | Sequence[str] = (),
    same: str | Sequence[str] = (),
) -> Audit:
    """Audit a run's judges and rules, or those of a ratings table, against human ratings.

    A run takes `labels` (filled sheets, beside the labels that it holds) and `probe`. A table, as a
    file or in pandas, takes the names of its columns; `human` and `judge` may be globs.
    `without` leaves raters out, and `same` takes two as one person: "NAME=NAME".
    """
    if not 0 <= epsilon < 1:
        raise InputError("--epsilon must be at least 0 and below 1. Use 0.2 for experts.")
    columns = Columns(_several(human), _several(judge), item, group, _several(by))
    choice = RaterChoice.of(without, same)
    with nullcontext(source) if isinstance(source, pd.DataFrame) else named_file(source) as given:
        if isinstance(given, pd.DataFrame) or _is_table(given, columns):
            if labels or probe:
                raise InputError("--labels and --probe need a run, and this is a table.")
            name = "a table" if isinstance(given, pd.DataFrame) else str(given)
            return audit_ratings(
                name, _table_ratings(given, replace(columns, choice=choice)), epsilon
            )
    if columns.humans or columns.judges or item or group:
        raise InputError(f"{given} is a run. --human, --judge, --item and --group are for tables.")
    with open_run(given) as store:
        sheets = [os.fspath(sheet) for sheet in _several(labels)]
        ratings = read_run_ratings(store, sheets, columns.by, choice)
        if not len(ratings.value) and not probe:
            raise InputError(
                f"{given} has no human labels of its present replies. Add some with `mfmeval label "
                "RUN --rater NAME`, or fill in `mfmeval export RUN --format sheet` and store it "
                "with `label --import FILE`. --probe needs none."
            )
        return audit_ratings(str(given), ratings, epsilon, probe_judges(store) if probe else ())


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _table_ratings(given: Path | pd.DataFrame, columns: Columns) -> Ratings:
    try:
        return read_ratings_table(given, columns)
    except InputError:
        if isinstance(given, Path) and is_from_a_tool(given):
            raise InputError(
                f"{given} is another tool's log. Run `mfmeval import` on it, and audit that run."
            ) from None
        raise


def _is_table(path: Path, columns: Columns) -> bool:
    return path.suffix != ".db" if path.is_file() else bool(columns.humans) and not path.is_dir()


@one_thread()
def audit_ratings(
    source: str, ratings: Ratings, epsilon: float = DEFAULT_EPSILON, probes: tuple[Probe, ...] = ()
) -> Audit:
    parts = {key: ratings.part(own) for key, own in ratings.slices.items()}
    among = among_humans(ratings, RESAMPLES)
    humans = HumanAudit(
        raters=ratings.raters,
        agreement=among,
        by_tag=tuple(
            TagAgreement(*key, among_humans(part, TAG_RESAMPLES))
            for key, part in parts.items()
            if among.items
        ),
        verdict=conclusions.of_humans(among, ratings),
        by_rater=tuple(_raters(ratings)),
    )
    audited = partial(audit_judge, epsilon=epsilon, resamples=(RESAMPLES, TAG_RESAMPLES))
    judges = [
        conclusions.with_verdict(audited(ratings, name, among, parts), ratings)
        for name in (ratings.judges if len(ratings.value) else ())
    ]
    pairs = judge_pairs(ratings, _rivals(ratings, judges))
    return Audit(
        source=source,
        items=len(ratings.ids),
        labelled=int(np.count_nonzero(ratings.counts)),
        scale=ratings.scale,
        humans=humans,
        judges=tuple(judges),
        corrections=tuple(corrections(ratings)) if len(ratings.value) else (),
        probes=probes,
        warnings=(
            *_warnings(ratings),
            *raters.reversals(humans.by_rater),
            *raters.namesakes(ratings.raters),
        ),
        verdict=(
            *(humans.verdict, *(judge.verdict for judge in judges)),
            *(*conclusions.of_pairs(pairs), *conclusions.of_probes(probes)),
        ),
        points=_points(ratings),
        pairs=tuple(pairs),
    )


def _raters(ratings: Ratings) -> list[Rater]:
    if not (ratings.identified and len(ratings.value)):
        return []
    first = next(iter(ratings.judges.values()), np.full(len(ratings.ids), np.nan))
    given = Labels(ratings.item, ratings.rater, ratings.value), ratings.raters
    automatic = ratings.judges.get(FINAL_SCORE, first)
    return raters.rater_figures(
        *given, automatic, ratings.groups, ordered=not ratings.scale.categories
    )


def _rivals(ratings: Ratings, judges: Sequence[JudgeAudit]) -> list[str]:
    """The one to beat comes first: a run's own, or the best of a table's many."""
    rivals = [
        x for x in judges if is_judge(x.name) and x.agreement.items and ratings.shares_scale(x.name)
    ]
    if ratings.undecided is None and len(rivals) > FEW:
        rivals.sort(key=lambda judge: -(judge.agreement.alpha(ratings.scale).value or 0))
    return [judge.name for judge in rivals]


def _warnings(ratings: Ratings) -> Iterator[str]:
    yield from ratings.warnings
    for problem in ratings.mismatches.values():
        yield (
            f"The scales do not match: {problem}. Put them on one scale to get ICC, kappa, alpha "
            "and bias. Correlations do not depend on it."
        )
    scale = ratings.scale
    for name, own in ratings.judges.items():
        shared = own[(ratings.counts > 0) & ~np.isnan(own)]
        outside = shared[(shared < scale.low) | (shared > scale.high)]
        is_known = scale.level != "interval" and len(shared) >= MIN_ITEMS
        if len(outside) and is_known and name not in ratings.mismatches:
            yield (
                f"{name} gives {len(outside):,} of the items a rating that no human gave, such as "
                f"{scale.name(outside[0])}. Check that it has their scale, and that this is not a "
                "code for a missing rating."
            )
    if len(ratings.value) and (doubt := sampling_doubt(ratings)):
        yield doubt


def _points(ratings: Ratings) -> pd.DataFrame:
    frames: list[dict[str, Any]] = [
        {"item": ratings.ids, "judge": name, "score": own, "human": ratings.human}
        for name, own in ratings.judges.items()
    ]
    if ratings.scale.categories or not frames:
        return pd.DataFrame(columns=["item", "judge", "score", "human"])
    return pd.concat((pd.DataFrame(frame).dropna() for frame in frames), ignore_index=True)
