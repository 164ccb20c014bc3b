"""ICC, alpha, kappa and PPI++ against pingouin, krippendorff, statsmodels and ppi-python."""

import krippendorff
import numpy as np
import pandas as pd
import pingouin
import pytest
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from mfmeval.stats import bootstrap, icc, reliability, scores
from mfmeval.stats.reliability import Tally
from scripts.simulate_coverage.audits import corrected_mean

SEEDS = range(8)


def random_table(seed):
    """Items by raters, on 1 to 7, with an offset for each rater."""
    random = np.random.default_rng(seed)
    items, raters = random.integers(8, 40), random.integers(2, 6)
    table = random.normal(4, 1.5, (items, 1)) + random.normal(0, 0.5, raters)
    return np.clip(np.round(table + random.normal(size=table.shape)), 1, 7)


def entries(table):
    items, raters = np.nonzero(~np.isnan(table))
    return items, raters, table[items, raters]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_six_iccs_agree_with_pingouin(seed, monkeypatch):
    monkeypatch.setitem(pingouin.options, "round.column.CI95", None)
    table = random_table(seed)
    items, raters, values = entries(table)
    groups = np.arange(len(table))
    ours = icc.one_way(items, values, groups) | icc.two_way(table, groups)
    frame = pd.DataFrame({"item": items, "rater": raters, "value": values})
    theirs = pingouin.intraclass_corr(frame, "item", "rater", "value")
    names = [f"ICC({model},{size})" for size in "1k" for model in "123"]
    for name, (_, row) in zip(names, theirs.iterrows(), strict=True):
        form = ours[name]
        expected = (row["ICC"], row["pval"], *row["CI95"])
        assert (form.value, form.p, form.low, form.high) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval", "ratio"])
def test_alpha_agrees_with_krippendorff_under_missing_ratings_and_weights(seed, level):
    random, table = np.random.default_rng(seed), random_table(seed)
    table[random.random(table.shape) < 0.2] = np.nan
    table = table[(~np.isnan(table)).sum(axis=1) > 1]
    weights = random.integers(0, 4, len(table))
    items, _, values = entries(table)
    ours = reliability.krippendorff_alpha(Tally.of(items, values), level)(weights.astype(float))
    theirs = krippendorff.alpha(np.repeat(table, weights, axis=0).T, level_of_measurement=level)
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("seed", SEEDS)
def test_fleiss_kappa_agrees_with_statsmodels(seed):
    table = random_table(seed)
    items, _, values = entries(table)
    ours = reliability.fleiss_kappa(Tally.of(items, values))(np.ones(len(table)))
    assert ours == pytest.approx(fleiss_kappa(aggregate_raters(table)[0]))


def test_copies_of_an_item_in_its_group_do_not_narrow_an_icc():
    table = np.vstack([random_table(seed)[:, :2] for seed in range(3)])
    copies = np.repeat(np.arange(len(table)), 20)
    widths = [
        (form := icc.two_way(own, groups)["ICC(2,1)"]).high - form.low
        for own, groups in ((table, np.arange(len(table))), (table[copies], copies))
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.3)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_corrected_mean_agrees_with_ppi_python_on_independent_rows(seed):
    random = np.random.default_rng(seed)
    labels, truth = random.integers(300, 600), random.random(3000)
    guess = np.clip(truth + random.normal(0.1, random.uniform(0.1, 0.5), 3000), 0, 1)
    human = np.where(np.arange(3000) < labels, truth, np.nan)
    ours = corrected_mean(human, guess, np.arange(3000)).estimate
    given = truth[:labels], guess[:labels], guess[labels:]
    assert ours.value == pytest.approx(ppi_mean_pointestimate(*given)[0], abs=1e-9)
    low, high = (end[0] for end in ppi_mean_ci(*given, alpha=0.05))
    assert (ours.low, ours.high) == pytest.approx((low, high), abs=0.01 * (high - low))


def test_labels_saved_are_those_that_give_the_same_width_without_the_judge():
    random = np.random.default_rng(0)
    truth, rows = random.random(5000), np.arange(5000)
    guess = np.clip(truth + random.normal(0, 0.2, 5000), 0, 1)
    aided = corrected_mean(np.where(rows < 200, truth, np.nan), guess, rows)
    more = np.where(rows < 200 + aided.labels_saved, truth, np.nan)
    unaided = corrected_mean(more, np.zeros(5000), rows)
    assert aided.labels_saved > 200 and unaided.labels_saved == 0
    widths = [found.estimate.high - found.estimate.low for found in (aided, unaided)]
    assert widths[0] == pytest.approx(widths[1], rel=0.1)


def test_a_sample_without_a_mistake_does_not_prove_the_judge_perfect():
    guess = np.tile([1.0, 0.0], 5000)
    human = np.where(np.arange(10_000) < 30, guess, np.nan)
    found = corrected_mean(human, guess, np.arange(10_000)).estimate
    assert found.low < 0.45 and found.high > 0.55


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval", "ratio"])
@pytest.mark.parametrize("grades", [3, 100])
def test_pooling_items_with_the_same_ratings_leaves_alpha_and_its_interval(level, grades):
    random = np.random.default_rng(0)
    table = random.integers(1, grades + 1, (90, 3)).astype(float)
    table[::4, 0] = np.nan
    items, _, values = entries(table)
    tally, groups = Tally.of(items, values), random.integers(0, 30, len(table))
    patterns, pattern = tally.distinct()
    alpha, of_patterns = (reliability.krippendorff_alpha(x, level) for x in (tally, patterns))
    (plain,) = bootstrap.estimates([alpha], groups)
    (pooled,) = bootstrap.estimates([of_patterns], groups, pool=bootstrap.pool_of(pattern))
    assert (pooled.value, pooled.low, pooled.high) == pytest.approx(
        (plain.value, plain.low, plain.high)
    )


def test_interval_alpha_is_nan_where_the_weighted_items_have_one_rating():
    items, _, values = entries(np.array([[0.1, 0.1, 0.1], [0.1, 0.1, np.nan], [0.3, 0.7, 0.9]]))
    alpha = reliability.krippendorff_alpha(Tally.of(items, values), "interval")
    assert np.isnan(alpha(np.array([1.0, 2.0, 0.0])))


def test_a_resample_with_no_variance_counts_in_no_interval_whatever_the_unit():
    random = np.random.default_rng(0)
    for _ in range(30):
        table, groups = random.integers(1, 3, (6, 2)).astype(float), np.arange(6) // 2
        plain, scaled = (icc.two_way(one, groups, 200) for one in (table, table / 10 + 0.7))
        one, other = plain["ICC(3,1)"], scaled["ICC(3,1)"]
        assert (one.low, one.high) == pytest.approx((other.low, other.high))


def test_threads_change_no_interval(monkeypatch):
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 300))
    statistics = [scores.kendall(first, first + second), scores.spearman(first, second)]
    alone = bootstrap.estimates(statistics, np.arange(300) // 3, max_resamples=50)
    monkeypatch.setattr(bootstrap, "_WORTH_THREADS", 1)
    assert bootstrap.estimates(statistics, np.arange(300) // 3, max_resamples=50) == alone
