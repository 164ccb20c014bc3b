"""Data sets, suite files and logs come back as they were written, or are refused if damaged."""

import io
import json
import struct
import zipfile
from base64 import b64encode
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from mfmeval import Case, InputError, Suite, load_suite
from mfmeval.benchmarks.graded_scores import import_graded
from mfmeval.files import embedded
from mfmeval.files.tables import read_table
from mfmeval.scoring.metric_spec import read_specs
from mfmeval.suites import cells
from mfmeval.suites.logs.reading import read_named_log
from mfmeval.suites.sample import select
from mfmeval.suites.written_options import split_options
from tests.support.damage import damaged_bytes, damaged_json, texts_of
from tests.support.logs import inspect_header, inspect_sample, lmms_sample, write_lines

FEWER = settings(max_examples=25)
WORDS = st.text("abcé 1", min_size=1, max_size=8).map(lambda text: f"w{text}w")
ROW = {"n": "a", "query": "Which?", "opts": ["x", "y"], "gt": 1, "room": "den"}
METRIC = {"description": "", "average_over": ["room"], "parts": 2, "where": {"room": ["den"]}}
SUITE_FILE = {
    "name": "mine",
    "prompt": "direct",
    "metric": "macro",
    "metrics": {"macro": METRIC},
    "data": ["rows.jsonl"],
    "filter": "gt > 0",
    "each": [1],
    "answer_base": 0,
    "ignore": "z*",
    "fields": {"id": "n", "question": "{{ query }}", "choices": "opts", "answer": "gt"},
    "layouts": [{"fields": {"tags": {"room": "room"}}, "media_root": "."}],
    "published": [{"system": "People", "value": 0.9}],
    "facts": {"licence": ["MIT"]},
}
TALK = {
    "id": "t",
    "system": "Be brief.",
    "messages": [
        {"role": "user", "content": [{"type": "image", "url": "a.png", "index": 0}, "Who?"]},
        {"from": "gpt", "value": [{"type": "text", "text": "Nobody."}]},
        {"from": "human", "value": "Sure?"},
    ],
}
SAMPLE = inspect_sample(1, metadata={"room": "den"}, choices=["blue", "red"])
SAMPLE["output"]["usage"] = {"input_tokens": 3, "output_tokens": 1}
LOGS = {
    "inspect": inspect_header(accuracy=1.0) | {"samples": [SAMPLE]},
    "lmms-eval": [lmms_sample(0, "a"), lmms_sample(1, "b", 0.0)],
    "vlmevalkit": [{"index": 1, "A": "x", "B": "y", "answer": "A", "prediction": "A", "hit": 1}],
    "table": [{"id": "a", "model": "m", "repeat": 0, "question": "?", "reply": "x", "score": 1}],
    "object": {"a": {"reply": "x", "score": 1}, "b": {"reply": "y", "score": 0}},
}
CASES = [
    Case(id=f"O1/01/{n}", kind="open", question="?", tags={"a": str(n % 2), "b": str(n % 3)})
    for n in range(6)
]


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def columnar(rows, form):
    table, buffer = pa.Table.from_pylist(rows), io.BytesIO()
    if form == "parquet":
        pq.write_table(table, buffer)
    else:
        with pa.ipc.new_stream(buffer, table.schema) as writer:
            writer.write_table(table)
    return buffer.getvalue()


@pytest.fixture
def save(tmp_path):
    def save(name, data):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / name

    write_lines(tmp_path / "rows.jsonl", [ROW])
    return save


def test_the_documents_that_are_damaged_below_are_good(save):
    assert load_suite(save("suite.json", json.dumps(SUITE_FILE))).cases[0].answer == "B"
    assert len(load_suite(save("talk.json", json.dumps([TALK]))).cases) == 2
    for log in LOGS.values():
        assert read_named_log(str(save("log.json", json.dumps(log)))).samples[0].score == 1


@FEWER
@given(damaged_json(SUITE_FILE), st.sampled_from([("json", json.dumps), ("yaml", yaml.dump)]))
def test_a_damaged_suite_file_gives_cases_or_our_own_error(save, document, form):
    with suppress(InputError):
        assert load_suite(save(f"suite.{form[0]}", form[1](document))).cases


@FEWER
@given(damaged_json({"macro": METRIC, "r": {"correlation": "pearson", "all_right": False}}))
def test_damaged_metrics_are_all_kept_or_refused(specs):
    with suppress(InputError):
        assert [one.name for one in read_specs(specs) if one.in_words()] == list(specs)


@FEWER
@given(damaged_json(ROW), texts_of(*ROW, *',=+|"', ",tags=", ",filter=", ",group=", "{{", "}}"))
def test_any_mapping_of_a_damaged_row_gives_cases_or_our_own_error(save, row, more):
    path = save("data.jsonl", json.dumps(row))
    for end in ("", more):
        with suppress(InputError):
            assert load_suite(f"{path},question=query,choices=opts,answer=gt,answer_base=0{end}")


@FEWER
@given(st.lists(st.text(max_size=6), max_size=4), st.sampled_from([json.dumps, repr]))
def test_a_list_in_a_cell_comes_back_or_is_refused(items, write):
    with suppress(InputError):
        assert cells.as_list(write(items), "choices") == items


@FEWER
@given(WORDS, st.lists(WORDS, min_size=2, max_size=6), st.sampled_from(["\n{}. ", " ({}) "]))
def test_options_that_are_written_into_a_question_come_back(question, options, marker):
    written = "".join(marker.format(chr(65 + n)) + one for n, one in enumerate(options))
    assert split_options(f"{question}?{written}") == (f"{question}?", options)


@FEWER
@given(texts_of("A. ", "B. ", "C. ", "(A) ", "(B) ", " x ", "\n", "Options: "), st.booleans())
def test_any_text_gives_two_options_or_more_or_none(text, whole):
    if split := split_options(text, whole=whole):
        assert len(split.options) > 1 and all(split.options)


@FEWER
@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=4))
def test_no_turn_of_a_conversation_is_lost(save, pairs):
    said = [text for pair in pairs for text in pair]
    turns = [{"from": ("human", "gpt")[n % 2], "value": text} for n, text in enumerate(said)]
    cases = load_suite(save("talk.jsonl", json.dumps({"conversations": turns}))).cases
    assert [case.answer for case in cases] == said[1::2]
    assert [line.split(": ")[-1] for line in cases[-1].question.split("\n")] == said[:-1]


@FEWER
@given(damaged_json(TALK))
def test_a_damaged_conversation_gives_cases_or_our_own_error(save, row):
    with suppress(InputError):
        assert load_suite(save("talk.jsonl", json.dumps(row))).cases


@pytest.mark.parametrize("form", ["parquet", "arrow"])
@FEWER
@given(texts=st.lists(st.text(), min_size=1, max_size=3), data=st.data())
def test_columnar_rows_come_back_and_damaged_ones_give_our_own_error(save, form, texts, data):
    rows = [{"a": text, "b": {"c": [n, None]}} for n, text in enumerate(texts)]
    assert read_table(save(f"a.{form}", columnar(rows, form))).rows == rows
    with suppress(InputError):
        table = read_table(save(f"b.{form}", data.draw(damaged_bytes(columnar([ROW], form)))))
        assert len(table.rows) == len(table.lines)


@FEWER
@given(st.binary(min_size=150, max_size=200), st.data())
def test_a_picture_in_base64_is_kept_whole_or_refused(save, tail, data):
    row = b"1," + b64encode(picture := b"\x89PNG" + tail)
    _, reference = embedded.without_base64(save("a.csv", row)).decode().split(",")
    assert embedded.path_of(reference).read_bytes() == picture
    with suppress(InputError):
        embedded.without_base64(save("a.csv", data.draw(damaged_bytes(row))))


@pytest.mark.parametrize("name", LOGS)
@FEWER
@given(data=st.data())
def test_a_damaged_log_gives_scores_or_our_own_error(save, name, data):
    path = save("log.json", json.dumps(data.draw(damaged_json(LOGS[name]))))
    with suppress(InputError):
        samples = read_named_log(str(path)).samples
        assert samples and all(one.score is None or 0 <= one.score <= 1 for one in samples)


ARCHIVE = zipped(
    {"header.json": json.dumps(inspect_header()), "samples/1_epoch_1.json": json.dumps(SAMPLE)}
)


@FEWER
@given(damaged_bytes(ARCHIVE))
def test_a_damaged_archive_gives_its_own_sample_or_our_own_error(save, data):
    with suppress(InputError):
        (sample,) = read_named_log(str(save("log.eval", data))).samples
        assert (sample.reply, sample.score) == ("blue", 1)


@FEWER
@given(damaged_bytes(zipped({"answer.txt": "dev/O1/01/1 0.8\nO1/01/2 0.25"})))
def test_a_damaged_submission_gives_its_own_scores_or_our_own_error(save, data):
    suite = Suite(name="intphys", cases=CASES, benchmark="intphys")
    with suppress(InputError):
        found = import_graded(save("submission.zip", data), suite, {})
        assert [one.case_id for one in found] == ["O1/01/1", "O1/01/2"]


@FEWER
@given(st.lists(st.sampled_from(["a=0", "a = 1", "b=0", "b=2"]), max_size=3), texts_of(*"ab=01"))
def test_where_selects_the_cases_with_a_named_value_of_each_tag(conditions, other):
    named = {tuple(one.replace(" ", "").split("=")) for one in conditions}
    wanted = [case for case in CASES if all((tag, case.tags[tag]) in named for tag, _ in named)]
    assert select(CASES, conditions) == wanted
    with suppress(InputError):
        assert 0 < len(select(CASES, other)) < len(CASES)


def test_an_arrow_file_with_a_damaged_offset_is_refused(save):
    data = columnar([{"a": "x" * 7}, {"a": "y" * 6}], "arrow")
    damaged = data.replace(struct.pack("<3i", 0, 7, 13), struct.pack("<3i", 0, 2**30, 13))
    with pytest.raises(InputError, match="cannot be read as Parquet or Arrow"):
        read_table(save("a.arrow", damaged))


def test_an_arrow_file_with_a_column_twice_is_refused(save):
    data = columnar([{"one": 1, "two": 2}], "arrow").replace(b"two", b"one")
    with pytest.raises(InputError, match="'one' is given twice"):
        read_table(save("a.arrow", data))


def test_a_media_root_that_no_path_can_be_is_refused(save):
    with pytest.raises(InputError, match="media_root"):
        load_suite(save("suite.json", json.dumps({"data": "rows.jsonl", "media_root": "\0"})))


def test_a_number_too_large_to_use_is_refused(save):
    log = inspect_header(accuracy=10**400) | {"samples": [SAMPLE]}
    with pytest.raises(InputError, match="too large"):
        read_named_log(str(save("log.json", json.dumps(log))))
    assert cells.structure(f"[0x{'f' * 9000}]") is None
