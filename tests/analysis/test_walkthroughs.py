"""The walk-throughs of `compare` and `audit` run as they are written."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.support.servers import OpenAIServer

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page):
    return re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture
def shell(tmp_path):
    def answer(call):
        return "Score: 1" if call.model == "gpt-4o" else "Answer: A"

    with OpenAIServer(answer) as server:

        def run(script):
            done = subprocess.run(
                ["bash", "-ec", f'mfmeval() {{ "$PYTHON" -m mfmeval "$@"; }}\n{script}'],
                cwd=tmp_path,
                env={**os.environ, "PYTHON": sys.executable, "OPENAI_BASE_URL": server.url},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        yield run


def test_comparing_two_prompts(shell):
    (script,) = blocks("compare.md")
    shown = shell(script)
    assert "cot vs direct" in shown and "cannot tell" in shown.splitlines()[-1]


def test_auditing_a_run_and_a_table(shell, tmp_path):
    export, audit_run, audit_table = blocks("audit.md")
    shell(export)
    sheet = pd.read_csv(tmp_path / "labels.csv")
    sheet.loc[:29, "rating"] = [0, 1, 0] * 10
    sheet.to_csv(tmp_path / "labels.csv", index=False)
    shown = shell(audit_run)
    assert "Corrected" in shown and "100% of the time when given a known wrong answer" in shown
    document = json.loads(shell(f"{audit_table.strip()} --json"))
    assert document["format_version"] == 1 and len(document["judges"][0]["agreement"]["icc"]) == 6
