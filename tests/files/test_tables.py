"""Files as people save them, and the stated limits."""

import json
from contextlib import suppress
from zipfile import ZipFile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfmeval
from mfmeval import InputError
from mfmeval.files.cells import parse_number
from mfmeval.files.front_matter import read_front_matter
from mfmeval.files.json import MAX_NESTING, read_json
from mfmeval.files.tables import MAX_ROW_CHARS, read_table
from mfmeval.files.text import MAX_FILE_BYTES
from tests.support.damage import damaged_bytes

ROWS = [{"id": "1", "text": "caf\u00e9, hot"}, {"id": "2", "text": "two\nlines"}]
CSV = 'id,text\n1,"caf\u00e9, hot"\n2,"two\nlines"\n'
LINES = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)


@pytest.fixture
def save(tmp_path):
    def save(content, name="file.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *[("a.csv", CSV.encode(code)) for code in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")],
        ("a.csv", CSV.replace("\n", "\r\n")),
        ("a.csv", CSV.replace("\n", "\r")),
        ("a.csv", "Results, May\n\n" + CSV + ",\n\n"),
        ("a.csv", 'sep=;\n ID ;Text;\n1;caf\u00e9, hot;\n\n2;"two\nlines";\n'),
        ("a.txt", 'id\ttext\n1\tcaf\u00e9, hot\n2\t"two\nlines"'),
        ("a.jsonl", LINES.encode("utf-16")),
        ("a.jsonl", "// mine\n" + LINES.replace("}", ",},\n").replace('"id"', '"Id"')),
        ("a.jsonl", json.dumps(ROWS, indent=1)),
        ("a.json", LINES),
    ],
)
def test_a_table_is_the_same_however_it_was_saved(save, name, content):
    assert read_table(save(content, name), expect=["id", "text"]).rows == ROWS


def test_a_workbook_gives_the_sheet_with_the_wanted_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About", "this", "file"])
    sheet = book.create_sheet()
    for row in (["Title"], [], ["ID", "Text"], [1.0, ROWS[0]["text"]], [2, ROWS[1]["text"]]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", expect=["id", "text"])
    assert (table.rows, table.lines) == (ROWS, [4, 5])
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="all hold such a table"):
        read_table(tmp_path / "a.xlsx", expect=["id", "text"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "holds no rows"),
        ("a.csv", "name,text\n1,a", "no column 'id'. Found: name, text"),
        ("a.csv", "id,text,ID\n1,a,2", ":1: 'id' is given twice"),
        ("a.csv", "id,text\n1,a\n2,a,b", ":3: the row has 3 cells"),
        ("a.csv", 'id,text\n1,"a\n2,b', ":2: a quotation mark is not closed"),
        ("a.xls", b"\xd0\xcf\x11\xe0", r"Save it as \.xlsx"),
        ("a.xlsx", b"PK\x03\x04 cut", r"cannot be read as an \.xlsx"),
        ("a.jsonl", '{"id": 1}\n{"id": 2\n{"id": 3}\n{"id"', "(?s):2: not valid.*:4: not valid"),
        ("a.jsonl", '{"id": 1}\n{"id": 1, "id": 2}', ":2: the key 'id' is given twice"),
        ("a.jsonl", r'{"id": "img\a.jpg"}', "use / in paths"),
        ("a.jsonl", '{"id": 1}\n3', ":2: a row should be a JSON object"),
        ("a.json", '[{"id": 1},\n{"id": 2}', "not valid JSON"),
    ],
)
def test_a_damaged_or_ambiguous_file_is_refused_with_line_and_cause(save, name, content, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content, name), expect=["id"])


def test_half_an_emoji_becomes_a_replacement_mark(save):
    assert read_json(save(r'["\ud83d", "\ud83d\ude00"]')) == ["\ufffd", "\U0001f600"]


@pytest.mark.parametrize("depth", [MAX_NESTING + 1, 40_000])
def test_nesting_past_the_limit_is_refused(save, depth):
    nested = "[" * (depth - 1) + "]" * (depth - 1)
    for read in (read_json, read_table):
        with pytest.raises(InputError, match="limit of 64 levels"):
            read(save(f'{{"a": {nested}}}', "a.json"))
    with pytest.raises(InputError, match="past 64 levels"):
        read_front_matter(save(f"---\na: {nested}\n---\n"))


def test_nesting_at_the_limit_and_brackets_in_text_are_read(save):
    nested = "[" * (MAX_NESTING - 1) + json.dumps("[{" * 100) + "]" * (MAX_NESTING - 1)
    assert read_json(save(f'{{"a": {nested}}}')) == {"a": json.loads(nested)}


@pytest.mark.parametrize(("name", "frame"), [("a.csv", "id\n%s"), ("a.jsonl", '{"id": "%s"}')])
def test_a_row_past_the_limit_is_refused(save, name, frame):
    with pytest.raises(InputError, match="limit of 10,000,000 characters"):
        read_table(save(frame % ("x" * (MAX_ROW_CHARS + 1)), name))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)  # sparse, so it takes no space
    with pytest.raises(InputError, match="limit of 1 GiB"):
        read_table(tmp_path / "a.csv")


def test_front_matter_is_split_from_its_body(save):
    text = "---\r\nVotes: 3\r\n---\r\nHello".encode("utf-8-sig")
    assert read_front_matter(save(text)) == ({"votes": 3}, "Hello", 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("a: &x [1]\nb: [*x, *x]", ":3: .*aliases"),
        ("a: 1\nA: 2", ":3: .*given twice"),
        ("a: !!python/name:os.sep", ":2: bad front matter"),
        ("- a", "key: value"),
        pytest.param("a: " + "x" * 100_000, "limit of 100,000", id="long"),
    ],
)
def test_bad_front_matter_is_refused(save, settings, message):
    with pytest.raises(InputError, match=message):
        read_front_matter(save(f"---\n{settings}\n---\nHello"))


@pytest.mark.parametrize("text", ["1234.5", "1,234.5", "1.234,5", "1 234,5", "1'234.5", "1234,5"])
def test_a_number_in_any_locale(text):
    assert parse_number(text) == 1234.5


@pytest.mark.parametrize("text", ["1,234", "1,2,3", "nan", "1e999", "", "1_0", True])
def test_what_is_not_plainly_a_number_is_refused(text):
    with pytest.raises(InputError):
        parse_number(text)


pieces = st.sampled_from([*'[]{}",;:\t\n\\#&*! 1', "id", '"id"', "---\n", "sep=", "\0", r"\ud83d"])


@given(st.lists(pieces, max_size=30).map("".join) | st.binary(max_size=30))
def test_any_file_gives_a_result_or_our_own_error(save, content):
    for name in ("a.csv", "a.jsonl"):
        with suppress(InputError):
            table = read_table(save(content, name))
            assert len(table.rows) == len(table.lines)
    for read in (read_json, read_front_matter):
        with suppress(InputError):
            read(save(content))


@given(st.lists(st.dictionaries(st.sampled_from("ab"), st.text(), min_size=1), min_size=1))
def test_json_rows_come_back_unchanged(save, rows):
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    assert read_table(save(lines, "a.jsonl")).rows == rows


def test_a_workbook_with_too_many_cells_once_filled_out_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["question", *(f"c{n}" for n in range(16_000))])
    for _ in range(4000):
        book.active.append(["Why?"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="over the limit of 50,000,000 cells"):
        mfmeval.load_suite(tmp_path / "a.xlsx")


def test_sparse_ratings_with_too_many_cells_are_refused(save):
    rows = (json.dumps({"item": n, f"a{n}": 1, f"b{n}": 2}) for n in range(9000))
    with pytest.raises(InputError, match="limit of 50,000,000 cells"):
        mfmeval.audit(save("\n".join(rows), "a.jsonl"), human="*")


@pytest.mark.parametrize("text", ["None", "NA", "N/A", "-", "nan", "null", "?"])
def test_a_word_for_nothing_is_kept_as_answer_option_tag_and_reply(save, tmp_path, text):
    rows = f"id,question,choices,answer,tags.a\n1,Which?,Red | {text},{text},{text}\n"
    (case,) = mfmeval.load_suite(suite := save(rows)).cases
    assert (case.choices, case.answer, case.tags) == (("Red", text), "B", {"a": text})
    replies = save(f"case_id,reply\n1,{text}\n", "replies.csv")
    mfmeval.score(suite, replies, out=tmp_path / "run", progress=False)
    assert list(mfmeval.load_results(tmp_path / "run")["reply"]) == [text]


def test_a_workbook_with_any_damage_to_its_sheet_gives_a_table_or_our_error(tmp_path):
    book, path, sheet = openpyxl.Workbook(), tmp_path / "a.xlsx", "xl/worksheets/sheet1.xml"
    for row in (["id", "text"], [1, "one"], [None, 2.5]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(path)
    assert [row["id"] for row in read_table(path, expect=["id"]).rows] == ["1", "1"]
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    @given(damaged_bytes(members[sheet]))
    def check(damaged):
        with ZipFile(path, "w") as archive:
            for name, data in (members | {sheet: damaged}).items():
                archive.writestr(name, data)
        with suppress(InputError):
            assert all("id" in row for row in read_table(path, expect=["id"]).rows)

    check()
