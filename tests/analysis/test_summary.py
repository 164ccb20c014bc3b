"""The run summary, and what the report says of it."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mfmeval import Benchmark, InputError, Metric, export
from mfmeval.stats import scores
from mfmeval.text.json import to_json
from tests.support import internals
from tests.support.stored_runs import write_run, yes_no_cases


@pytest.fixture
def summary_of(tmp_path):
    def build(cases, variants, chosen=None, **info):
        return internals.summary(write_run(tmp_path / "run", cases, variants, **info), chosen)

    return build


def test_a_models_failures_score_zero_and_the_pipelines_have_no_score(summary_of, capsys):
    entries = [1, 1, 1, 0, "unparsed", "truncated", "blocked", "unscored", "error", "unjudged"]
    summary = summary_of(yes_no_cases(10), {"m/p": entries})
    (variant,) = summary.variants
    assert (variant.score.value, variant.score.n) == (3 / 7, 7)
    assert (variant.answered.value, variant.answered.n) == (3 / 4, 4)
    assert sum(variant.statuses.values()) == 10
    assert not summary.complete
    export(summary.run, "markdown")
    shown = capsys.readouterr().out
    assert "incomplete" in shown and "1 error, 1 unjudged" in shown
    assert "exact match" in shown and "1 truncated" in shown


def test_repeats_are_averaged_within_a_case_and_do_not_add_to_n(summary_of):
    summary = summary_of(yes_no_cases(2), {"m/p": ([1, 0], [1, "error"], [1, "error"])})
    assert (summary.variants[0].score.value, summary.variants[0].score.n) == (0.5, 2)


def test_the_best_constant_answer_is_chosen_within_each_section(summary_of):
    cases = yes_no_cases(
        8, tags=lambda i: {"part": "ab"[i // 4]}, gold=lambda i: "yes" if i < 3 else "no"
    )
    summary = summary_of(cases, {"m/p": [1, 1, 1, 1, 0, 0, 0, 1]}, section="part")
    assert summary.variants[0].score.constant == 7 / 8
    assert summary.variants[0].score.chance == 0.5
    assert summary.by_tag()[["tag_value", "value"]].values.tolist() == [["a", 1.0], ["b", 0.25]]


def test_a_constant_answer_gets_nothing_where_the_options_rotate(summary_of):
    entries = [1, *[{"score": 1.0, "metrics": {"rotations": 2}}] * 3]
    assert summary_of(yes_no_cases(4), {"m/p": entries}).variants[0].score.constant == 1 / 4


def test_tags_that_divide_nothing_or_too_finely_are_skipped(summary_of):
    cases = yes_no_cases(60, tags=lambda i: {"id": str(i), "same": "x", "size": str(8 + i % 3)})
    table = summary_of(cases, {"m/p": [1, 0] * 30}).by_tag()
    assert table[["tag", "tag_value"]].values.tolist() == [["size", v] for v in ("8", "9", "10")]


@pytest.mark.parametrize("entries", [["error"] * 3, ["unscored", "unscored", "unparsed"]])
def test_a_run_with_nothing_to_score_has_no_score(summary_of, entries, capsys):
    summary = summary_of(yes_no_cases(3, tags=lambda i: {"t": str(i)}), {"m/p": entries})
    score = json.loads(to_json(summary))["variants"][0]["score"]
    assert (score["value"], score["low"], score["high"]) == (None, None, None)
    export(summary.run, "markdown")
    assert "Undefined, because" in capsys.readouterr().out


def test_failures_count_only_in_the_part_of_a_suite_that_has_labels(summary_of):
    cases = yes_no_cases(6, gold=lambda i: "yes" if i < 3 else None)
    entries = [1, 1, "unparsed", "unscored", "unparsed", "truncated"]
    score = summary_of(cases, {"m/p": entries}).variants[0].score
    assert (score.value, score.n) == (2 / 3, 3)


def test_any_figure_of_the_rows_can_be_the_primary_metric(summary_of):
    entries = [{"score": 1.0, "metrics": {"steps": n}} for n in (2, 4, 9)] + ["unparsed"]
    summary = summary_of(yes_no_cases(4), {"m/p": entries}, "steps")
    assert summary.table().loc[0, ["metric", "value", "n", "score"]].tolist() == [
        "steps",
        5,
        3,
        0.75,
    ]
    with pytest.raises(InputError, match="Did you mean 'steps'"):
        summary_of(yes_no_cases(4), {"m/p": entries}, "step")


def test_a_benchmarks_metric_gets_its_columns_an_interval_and_its_warning(
    summary_of, monkeypatch, capsys
):
    random = np.random.default_rng(0)
    truth = random.random(80) < 0.5
    guess = truth + random.normal(size=80)
    auc = Metric(
        name="auc",
        columns=("details",),
        weighted=lambda rows: scores.roc_auc(
            rows["expected"] == "yes", [details["guess"] for details in rows["details"]]
        ),
        chance=lambda rows: 0.5,
        warning=lambda found: "too good" if found.value > 0.6 else None,
    )
    people = SimpleNamespace(system="People", metric="auc", value=0.99, section=None)
    benchmark = Benchmark(title="Toy", load=print, metrics=(auc,), published=(people,))
    internals.use_benchmark(monkeypatch, benchmark)
    cases = yes_no_cases(80, size=2, gold=lambda i: "yes" if truth[i] else "no")
    entries = [{"score": 1.0, "details": {"guess": x}} for x in guess]
    summary = summary_of(cases, {"m/p": entries}, metric="auc")
    primary = summary.variants[0].primary
    assert primary.value == pytest.approx(roc_auc_score(truth, guess))
    assert primary.value - 0.2 < primary.low < primary.value < primary.high < 1
    export(summary.run, "markdown")
    shown = capsys.readouterr().out
    assert "too good" in shown and "People" in shown


def test_a_summary_does_not_import_the_slow_part_of_scipy(tmp_path):
    write_run(tmp_path, yes_no_cases(4), {"m/p": [1, 0, 1, 1]})
    code = (
        "import sys; from tests.support.internals import summary;"
        "summary(sys.argv[1]); sys.exit('scipy.stats' in sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", code, tmp_path], cwd=Path(__file__).parents[2], check=True
    )
