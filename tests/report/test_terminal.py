"""The terminal shows the report's own tables, and fits them to its width."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest

import mfmeval
from tests.support.pages import rate
from tests.support.shown import markdown_tables, terminal_tables, unescaped
from tests.support.stored_runs import write_run, yes_no_cases
from tests.support.sums import write_cases


def on_a_terminal(*arguments, columns):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "mfmeval", *map(str, arguments)]
    with subprocess.Popen(command, stdout=theirs, env=os.environ | {"COLUMNS": str(columns)}):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, suppress(OSError):  # Linux's end of file
            while chunk := screen.read(4096):
                shown += chunk
    return re.sub(r"\x1b\[\d*m|\r", "", shown.decode())


def test_the_terminal_and_markdown_show_the_same_tables_notes_and_sentences(cli, tmp_path):
    models = ["-m", "baseline:random", "-m", "baseline:oracle"]
    summary = cli("run", "household", *models, "--limit", 40, "--out", "run").stdout
    rate(tmp_path / "run", "r2", 29, lambda position, page: position % 2 > 0)
    rate(tmp_path / "run", "r3", 29, lambda position, page: position % 3 > 0)
    markdown = cli("export", "run", "--format", "markdown").stdout
    written, prose = markdown_tables(markdown), unescaped(markdown).replace("# household\n\n", "")
    outputs = {
        "score by aspect": summary.removeprefix("household: ").rpartition("\n\n")[0],
        "Paired differences": cli("compare", "run").stdout,
        "Scores corrected by the labels": cli("audit", "run").stdout,
    }
    for title, output in outputs.items():
        shown = terminal_tables(output)
        assert title in shown and len(shown) > 3
        for only_in_compare in ("Variants", "Settings that differ"):
            shown.pop(only_in_compare, None)
        assert list(shown.items()) == [item for item in written.items() if item[0] in shown]
        sentences = [block for block in output.split("\n\n") if "\n─" not in block]
        assert set("\n".join(sentences).splitlines()) <= set(prose.splitlines())


@pytest.mark.parametrize("columns", [100, 70])
def test_long_names_wrap_and_wide_tables_split_but_no_estimate_is_broken(tmp_path, columns):
    names = [
        f"hf:SomeOrganisation/Vision-Language-{n}B-Instruct/{p}" for n in (2, 72) for p in "ab"
    ]
    entries = {
        name: [i % (n + 2) > 0 for i in range(19)] + ["unparsed"] for n, name in enumerate(names)
    }
    run = write_run(tmp_path, yes_no_cases(20), entries)
    shown = on_a_terminal("compare", run, columns=columns)
    tables = [block for block in shown.split("\n\n") if "─" in block]
    assert max(len(line) for table in tables for line in table.splitlines()) <= columns
    assert max(map(len, shown.splitlines())) <= 100
    for pair in mfmeval.compare(run).pairs:
        found = pair.difference
        assert f"{found.value:+.3f} [{found.low:+.3f}, {found.high:+.3f}] (a)" in shown
        assert f"{pair.wins}/{pair.ties}/{pair.losses}" in shown


def test_a_tag_cannot_send_escape_sequences_or_markup_to_the_terminal(cli, tmp_path):
    cases = yes_no_cases(4, tags=lambda i: {"t": ["\x1b[2J[bold]x", "two\nlines"][i % 2]})
    run = write_run(tmp_path, cases, {"m/a": [1, 0, 1, 1], "m/b": [0, 0, 1, 0]})
    rows = terminal_tables(cli("compare", run).stdout)["b vs a, by tag (exploratory)"]
    assert [row[0] for row in rows[1:]] == ["t=\N{REPLACEMENT CHARACTER}[2J[bold]x", "t=two lines"]


def test_every_part_of_a_split_table_has_its_n(tmp_path):
    cases = yes_no_cases(20, tags=lambda i: {"half": "ab"[i % 2]})
    replies = [
        {"case_id": case.id, "model": f"model-{n}", "reply": "yes" if i % (n + 2) else "no"}
        for n in range(4)
        for i, case in enumerate(cases)
    ]
    rows = [
        {name: getattr(c, name) for name in ("id", "question", "answer", "tags")} for c in cases
    ]
    files = write_cases(tmp_path, rows), write_cases(tmp_path, replies, "replies.jsonl")
    shown = on_a_terminal(
        "score", files[0], "--replies", files[1], "--out", tmp_path / "run", columns=70
    )
    headers = [line.split() for line in shown.splitlines() if line.startswith("half ")]
    assert len(headers) > 1 and all(header[:2] == ["half", "n"] for header in headers)
