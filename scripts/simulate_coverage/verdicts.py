"""Draws samples for a metric and a shape, and counts how the product's verdicts fare."""

import math
import zlib
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from mfmeval.analysis.compare import compare_variants
from mfmeval.analysis.missing import ALLOWED_FOR, NOT_ALLOWED_FOR
from mfmeval.analysis.pairing import VariantRows
from scripts.simulate_coverage.cells import shipped
from scripts.simulate_coverage.population import GROUPS, population

LIMITS = {"alone": 0.075, "difference": 0.075, "false winner": 0.065}
"""The highest share of silent misses, and of winners between equal sides."""


class Tally(Counter):
    """Counts by (figure, event), where the event "drawn" is the denominator."""

    def share(self, figure, event):
        return self[figure, event] / self[figure, "drawn"] if self[figure, "drawn"] else math.nan

    def add(self, figure, **events):
        self.update({(figure, event): int(seen) for event, seen in {"drawn": 1, **events}.items()})

    def add_interval(self, figure, found, truth, withheld=False):
        slack, note = 1e-9 * max(abs(truth), 1), found.note or ""
        is_shown = found.low is not None and found.high is not None
        is_too_high = found.low is not None and found.low > truth + slack
        misses = is_too_high or (found.high is not None and found.high < truth - slack)
        # A mere "approximate" withholds no winner, and so excuses no miss.
        withheld = withheld or not is_shown or NOT_ALLOWED_FOR in note
        self.add(
            figure,
            covered=is_shown and not misses,
            warned=withheld or note not in ("", ALLOWED_FOR),
            withheld=withheld,
            failed=misses and not withheld,
        )

    def add_pair(self, found, named, truths, metric):
        """The test of side b against side a, which `named` one of them as better, or none."""
        first, second = truths
        self.add_interval("difference", found.tested, second - first, bool(found.withheld))
        if math.isclose(first, second):
            self.add("false winner", failed=named is not None)
        else:
            better = "b" if (second > first) == metric.higher_is_better else "a"
            self.add("winner", found=named == better)

    def excess(self, figure):
        """By how many standard errors the share of failures is above its limit."""
        limit, drawn = LIMITS[figure], self[figure, "drawn"]
        if not drawn:
            return 0.0
        return (self.share(figure, "failed") - limit) / math.sqrt(limit * (1 - limit) / drawn)


def compared_metric(metric):
    return replace(metric, chance=None, constant=None)  # they take time, and decide nothing


def compared(metric, rows):
    metric = compared_metric(metric)
    sides = [
        VariantRows(name, Path(), own, metric, {}) for name, own in zip("ab", rows, strict=True)
    ]
    return compare_variants(sides)


def tallies(subject, shape, seed=0, groups=GROUPS):
    """The running tally after each draw. Equal and unequal sides take turns."""
    source, metrics = population(subject.world, shape, groups), shipped()
    random = np.random.default_rng([seed, zlib.crc32(f"{subject.name} {shape.name}".encode())])
    truths = cache(lambda member: source.truths(metrics[member], subject.is_total))
    tally, start = Tally(), int(random.integers(2 * len(subject.members)))
    for number in count(start):
        member, equal = subject.members[number // 2 % len(subject.members)], number % 2 == 0
        metric, (first, second, mixed) = metrics[member], truths(member)
        first, second = (mixed, mixed) if equal else (first, second)
        found = compared(metric, source.draw(random, equal=equal))
        (pair,) = found.pairs
        for side, truth in zip(found.sides, (first, second), strict=True):
            tally.add_interval("alone", side.estimate, truth)
        tally.add_pair(pair, pair.better, (first, second), metric)
        yield tally


def until_decided(running, fewest, most, margin):
    """Stops once every share of failures is `margin` standard errors under its limit."""
    for draws, tally in enumerate(running, 1):
        excesses = [tally.excess(figure) for figure in LIMITS]
        is_decided = max(excesses) < -margin or max(excesses) > 4
        if draws >= most or (draws >= fewest and draws % 10 == 0 and is_decided):
            break
    return tally
