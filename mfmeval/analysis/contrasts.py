"""What `compare` returns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from mfmeval.analysis import metrics
from mfmeval.analysis.pairing import LeftOut
from mfmeval.analysis.summary import Figure, Usage
from mfmeval.core.metric import Estimate
from mfmeval.stats.intervals import Bounds

FEW = 4
"""Up to this many variants, or values of a factor, every pair is tested and shown."""
PAIRS_IN_DETAIL = 3
"""Up to this many pairs have their tags and cases shown unasked."""
_TEST = ("p", "p_holm", "wins", "ties", "losses")


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    """A variant on all of its own cases."""

    name: str
    run: Path
    model: str
    prompt: str
    estimate: Figure
    statuses: Mapping[str, int]
    usage: Usage
    suite: str = ""
    partial: bool = False
    """Whether a race dropped it, so that it has only some of the cases."""
    corrected: Estimate | None = None
    """The score that humans would have given."""
    waiting: int = 0
    """Of the rows whose status is `error`, those that have not had their turn."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Contrast:
    """Two variants on the cases where both have a value."""

    first_value: float | None
    second_value: float | None
    difference: Estimate
    """The second minus the first. The interval is not adjusted for the number of pairs."""
    p: float | None
    p_holm: float | None = None
    wins: int
    """Cases on which the second did better: by the metric if it is a mean, else by the score."""
    ties: int
    losses: int
    bounds: Bounds | None = None
    """If rows have no score, the lowest and highest difference that they allow."""
    withheld: str | None = None
    """Why no winner may be named, if a doubt forbids it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TagContrast(Contrast):
    """The same for one value of a tag. `p_holm` is adjusted over all of a pair's tag values."""

    tag: str
    tag_value: str
    exploratory: bool = True


@dataclass(frozen=True, slots=True, kw_only=True)
class Pair(Contrast):
    first: str
    second: str
    better: str | None
    """The better side's name, if `p_holm` is below 0.05 and nothing is `withheld`."""
    higher: str | None = None
    """The side with the higher value, on the same terms, whichever is better."""
    detectable: float | None
    """The smallest true difference that these cases would find four times in five."""
    stated_difference: float | None
    cases_needed: int | None
    """To find a true difference of `stated_difference` four times in five."""
    groups_needed: int | None = None
    """The groups that those cases must fall in."""
    well_formed: Estimate | None
    """The difference without `unparsed` and `truncated` replies; None when there are none."""
    format_part: float | None
    """The difference minus `well_formed`."""
    left_out: LeftOut
    settings: Mapping[str, tuple[Any, Any]]
    """Each setting that differs, with its value on the first and on the second side."""
    gained: tuple[str, ...]
    """The ids of the cases that the second side won, by falling margin."""
    lost: tuple[str, ...]
    by_tag: tuple[TagContrast, ...]
    verdict: str = ""
    corrected: Estimate | None = None
    """The difference that humans would have found. The p-values and the verdict then follow it."""
    unaudited: bool = False
    """Whether the verdict rests on a judge, with no correction by human labels."""
    labels_needed: int | None = None
    """About how many more would show the corrected difference, if more could."""
    labels_limit: float | None = None
    """The smallest corrected difference that would be shown with every reply labelled."""

    @property
    def tested(self) -> Estimate:
        """The difference that the verdict follows."""
        return self.corrected or self.difference


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """Two variants, or two values of a factor, over one or more pairs of variants."""

    first: str
    second: str
    first_value: float | None
    second_value: float | None
    difference: Estimate
    """The second minus the first. The interval is not adjusted for the number of tests."""
    p: float | None
    p_holm: float | None
    bounds: Bounds | None
    withheld: str | None
    better: str | None
    higher: str | None
    pooled: int
    """The pairs of variants behind it."""
    suites: tuple[str, ...]
    corrected: Estimate | None = None
    """The difference that humans would have found. The p-values and the verdict then follow it."""
    unaudited: bool = False
    """Whether the verdict rests on a judge, with no correction by human labels."""

    @property
    def tested(self) -> Estimate:
        """The difference that the verdict follows."""
        return self.corrected or self.difference


@dataclass(frozen=True, slots=True, kw_only=True)
class EffectPart(Finding):
    """An effect for one model, prompt or suite. `p_holm` is adjusted over that effect's parts."""

    by: str
    name: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Effect(Finding):
    factor: str
    parts: tuple[EffectPart, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Place:
    """A variant, or a value of a factor, in a ranking."""

    name: str
    label: str
    """The name without what all names share."""
    estimate: Figure | None
    """The average over the ranking's suites. None if it has a gap in any."""
    by_suite: Mapping[str, Figure | None]
    partial: bool
    against: Finding | None
    """Its test against the ranking's `reference`, which is the first side."""
    standing: str
    """How that came out, in a word or two. The reference is `best`, `leads` or `baseline`."""
    corrected: Estimate | None = None
    """The score that humans would have given, if all its variants have one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Ranking:
    """On one suite, or on several whose metrics have one direction and scale."""

    factor: str
    """`variant`, `model`, `prompt` or an option."""
    metrics: Mapping[str, str]
    """By suite."""
    models: tuple[str, ...]
    """Those that it speaks for."""
    higher_is_better: bool
    direction_known: bool
    is_share: bool
    """Whether the scale runs from 0 to 1."""
    reference: str | None
    """The baseline, or else the one that leads."""
    places: tuple[Place, ...]
    """Best first."""
    graded_differently: tuple[str, ...]
    """The suites on which the scores were not all given in one way."""
    verdict: str


@dataclass(frozen=True, slots=True, kw_only=True)
class GateCheck(Finding):
    """A side against the baseline. The p-values are those of the test against the margin."""

    outcome: Literal["worse", "not worse", "too little evidence", "not judged"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Gate:
    margin: float
    checks: tuple[GateCheck, ...]
    failed: bool
    """Whether a side is shown to be worse than the baseline by more than the margin."""
    judged: bool
    """False if a doubt, such as rows with no score, kept a check from being made."""
    sentences: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    metric: str
    """With several suites, the first one's."""
    higher_is_better: bool
    baseline: str | None
    sides: tuple[Standing, ...]
    pairs: tuple[Pair, ...]
    verdict: str
    direction_known: bool = True
    """False for a scorer's own figure. No side is then `better`, and a win is a higher value."""
    factor: str | None = None
    rankings: tuple[Ranking, ...] = ()
    """Of the variants, or of the factor's values. Suites that cannot be averaged rank apart."""
    effects: tuple[Effect, ...] = ()
    gate: Gate | None = None
    notes: tuple[str, ...] = ()
    """What was left out, could not be set side by side, or was not run alike."""

    @property
    def rests_on_pairs(self) -> bool:
        """Whether `verdict` is about the pairs, and not about the rankings."""
        suites = {side.suite for side in self.sides}
        return not self.factor and len(suites) == 1 and 1 < len(self.sides) <= FEW

    def table(self) -> pd.DataFrame:
        """A row for each pair. `value` to `note` describe the second minus the first."""
        extra = ("better", "detectable", "stated_difference", "cases_needed", "format_part")
        return pd.DataFrame(
            {"first": pair.first, "second": pair.second}
            | _cells(pair)
            | {name: getattr(pair, name) for name in extra}
            | asdict(pair.left_out)
            | _corrected_cells(pair.corrected)
            for pair in self.pairs
        )

    def by_tag(self) -> pd.DataFrame:
        """A row for each pair, tag and value of the tag. These tests are exploratory."""
        rows = [
            (pair.first, pair.second, part.tag, part.tag_value, *_cells(part).values())
            for pair in self.pairs
            for part in pair.by_tag
        ]
        values = ("first_value", "second_value", *metrics.columns(Estimate(None)), *_TEST)
        names = ["first", "second", "tag", "tag_value", *values]
        return pd.DataFrame(rows, columns=names)

    def flips(self) -> pd.DataFrame:
        """A row for each pair and each case on which one side did better."""
        rows = [
            (pair.first, pair.second, case_id, better)
            for pair in self.pairs
            for better, ids in ((pair.second, pair.gained), (pair.first, pair.lost))
            for case_id in ids
        ]
        return pd.DataFrame(rows, columns=["first", "second", "case_id", "better"])


def _corrected_cells(found: Estimate | None) -> dict[str, float | None]:
    if found is None:
        return {}
    return {"corrected": found.value, "corrected_low": found.low, "corrected_high": found.high}


def _cells(contrast: Contrast) -> dict[str, Any]:
    return (
        {"first_value": contrast.first_value, "second_value": contrast.second_value}
        | metrics.columns(contrast.difference)
        | {name: getattr(contrast, name) for name in _TEST}
    )
