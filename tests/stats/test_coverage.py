"""A seeded slice of the simulation. With so few draws, only a clear miss of a limit fails."""

from itertools import islice

import pytest

from mfmeval import Metric
from mfmeval.core import registry
from mfmeval.stats import intervals
from scripts.simulate_coverage import audits, labelling, pooled, power, rankings
from scripts.simulate_coverage.cells import SUBJECTS, without_cell
from scripts.simulate_coverage.shapes import SHAPES
from scripts.simulate_coverage.verdicts import LIMITS, Tally, tallies

GROUPS = 400
SUBJECT = {subject.name: subject for subject in SUBJECTS}
SHAPE = {shape.name: shape for shape in SHAPES}
AUDITS = {design.name: design for design in audits.designs()}


def drawn(subject, shape, draws):
    return next(islice(tallies(subject, shape, groups=GROUPS), draws - 1, None))


def over_limit(tally):
    return [figure for figure in LIMITS if tally.excess(figure) > 1.5]


def test_every_registered_metric_has_a_cell():
    assert without_cell() == []


def test_a_new_metric_without_a_cell_is_found(monkeypatch):
    checker = registry.checker_for("yes_no")
    monkeypatch.setattr(checker, "metrics", (Metric(name="new", values=len),), raising=False)
    assert without_cell() == ["yes_no/new"]


def test_all_metrics_together_keep_to_the_limits_and_still_name_winners():
    total = Tally()
    for number, subject in enumerate(SUBJECTS):
        for shape in (SHAPES[0], *SHAPES[1 + number % 3 :: 3]):
            total.update(drawn(subject, shape, 2))
    assert over_limit(total) == []
    assert total.share("difference", "covered") > 0.8 and total.share("winner", "found") > 0.4


@pytest.mark.parametrize(
    ("subject", "shape"),
    [
        ("mse", "skewed"),
        ("OU.Agg", "unbalanced"),
        ("vd_precision", "near-perfect"),
        ("score, pass or fail", "missing failures"),
    ],
)
def test_a_hard_cell_keeps_to_the_limits(subject, shape):
    assert over_limit(drawn(SUBJECT[subject], SHAPE[shape], 40)) == []


def test_the_slice_notices_intervals_that_are_too_narrow(monkeypatch):
    honest = intervals.influences
    monkeypatch.setattr(intervals, "influences", lambda *given: honest(*given) / 2)
    found = drawn(SUBJECT["score, pass or fail"], SHAPES[0], 40)
    assert over_limit(found) == list(LIMITS)


def test_averages_and_pooled_effects_keep_to_the_limits():
    found = Tally()
    for design in (pooled.SUITES, pooled.MODELS):
        running = pooled.tallies(SUBJECT["score, pass or fail"], SHAPES[0], design, 1, GROUPS)
        found.update(next(islice(running, 299, None)))
    assert over_limit(found) == [] and found.share("winner", "found") > 0.8


def test_a_ranking_of_equal_variants_seldom_has_a_verdict():
    assert rankings.simulate(rankings.RANKINGS[1], 10)[0] <= 0.1


@pytest.mark.parametrize("name", ["100 cases, 3% disagree", "20 groups of 10, 30% disagree"])
def test_the_stated_power_is_met(name):
    *powers, _ = power.simulate(name, 0.005, 100)
    assert all(found > 0.72 for found in powers)


@pytest.mark.parametrize(
    "name", ["Mean 0.8", "Difference between equal means", "Corrected, 200 labels on whole groups"]
)
def test_intervals_cover_where_ignoring_clusters_does_not(name):
    ours, naive, _ = audits.simulate(AUDITS[name], 500, seed=0)
    assert naive < 0.9 < ours < 0.985


def test_a_corrected_score_from_few_labels_carries_a_warning():
    assert audits.simulate(AUDITS["Corrected, 12 labels"], 40, seed=0)[2] > 0.95


@pytest.mark.parametrize("way", labelling.WAYS, ids=lambda way: way.name)
def test_a_way_of_labelling_holds_or_withholds_its_verdict(way):
    found = labelling.tally_of(way, 20)
    assert labelling.misses(way, found, margin=2.5) == []
    assert found.share("judge alone", "failed") > 0.5
