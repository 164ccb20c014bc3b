"""An installed plug-in's checker adds to the report and to a case's page, and cannot break them."""

import os
import re
import subprocess
import sys
import time
from html import unescape

import pytest

from tests.support.pages import command
from tests.support.shown import markdown_tables
from tests.support.sums import write_cases

PLUG_IN = '''
from markupsafe import Markup

from mfmeval import AnswerStep, Checker, Score, Section, Table


class Old:
    """Written before the methods for display, and with no base class."""

    version, metrics = "1", ()
    instruction = lambda self, question: "Spell it."
    read = lambda self, text, question, complete=True: text
    candidates = lambda self, question: ()
    judged = lambda self, case: False
    prepare = lambda self, case: case
    gold_reply = lambda self, case: case.answer
    guess = lambda self, case, random: "cut"
    chance = lambda self, case: None
    doubts = lambda self, case: []

    def check(self, case, attempt):
        pairs = list(zip(attempt.answer, case.answer))
        return Score(float(attempt.answer == case.answer), details={"pairs": pairs})


class Spelling(Old, Checker):
    report_columns = ("reply", "score")

    def answer_text(self, case, answer):
        return Markup(f"<u>{'-'.join(answer)}</u>")

    def answer_steps(self, case, details):
        steps = [
            AnswerStep(given, note=Markup(f"<u>not {due}</u>"), mark="wrong")
            if given != due
            else AnswerStep(given)
            for given, due in details["pairs"]
        ]
        return {Markup("<u>Letters</u>"): steps}

    def report_section(self, rows, estimates):
        cells = [
            [Markup(f"<u>{name}</u>"), own["reply"].iloc[0], estimates[name]["score"].n]
            for name, own in rows.items()
        ]
        table = Table("First replies", ["Variant", "Reply", "n"], cells)
        return Section(Markup("<u>Spelling</u>"), tables=[table], sentences=["Best first."])


class Raising(Old, Checker):
    def answer_text(self, *_):
        raise KeyError("<u>oops</u>")

    answer_steps = report_section = answer_text


class Ragged(Old, Checker):
    def answer_steps(self, case, details):
        return ["not by title"]

    def report_section(self, rows, estimates):
        return Section("Ragged", tables=[Table("Ragged", ["a", "b"], [[]])])
'''
KINDS = ("old", "spelling", "raising", "ragged")


def python(*arguments, **options):
    line = [sys.executable, "-m", "mfmeval", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=True, **options)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The value of PYTHONPATH that installs the plug-in."""
    site = tmp_path_factory.mktemp("site")
    (site / "spelling.py").write_text(PLUG_IN)
    (info := site / "spelling-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: spelling\nVersion: 1.0\n")
    entries = "".join(f"{kind} = spelling:{kind.capitalize()}\n" for kind in KINDS)
    (info / "entry_points.txt").write_text(f"[mfmeval.checkers]\n{entries}")
    return os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))


@pytest.fixture(scope="module")
def run(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    cases = [{"id": kind, "kind": kind, "question": "A pet?", "answer": "cat"} for kind in KINDS]
    models = ["-m", "baseline:random", "-m", "baseline:oracle"]
    environment = os.environ | {"PYTHONPATH": installed}
    done = python(
        "run", write_cases(folder, cases), *models, "--out", folder / "run", env=environment
    )
    assert done.stderr.count("answer_text of the kind 'raising' failed") == 1
    return folder / "run"


def test_a_plug_in_adds_its_section_and_its_words_to_the_report(run, installed):
    page = (run / "report.html").read_text("utf-8")
    assert "<u>" not in page
    for text in ("<h2><u>Spelling</u></h2>", "Best first.", "<u>c-u-t</u>", "<u>not a</u>"):
        assert text in unescape(page)
    environment = os.environ | {"PYTHONPATH": installed}
    markdown = python("export", run, "--format", "markdown", env=environment).stdout
    assert "<u>" not in markdown
    assert markdown_tables(markdown)["First replies"][1:] == [
        ["<u>oracle</u>", "cat", "4"],
        ["<u>random</u>", "cut", "4"],
    ]


def test_a_faulty_section_is_named_and_costs_no_other(run):
    page = unescape((run / "report.html").read_text("utf-8"))
    assert "report_section of the kind 'raising' failed" in page and "KeyError" in page
    assert "rows of its length" in page and "kind 'old'" not in page
    assert {"leaderboard", "comparison", "failures"} < set(re.findall(r'<section id="(.*?)"', page))


def test_a_cases_page_has_the_plug_ins_steps_or_else_the_reply(run, installed, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", installed)
    with command("view", run) as (client, _):
        pages = {kind: client.get("/runs/run/case", id=kind).text for kind in KINDS}
    page = pages.pop("spelling")
    assert "<u>" not in page and "<u>Letters</u>" in unescape(page)
    steps = re.findall(r'<li class="(\w*)"><b>Step \d</b> <code>(.*?)</code>', page)
    assert steps[3:] == [("", "c"), ("failed", "u"), ("", "t")]
    assert all("<dt>Read as</dt><dd>cut</dd>" in page for page in pages.values())


def test_a_run_still_opens_once_the_plug_in_is_removed(run):
    with command("view", run) as (client, _):
        assert "<dt>Read as</dt><dd>cut</dd>" in client.get("/runs/run/case", id="spelling").text
        deadline = time.monotonic() + 120
        while "Leaderboard" not in (report := client.get("/runs/run/report").text):
            assert time.monotonic() < deadline
            time.sleep(0.1)
    assert 'id="failures"' in report and "First replies" not in report and "' failed," not in report
