"""An export holds what its name says."""

import csv
import json

import pytest
from openpyxl import load_workbook

import mfmeval
from tests.support.entry_points import command
from tests.support.sums import Scripted, asked, write_sums

REPLIES = ["=1+1", "#N/A", "007", "\x1b[1mred\tü", "😀" * 20_000]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suffixes")
    model = Scripted(lambda request: REPLIES[asked(request.text)])
    return mfmeval.run(write_sums(folder, len(REPLIES)), model, out=folder / "run")


def test_a_workbook_has_numbers_as_numbers_and_any_text_as_text(run, tmp_path):
    done = command("export", run.path, "--out", tmp_path / "Rows.XLSX")
    header, *rows = load_workbook(tmp_path / "Rows.XLSX").active.rows
    assert [cell.value for cell in header] == list(run.results.columns)
    columns = dict(zip(run.results.columns, zip(*rows, strict=True), strict=True))
    assert [cell.value for cell in columns["score"]] == list(run.results["score"])
    assert {cell.data_type for cell in columns["reply"]} == {"s"}
    *whole, cut = (cell.value for cell in columns["reply"])
    assert whole == [*REPLIES[:3], "_x001B_[1mred\tü"]
    assert cut == "😀" * 16_380 + " [cut]" and "1 text did not fit" in done.stderr
    with pytest.raises(mfmeval.InputError, match="cut to fit a workbook"):
        mfmeval.score(run.path.parent / "cases.jsonl", tmp_path / "Rows.XLSX", out=tmp_path / "out")


def test_tsv_has_tabs_and_other_text_suffixes_get_json_lines(run, tmp_path):
    command("export", run.path, "--out", tmp_path / "rows.tsv")
    with (tmp_path / "rows.tsv").open(newline="", encoding="utf-8") as file:
        assert [row["reply"] for row in csv.DictReader(file, dialect="excel-tab")][1:] == REPLIES[
            1:
        ]
    for name in ("rows.txt", "qwen2.5-7b", "rows.json"):
        done = command("export", run.path, "--out", tmp_path / name)
        assert json.loads((tmp_path / name).read_text().splitlines()[0])["reply"] == REPLIES[0]
        assert ("JSON Lines" in done.stderr) == (name == "rows.json")
    done = command("export", run.path, "--format", "markdown", "--out", tmp_path / "a.html")
    assert "a.html will hold markdown" in done.stderr


@pytest.mark.parametrize(
    "given",
    [
        *("a.xls", "a.xltx", "a.pdf", "a.jsonl.gz"),
        *("a.xlsx --format csv", "a.csv --format xlsx", "a.ods --format sheet"),
    ],
)
def test_a_suffix_that_promises_another_format_is_refused(run, tmp_path, given):
    name, *options = given.split()
    assert name in command("export", run.path, "--out", tmp_path / name, *options, code=2).stderr
    assert not list(tmp_path.iterdir())
