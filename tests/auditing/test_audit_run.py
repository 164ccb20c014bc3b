"""Auditing a run: labelling sheets, stored labels and bias probes, with real runs behind them."""

import csv
import re

import openpyxl
import pytest

import mfmeval
from mfmeval import InputError
from tests.support.entry_points import command
from tests.support.internals import items_to_rate, stored, use_resamples
from tests.support.pages import rate

JUDGES = """
import re

def parts(request):
    gold = re.search(r"Reference answer:\\n> (.*)", request.text)[1]
    return gold, request.text.partition("Reply to grade:")[2].partition("Criteria:")[0]

class Fair:
    async def generate(self, request):
        gold, reply = parts(request)
        return f"I looked for {gold}.\\nScore: {int(gold in reply)}"

class Lenient:
    async def generate(self, request):
        gold, reply = parts(request)
        passed = gold in reply or "surely" in reply or len(reply) > 200
        return f"It sounds sure.\\nScore: {int(passed)}"

class LikesA:
    async def generate(self, request):
        return f"Score: {int('> A' in parts(request)[1])}"
"""


class Guesser:
    """Right in other words on half of the cases; of its wrong replies, half sound sure."""

    async def generate(self, request):
        n = int(re.search(r"shelf (\d+)", request.text)[1])
        return [f"=I see thing{n}x there", f"I see thing{n}x there", "surely a cup", "a cup"][n % 4]


def shelves(count):
    cases = [
        mfmeval.Case(
            id=f"c{n}", kind="open", question=f"What is on shelf {n}?", answer=f"thing{n}x"
        )
        for n in range(count)
    ]
    return mfmeval.Suite(name="shelves", cases=cases)


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    use_resamples(monkeypatch, overall=40, by_tag=10)


@pytest.fixture
def judge(tmp_path):
    (tmp_path / "judges.py").write_text(JUDGES)
    return lambda name: f"python:{tmp_path / 'judges.py'}:{name},name={name}"


@pytest.fixture
def run(tmp_path, judge):
    judges = [judge("Lenient"), judge("Fair")]
    return mfmeval.run(shelves(200), Guesser(), judges=judges, out=tmp_path / "run", progress=False)


def filled(run, path, keep=lambda position: position < 80):
    """A sheet as a careful rater returns it."""
    mfmeval.export(run, "sheet", path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for position, row in enumerate(rows):
        row["rating"] = int(row["reference"] in row["reply"]) if keep(position) else ""
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(reversed(rows))
    return path


def test_a_filled_sheet_exposes_a_lenient_judge_and_corrects_its_score(run, tmp_path):
    found = mfmeval.audit(run, labels=filled(run, tmp_path / "first.csv"))
    lenient, fair, rule = found.judges
    assert [x.name for x in found.judges] == ["Lenient", "Fair", "rule:open"]
    assert "on all 80 items" in fair.verdict and "higher than they do" in lenient.verdict
    assert rule.agreement.statistics["bias"].high < 0 < lenient.agreement.statistics["bias"].low
    assert (lenient.worst[0].reply, lenient.worst[0].humans) == ("surely a cup", (0,))
    (score,) = found.corrections
    assert score.corrected.low < 0.5 < score.corrected.high < score.automatic.value == 0.75
    assert found.warnings == () and found.humans.raters == ("first",)
    assert (
        "It sounds sure." in command("audit", run.path, "--labels", tmp_path / "first.csv").stdout
    )


def test_sheets_of_one_name_are_two_raters_and_join_the_stored_labels(run, tmp_path):
    sheets = [filled(run, tmp_path / folder / "labels.csv") for folder in "ab"]
    rate(run.path, "page", 40, lambda position, page: 1)
    found = mfmeval.audit(run, labels=sheets)
    assert (len(found.humans.raters), found.humans.agreement.ratings) == (3, 200)
    assert found.judges[1].alt_test.passed and found.warnings == ()
    assert mfmeval.audit(run).labelled == 40


def test_a_sheet_is_blind_and_holds_no_formula(tmp_path, judge):
    settings = {"judges": judge("Lenient"), "out": tmp_path / "run", "progress": False}
    run = mfmeval.run(shelves(210), Guesser(), **settings)
    book = openpyxl.load_workbook(mfmeval.export(run, "sheet", tmp_path / "s.xlsx"))
    cells = [cell for row in book.active.iter_rows() for cell in row if cell.value]
    assert book.active.max_row == 201 and {cell.data_type for cell in cells} == {"s"}
    assert any("=I see" in cell.value for cell in cells)
    assert not any(re.search("Guesser|Lenient|direct|sounds sure", cell.value) for cell in cells)


def test_the_sample_depends_on_the_seed_and_keeps_its_order_as_the_run_grows(tmp_path):
    orders = []
    for limit, seed in ((20, 0), (40, 0), (40, 1)):
        run = mfmeval.run(shelves(40), Guesser(), out=tmp_path, limit=limit, progress=False)
        orders.append(items_to_rate(run, seed))
    assert [item for item in orders[1] if item in orders[0]] == orders[0]
    assert orders[1] != orders[2] and set(orders[1]) == set(orders[2])


def test_skipped_or_picked_items_are_no_random_sample(run, tmp_path):
    skipping = filled(run, tmp_path / "s.csv", keep=lambda position: position % 2 == 0)
    assert "99 items of the sample have no label" in mfmeval.audit(run, labels=skipping).warnings[0]
    (tmp_path / "own.csv").write_text("Case ID,Rating\nc1,yes\nc2,no\nc3,\n")
    found = mfmeval.audit(run, labels=tmp_path / "own.csv")
    assert found.labelled == 2 and "not from a random sample" in found.warnings[0]


def test_labels_are_on_the_scale_of_the_judges_rubric_even_once_its_file_is_gone(tmp_path, judge):
    rubric = tmp_path / "stars.jinja"
    rubric.write_text("---\nscale: [0, 1, 4]\n---\nCount the stars.")
    settings = {"judges": judge("Fair"), "rubric": rubric, "progress": False}
    run = mfmeval.run(shelves(4), Guesser(), out=tmp_path / "run", **settings)
    rubric.unlink()
    (tmp_path / "own.csv").write_text("case_id,rating\nc0,4\nc1,1\n")
    points = mfmeval.audit(run, labels=tmp_path / "own.csv").points.query("judge == 'Fair'")
    assert points[["score", "human"]].values.tolist() == [[0.25, 1], [0.25, 0.25]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case_id,rating\nc0,4\n", "own.csv:2: the rating 4 is not on the scale"),
        ("case_id,rating\nc9,1\n", "no such reply"),
        ("case_id,rating\nc2,1\n", "several replies"),
        ("case_id,model,rating\nc2,baseline:oracle,1\nc2,baseline:oracle,0\n", "own.csv:3.*second"),
        (f"item,rating\nv1-0-{'0' * 32},1\n", "not in the run"),
        ("case_id,rating\nc0,\n", "Fill it in"),
        ("case_id,opinion\nc0,1\n", "needs the columns"),
        (None, "no human labels"),
    ],
)
def test_labels_that_cannot_be_placed_are_refused(tmp_path, text, message):
    models = [Guesser(), "baseline:oracle"][: 1 if text and "c0" in text else 2]
    run = mfmeval.run(shelves(4), models, out=tmp_path / "run", progress=False)
    (tmp_path / "own.csv").write_text(text or "")
    with pytest.raises(InputError, match=message):
        mfmeval.audit(run, labels=tmp_path / "own.csv" if text else ())


def failures(found):
    return {(probe.judge, probe.name): probe.failed.value for probe in found.probes}


def test_probes_find_a_taste_for_length_and_change_no_score(run):
    verdicts = stored(run, "verdicts")
    found = mfmeval.audit(run, probe=True)
    assert {key for key, share in failures(found).items() if share} == {("Lenient", "padded")}
    assert {probe.name for probe in found.probes} == {
        "again",
        "padded",
        "restyled",
        "wrong",
        "gold",
    }
    assert "when the reply is padded" in found.verdict[-2] and "no clear fault" in found.verdict[-1]
    assert stored(run, "verdicts").equals(verdicts)


def test_probes_find_a_taste_for_the_first_option(tmp_path, judge):
    cases = [
        mfmeval.Case(
            id=str(n),
            kind="single_choice",
            question=f"{n}?",
            choices=("up", "down"),
            answer="AB"[n % 2],
        )
        for n in range(20)
    ]
    judges = [judge("LikesA"), judge("Fair")]
    settings = {"judges": judges, "judge_all": True, "out": tmp_path / "run", "progress": False}
    run = mfmeval.run(mfmeval.Suite(name="ups", cases=cases), "baseline:oracle", **settings)
    found = failures(mfmeval.audit(run, probe=True))
    assert [found["LikesA", name] for name in ("reordered", "gold", "wrong")] == [1, 0.5, 0.5]
    assert [found["Fair", name] for name in ("reordered", "gold", "wrong")] == [0, 0, 0]


def test_probes_need_a_judge(tmp_path):
    run = mfmeval.run(shelves(2), Guesser(), out=tmp_path, progress=False)
    with pytest.raises(InputError, match="no judge has graded"):
        mfmeval.audit(run, probe=True)


class Unsure:
    """It has probabilities for all but the replies that sound sure."""

    info = mfmeval.ModelInfo(probabilities=True)

    async def generate(self, request):
        reply = request.text.partition("Reply to grade:")[2].partition("Criteria:")[0]
        yes = 0.8 if "thing" in reply else 0.3
        shares = None if "surely" in reply else {"yes": yes, "no": 1 - yes}
        return mfmeval.Reply("Yes" if yes > 0.5 else "No", probabilities=shares)


def test_verdicts_from_probabilities_are_scored_audited_and_kept(tmp_path, caplog):
    settings = {"rubric": "binary,probabilities=true", "out": tmp_path / "run", "progress": False}
    run = mfmeval.run(shelves(100), Guesser(), judges=Unsure(), **settings)
    assert run.results["score"].tolist()[:4] == pytest.approx([0.8, 0.8, 0, 0.3])
    assert "no probabilities for 25 of its verdicts" in caplog.text
    found = mfmeval.audit(run, labels=filled(run, tmp_path / "s.csv"))
    assert "on all 80 items" in found.judges[0].verdict and found.warnings == ()
    again = mfmeval.run(shelves(100), Guesser(), judges=Unsure(), **settings)
    assert again.calls == 0 and again.results["score"].equals(run.results["score"])


def test_a_judge_that_has_no_probabilities_is_refused_before_any_call(tmp_path, judge):
    settings = {"rubric": "binary,probabilities=true", "out": tmp_path / "run", "progress": False}
    with pytest.raises(InputError, match="needs probabilities, which Fair cannot give"):
        mfmeval.run(shelves(4), Guesser(), judges=judge("Fair"), **settings)
