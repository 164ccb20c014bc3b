"""The coverage of an audit's figures, and what ignoring groups would cost, on plain arrays.

Scores come from a normal latent value, of which the group explains a stated share, so every true
mean is known exactly.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from mfmeval.core.metric import Estimate
from mfmeval.stats import bootstrap, intervals, ppi, reliability
from mfmeval.stats.labelled import Labels, Sample

TARGET = (0.925, 0.975)
FEW_LABELS = (0.93, 1.0)
BOOTSTRAP = (0.91, 0.99)
NAIVE_EVERY = 5
STEPS = np.array([-0.9, -0.3, 0.3, 0.9])


@dataclass(frozen=True)
class Design:
    name: str
    draw: Callable[[np.random.Generator], tuple[float, np.ndarray, Callable[..., Estimate]]]
    """The truth, the cases' groups, and the estimate as a function of the groups it is told."""
    target: tuple[float, float] | None = TARGET
    """None outside the supported range, where the product has to warn."""
    share: float = 1.0
    """Of the replications. One of the bootstrap costs as much as a hundred others."""


def groups_of(random, count):
    return np.repeat(np.arange(count), random.integers(1, 11, count))


def latent(random, groups, share):
    common = random.normal(size=groups[-1] + 1)[groups]
    return share**0.5 * common + (1 - share) ** 0.5 * random.normal(size=len(groups))


def scored(values, rate, graded=False):
    """Pass or fail at this rate, or five grades around it; and their true mean."""
    cuts = ndtri(rate) + (STEPS if graded else np.zeros(1))
    return (values[:, None] < cuts).mean(axis=1), float(ndtr(cuts).mean())


def mean(random, *, rate, share):
    groups = groups_of(random, 30)
    values, truth = scored(latent(random, groups, share), rate)
    return truth, groups, partial(intervals.mean, values)


def difference(random, *, rates, share, alike=0.5):
    """The prompts share a case's difficulty in part. The rest is their own, also by group."""
    groups = groups_of(random, 30)
    common = alike**0.5 * latent(random, groups, share)
    (first, before), (second, after) = (
        scored(common + (1 - alike) ** 0.5 * latent(random, groups, share), rate) for rate in rates
    )
    return after - before, groups, lambda told: intervals.paired(second - first, told).estimate


def corrected(random, *, labels, rate, alike, graded=False, whole_groups=False):
    """About 1,000 cases and a lenient judge, whose errors also go by group."""
    groups = groups_of(random, 180)
    quality = latent(random, groups, 0.5)
    seen = alike**0.5 * quality + (1 - alike) ** 0.5 * latent(random, groups, 0.5)
    (human, truth), (judge, _) = scored(quality, rate, graded), scored(seen, rate + 0.08, graded)
    if whole_groups:  # groups are independent, so the first ones are a random sample
        human[groups > groups[labels]] = np.nan
    else:
        human[random.permutation(len(groups))[labels:]] = np.nan
    return truth, groups, lambda told: corrected_mean(human, judge, told).estimate


def corrected_mean(human, judge, groups):
    """Of items that weigh alike, from one rater's ratings, which are NaN where there is none."""
    rated = np.flatnonzero(~np.isnan(human))
    labels = Labels(rated, np.zeros_like(rated), human[rated])
    sample = Sample(np.full(len(human), 1 / len(human)), judge, groups, labels)
    return ppi.corrected_mean(sample, (0, 1))


def alpha(random, truth=0.7):
    groups = groups_of(random, 30)
    quality = truth**0.5 * latent(random, groups, 0.5)
    ratings = [quality + (1 - truth) ** 0.5 * latent(random, groups, 0.5) for _ in "ab"]
    tally = reliability.Tally.of(np.tile(np.arange(len(groups)), 2), np.concatenate(ratings))
    statistic = reliability.krippendorff_alpha(tally, "interval")
    return truth, groups, lambda told: bootstrap.estimates([statistic], told)[0]


def designs():
    def design(name, function, target=TARGET, **settings):
        return Design(name, partial(function, **settings), target, 1 if target else 0.2)

    yield design("Mean 0.8", mean, rate=0.8, share=0.5)
    yield design("Difference between equal means", difference, rates=(0.5, 0.5), share=0.5)
    for labels, target in ((100, TARGET), (30, FEW_LABELS)):
        for judge, settings in (
            ("weak judge, mean 0.5", {"rate": 0.5, "alike": 0.3}),
            ("good judge, mean 0.7", {"rate": 0.7, "alike": 0.9}),
            ("good judge, mean 0.85", {"rate": 0.85, "alike": 0.9}),
            ("weak judge, mean 0.9", {"rate": 0.9, "alike": 0.5}),
            ("five grades", {"rate": 0.7, "alike": 0.7, "graded": True}),
        ):
            yield design(
                f"Corrected, {labels} labels, {judge}", corrected, target, labels=labels, **settings
            )
    name = "Corrected, 200 labels on whole groups"
    yield design(name, corrected, labels=200, rate=0.7, alike=0.7, whole_groups=True)
    yield design("Corrected, 12 labels", corrected, None, labels=12, rate=0.7, alike=0.9)
    yield Design("Krippendorff's alpha 0.7", alpha, BOOTSTRAP, share=0.1)


def simulate(design, replications, seed):
    """The shares covered, covered without clusters, and warned."""
    random, ours, naive, warned = np.random.default_rng(seed), [], [], []
    for replication in range(replications):
        truth, groups, estimate = design.draw(random)
        found = estimate(groups)
        ours.append(covers(found, truth))
        warned.append(found.note is not None)
        if replication % NAIVE_EVERY == 0:
            naive.append(covers(estimate(np.arange(len(groups))), truth))
    return np.mean(ours), np.mean(naive), np.mean(warned)


def covers(found, truth):
    return found.low is not None and found.low <= truth <= found.high


def report(replications):
    """Prints a table, and returns the designs that miss their target."""
    missed = []
    print("| Design | Coverage | Ignoring groups | Warned |\n|---|--:|--:|--:|")
    for seed, design in enumerate(designs()):
        ours, naive, warned = simulate(design, math.ceil(replications * design.share), seed)
        print(f"| {design.name} | {ours:.1%} | {naive:.1%} | {warned:.1%} |", flush=True)
        if not (design.target[0] <= ours <= design.target[1] if design.target else warned > 0.95):
            missed.append(design.name)
    return missed
