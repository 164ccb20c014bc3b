import logging
import re
import subprocess
import sys
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import mfmeval
from mfmeval.physics.sections import roc
from tests.support.pages import rate
from tests.support.shown import markdown_tables
from tests.support.stored_runs import write_run, yes_no_cases
from tests.support.sums import Scripted, asked, write_sums

HOSTILE = r"<script>alert(1)</script> | 50% & $x_1$ \input{x} [a](b)"


def tables(run):
    return markdown_tables(mfmeval.export(run, "markdown", run / "tables.md").read_text("utf-8"))


def html(run):
    return mfmeval.export(run, "html").read_text(encoding="utf-8")


def off_by_one(request):
    return str(asked(request.text))


@pytest.fixture
def two_prompts(tmp_path):
    cases = yes_no_cases(60, tags=lambda i: {"aspect": ["a", "b", HOSTILE][i % 3]})
    scores = {
        "m/plain": [i % 2 for i in range(60)],
        f"m/{HOSTILE[:7]}": [i % 6 > 0 for i in range(60)],
    }
    return write_run(tmp_path / "run", cases, scores)


def test_a_run_ends_with_a_page_that_needs_no_other_file(tmp_path):
    suite = write_sums(tmp_path / "suite", 20, pictures=True)
    run = mfmeval.run(suite, Scripted(off_by_one), out=tmp_path / "run", progress=False)
    text = (run.path / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'<section id="(\w+)"', text) == ["leaderboard", "failures"]
    score = run.summary.variants[0].primary
    assert f"{score.value:.3f} [{score.low:.3f}, {score.high:.3f}]" in text
    assert text.count('src="data:image/') == 12
    assert not re.search(r'(src|href)="(?!data:|#)', text) and str(tmp_path) not in text


def test_the_page_covers_the_whole_run_and_not_only_the_last_command(tmp_path):
    suite, out = write_sums(tmp_path / "suite"), tmp_path / "run"
    mfmeval.run(suite, "baseline:oracle", out=out, progress=False)
    mfmeval.run(suite, "baseline:majority", out=out, limit=5, progress=False)
    text = (out / "report.html").read_text(encoding="utf-8")
    assert "12 cases" in text and "majority vs oracle" in text


def test_a_fault_in_the_report_costs_the_run_nothing(tmp_path, caplog):
    (tmp_path / "run/report.html").mkdir(parents=True)
    with caplog.at_level(logging.WARNING, "mfmeval"):
        run = mfmeval.run(write_sums(tmp_path), Scripted(), out=tmp_path / "run", progress=False)
    assert run.complete and run.summary.variants[0].score.value == 1
    assert "report.html could not be written" in caplog.text


def test_a_report_imports_no_plotting_library(two_prompts):
    code = f"import sys, mfmeval; mfmeval.export({str(two_prompts)!r}, 'html'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "scipy.stats", "starlette", "av"} & set(loaded)


def test_the_figures_are_those_of_compare_and_the_best_comes_first(two_prompts):
    found, pair = tables(two_prompts), mfmeval.compare(two_prompts).pairs[0]
    assert [row[0] for row in found["Leaderboard"][1:]] == ["m/<script", "m/plain"]
    low, high = pair.difference.low, pair.difference.high
    expected = ["<script vs plain", f"+0.333 [{low:+.3f}, {high:+.3f}]"]
    assert found["Paired differences"][1][:2] == expected
    text = unescape(html(two_prompts))
    assert pair.verdict.replace("m/", "") in text and "<title>score by aspect</title>" in text


def test_names_stay_text_in_every_format(two_prompts, tmp_path):
    assert "<script" not in html(two_prompts) and "&lt;script&gt;alert(1)" in html(two_prompts)
    markdown, latex = (
        mfmeval.export(two_prompts, name, tmp_path / name).read_text(encoding="utf-8")
        for name in ("markdown", "latex")
    )
    assert (
        r"| \<script\>alert(1)\</script\> \| 50% \& \$x\_1\$ \\input{x} [a\](b) | 20 |" in markdown
    )
    assert r"\textbar{} 50\% \& \$x\_1\$ \textbackslash{}input\{x\} [a](b) & 20 &" in latex
    for columns, body in re.findall(r"\\begin{tabular}{(l+)}(.*?)\\end{tabular}", latex, re.DOTALL):
        assert {row.count(" & ") + 1 for row in body.split("\\\\\n")[:-1]} == {len(columns)}


def test_plots_are_written_as_svg_png_and_pdf(two_prompts):
    folder = mfmeval.export(two_prompts, "plots")
    drawings = list(folder.glob("*.svg"))
    assert len(drawings) == 4
    for path in drawings:
        width = int(ElementTree.parse(path).getroot().get("width"))
        assert Image.open(path.with_suffix(".png")).width == 3 * width
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_an_incomplete_run_says_so_in_every_format(tmp_path):
    failed = {"status": "error", "error": "HTTP 500"}
    run = write_run(tmp_path, yes_no_cases(4), {"a/p": [1, 0, failed, failed], "b/p": [failed] * 4})
    assert tables(run)["Commonest reasons"][1:] == [["error", "6", "c2", "HTTP 500"]]
    for name in ("html", "markdown", "latex"):
        assert "run is incomplete" in mfmeval.export(run, name, tmp_path / name).read_text("utf-8")


def test_a_run_with_no_rows_has_a_page(tmp_path):
    assert "no results yet" in html(write_run(tmp_path, yes_no_cases(2), {}))


def test_labels_add_the_agreement_plots(two_prompts):
    assert 'id="judges"' not in html(two_prompts)
    scores = mfmeval.load_results(two_prompts).set_index("reply")["score"]

    def like_the_rule_but_twice(position, page):
        (score,) = (score for reply, score in scores.items() if reply in page)
        return 1 - score if position < 2 else score

    rate(two_prompts, "a", 20, like_the_rule_but_twice)
    text = unescape(html(two_prompts))
    titles = re.findall("<title>rule:yes_no(.*?)</title>", text)
    assert titles == [" against humans", ": Bland-Altman", ": confusion"]
    assert mfmeval.audit(two_prompts).judges[0].verdict in text
    header, *_, rule = tables(two_prompts)["Agreement with humans"]
    assert rule[header.index("Same rating")].startswith("0.900 [")


def test_the_area_under_the_curve_is_the_auc_also_with_ties():
    draw = np.random.default_rng(0)
    labels, weights = draw.integers(0, 2, 200), draw.random(200)
    scores = np.round(labels * 0.3 + draw.random(200), 1)
    x, y = np.array(roc(labels, scores, weights)).T
    area = (np.diff(x) * (y[1:] + y[:-1]) / 2).sum()
    wins = (1 + np.sign(scores[:, None] - scores)) / 2
    pairs = np.outer(weights * labels, weights * (1 - labels))
    assert area == pytest.approx(np.average(wins, weights=pairs))


def test_a_physics_run_has_distributions_and_a_curve(tmp_path):
    run = mfmeval.run("physics", "baseline:oracle", out=tmp_path, limit=6, frames=1, progress=False)
    text = (run.path / "report.html").read_text(encoding="utf-8")
    assert "<title>ROC</title>" in text and "AUC 1.000" in text and "violation scores" in text


def test_plans_are_counted_by_how_they_end(tmp_path):
    def broken(kind):
        return {"score": 0, "details": {"steps": ["x"], "failure": {"type": kind, "reason": "r"}}}

    good = {"score": 1, "metrics": {"plan_success": 1}, "details": {"steps": ["x"]}}
    rows = [broken("hand_full"), broken("hand_full"), good, "unparsed", "error"]
    cases = [replace(case, kind="plan") for case in yes_no_cases(5)]
    table = tables(write_run(tmp_path, cases, {"m/p": rows}))["How plans end"]
    shares = [(ending, cell[:5]) for ending, cell in table[1:]]
    assert shares == [("succeeded", "0.250"), ("hand full", "0.500"), ("no plan was read", "0.250")]


def test_puzzles_are_counted_by_the_attempt_that_solved_them(tmp_path):
    rows = [{"score": 1, "metrics": {"solved_at": n}} for n in (1, 3)] + [0, "unparsed"]
    cases = [replace(case, kind="episode") for case in yes_no_cases(4)]
    header, row = tables(write_run(tmp_path, cases, {"m/p": rows}))[
        "Solved within so many attempts"
    ]
    assert header[1:] == ["1", "3"]
    assert [cell[:5] for cell in row[1:]] == ["0.250", "0.500"]


def test_huge_replies_and_tables_are_cut_short_in_the_page(tmp_path):
    cases = yes_no_cases(25, tags=lambda i: {f"t{n}": f"{i}" + "<" * 900 for n in range(150)})
    run = write_run(tmp_path, cases, {"m/p": [{"score": 0, "reply": "y" * 10**6}] * 25})
    text = html(run)
    assert len(text) < 4_200_000 and "Tables are cut short" in text
    assert "score by t99" in mfmeval.export(run, "markdown", tmp_path / "all").read_text("utf-8")


def test_missing_media_are_named_in_place_of_their_thumbnails(tmp_path):
    suite = write_sums(tmp_path / "suite", 2, pictures=True)
    run = mfmeval.run(suite, Scripted(off_by_one), out=tmp_path / "run", progress=False)
    (suite.parent / "1.png").unlink()
    text = html(run)
    assert "1.png has been moved" in text and text.count('src="data:image/') == 1


def test_the_leaderboard_has_the_order_and_the_marks_of_compare(tmp_path):
    easy = [1] * 26 + [0] * 14
    variants = {"m/part": easy, "m/whole": [1] * 40 + [0] * 80, "m/poor": [0] * 120}
    run = write_run(tmp_path / "run", yes_no_cases(120), variants)
    markdown = mfmeval.export(run, "markdown", tmp_path / "r.md").read_text()
    rows = markdown_tables(markdown)["Leaderboard"][1:]
    assert [row[0] for row in rows] == ["m/whole", "m/part", "m/poor"]
    assert rows[1][1].startswith("0.650") and "fewer cases than another" in markdown
    assert "<b>whole</b> is the best" in mfmeval.export(run, "html").read_text("utf-8")


def test_with_three_variants_the_page_says_whether_the_first_beats_the_second(tmp_path):
    variants = {"m/a": [1] * 40, "m/b": [1] * 39 + [0], "m/c": [0] * 40}
    page = mfmeval.export(write_run(tmp_path, yes_no_cases(40), variants), "html").read_text(
        "utf-8"
    )
    assert "<b>a</b> leads, but these cases cannot tell it from <b>b</b>." in page
