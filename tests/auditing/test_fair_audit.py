"""An audit compares like with like, and says no more than its labels show."""

import re

import numpy as np
import pandas as pd
import pytest

import mfmeval
from mfmeval import InputError, audit
from tests.support.entry_points import command
from tests.support.internals import stored, use_resamples
from tests.support.labelled_runs import (
    Answering,
    Careful,
    Gullible,
    chance,
    graded,
    judged_run,
    label,
    marks,
    truthfully,
)

SMOOTH = Answering("smooth", 0.4, surely=0.7)


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    use_resamples(monkeypatch, overall=200, by_tag=10)


def noisy(seed, size=300, **errors):
    """Each rater sees one truth, with an error of their own size."""
    random = np.random.default_rng(seed)
    truth = random.normal(size=size)
    return pd.DataFrame({k: truth + random.normal(0, x, size) for k, x in errors.items()})


def stars(table):
    return (table + 3).round().clip(1, 5)


def test_two_judges_are_tested_against_the_same_labels(tmp_path):
    run = judged_run(tmp_path / "run", [SMOOTH], judges=[Gullible(), Careful()])
    label(run, "ann")
    (pair,) = audit(run).pairs
    assert pair.better == "python:Careful" and pair.difference.low > 0 and pair.difference.n == 200


def test_equal_judges_are_seldom_told_apart():
    tables = (stars(noisy(seed, 60, h=0.5, a=0.7, b=0.7)) for seed in range(20))
    assert (
        sum(audit(x, human="h", judge=["a", "b"]).pairs[0].better is not None for x in tables) <= 2
    )


def test_the_current_rubric_leads_after_any_number_of_edits(tmp_path):
    class Obedient:
        async def generate(self, request):
            return await (Careful() if "Edition 4" in request.text else Gullible()).generate(
                request
            )

    rubric = tmp_path / "mine.jinja"
    for edition in range(5):
        rubric.write_text(f"---\nscale: [0, 1]\n---\nEdition {edition}.")
        run = judged_run(tmp_path / "run", [SMOOTH], count=80, judges=Obedient(), rubric=rubric)
        if not edition:
            label(run, "ann")
    found = audit(run)
    names = [f"python:Obedient (mine{mark})" for mark in ("", "@4", "@3", "@2", "@1")]
    assert [x.name for x in found.judges[:5]] == names and found.warnings == ()
    assert {pair.better for pair in found.pairs} == {names[0]}
    assert f"{names[0]} against humans" in mfmeval.export(run, "html").read_text()


def test_a_taste_for_length_and_for_its_own_replies_is_shown(tmp_path):
    class Vain(Answering):
        def reply(self, n):
            return super().reply(n) + f" Yours, {self.name}." + " Indeed." * 9 * (n % 2)

        async def generate(self, request):
            if not (reply := graded(request)):
                return await super().generate(request)
            points = 1 + 2 * ("right" in reply) + (self.name in reply) + ("Indeed" in reply)
            return f"Score: {points}"

    vain = Vain("vain", 0.5)
    run = judged_run(
        tmp_path / "run", [vain, Vain("mild", 0.5)], judges=[vain, Careful()], rubric="scale"
    )
    label(run, "ann", lambda n, row: 1 + 4 * truthfully(n, row))
    partial, careful = audit(run).judges[:2]
    assert {x.name: x.sign for x in partial.biases} == {"length": 1, "self-preference": 1}
    assert partial.biases[1].at_equal_rating.value == pytest.approx(0.25, abs=0.05)
    assert "favours its own model's replies" in partial.verdict and "favours" not in careful.verdict


def test_a_noisy_judge_is_not_called_biased_because_long_replies_are_better():
    table = noisy(0, 600, h=0.3, j=1.0, length=0.5)
    table["j"], table["reply"] = table["j"] / 2, ["x" * int(50 + 10 * x) for x in table["length"]]
    (bias,) = audit(table, human="h", judge="j").judges[0].biases
    assert bias.beyond_humans.high < 0 and not bias.sign


def test_a_constant_may_not_replace_a_human_but_a_judge_that_beats_it_may():
    humans = stars(noisy(1, 600, h1=0.3, h2=0.3, h3=0.3, good=0.2) * 1.5 + 3.6)
    constant, good = audit(humans.assign(five=5), human="h*", judge=["five", "good"]).judges
    assert not constant.alt_test.passed and "always giving 5 passes too" in constant.verdict
    assert "may replace" not in constant.verdict and good.alt_test.passed


def test_easy_rows_do_not_hide_a_judge_that_tosses_a_coin_on_the_rest(tmp_path):
    class Choosing:
        async def generate(self, request):
            n = int(re.search(r"box (\d+)", request.text)[1])
            return f"Hmm, it is {('right', 'wrong')[n % 2]}." if n % 7 == 0 else "AB"[n % 2]

    class Tossing:
        async def generate(self, request):
            reply = graded(request)
            passes = chance(request.text) < 0.5 if "Hmm" in reply else "> A" in reply
            return f"Score: {marks(request)[passes]}"

    cases = [
        mfmeval.Case(
            id=str(n),
            kind="single_choice",
            question=f"In box {n}?",
            choices=("up", "down"),
            answer="A",
        )
        for n in range(400)
    ]
    settings = {"judges": Tossing(), "judge_all": True, "out": tmp_path / "run", "progress": False}
    run = mfmeval.run(mfmeval.Suite(name="boxes", cases=cases), Choosing(), **settings)
    label(run, "ann", lambda _, row: int(row["reply"] == "A" or "right" in row["reply"]))
    found = audit(run)
    judge = found.judges[0]
    assert (
        judge.agreement.alpha(found.scale).value
        > 0.75
        > 0.4
        > judge.undecided.alpha(found.scale).value
    )
    assert judge.verdict.startswith("Where the rules cannot decide") and "well" not in judge.verdict
    assert "where rules cannot decide" in command("audit", run.path).stdout


def test_a_sixth_human_does_not_beat_the_ceiling():
    found = audit(
        noisy(2, 1500, **dict.fromkeys(["h1", "h2", "h3", "h4", "h5", "j"], 1.0)),
        human="h*",
        judge="j",
    )
    own, humans = found.judges[0].agreement, found.humans.agreement
    assert own.icc_single.value == pytest.approx(humans.icc[humans.icc_form].value, abs=0.04)
    assert own.icc["ICC(2,1)"].value > 0.58 and own.icc_single.n == 1500


def test_the_ceiling_is_taken_on_the_judges_own_items():
    easy, hard = noisy(3, 600, h1=0.1, h2=0.1), noisy(4, 200, h1=1.0, h2=1.0, j=1.0)
    (judge,) = audit(pd.concat([easy, hard], ignore_index=True), human="h*", judge="j").judges
    assert judge.ceiling.items == 200 and "below their" not in judge.verdict


@pytest.mark.parametrize("odd", [(1, 0), (0, 1)])
def test_one_disagreement_among_equal_ratings_gives_no_firm_verdict(odd):
    table = pd.DataFrame([(1, 1)] * 49 + [odd], columns=["h", "j"])
    (judge,) = audit(table, human="h", judge="j").judges
    assert "poorly" not in judge.verdict and "98% of 50 items" in judge.verdict
    assert judge.agreement.statistics["alpha_nominal"].high is None


def test_the_labels_that_an_open_verdict_asks_for_narrow_its_interval_as_far_as_it_takes():
    def judged(table, labels):
        (judge,) = audit(table.assign(h=table["h"][:labels]), human="h", judge="j").judges
        return judge, judge.agreement.statistics["alpha_interval"]

    ratios = []
    for table in (noisy(seed, 3000, h=0.6, j=0.6) for seed in range(6)):
        judge, before = judged(table, 60)
        if judge.labels_needed:
            assert f"about {judge.labels_needed:,} more labels would settle it" in judge.verdict
            after = judged(table, 60 + judge.labels_needed)[1]
            ratios.append((after.high - after.low) / 2 / abs(before.value - 0.667))
    assert len(ratios) > 2 and 0.6 < np.median(ratios) < 1.1


def test_more_labels_cannot_make_up_for_too_few_groups():
    table = noisy(6, 400, h=0.6, j=0.6).assign(group=np.arange(400) % 12)
    (judge,) = audit(table.assign(h=table["h"][:100]), human="h", judge="j").judges
    assert judge.labels_needed is None and "the suite has too few (12)" in judge.verdict


def test_an_expected_grade_counts_as_its_nearest_point_where_ratings_have_to_be_equal():
    human = np.arange(100) % 2
    table = pd.DataFrame({"h": human, "j": np.abs(human - np.linspace(0.01, 0.3, 100))})
    found = audit(table, human="h", judge="j").judges[0].agreement
    assert found.statistics["agreement"].value == found.statistics["alpha_nominal"].value == 1
    assert found.statistics["alpha_interval"].value < 1


@pytest.mark.parametrize(
    "words",
    [
        "Very low, low, medium, high, very high",
        "strongly disagree, disagree, neutral, agree, Strongly agree",
        "poor, fair, good, very good, excellent",
        "1 - poor, 2 - fair, 3 (good), 4: very good, 5 stars",
        ", ".join(f'[{{"rating": {n}}}]' for n in range(1, 6)),
        ", ".join(f"[{{'rating': {n}}}]" for n in range(1, 6)),
    ],
)
def test_ratings_in_words_or_wrappings_keep_their_order(words):
    numbers = stars(noisy(7, 60, h1=0.5, h2=0.5))
    written = numbers.map(lambda x: words.split(", ")[int(x) - 1])
    assert (
        audit(written, human="h*").humans.agreement == audit(numbers, human="h*").humans.agreement
    )


@pytest.mark.parametrize("cell", ["yes", '{"stars": 4}', '[{"rating": 4}, {"rating": 2}]'])
def test_a_cell_that_is_no_point_of_a_raters_scale_is_refused(cell):
    with pytest.raises(InputError, match="row 2, column 'h'"):
        audit(pd.DataFrame({"h": [2, 5, cell, 4]}), human="h")


def test_a_rater_who_inverted_the_scale_stands_out_and_can_be_left_out():
    table = stars(noisy(8, 80, ann=0.6, bo=0.2, cy=0.6))
    found = audit(table.assign(bo=6 - table["bo"]), human="*")
    assert [x.name for x in found.humans.by_rater if x.reversed] == ["bo"]
    assert "--without 'bo'" in found.warnings[0]
    rest = audit(table, human="*", without="bo")
    assert rest.humans.agreement == audit(table, human=["ann", "cy"]).humans.agreement


def test_two_spellings_of_a_name_are_flagged_and_can_be_joined_without_deleting_anything(tmp_path):
    run = judged_run(tmp_path / "run", [SMOOTH], count=40)
    label(run, "Mary Ann")
    label(run, "maryann", rows=20)
    assert "--same 'maryann=Mary Ann'" in audit(run).warnings[0]
    joined = audit(run, same="maryann=Mary Ann")
    assert (joined.humans.raters, joined.humans.agreement.items) == (("Mary Ann",), 0)
    assert len(stored(run, "labels")) == 60
    assert "unknown rater 'ann'" in command("audit", run.path, "--without", "ann", code=2).stderr


def test_a_disagreement_shows_what_is_needed_to_settle_it(tmp_path):
    def noting(position, row):
        row["note"] = "No such thing."
        return 2 + 3 * truthfully(position, row)

    run = judged_run(tmp_path / "run", [SMOOTH], count=10, rubric="scale")
    label(run, "ann", noting)
    shown = " ".join(command("audit", run.path).stdout.split())
    wanted = r"It gave 5 Humans gave 2 \(ann\) Question What is in box (\d)\? Reference thing\1x"
    assert re.search(wanted, shown) and "ann: No such thing." in shown


def test_the_terminal_shows_icc_for_pass_and_fail(tmp_path):
    (tmp_path / "t.csv").write_text("h,j\n" + "1,1\n0,0\n1,0\n" * 5)
    assert (
        "ICC(2,1) for j"
        in command("audit", tmp_path / "t.csv", "--human", "h", "--judge", "j").stdout
    )


@pytest.mark.parametrize("share", [0.3, 1.0])
@pytest.mark.parametrize("top", [1, 5])
def test_a_judge_that_is_all_but_certain_does_as_well_as_one_that_is(top, share):
    table = stars(noisy(9, 150, h1=0.2, h2=0.2, h3=0.2, sure=0.2) + 2)
    table = table if top == 5 else (table == 5).astype(float)
    doubt = np.linspace(0, 0.002, 150) * (np.arange(150) < 150 * share)
    table["unsure"] = table["sure"] + np.where(table["sure"] == top, -doubt, doubt)
    found = audit(table, human="h*", judge=["sure", "unsure"])
    sure, unsure = found.judges
    assert (
        found.pairs[0].difference.value == pytest.approx(0, abs=0.005) and not found.pairs[0].better
    )
    assert "poorly" not in unsure.verdict and unsure.alt_test == sure.alt_test


def test_a_perfect_judge_is_not_called_biased_because_the_humans_slip():
    random = np.random.default_rng(0)
    is_own = np.arange(600) % 2 == 0
    truth = random.random(600) < np.where(is_own, 0.85, 0.35)
    table = pd.DataFrame({f"h{n}": truth ^ (random.random(600) < 0.1) for n in range(3)})
    table = table.assign(j=truth, model=np.where(is_own, "j", "other"))
    (bias,) = audit(table, human="h*", judge="j").judges[0].biases
    assert bias.beyond_humans.low > 0 and not bias.sign


def test_a_stray_word_does_not_take_the_order_from_a_scale():
    words = ["poor", "fair", "good", "excellent"] * 5 + ["excelent"]
    with pytest.raises(InputError, match=r"row 20.*'excelent' is no step"):
        audit(pd.DataFrame({"h": words}), human="h")


def test_a_judge_that_leaves_the_hard_items_out_may_not_replace_a_human():
    table = stars(noisy(10, 150, h1=0.4, h2=0.4, h3=0.4, j=0.1))
    (judge,) = audit(table.assign(j=table["j"][:70]), human="h*", judge="j").judges
    assert (
        "80 labelled items that it gave no rating" in judge.verdict
        and "may replace" not in judge.verdict
    )
