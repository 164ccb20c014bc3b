"""Input past a stated limit is refused within a cap on memory and CPU time."""

import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mfmeval
from mfmeval.suites.logs.reading import read_named_log
from tests.support.logs import inspect_sample, write_inspect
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
TURNS = [{"from": "human", "value": "?"}, {"from": "gpt", "value": "!"}]
ESSAY = {"from": "human", "value": "x" * 10**6}
TOO_MUCH = {
    "row.jsonl": ('{"question": "' + "x" * 10_000_001 + '"}', "10,000,000"),
    "nested.jsonl": ('{"question": "?", "context": ' + "[" * 10**6 + "]" * 10**6 + "}", "64"),
    "choices.jsonl": (f'{{"question": "?", "choices": {list(range(10**5))}}}', "1,000"),
    "media.jsonl": ('{"question": "?", "media": [' + '"a.png",' * 10**5 + '"a.png"]}', "1,000"),
    "columns.csv": ("question" + ",c" * 10**5 + "\n?\n", "20,000"),
    "wide.csv": (",".join(WIDE) + "\nWhy?" * 9000, "50,000,000"),
    "wide.tsv": ("\t".join(WIDE) + "\nWhy?" * 9000, "50,000,000"),
    "wide.jsonl": (json.dumps(dict.fromkeys(WIDE)) + '\n{"question": "?"}' * 9000, "50,000,000"),
    "turns.jsonl": (json.dumps({"conversations": TURNS * 10**4}), "2,000"),
    "talk.jsonl": (json.dumps({"conversations": [ESSAY, *TURNS * 999]}), "100,000,000"),
    "number.yaml": ("data: 0x" + "f" * 9000, "4300"),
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


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("columns", "limit"),
    [
        (lambda: {"question": [["x" * 10_000_001]]}, "10,000,000"),
        (lambda: dict.fromkeys(map(str, range(20_001)), pa.nulls(1)), "20,000"),
        (lambda: dict.fromkeys(map(str, range(51)), pa.nulls(10**6)), "50,000,000"),
        (lambda: {"question": ["?"], "context": [nested(64)]}, "64"),
    ],
)
def test_parquet_has_the_limits_of_any_table(tmp_path, columns, limit):
    pq.write_table(pa.table(columns()), tmp_path / "a.parquet", store_schema=False)
    with pytest.raises(mfmeval.InputError, match=f"a.parquet.*limit of {limit}"):
        mfmeval.load_suite(tmp_path / "a.parquet")


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"each": list(range(300_000))}, "50,000,000 cells"), ({"data": "*" * 5000}, "cannot look")],
)
def test_a_suite_file_cannot_ask_for_too_much(tmp_path, settings, message):
    given = {"data": str(write_sums(tmp_path, 200))} | settings
    (tmp_path / "suite.json").write_text(json.dumps(given))
    with pytest.raises(mfmeval.InputError, match=message):
        mfmeval.load_suite(tmp_path / "suite.json")


def test_an_attachment_counts_each_time_that_a_log_names_it(tmp_path):
    turn = {"role": "user", "content": [{"type": "text", "text": "tc://a"}] * 10**4}
    sample = inspect_sample(1, input=[turn], attachments={"a": "x" * 10**6})
    with pytest.raises(mfmeval.InputError, match="limit of 1 GiB"):
        read_named_log(str(write_inspect(tmp_path / "a.eval", [sample])))


def test_an_alias_counts_each_time_that_a_study_names_it(tmp_path):
    (tmp_path / "s.yaml").write_text(f"suites: &a {'x' * 10**4}\nmodels: [{'*a, ' * 200}]")
    with pytest.raises(mfmeval.InputError, match="1,000,000 characters"):
        mfmeval.study(tmp_path / "s.yaml", dry_run=True)
