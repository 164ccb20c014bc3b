import json

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

import mfmeval
from mfmeval.physics.taxonomy import load_taxonomy

IDS = load_taxonomy().ids


def score(folder, golds, **models):
    """Each model has a reply for each gold answer. Neighbouring clips are a pair."""
    cases = [
        {"id": f"c{n}", "kind": "violation", "question": "?", "answer": gold}
        | {"reference": {"pair": n // 2}}
        for n, gold in enumerate(golds)
    ]
    replies = [
        {"case_id": f"c{n}", "model": model, "reply": reply}
        for model, own in models.items()
        for n, reply in enumerate(own)
    ]
    (folder / "cases.json").write_text(json.dumps(cases))
    (folder / "replies.json").write_text(json.dumps(replies))
    return mfmeval.score(folder, folder / "replies.json", out=folder / "run", progress=False)


def figures(done):
    return done.summary.variants[0].metrics


def detector(probabilities):
    return [{"violation": bool(p >= 0.5), "probability": float(p)} for p in probabilities]


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    random = np.random.default_rng(0)

    def some():
        return [IDS[i] for i in sorted(random.choice(4, random.integers(1, 3), replace=False))]

    golds = [some() if n % 2 else False for n in range(80)]
    truth = np.array([bool(gold) for gold in golds])
    probability = (0.25 * truth + 0.75 * random.random(80)).round(1)
    named = [some() if p >= 0.5 else [] for p in probability]
    replies = [r | {"categories": n} for r, n in zip(detector(probability), named, strict=True)]
    folder = tmp_path_factory.mktemp("noisy")
    done = score(folder, golds, m=replies, backwards=detector(1 - probability))
    return done, golds, truth, probability, named


def test_detection_agrees_with_scikit_learn_and_scipy(noisy):
    done, golds, truth, probability, _ = noisy
    flagged, single = probability >= 0.5, np.array([len(g or []) < 2 for g in golds])
    several = ~truth | ~single
    signs = np.sign(probability[1::2] - probability[::2])
    expected = {
        "vd_accuracy": sk.accuracy_score(truth, flagged),
        "vd_precision": sk.precision_score(truth, flagged),
        "vd_recall": sk.recall_score(truth, flagged),
        "vd_f1": sk.f1_score(truth, flagged),
        "vd_auc": sk.roc_auc_score(truth, probability),
        "vd_pearson": stats.pearsonr(truth * 1.0, probability)[0],
        "vd_spearman": stats.spearmanr(truth, probability)[0],
        "vd_paired_accuracy": (signs + 1).mean() / 2,
        "vd_auc:single": sk.roc_auc_score(truth[single], probability[single]),
        "vd_recall:multiple": sk.recall_score(truth[several], flagged[several]),
    }
    found = figures(done)
    assert {name: found[name].value for name in expected} == pytest.approx(expected)
    assert all(found[name].low < found[name].value < found[name].high for name in expected)
    assert (found["vd_auc:single"].n, found["vd_paired_accuracy"].n) == (single.sum(), 40)
    assert (found["vd_accuracy"].constant, found["vd_f1"].constant) == (0.5, pytest.approx(2 / 3))


def test_identification_is_a_decision_for_each_clip_and_category(noisy):
    done, golds, _, _, named = noisy
    truth, said = (np.array([[c in (x or []) for c in IDS] for x in s]) for s in (golds, named))
    expected = {
        "vi_accuracy": sk.accuracy_score(truth, said),
        "vi_precision": sk.precision_score(truth, said, average="micro"),
        "vi_f1": sk.f1_score(truth, said, average="micro"),
        "vi_auc": sk.roc_auc_score(truth, said, average="micro"),
        f"vi_f1:{IDS[2]}": sk.f1_score(truth[:, 2], said[:, 2]),
    }
    found = figures(done)
    assert {name: found[name].value for name in expected} == pytest.approx(expected)
    assert found["vi_f1:optics"].value is None


def test_a_detector_has_no_identification_score_and_is_warned_of_its_direction(noisy):
    forwards, backwards = (variant.metrics for variant in noisy[0].summary.variants)
    assert backwards["vi_f1"].value is None
    assert "under 0.5" in backwards["vd_auc"].warning and forwards["vd_auc"].warning is None


def test_compare_works_on_these_metrics(noisy):
    done = noisy[0]
    forwards, backwards = (variant.metrics["vd_auc"].value for variant in done.summary.variants)
    row = mfmeval.compare(done.path, metric="vd_auc").table().iloc[0]
    assert abs(row["value"]) == pytest.approx(forwards - backwards) and row["p"] < 0.01


def test_a_clip_with_no_answer_is_wrong_and_has_no_rank(tmp_path):
    replies = [*detector([0.1, 0.9, 0.2]), "Pardon?", "Pardon?", *detector([0.8])]
    found = figures(score(tmp_path, [False, True] * 3, m=replies))
    assert found["vd_accuracy"].value == pytest.approx(4 / 6)
    assert (found["vd_precision"].value, found["vd_recall"].value) == (1, pytest.approx(2 / 3))
    assert (found["vd_auc"].value, found["vd_auc"].n) == (1, 4)
    assert found["vd_paired_accuracy"].value == pytest.approx(1 / 3)
