"""How corrected scores and verdicts fare under the ways in which people really label.

Two variants answer the same cases. A judge is lenient with the wrong replies of the second, so
that its own verdict is false most of the time. The truth is what the average rater would give.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

from mfmeval.analysis.compare import compare_variants
from mfmeval.analysis.metrics import SCORE
from mfmeval.analysis.pairing import VariantRows
from mfmeval.analysis.sampling import labels_by_variant, shuffled
from mfmeval.core.metric import Estimate
from mfmeval.core.results import Status
from mfmeval.store.records import Grading
from scripts.simulate_coverage.audits import latent
from scripts.simulate_coverage.cells import shipped
from scripts.simulate_coverage.verdicts import LIMITS, Tally, compared_metric

GROUPS, CASES_IN_GROUP = 150, 4
LEVEL, LEAD = 0.3, 0.4
"""Of the first variant's latent quality, and by how much an unequal second one is ahead."""
STRICT, LENIENT = 0.5, -0.5
JUDGED = [Grading("", "open", None, False, True, "1", "judge", "binary", "judge")]


@dataclass(frozen=True)
class Way:
    name: str
    label: Callable[[pd.DataFrame, np.random.Generator], list[pd.DataFrame]]
    """From the rows, each rater's labels."""
    repeats: int = 1
    share_right: bool = False
    """Whether both variants word a right answer alike, so that it is one item."""
    bars: tuple[float, ...] = (0.0,)
    """The quality that each rater asks of a right reply."""
    must_decide: bool = True
    """Whether it is a fault to withhold more than a few verdicts."""


def rated(rows, rater="a", bar=0.0, seed=0):
    value = (rows["quality"] > bar).astype(float)
    return pd.DataFrame({"item": rows["item"], "rater": rater, "value": value, "seed": seed})


def sample(size):
    return lambda rows, _: [rated(shuffled(rows, 0)[:size])]


def whole_groups(rows, _):
    return [rated(rows[rows["group"] < 30].drop_duplicates("item"), seed=None)]


def before_the_second_was_run(rows, _):
    return [rated(shuffled(rows[rows["variant"] == "a"], 0)[:150])]


def picked_before_the_second_was_run(rows, _):
    return [rated(rows[rows["variant"] == "a"][:150], seed=None)]


def again_after_the_second_was_run(rows, random):
    return [*before_the_second_was_run(rows, random), *sample(150)(rows, random)]


def skipping(hard):
    """The hard rows are the wrong replies that look right to the judge."""

    def label(rows, _):
        drawn = shuffled(rows, 0)[:200]
        fooling = drawn.index[(drawn["quality"] < 0) & (drawn["score"] == 1)]
        return [rated(drawn.drop(fooling[:hard]))]

    return label


def stopping_at(strict, lenient):
    def label(rows, _):
        order = shuffled(rows, 0)
        return [rated(order[:strict], "a", STRICT), rated(order[:lenient], "b", LENIENT)]

    return label


def splitting_the_sheet(rows, _):
    order = shuffled(rows, 0)
    return [rated(order[:160], "a", STRICT), rated(order[160:200], "b", LENIENT)]


def a_rater_for_each_variant(rows, _):
    first, second = (rows[rows["variant"] == name][:100] for name in "ab")
    return [rated(first, "a", STRICT, None), rated(second, "b", LENIENT, None)]


def adding_the_worst_disagreements(rows, random):
    wrong = rows[(rows["quality"] > 0) != (rows["score"] == 1)].drop_duplicates("item")
    return [rated(wrong[:40], seed=None), *sample(150)(rows, random)]


_TWO = {"bars": (STRICT, LENIENT)}
WAYS = (
    Way("A sample of 200", sample(200)),
    Way("A sample of 60", sample(60)),
    Way("A sample of 200, with shared right replies", sample(200), share_right=True),
    Way("Both variants on 30 whole groups", whole_groups),
    Way("Five identical repeats, 60 labels", sample(60), repeats=5),
    Way("A variant added later", before_the_second_was_run, share_right=True, must_decide=False),
    Way(
        "The same, with labels from a file",
        picked_before_the_second_was_run,
        share_right=True,
        must_decide=False,
    ),
    Way("The same, and then more labels", again_after_the_second_was_run, share_right=True),
    Way("13 hard rows of 200 skipped", skipping(13), must_decide=False),
    Way("A strict rater stops at 200, a lenient one at 50", stopping_at(200, 50), **_TWO),
    Way("A strict rater stops at 50, a lenient one at 200", stopping_at(50, 200), **_TWO),
    Way("They split the sheet, 160 rows and 40", splitting_the_sheet, **_TWO),
    Way("They take a variant each", a_rater_for_each_variant, must_decide=False, **_TWO),
    Way("The judge's errors are labelled too", adding_the_worst_disagreements),
)


def draw_rows(random, way, lead):
    groups = np.repeat(np.arange(GROUPS), CASES_IN_GROUP)
    common, size, sides = latent(random, groups, 0.5), len(groups), []
    right_words = random.integers(2**60, size=size)
    for name, level, leniency in (("a", LEVEL, 0.2), ("b", LEVEL + lead, 1.0)):
        quality = level + (common + latent(random, groups, 0.5)) / math.sqrt(2)
        score = quality + leniency + 0.5 * latent(random, groups, 0.3) > 0
        words = random.integers(2**60, size=size)
        if way.share_right:
            words, score = np.where(quality > 0, right_words, words), score | (quality > 0)
        side = {"variant": name, "model": name, "prompt": "p", "group": groups, "quality": quality}
        side |= {"case_id": np.arange(size), "item": [f"{x:015x}" for x in words]}
        sides += [pd.DataFrame(side).assign(score=score.astype(float))] * way.repeats
    rows = pd.concat(sides, ignore_index=True)
    blank = dict.fromkeys(("input_tokens", "output_tokens", "cost"), np.nan)
    return rows.assign(
        content="same",
        status=Status.SCORED,
        kind="open",
        tags=[{}] * len(rows),
        metrics=[{}] * len(rows),
        **blank,
    )


def tally_of(way, draws, seed=0):
    """Equal and unequal sides take turns."""
    random, tally, metric = np.random.default_rng(seed), Tally(), compared_metric(shipped()[SCORE])
    for number in range(draws):
        lead = LEAD * (number % 2)
        truths = [np.mean(ndtr(level - np.array(way.bars))) for level in (LEVEL, LEVEL + lead)]
        rows = draw_rows(random, way, lead)
        labels = pd.concat(way.label(rows, random)).drop_duplicates(["rater", "item"], keep="last")
        own = labels_by_variant(rows, labels, skips=())
        found = compare_variants(
            [
                VariantRows(name, Path(), side, metric, {}, JUDGED, labels=own[name])
                for name, side in rows.groupby("variant")
            ]
        )
        (pair,) = found.pairs
        # One rater's own variant is estimated as that rater sees it.
        for side, truth in zip(found.sides, truths, strict=True):
            if way.label is not a_rater_for_each_variant:
                tally.add_interval("alone", side.corrected or Estimate(None), truth)
        tally.add_pair(pair, pair.better, truths, metric)
        if not lead:
            tally.add("judge alone", failed=pair.difference.low > 0)
    return tally


def misses(way, tally, margin=0.0):
    """`margin` is in standard errors."""
    found = [figure for figure in LIMITS if tally.excess(figure) > margin]
    return found + ["withheld"] * (way.must_decide and tally.share("difference", "withheld") > 0.1)


def report(draws):
    """Prints a table, and returns the ways that miss their target."""
    columns = {
        "Misses, alone": ("alone", "failed"),
        "Misses, difference": ("difference", "failed"),
        "False winners": ("false winner", "failed"),
        "Withheld": ("difference", "withheld"),
        "Winner found": ("winner", "found"),
        "False winners by the judge alone": ("judge alone", "failed"),
    }
    print(f"| Way of labelling | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    missed = []
    for way in WAYS:
        tally = tally_of(way, draws)
        shares = (tally.share(*column) for column in columns.values())
        cells = ("-" if math.isnan(share) else f"{share:.1%}" for share in shares)
        print(f"| {way.name} | {' | '.join(cells)} |", flush=True)
        missed += [f"{way.name}, {figure}" for figure in misses(way, tally)]
    return missed
