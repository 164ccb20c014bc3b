"""Many variants, several suites, and variants that a race dropped."""

import json

import numpy as np
import pytest
from scipy import stats

import mfmeval
from mfmeval import InputError, compare
from mfmeval.analysis import evidence
from mfmeval.analysis.factors import labels
from mfmeval.analysis.summary import summarize
from mfmeval.store.run_store import open_run
from tests.support.logs import inspect_sample, lmms_sample, write_inspect, write_lmms
from tests.support.shown import markdown_tables, terminal_tables
from tests.support.stored_runs import write_run, yes_no_cases
from tests.support.studies import coins, compare_command, drop, write_suite

RATES = [0.3, 0.8, 0.78, 0.5, 0.55, 0.2]


def standings(found):
    return {place.label: place.standing for place in found.rankings[0].places}


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    entries = {f"hf:Org/m/p{n},frames=4": coins(200, rate, n) for n, rate in enumerate(RATES)}
    cases = yes_no_cases(200, tags=lambda i: {"half": "ab"[i % 2]})
    return write_run(tmp_path_factory.mktemp("many"), cases, entries)


def test_a_ranking_is_corrected_for_every_pair_and_is_never_firmer_than_the_pairs(many):
    found = compare(many)
    first, *others = found.rankings[0].places
    assert [first.standing, *(x.standing for x in others)] == [
        "leads",
        "cannot tell",
        *["worse"] * 4,
    ]
    assert found.verdict.startswith(f"{first.label} leads, but these cases cannot tell it from p")
    pairs = {frozenset((pair.first, pair.second)): pair for pair in found.pairs}
    assert len(pairs) == 15
    for times, place in zip(
        range(15, 0, -1), sorted(others, key=lambda x: x.against.p), strict=False
    ):
        test, pair = place.against, pairs[frozenset((first.name, place.name))]
        assert test.p_holm == pytest.approx(min(times * pair.p, 1)) and test.p_holm >= pair.p_holm
        assert test.difference.value == pytest.approx(place.estimate.value - first.estimate.value)


def test_the_terminal_tests_only_what_it_shows_and_agrees_with_report_and_json(many, monkeypatch):
    tests, honest = [], evidence.paired_difference
    monkeypatch.setattr(evidence, "paired_difference", lambda x: tests.append(x) or honest(x))
    shown = compare_command(many).stdout
    assert len(tests) == len(RATES) - 1 and list(terminal_tables(shown)) == ["Ranking"]
    written = mfmeval.export(many, "markdown", many / "tables.md").read_text("utf-8")
    assert markdown_tables(written)["Ranking"] == terminal_tables(shown)["Ranking"]
    assert json.loads(compare_command(many, "--json").stdout)["verdict"] in shown
    assert len(terminal_tables(compare_command(many, "--pairs").stdout)["Paired differences"]) == 16


def test_only_keeps_what_fits_and_the_baseline(many):
    assert len(compare(many, only=["p1", "*/p[23],*"]).sides) == 3
    assert [side.prompt[:2] for side in compare(many, only="p1", baseline="p0").sides] == [
        "p0",
        "p1",
    ]
    for only, message in (("cot", "fits no variant"), ("p1", "Widen --only")):
        with pytest.raises(InputError, match=message):
            compare(many, only=only)


def test_missing_rows_keep_a_ranking_from_naming_the_best(tmp_path):
    entries = {f"m/p{n}": coins(100, 0.3, n) for n in range(4)}
    entries |= {"m/lossy": [1] * 10 + ["error"] * 90, "m/good": coins(100, 0.9, 9)}
    found = compare(write_run(tmp_path, yes_no_cases(100), entries), pairs=False)
    assert (standings(found)["good"], standings(found)["lossy"]) == ("leads", "no verdict")
    assert "90 rows have no score" in found.verdict and found.pairs == ()
    assert "some leave cases out" in compare_command(tmp_path).stdout


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["hf:Org/Family-VL-3B-Chat", "hf:Org/Family-VL-72B-Chat"], ["3B", "72B"]),
        (["openai:gpt-4o", "openai:gpt-4o-mini"], ["gpt-4o", "gpt-4o-mini"]),
        (
            ["x:long-model-name-3-5", "x:long-model-name-3-7"],
            ["long-model-name-3-5", "long-model-name-3-7"],
        ),
        (
            ["anthropic:claude-3-5-sonnet-20240620", "anthropic:claude-3-haiku-20240307"],
            ["3-5-sonnet-20240620", "3-haiku-20240307"],
        ),
        (
            ["hf:/runs/sft-lr1e-4/checkpoint-500", "hf:/runs/sft-lr1e-5/checkpoint-500"],
            ["lr1e-4/checkpoint", "lr1e-5/checkpoint"],
        ),
        (["hf:One/Alpha-8B", "vllm:Two/Beta-8B"], ["Alpha-8B", "Beta-8B"]),
        (["hf:Org/Model-8B", "vllm:Org/Model-8B"], ["hf:Org/Model", "vllm:Org/Model"]),
        (["cot,frames=4,seed=1", "cot,frames=8,seed=1"], ["frames=4", "frames=8"]),
        (["cot", "cot,frames=8", "cot@1"], ["cot", "cot,frames=8", "cot@1"]),
    ],
)
def test_labels_drop_what_all_names_share(names, expected):
    assert list(labels({name: (name, "same") for name in names}).values()) == expected


def test_suites_weigh_equally_and_a_gap_is_never_averaged_over(tmp_path):
    small = {"m/a": coins(60, 0.3, 0), "m/b": coins(60, 0.6, 1), "m/gap": [1] * 60}
    large = {"m/a": coins(400, 0.5, 2), "m/b": coins(400, 0.7, 3)}
    runs = [write_suite(tmp_path / "small", small), write_suite(tmp_path / "large", large)]
    found = compare(tmp_path)
    best, other, gap = found.rankings[0].places
    assert standings(found) == {"b": "leads", "a": "worse", "gap": "not ranked"}
    assert (gap.estimate, gap.by_suite["large"], gap.by_suite["small"].value) == (None, None, 1)
    assert best.estimate.value == pytest.approx((np.mean(small["m/b"]) + np.mean(large["m/b"])) / 2)
    changes = [np.subtract(own["m/a"], own["m/b"]) for own in (small, large)]
    reach = np.hypot(*(stats.t.ppf(0.975, len(x) - 1) * stats.sem(x) for x in changes)) / 2
    difference = other.against.difference
    assert difference.value == pytest.approx(np.mean([x.mean() for x in changes]))
    assert difference.high - difference.value == pytest.approx(reach, rel=0.01)
    assert compare(*runs).verdict == found.verdict and len(found.pairs) == 4
    assert terminal_tables(compare_command(tmp_path).stdout)["By suite"][3][1::2] == ["-", "-"]


def test_suites_that_share_their_cases_are_not_twice_the_evidence(tmp_path):
    entries = {"m/a": coins(80, 0.4, 0), "m/b": coins(80, 0.6, 1)}
    for name in "xy":
        write_run(tmp_path / name, yes_no_cases(80), entries, suite=name)
    both, (one,) = compare(tmp_path).rankings[0].places[1].against, compare(tmp_path / "x").pairs
    assert both.suites == ("x", "y") and both.p == pytest.approx(one.p, rel=1e-4)


def test_each_suite_keeps_its_metric_and_other_scales_stay_out_of_the_average(tmp_path):
    for name in "ab":
        write_suite(tmp_path / name, {"m/a": coins(40, 0.2, 0), "m/b": coins(40, 0.9, 1)})
    steps = {
        k: [{"score": 1.0, "metrics": {"steps": x + n}} for n in range(40)]
        for k, x in (("m/a", 9), ("m/b", 2))
    }
    write_suite(tmp_path / "c", steps, metric="steps")
    found = compare(tmp_path)
    assert [x.metrics for x in found.rankings] == [{"a": "score", "b": "score"}, {"c": "steps"}]
    assert [x.reference for x in found.rankings] == ["m/b", "m/a"]
    assert "no average over all suites" in found.notes[0]


def test_a_model_is_one_row_where_each_suite_has_its_own_prompt(tmp_path):
    for name in "ab":
        write_suite(tmp_path / name, {f"weak/{name}": [0] * 40, f"good/{name}": [1] * 40})
    found = compare(tmp_path)
    assert standings(found) == {"good": "best", "weak": "worse"} and "own prompt" in found.notes[0]


def test_a_dropped_variant_is_partial_everywhere_and_takes_no_cases_from_others(tmp_path):
    entries = {"m/lucky": [1] * 20, "m/a": coins(100, 0.9, 0), "m/b": coins(100, 0.5, 1)}
    run = write_run(tmp_path, yes_no_cases(100, tags=lambda i: {"t": "abc"[i % 3]}), entries)
    drop(run, "m/lucky", "m/a")
    with open_run(run) as store:
        lucky, whole, _ = summarize(store).variants
    assert lucky.partial and not whole.partial and "partial" not in str(whole.primary.note)
    assert all("partial" in x.note for x in (lucky.primary, lucky.by_tag[0].estimate))
    found = compare(run)
    assert [x.label for x in found.rankings[0].places] == ["a", "b", "lucky"]
    sizes = [(x.difference.n, "early looks" in x.verdict) for x in found.pairs]
    assert sizes == [(20, True), (20, True), (100, False)] and "early looks" in found.verdict
    page = mfmeval.export(run, "html").read_text("utf-8")
    assert "A race dropped lucky" in page and page.count(">lucky (partial)<") >= 2
    table = compare_command(run, "--format", "markdown").stdout
    assert "| lucky (partial) | 100.0" in table and "| a | **" in table


def test_imported_logs_with_different_scorers_have_no_winner(tmp_path):
    first = write_inspect(tmp_path / "a.eval", [inspect_sample(n) for n in range(20)])
    second = write_lmms(tmp_path / "b", [lmms_sample(n, n, 0) for n in range(20)])
    third = write_inspect(
        tmp_path / "c.eval", [inspect_sample(n, "I") for n in range(20)], model="c"
    )
    run = mfmeval.import_logs(first, second, third, out=tmp_path / "run")
    unlike, alike, _ = compare(run).pairs
    assert unlike.better is None and "mfmeval score" in unlike.withheld
    assert alike.better == alike.first and "cannot be ranked" in run.summary.graded_differently
    assert "**" not in compare_command(run.path, "--format", "markdown").stdout


def test_a_high_score_on_the_easy_cases_alone_neither_leads_nor_is_bold(tmp_path):
    whole = {f"m{n}/p": [1] * (150 - n) + [0] * (250 + n) for n in range(4)}
    run = write_run(tmp_path, yes_no_cases(400), whole | {"short/p": [0] * 30 + [1] * 120})
    found = compare(run, pairs=False)
    assert (standings(found)["m0"], standings(found)["short"]) == ("leads", "worse")
    table = compare_command(run, "--format", "markdown").stdout
    assert "**" not in table and "On fewer cases than another" in table


def test_a_suite_that_one_folder_lacks_is_a_gap_and_not_a_third_variant(tmp_path):
    for place in ("old/a", "old/b", "new/a"):
        write_suite(tmp_path / place, {"m/p": coins(50, 0.5, len(place))})
    found = compare(tmp_path / "old", tmp_path / "new")
    assert standings(found) == {"old:m/p": "leads", "new:m/p": "not ranked"}
    assert found.verdict.startswith("Only old:m/p has a score on every suite")


def test_a_suites_own_prompt_may_have_options(tmp_path):
    for suite, prompt in (("a", "direct,frames=4"), ("b", "cot")):
        write_suite(tmp_path / suite, {f"x/{prompt}": [1] * 50, f"y/{prompt}": coins(50, 0.4, 0)})
    assert standings(compare(tmp_path)) == {"x": "best", "y": "worse"}
