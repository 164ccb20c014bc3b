"""Study files and shards are read as they were written, or are refused if damaged."""

import json
from contextlib import suppress

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from mfmeval import InputError
from mfmeval.core.errors import Problems
from mfmeval.engine.shards import MAX_SHARDS, parse_shard
from mfmeval.engine.study_file import read_study
from mfmeval.files.yaml_nodes import read_nodes
from tests.support.damage import damaged_bytes, damaged_json, texts_of

FEWER = settings(max_examples=25)
STUDY = {
    "suites": ["a.jsonl", {"suite": "b.jsonl", "name": "b", "limit": 5, "where": {"room": ["x"]}}],
    "models": ["baseline:random", {"model": "openai:m", "grid": {"max_tokens": [8, 16]}}],
    "prompts": ["direct"],
    "grid": {"temperature": [0, None]},
    "frames": [4, 8],
    "max_cost": 2.5,
}
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["no", "010", "a: b", "é", "1.0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)


@FEWER
@given(VALUES, st.booleans())
def test_yaml_comes_back_as_it_was_written_with_its_aliases_written_out(tmp_path, value, flow):
    (path := tmp_path / "a.yaml").write_text(yaml.dump([value, value], default_flow_style=flow))
    assert json.loads(read_nodes(path, Problems()).as_json()) == [value, value]


@FEWER
@given(
    damaged_json(STUDY).map(lambda study: yaml.dump(study).encode())
    | damaged_bytes(yaml.dump(STUDY).encode())
)
def test_a_damaged_study_gives_variants_or_problems_that_name_the_file(tmp_path, data):
    (path := tmp_path / "study.yaml").write_bytes(data)
    problems = Problems()
    with problems.gather():
        suites = read_study(path, problems).suites
        assert problems or (suites and all(suite.settings.variants for suite in suites))
    assert all(problem.startswith(str(path)) for problem in problems)


@FEWER
@given(st.lists(st.integers(1, MAX_SHARDS), min_size=2, max_size=2), texts_of(*"019/ -\u0663"))
def test_a_shard_comes_back_and_any_other_text_gives_one_or_our_own_error(numbers, text):
    number, of = sorted(numbers)
    assert parse_shard(f"{number} / {of}") == (number, of)
    with suppress(InputError):
        shard = parse_shard(text)
        assert 1 <= shard.number <= shard.of <= MAX_SHARDS
