"""Input past a stated limit is refused within a cap on memory and CPU time."""

import json
import subprocess
import sys

import pytest

import mfmeval
from tests.support.sums import write_sums

PROGRAM = """
import resource, sys
import mfmeval
from mfmeval import run
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for suite, prompt in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        run(suite, "baseline:random", prompt)
    except mfmeval.InputError as error:
        print(error.problems[0])
"""
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
WIDE = ["question", *(f"c{n}" for n in range(19_000))]
TOO_MUCH = {
    "row.jsonl": ('{"question": "' + "x" * 10_000_001 + '"}', "10,000,000"),
    "nested.jsonl": ('{"question": "?", "context": ' + "[" * 10**6 + "]" * 10**6 + "}", "64"),
    "choices.jsonl": (f'{{"question": "?", "choices": {list(range(10**5))}}}', "1,000"),
    "media.jsonl": ('{"question": "?", "media": [' + '"a.png",' * 10**5 + '"a.png"]}', "1,000"),
    "columns.csv": ("question" + ",c" * 10**5 + "\n?\n", "20,000"),
    "wide.csv": (",".join(WIDE) + "\nWhy?" * 9000, "50,000,000"),
    "wide.tsv": ("\t".join(WIDE) + "\nWhy?" * 9000, "50,000,000"),
    "wide.jsonl": (json.dumps(dict.fromkeys(WIDE)) + '\n{"question": "?"}' * 9000, "50,000,000"),
    "nested.jinja": ("---\nsystem: " + "[" * 10**4 + "]" * 10**4 + "\n---\nHi", "64"),
    "aliases.jinja": (f"---\n{LAUGHS}---\nHi", "alias"),
    "output.jinja": ("{% for _ in range(9999) %}{{ 'x' * 999999 }}{% endfor %}", "1,000,000"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="it needs RLIMIT_DATA")
def test_each_refusal_names_its_file_and_its_limit(tmp_path):
    suite, arguments = write_sums(tmp_path, 1), []
    for name, (text, _) in TOO_MUCH.items():
        (tmp_path / name).write_text(text)
        arguments += [suite, name] if name.endswith(".jinja") else [name, "direct"]
    command = [sys.executable, "-c", PROGRAM, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for line, (name, (_, limit)) in zip(done.stdout.splitlines(), TOO_MUCH.items(), strict=True):
        assert name in line and limit in line and len(line) < 500, line[:500]


def test_a_suites_name_that_no_path_can_have_is_not_taken_for_a_pattern():
    with pytest.raises(mfmeval.InputError, match="no such file"):
        mfmeval.load_suite("[" * 200_000)


@pytest.mark.parametrize(
    ("template", "message"),
    [("{{ a }}" * 2000, "10,000 characters"), ("{{ %s }}" % ("9" * 5000), "too long")],
)
def test_a_mappings_template_has_limits(tmp_path, template, message):
    with pytest.raises(mfmeval.InputError, match=message):
        mfmeval.load_suite(f'{write_sums(tmp_path)},question="{template}"')
