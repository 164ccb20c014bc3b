"""Weighted scores against scikit-learn and SciPy."""

import math

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from mfmeval.stats import scores

LEVELS = [0, 1, 2, 3, 4]
BINARY = {
    "roc_auc": (scores.roc_auc, metrics.roc_auc_score),
    "precision": (scores.precision, lambda y, x: metrics.precision_score(y, x > 0)),
    "recall": (scores.recall, lambda y, x: metrics.recall_score(y, x > 0)),
    "f1": (scores.f1, lambda y, x: metrics.f1_score(y, x > 0)),
}
GRADED = {
    "pearson": (scores.pearson, lambda y, x: stats.pearsonr(y, x)[0]),
    "spearman": (scores.spearman, lambda y, x: stats.spearmanr(y, x)[0]),
    "kendall": (scores.kendall, lambda y, x: stats.kendalltau(y, x)[0]),
    **{
        f"kappa-{weighting}": (
            lambda y, x, w=weighting: scores.kappa(y, x, w),
            lambda y, x, w=weighting: metrics.cohen_kappa_score(y, x, weights=w, labels=LEVELS),
        )
        for weighting in (None, "linear", "quadratic")
    },
}
ALL = BINARY | GRADED


@pytest.mark.parametrize("name", ALL)
def test_a_weight_counts_as_that_many_rows_and_nan_rows_are_left_out(name):
    ours, oracle = ALL[name]
    random = np.random.default_rng(1)
    for _ in range(10):
        y = random.choice([0, 1] if name in BINARY else [0, 1, 2, 4], 60)
        x = np.where(random.random(60) < 0.5, y, random.choice([0, 1, 2, 4], 60))
        weights = random.integers(0, 4, 60)
        bound = ours([*y, math.nan, 1], [*x, 1, math.nan])
        expected = oracle(np.repeat(y, weights), np.repeat(x, weights))
        assert bound(np.array([*weights, 5.0, 5.0])) == pytest.approx(expected)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.filterwarnings("error")
def test_a_score_without_rows_or_variety_is_nan(name):
    ours, _ = ALL[name]
    assert math.isnan(ours([], [])(np.ones(0)))
    assert math.isnan(ours([0, 0, 0], [0, 0, 0])(np.ones(3)))
    assert math.isnan(ours([0, 1], [0, 1])(np.zeros(2)))


def test_kendall_holds_for_values_that_are_all_distinct():
    y, noise = np.random.default_rng(2).normal(size=(2, 700))
    tau = scores.kendall(y, y + noise)(np.ones(700))
    assert tau == pytest.approx(stats.kendalltau(y, y + noise)[0])


def test_a_constant_side_has_no_correlation_whatever_the_rounding():
    weights = np.array([0.3, 0.7, 1.1, 0.0])
    assert math.isnan(scores.pearson([0.1, 0.1, 0.1, 5], [1, 2, 3, 4])(weights))


@pytest.mark.parametrize(
    ("table", "expected"),
    [([20, 5, 10, 15], 0.4), ([45, 15, 25, 15], 0.1304348), ([25, 35, 5, 35], 0.2592593)],
)
def test_kappa_matches_the_textbook(table, expected):
    kappa = scores.kappa([0, 0, 1, 1], [0, 1, 0, 1])(np.array(table, dtype=float))
    assert kappa == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", GRADED)
def test_rows_that_are_pooled_beforehand_give_the_same_score(name):
    ours, _ = GRADED[name]
    y, x, weights = np.random.default_rng(3).integers(0, 5, (3, 80)).astype(float)
    cell_y, cell_x, of_row = scores.cells(y, x)
    assert ours(cell_y, cell_x)(np.bincount(of_row, weights)) == pytest.approx(ours(y, x)(weights))
