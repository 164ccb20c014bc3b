"""The audit reproduces published figures."""

import re

import numpy as np
import pandas as pd
import pytest

from mfmeval import audit
from scripts import summeval_coverage, summeval_differences
from tests.support.internals import use_resamples


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    """None of these figures comes from the bootstrap."""
    use_resamples(monkeypatch, overall=3, by_tag=3)


@pytest.fixture
def textbook(reference):
    """The page's text, and its indented tables."""
    text = (reference / "agreement/textbook.md").read_text()
    blocks = re.findall(r"(?:^ {4}.*\n)+", text, re.MULTILINE)
    rows = [[line.split() for line in block.splitlines()] for block in blocks]
    return text, [pd.DataFrame(own) for own in rows]


def humans(table):
    return audit(table, human="*").humans.agreement


def test_shrout_and_fleiss(textbook):
    text, tables = textbook
    found = humans(tables[0])
    rows = re.findall(r"^\| (ICC\(\d,.\)) .* \| (\S+) \| (\S+), (\S+) \|$", text, re.MULTILINE)
    assert len(rows) == 6 and found.icc_form == "ICC(2,1)"
    for name, *figures in rows:
        form = found.icc[name]
        assert [form.value, form.low, form.high] == pytest.approx(
            list(map(float, figures)), abs=1e-6
        )
        assert form.p == pytest.approx(0.164769 if "(1" in name else 0.000134567, rel=1e-5)


def test_krippendorffs_examples(textbook):
    first, second = (humans(table.T).statistics for table in textbook[1][1:3])
    alphas = [first[f"alpha_{x}"].value for x in ("nominal", "ordinal", "interval", "ratio")]
    alphas += [second[f"alpha_{x}"].value for x in ("nominal", "interval")]
    expected = [0.7434211, 0.8153875, 0.8491071, 0.7974028, 0.6913580, 0.8108449]
    assert alphas == pytest.approx(expected, abs=1e-6)


def test_fleiss_example(textbook):
    counts = textbook[1][3].astype(int).to_numpy()
    found = humans(pd.DataFrame([np.repeat(list("abcde"), row) for row in counts])).statistics
    figures = found["agreement"].value, found["fleiss_kappa"].value
    assert figures == pytest.approx((0.3780220, 0.2099307), abs=1e-6)


def test_cohens_examples(textbook):
    rows = re.findall(r"^\| (\d+ \d+) / (\d+ \d+) \| (\S+) \| (\S+) \|$", textbook[0], re.MULTILINE)
    assert len(rows) == 3
    for top, bottom, agreement, kappa in rows:
        counts = [int(x) for x in f"{top} {bottom}".split()]
        table = pd.DataFrame(np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], counts, axis=0))
        for found in (humans(table), audit(table, human="0", judge="1").judges[0].agreement):
            figures = found.statistics["agreement"].value, found.statistics["cohen_kappa"].value
            assert figures == pytest.approx((float(agreement), float(kappa)), abs=1e-6)
            assert found.confusion.counts == (tuple(counts[:2]), tuple(counts[2:]))


def test_mfe_etp_table_7(reference):
    text = (reference.parent / "papers/mfe-etp.txt").read_text().partition("Table 7: ")[2]
    rows = [line.split("\t") for line in text.splitlines()[3:5]]
    found = audit(pd.DataFrame({row[0]: row[1:] for row in rows}), human="Human", judge="GPT-3.5")
    form = found.judges[0].agreement.icc["ICC(1,1)"]
    assert (round(form.value, 3), round(form.p, 7)) == (0.951, 0.0000135)
    assert "too little evidence" in found.judges[0].verdict


@pytest.mark.parametrize("dataset", ["summeval", "mtbench", "cebab_stars"])
def test_the_alternative_annotator_test(reference, dataset):
    folder = reference / "agreement/alt_test"
    rows = pd.read_csv(folder / "expected.csv").query("dataset == @dataset")
    epsilon = rows["epsilon"].iloc[0]
    found = audit(folder / f"{dataset}.csv", human="human:*", judge="judge:*", epsilon=epsilon)
    tests = {judge.name: judge.alt_test for judge in found.judges}
    assert len(rows) == len(tests) == 6
    for row in rows.itertuples():
        test = tests[f"judge:{row.judge}"]
        assert test.winning_rate == pytest.approx(row.published_winning_rate)
        assert test.advantage == pytest.approx(row.recomputed_advantage, abs=1e-6)
        assert test.passed == (row.published_winning_rate >= 0.5)


@pytest.mark.parametrize("dataset", ["newsroom", "recipes"])
def test_judge_bench_alphas(reference, dataset):
    folder = reference / "agreement/judge_bench"
    rows = re.findall(
        rf"^\| {dataset} \| (\w+) \| (\S+) \|", (folder / "SOURCE.md").read_text(), re.M
    )
    found = audit(folder / f"{dataset}.jsonl", human="ratings", by="criterion")
    alphas = {x.tag_value: x.agreement.alpha(found.scale).value for x in found.humans.by_tag}
    assert alphas == pytest.approx({name: float(alpha) for name, alpha in rows}, abs=1e-9)
    assert found.humans.agreement.icc["ICC(2,1)"].value is None


def test_viescore_correlations_by_system(reference):
    rows = pd.read_csv(reference / "agreement/viescore/ratings.csv")
    rows = rows.query("task == 'Text-Guided_IG'").dropna(subset=["sc_gemini", "pq_gemini"])
    rows[["sc_gemini", "pq_gemini"]] /= 10
    for rater in ("h1", "h2", "h3", "gemini"):
        rows[f"overall_{rater}"] = np.sqrt(rows[f"sc_{rater}"] * rows[f"pq_{rater}"])
    found = {"DALLE2": [], "DeepFloydIF": []}
    for aspect in ("sc", "pq", "overall"):
        (judge,) = audit(rows, human=f"{aspect}_h?", judge=f"{aspect}_gemini", by="system").judges
        for part in judge.by_tag:
            found.get(part.tag_value, []).append(part.agreement.statistics["spearman"].value)
    assert found["DALLE2"] == pytest.approx([0.4783, 0.1336, 0.3412], abs=5e-5)
    assert found["DeepFloydIF"] == pytest.approx([0.5528, 0.0659, 0.4361], abs=5e-5)


def test_a_tenth_of_summevals_labels_corrects_a_biased_judge(reference):
    path = reference / "agreement/alt_test/summeval.csv"
    aspects = list(summeval_coverage.coverage(path, draws=200))
    assert len(aspects) == 4
    for aspect in aspects:
        assert aspect.covered >= 0.93 and aspect.judge < aspect.truth - 0.2


def test_thirty_labelled_articles_correct_the_differences_between_summevals_systems(reference):
    path = reference / "agreement/alt_test/summeval.csv"
    aspects = list(summeval_differences.coverage(path, draws=3))
    assert [x.covered >= 0.94 > 0.5 > x.judge_covers for x in aspects] == [True] * 4
    assert np.mean([x.width for x in aspects]) < 0.72
