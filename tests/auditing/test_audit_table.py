"""Auditing a ratings table, in each layout and with each kind of bad input."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from mfmeval import InputError, audit
from mfmeval.auditing.rating_cells import read_ratings
from tests.support.entry_points import command
from tests.support.internals import use_resamples


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    use_resamples(monkeypatch, overall=40, by_tag=10)


def graded(items=60, seed=0, noise=0.6):
    """Three humans and a lenient judge, on 1 to 5."""
    random = np.random.default_rng(seed)
    quality = random.uniform(1, 5, items)
    offsets = {"h1": 0, "h2": 0, "h3": 0, "gpt": 0.6}
    ratings = {
        name: np.clip(np.round(quality + offset + random.normal(0, noise, items)), 1, 5)
        for name, offset in offsets.items()
    }
    return pd.DataFrame({"item": [f"i{n}" for n in range(items)], **ratings})


def test_a_judges_statistics_agree_with_scipy_and_scikit_learn():
    table = graded()
    (judge,) = audit(table, human="h1", judge="gpt").judges
    human, own = table["h1"], table["gpt"]
    expected = {
        "pearson": stats.pearsonr(human, own)[0],
        "spearman": stats.spearmanr(human, own)[0],
        "kendall": stats.kendalltau(human, own)[0],
        "cohen_kappa_linear": cohen_kappa_score(human, own, weights="linear"),
        "bias": (own - human).mean(),
        "upper_limit": (own - human).mean() + 1.96 * (own - human).std(),
    }
    found = judge.agreement.statistics
    assert {name: found[name].value for name in expected} == pytest.approx(expected)
    assert all(x.low < x.value < x.high for x in found.values())
    assert np.array_equal(judge.agreement.confusion.counts, pd.crosstab(human, own))
    assert "higher than they do" in judge.verdict


def test_every_layout_and_format_gives_the_same_figures(tmp_path):
    wide = graded(12)
    wide[["h1", "h2", "h3", "gpt"]] /= 2
    wide.loc[[1, 5], "h2"], wide.loc[3, "gpt"] = np.nan, np.nan
    long = wide.melt("item", var_name="rater", value_name="rating").dropna()
    half = wide.melt(["item", "gpt"], var_name="annotator", value_name="mark")
    long.loc[0, ["item", "rater"]] = "\uff490", "H1."
    long.loc[-1] = "A remark", None, np.nan
    wide.to_csv(tmp_path / "commas.csv", sep=";", decimal=",", na_rep="n/a", index=False)
    wide.to_excel(tmp_path / "wide.xlsx", index=False)
    wide.to_json(tmp_path / "wide.jsonl", orient="records", lines=True)
    long.to_csv(tmp_path / "long.tsv", sep="\t", index=False)
    long.set_axis(["clip", "who", "stars"], axis=1).to_csv(tmp_path / "own.csv", index=False)
    half.to_csv(tmp_path / "half.csv", index=False)
    expected = audit(wide, human="h*", judge="gpt").table()["value"].tolist()
    for name, columns in {
        "commas.csv": {"human": ["H1", "h2", "h3"]},
        "wide.xlsx": {"human": "*"},
        "wide.jsonl": {"human": "h?"},
        "long.tsv": {"human": "rating"},
        "own.csv": {"human": "h*", "item": "clip"},
        "half.csv": {"human": "mark"},
    }.items():
        found = audit(tmp_path / name, judge="gpt", **columns)
        assert found.humans.raters == ("h1", "h2", "h3"), name
        assert found.table()["value"].tolist() == pytest.approx(expected, nan_ok=True), name


def test_yes_and_no_meet_one_and_zero_and_other_words_are_categories():
    table = pd.DataFrame({"h": ["Yes", "no", "PASS", "no"], "j": [1, 0, True, 1]})
    found = audit(table, human="h", judge="j")
    assert (found.scale.level, found.judges[0].agreement.statistics["bias"].value) == (
        "binary",
        0.25,
    )
    table = pd.DataFrame({"h": ["Cat", "dog", "none", ""], "j": ["cat", "cat", "none", "dog"]})
    (judge,) = audit(table.assign(j_reasoning="Whiskers."), human="h", judge="j*").judges
    assert judge.agreement.confusion.labels == ("cat", "dog", "none")
    assert judge.agreement.icc["ICC(2,1)"].note == "undefined, because categories have no order"
    assert [(x.judge, x.humans, x.reasoning) for x in judge.worst] == [
        ("cat", ("dog",), "Whiskers.")
    ]


@pytest.mark.parametrize("scale", [lambda x: (x - 1) / 4, lambda x: 2 * x, lambda x: 20 * x])
def test_scales_that_do_not_match_get_a_message_and_only_correlations(scale):
    table = graded().assign(gpt=lambda own: scale(own["gpt"]))
    as_judge, as_human = audit(table, human="h*", judge="gpt"), audit(table, human=["h1", "gpt"])
    for found, part in ((as_judge, as_judge.judges[0]), (as_human, as_human.humans)):
        assert all(form.value is None for form in part.agreement.icc.values())
        assert part.agreement.statistics["spearman"].value > 0.7
        assert "scales do not match" in found.warnings[0]


def test_a_code_for_a_missing_verdict_is_pointed_out():
    table = graded()
    table.loc[4, "gpt"] = -1
    assert "such as -1" in audit(table, human="h*", judge="gpt").warnings[0]


def test_the_verdict_follows_the_judge_and_tags_show_where_it_fails():
    table = graded(300, noise=0.3).assign(part=["easy", "hard"] * 150)
    table["twin"] = graded(300, noise=0.3)[["h1", "h2", "h3"]].median(axis=1)
    table["half"] = table["twin"].mask(table["part"] == "hard", graded(300, seed=1)["h1"])
    twin, half = audit(table, human="h?", judge=["twin", "half"], by="part").judges
    assert "agrees well" in twin.verdict and "It may replace a human" in twin.verdict
    assert "agrees poorly" in half.verdict and "below their agreement" in half.verdict
    easy, hard = (x.agreement.statistics["alpha_ordinal"].value for x in half.by_tag)
    assert hard < 0.2 and easy > 0.8


def test_the_corrected_score_removes_a_judges_leniency():
    table = graded(1000)
    truth = table["h1"].mean()
    table["h1"] = table["h1"].sample(100, random_state=0)
    table.loc[::50, "gpt"] = np.nan
    found = audit(table, human="h1", judge="gpt")
    (row,) = found.scores().itertuples()
    assert row.low < truth < row.high < row.automatic
    assert (row.labels, row.n, found.warnings) == (100, 980, ()) and row.labels_saved > 50


@pytest.mark.parametrize(
    ("chosen", "sign"), [("index < 80", "one part of the rows"), ("gpt < 3", "unlike the rest")]
)
def test_labels_that_are_no_random_sample_get_a_warning(chosen, sign):
    table = graded(500)
    table["h1"] = table.query(chosen)["h1"]
    assert sign in audit(table, human="h1", judge="gpt").warnings[0]


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"h": [3] * 40, "j": [3] * 40}, "do not vary"),
        ({"h": [1, 2, 3, None, None], "j": [None, None, None, 1, 2]}, "no item has"),
        ({"h": [1, 2], "j": [1, 2]}, "fewer than 3 items"),
        ({"h": [1, 2, 3, 4] * 10, "j": [1, 2, 4, 3] * 10, "group": "one"}, "one group"),
    ],
)
def test_what_the_ratings_cannot_show_is_undefined_with_a_reason(columns, reason):
    found = audit(pd.DataFrame(columns), human="h", judge="j")
    alpha = found.judges[0].agreement.alpha(found.scale)
    assert alpha.low is None and reason in alpha.note
    assert "only one human" in found.humans.verdict and "well" not in found.judges[0].verdict


CELLS = st.sampled_from([None, 0, 1, 1, 0.5, 5, -2, 1000.25])


@settings(max_examples=40)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS, st.sampled_from("ab")), min_size=1, max_size=12))
@example([(1, 1, 1, "a")] * 11 + [(None, None, 1, "b")])
@example([(0, 1, 1, "a"), (1, 0, 0, "b")] * 3)
@example([(1, 1, 0, "a"), (0, 0, 1, "b")] * 3)
def test_any_small_table_gives_figures_or_reasons_and_never_nan(tmp_path, rows):
    table = pd.DataFrame(rows, columns=["h1", "h2", "j", "scene"])
    if table[["h1", "h2"]].isna().all(axis=None):
        return
    group = "scene" if len(rows) % 2 else None
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        found = audit(table, human="h*", judge="j", group=group)
    table.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    flags = ["--human", "h*", "--judge", "j", *(["--group", group] if group else [])]
    shown = command("audit", tmp_path / "t.jsonl", *flags).stdout
    assert shown and "nan" not in shown.replace(str(tmp_path), "").lower()
    for part in (found.humans, *found.judges):
        for x in {**part.agreement.statistics, **part.agreement.icc}.values():
            json.dumps([x.value, x.low, x.high], allow_nan=False)
            assert x.low <= x.value <= x.high if x.low is not None else "because" in x.note


@given(st.lists(st.text(max_size=8) | st.floats() | st.none(), min_size=1, max_size=5))
def test_any_cells_give_ratings_or_an_error_of_ours(cells):
    try:
        values = read_ratings(cells, str).values
    except InputError as error:
        assert error.problems
    else:
        assert len(values) == len(cells) and not np.isinf(values).any()


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("h,j\n1,2\n2,good\n", {}, r"t.csv:3, column 'j': 'good' is not a number"),
        ("h,j\n4/5,3/5\n", {}, "'4/5' is not a number"),
        ('h,j\n1,2\n"1,250",2\n', {}, "ambiguous"),
        ("item,h,j\na,1,2\nb,2,2\nTotal,3,4\n", {}, "t.csv:4.*sum up the others"),
        ("h,jj\n1,2\n", {}, "unknown column 'j'"),
        ("h,j\n,2\n", {}, "no rating under h"),
        ("h,j\n1,2\n", {"human": ()}, "say with --human"),
        ("h,j\n1,2\n", {"probe": True}, "need a run"),
        ("h,j\n1,2\n", {"epsilon": 1.5}, "--epsilon"),
        ("item,rater,score\n1,h,2\n1,j,2\n1,h,3\n", {}, "t.csv:4.*second, different rating"),
        ("clip,rater,score\n1,h,2\n1,j,2\n", {}, "--item"),
    ],
)
def test_bad_input_is_named_with_its_place(tmp_path, text, columns, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        audit(tmp_path / "t.csv", **{"human": "h", "judge": "j"} | columns)
