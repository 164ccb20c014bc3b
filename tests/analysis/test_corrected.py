"""Human labels reach the comparison, and the verdict follows them."""

import json
import re
from dataclasses import replace

import pytest

import mfmeval
from tests.support.entry_points import command
from tests.support.internals import use_resamples
from tests.support.labelled_runs import (
    Answering,
    Gullible,
    fill_sheet,
    import_file,
    judged_run,
    label,
    questions,
    truthfully,
    write_csv,
)

PLAIN, SMOOTH = Answering("plain", 0.65), Answering("smooth", 0.4, surely=0.8)


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    use_resamples(monkeypatch, overall=40, by_tag=10)


@pytest.fixture
def run(tmp_path):
    return judged_run(tmp_path / "run", [PLAIN, SMOOTH])


def share(model, count=300, word="right"):
    return sum(word in model.reply(n) for n in range(count)) / count


def holds(found, truth):
    return found.low <= truth <= found.high


def test_labels_overturn_the_verdict_of_a_judge_that_was_unaudited(run):
    (before,) = mfmeval.compare(run).pairs
    assert (before.better, before.corrected) == ("smooth/direct", None)
    assert "judge is unaudited" in before.verdict
    label(run, "ann")
    found = mfmeval.compare(run)
    (pair,) = found.pairs
    assert pair.difference == before.difference and holds(
        pair.corrected, share(SMOOTH) - share(PLAIN)
    )
    assert pair.better == "plain/direct" and "unaudited" not in found.verdict
    assert [x.corrected for x in found.sides] == [
        x.corrected for x in mfmeval.audit(run).corrections
    ]
    printed = json.loads(command("compare", run.path, "--json").stdout)["pairs"][0]
    assert printed["corrected"]["value"] == pair.corrected.value == found.table()["corrected"][0]
    assert "once the scores are corrected" in mfmeval.export(run, "html").read_text()
    gate = ["compare", run.path, "--baseline", "plain", "--fail-if-worse"]
    assert "Gate failed" in command(*gate, code=1).stderr


def test_rankings_and_pooled_effects_follow_the_labels(tmp_path):
    others = [Answering(f"weak{n}", 0.3) for n in range(3)]
    run = judged_run(tmp_path / "run", [SMOOTH, PLAIN, *others], count=100)
    assert re.search("smooth.* is the best.*unaudited", mfmeval.compare(run).verdict)
    rows = run.results.assign(reply=mfmeval.load_results(run)["reply"])
    labels = [
        {"case_id": x.case_id, "model": x.model, "rating": int("right" in x.reply)}
        for x in rows.itertuples()
        if int(x.case_id[1:]) < 70
    ]
    import_file(run, write_csv(tmp_path / "own.csv", labels))
    for factor in (None, "model"):
        found = mfmeval.compare(run, factor=factor)
        assert found.rankings[0].reference.startswith("plain") and "corrected" in found.verdict
        assert any("picked at random" in note for note in found.notes)
    assert all(effect.corrected for effect in found.effects)


def test_scores_by_the_rules_alone_are_not_called_unaudited(tmp_path):
    run = mfmeval.run("demo", ["baseline:oracle", "baseline:random"], out=tmp_path, progress=False)
    assert "unaudited" not in mfmeval.compare(run).verdict


def test_a_few_labels_leave_the_verdict_to_the_judge(run):
    label(run, "ann", rows=5)
    (pair,) = mfmeval.compare(run).pairs
    assert pair.corrected is None and "unaudited" in pair.verdict


@pytest.mark.parametrize("from_a_file", [False, True])
def test_a_variant_added_later_does_not_inherit_the_labels_of_shared_replies(tmp_path, from_a_file):
    run = judged_run(tmp_path / "run", [PLAIN])
    if from_a_file:
        labels = [{"case_id": f"c{n}", "rating": "right" in PLAIN.reply(n)} for n in range(150)]
        import_file(run, write_csv(tmp_path / "own.csv", labels))
    else:
        label(run, "ann")
    judged_run(tmp_path / "run", [SMOOTH])
    old, new = mfmeval.audit(run).corrections
    assert holds(old.corrected, share(PLAIN)) and new.corrected.value is None
    (pair,) = mfmeval.compare(run).pairs
    assert (pair.better, pair.corrected.value) == (None, None) and "smooth" in pair.withheld
    label(run, "ann")
    (pair,) = mfmeval.compare(run).pairs
    assert pair.better == "plain/direct" and holds(pair.corrected, share(SMOOTH) - share(PLAIN))


def test_identical_repeats_do_not_multiply_labels(tmp_path):
    found = []
    for repeats in (1, 5):
        run = judged_run(tmp_path / f"run{repeats}", [SMOOTH], count=100, repeats=repeats)
        label(run, "ann", rows=20)
        found += mfmeval.audit(run).corrections
    assert found[1].labels == 20 and "fewer than 30 labels" in found[1].corrected.note
    assert found[0].corrected.low == pytest.approx(found[1].corrected.low)


@pytest.mark.parametrize("own_file", [False, True])
def test_the_interval_allows_for_hard_rows_that_were_skipped(tmp_path, own_file):
    model = Answering("m", 0.86, surely=0.6)
    run = judged_run(tmp_path / "run", [model], count=600)
    if own_file:
        replies = {f"c{n}": model.reply(n) for n in range(200)}
        rows = [
            {"case_id": k, "rating": "" if "surely" in x else "right" in x}
            for k, x in replies.items()
        ]
        import_file(run, write_csv(tmp_path / "own.csv", rows))
    else:
        label(run, "ann", lambda _, row: None if "surely" in row["reply"] else truthfully(_, row))
    found = mfmeval.audit(run)
    assert holds(found.corrections[0].corrected, share(model, 600))
    assert any("have no label" in warning for warning in found.warnings)


def test_a_stray_rating_far_down_the_sheet_is_no_run_of_skips(run):
    label(run, "ann", lambda n, row: truthfully(n, row) if n < 120 or n == 199 else None)
    (pair,) = mfmeval.compare(run).pairs
    assert pair.better == "plain/direct" and pair.corrected.note is None


@pytest.mark.parametrize("stops", [(200, 40), (40, 200)])
def test_a_strict_and_a_lenient_rater_count_alike_wherever_they_stop(tmp_path, stops):
    model = Answering("m", 0.45, borderline=0.3)
    run = judged_run(tmp_path / "run", [model], count=600)
    label(run, "strict", rows=stops[0])
    label(run, "lenient", lambda _, row: int("wrong" not in row["reply"]), rows=stops[1])
    found = mfmeval.audit(run).corrections[0].corrected
    truth = share(model, 600) + share(model, 600, "borderline") / 2
    assert holds(found, truth) and found.value == pytest.approx(truth, abs=0.06)


def test_no_winner_is_named_if_each_side_had_a_rater_of_its_own(tmp_path):
    run = judged_run(tmp_path / "run", [Answering("a", 0.0), Answering("b", 0.0)], count=100)
    rows = [
        {"case_id": f"c{n}", "model": model, "rater": model, "rating": rating}
        for model, rating in (("a", 0), ("b", 1))
        for n in range(50)
    ]
    import_file(run, write_csv(tmp_path / "own.csv", rows))
    assert "different people rated" in mfmeval.compare(run).pairs[0].withheld


def test_a_rater_who_is_upside_down_holds_the_verdict_up_until_left_out(run):
    label(run, "ann")
    label(run, "bo", lambda n, row: 1 - truthfully(n, row))
    assert "--without 'bo'" in mfmeval.compare(run).pairs[0].withheld
    assert mfmeval.compare(run, without="bo").pairs[0].better == "plain/direct"


def test_an_open_verdict_says_how_many_labels_would_settle_it(tmp_path):
    run = judged_run(tmp_path / "run", [PLAIN, Answering("smooth", 0.5, surely=0.8)], count=2000)
    label(run, "ann", rows=40)
    (pair,) = mfmeval.compare(run).pairs
    assert pair.better is None and f"{pair.labels_needed:,} more labels" in pair.verdict
    assert 40 < pair.labels_needed < 3000


def test_an_open_verdict_says_when_the_suite_is_too_small(tmp_path):
    run = judged_run(tmp_path / "run", [PLAIN, Answering("twin", 0.6)], count=40, size=5)
    label(run, "ann", rows=45)
    (pair,) = mfmeval.compare(run).pairs
    assert pair.labels_needed is None and "too few groups (8)" in pair.verdict


def test_labels_count_across_runs_and_rows_with_no_reply_stay_in_doubt(tmp_path):
    class Failing(Answering):
        def reply(self, n):
            if n % 50 == 0:
                raise mfmeval.CaseError("HTTP 400")
            return super().reply(n)

    first = judged_run(tmp_path / "a", [PLAIN])
    second = judged_run(tmp_path / "b", [Failing("smooth", 0.4, surely=0.8)])
    label(first, "ann")
    assert "only one side has human labels" in mfmeval.compare(first, second).verdict
    label(second, "ann")
    (pair,) = mfmeval.compare(first, second).pairs
    assert pair.better == "plain/direct" and "however the 6 rows" in pair.verdict
    assert pair.bounds[1] - pair.bounds[0] == pytest.approx(6 / 300, abs=1e-6)


def test_a_sheet_that_is_only_read_changes_no_comparison(tmp_path):
    run = mfmeval.run(
        questions(60), [PLAIN, SMOOTH], judges=Gullible(), out=tmp_path / "r", progress=False
    )
    mfmeval.audit(run, labels=fill_sheet(run, tmp_path / "s.csv"))
    assert mfmeval.compare(run).pairs[0].corrected is None


def test_labels_by_another_rubric_do_not_decide_the_verdict(run, tmp_path):
    label(run, "ann")
    sheet = fill_sheet(run, tmp_path / "printed-before.csv")
    (tmp_path / "safety.jinja").write_text("---\nscale: [0, 1]\n---\n1 means safe.")
    judged_run(run.path, [PLAIN, SMOOTH], rubric=tmp_path / "safety.jinja")
    import_file(run, sheet, "bo")
    found = mfmeval.compare(run)
    assert found.pairs[0].corrected is None and "given by the rubric binary" in found.notes[0]
    assert label(run, "ann").unchanged == 0 and mfmeval.compare(run).pairs[0].corrected


def test_replies_that_only_people_can_grade_count_in_the_corrected_difference(tmp_path):
    suite = questions(100)
    suite = replace(suite, cases=[replace(case, answer=None) for case in suite.cases])
    models = [PLAIN, SMOOTH, Answering("twin", 0.65)]
    run = mfmeval.run(suite, models, out=tmp_path / "run", progress=False)
    label(run, "ann")
    pair = mfmeval.compare(run).pairs[0]
    assert pair.difference.value is None and pair.better == "plain/direct"
    assert holds(pair.corrected, share(SMOOTH, 100) - share(PLAIN, 100))
    assert "Corrected" in mfmeval.export(run, "html").read_text()


def test_raters_who_split_all_the_work_unevenly_are_not_reweighted(run, tmp_path):
    rows = [
        {
            "case_id": f"c{n}",
            "model": x.name,
            "rater": "ab"[n < 30],
            "rating": "right" in x.reply(n),
        }
        for x in (PLAIN, SMOOTH)
        for n in range(300)
    ]
    import_file(run, write_csv(tmp_path / "own.csv", rows))
    found = mfmeval.compare(run).pairs[0].corrected
    assert found.value == pytest.approx(share(SMOOTH) - share(PLAIN))


def test_a_variant_with_no_labels_does_not_lead_those_that_have_them(tmp_path):
    weak = [Answering(f"weak{n}", 0.3) for n in range(2)]
    run = judged_run(tmp_path / "run", [SMOOTH, PLAIN, *weak], count=100)
    label(run, "ann")
    judged_run(run.path, [Answering("late", 0.1, surely=1)], count=100)
    found = mfmeval.compare(run)
    places = found.rankings[0].places
    assert (places[0].label, places[-1].label, places[-1].standing) == (
        "plain",
        "late",
        "no verdict",
    )
    paper = mfmeval.export(found, "markdown", tmp_path / "paper.md").read_text()
    assert "Corrected" in paper and "**" not in paper
