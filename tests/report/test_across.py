"""A study's answer in the terminal and as a page, and its tables for a paper."""

import csv
import io
import re
import sys
from html import unescape

import pytest

import mfmeval
from mfmeval.report.across import study_sections, write_study_report
from mfmeval.report.terminal import to_terminal
from tests.support.studies import coins, compare_command, write_suite

PROMPTS = {"direct": 0.0, "cot": 0.2, "few-shot": 0.05, "describe-first": 0.08}
HOSTILE = r"<b>a_1%&#$\x"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for number, suite in enumerate(("house #1", "physics", "video")):
        rates = {
            f"hf:Org/Vision-Model-{size}B-Chat/{prompt},frames={frames}": 0.4 + size / 200 + gain
            for size in (3, 7, 32)
            for prompt, gain in PROMPTS.items()
            for frames in (4, 16)
        }
        entries = {k: coins(80, x, [number, n]) for n, (k, x) in enumerate(rates.items())}
        write_suite(folder / suite, entries, size=2)
    return folder, sorted(folder.iterdir())


def test_24_variants_on_three_suites_name_the_best_prompt_on_one_screen(study, monkeypatch):
    folder, runs = study
    asked = mfmeval.compare(folder, factor="prompt", pairs=False).verdict
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = re.sub(r"\x1b\[\d*m", "", "\n".join(map(to_terminal, study_sections(runs))))
    assert len(shown.splitlines()) <= 40 and max(map(len, shown.splitlines())) <= 100
    assert asked.startswith("cot is the best") and f"Which prompt? {asked}" in " ".join(
        shown.split()
    )


def test_the_page_opens_with_the_answers_and_links_to_each_runs_report(study):
    folder, runs = study
    (runs[0] / "report.html").write_text("")
    page = write_study_report(folder, runs).read_text("utf-8")
    assert "<dd><b>cot</b> is the best" in page.partition("<section")[0] and "By suite" in page
    assert re.findall(r'(?:href|src)="(?!data:)(.*?)"', page) == ["./house%20%231/report.html"]


def test_a_study_of_one_variant_or_of_no_results_still_ends_well(tmp_path):
    runs = [write_suite(tmp_path / name, {f"{HOSTILE}/p": [1, 0, "error"]}) for name in "ab"]
    for own, said in ((runs, "only one variant"), (runs[:1], "incomplete"), ([], "No comparison")):
        assert said in to_terminal(study_sections(own)[0])
        page = write_study_report(tmp_path, own).read_text("utf-8")
        assert said in page and "<b>" not in page and (HOSTILE in unescape(page)) == bool(own)


@pytest.fixture
def two_suites(tmp_path):
    write_suite(tmp_path / "s_1", {f"{HOSTILE}/p": [1, 1, 1, 0] * 10, "=n/p": [1, 0] * 20})
    write_suite(tmp_path / "t", {f"{HOSTILE}/p": [0] * 40, "=n/p": [1] * 40, "gap/p": [0] * 40})
    return tmp_path


def test_a_papers_table_has_percentages_the_best_in_bold_and_a_label(two_suites):
    latex = compare_command(two_suites, "--format", "latex").stdout
    rows = [re.sub(r" {\\scriptsize.*?}(?= [&\\])", "", line) for line in latex.splitlines()]
    assert r"=n & 50.0 & \textbf{100.0} & \textbf{75.0} \\" in rows
    assert r"gap & - & 0.0 & - \\" in rows and r"\label{tab:variants-on-s-1-t}" in rows
    assert r"a\_1\%\&\#\$\textbackslash{}x & \textbf{75.0}" in latex
    markdown = compare_command(two_suites, "--factor", "model", "--format", "markdown").stdout
    assert "| Effect | Difference (points) |" in markdown and "| **+37.5** [" in markdown


def test_csv_has_full_precision_and_no_formula(two_suites):
    found = mfmeval.compare(two_suites)
    text = mfmeval.export(found, "csv", two_suites / "table.csv").read_text("utf-8")
    best, _, gap = csv.DictReader(io.StringIO(text))
    assert (best["variant"], gap["Average"], gap["Average verdict"]) == ("'=n/p", "", "not ranked")
    assert float(best["Average low"]) == found.rankings[0].places[0].estimate.low


def test_a_comparisons_plots_come_as_pdf_too(two_suites):
    compare_command(two_suites, "--format", "plots", "--out", two_suites / "plots")
    files = list((two_suites / "plots").glob("*.pdf"))
    assert len(files) == 2 and all(file.read_bytes().startswith(b"%PDF") for file in files)
