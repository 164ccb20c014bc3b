"""A merge loses nothing, counts nothing twice, and settles no conflict in silence."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import mfmeval
from mfmeval import Attempt, Image, InputError, Reply, Request
from mfmeval.store import merge
from mfmeval.store.progress import COMMAND, SETTLED
from mfmeval.store.records import Label
from mfmeval.store.run_store import open_run
from tests.support import internals
from tests.support.entry_points import command
from tests.support.servers import OpenAIServer
from tests.support.sums import Scripted, write_cases, write_sums

FORMATS = Path(__file__).parents[1] / "store"
PIXEL = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"


@pytest.fixture
def suite(tmp_path):
    return write_sums(tmp_path / "sums", 6)


def sql(run, text, *values):
    with closing(sqlite3.connect(Path(run, "run.db"))) as db, db:
        return db.execute(text, values).fetchall()


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def says(text, name="scripted"):
    model = Scripted(lambda request: text)
    model.name, model.info = name, replace(model.info, identity={"name": name})
    return model


def label(run, value, rater="ann"):
    item = internals.items_to_rate(run)[0]
    with open_run(run) as store:
        rating = Label(
            item=item, rater=rater, value=value, raw=value, rubric="binary", scale=(0, 1)
        )
        store.add_labels([rating])


def contents(run):
    """By table, its rows, with what each row number stands for in place of the number."""
    tables = [name for (name,) in sql(run, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    found = {}
    for table in tables:
        links = {row[3]: row[2] for row in sql(run, f"PRAGMA foreign_key_list({table})")}
        cells = []
        for _, name, kind, _, _, is_key in sql(run, f"PRAGMA table_info({table})"):
            if (target := links.get(name)) and kind == "INTEGER":
                known_by = "content" if target == "cases" else "identity"
                cells.append(f"(SELECT {known_by} FROM {target} WHERE id = t.{name})")
            elif not (is_key and kind == "INTEGER"):
                is_number = name in (
                    "repeat",
                    "current",
                    "decided",
                    "of_judge",
                    "judge_all",
                    "size",
                )
                is_number |= name.endswith("_tokens") or name in ("seed", "is_video")
                assert is_number or kind != "INTEGER", f"does {table}.{name} refer to a row?"
                cells.append(f"t.{name}")
        found[table] = sql(run, f"SELECT {', '.join(cells)} FROM {table} t")
    return found


async def draws(question, ask):
    reply = await ask(Request.user(Image(PIXEL, "image/gif"), question.text))
    return Attempt(reply, question.read(reply))


@pytest.fixture
def full(tmp_path):
    """A run with a row in every table."""
    suite = write_sums(tmp_path / "pictured", 4, pictures=True)
    judge = says("Score: 1", "judge")
    run = mfmeval.run(suite, says("2"), [draws, "cot"], judges=judge, judge_all=True, out="full")
    label(run, 1)
    label(run, None)
    label(run, 0, "bob")
    sql(run, "INSERT INTO bill (id, key, of_judge, cost) VALUES ('b', 'k', 0, 0.25)")
    sql(run, "INSERT INTO observations VALUES ('m', 'served', 'v1')")
    sql(run, "INSERT INTO batches (label, model_key, model_name, started, size, reserved) VALUES ('l', 'k', 'm', 't', 1, 0.5)")  # fmt: skip # noqa: E501
    sql(run, "INSERT INTO batch_requests VALUES ('l', 'open', 0, '{}', '{}')")
    [(model, first, second)] = sql(run, "SELECT model, min(prompt), max(prompt) FROM results")
    sql(run, "DELETE FROM results WHERE id = (SELECT max(id) FROM results)")
    sql(run, "INSERT INTO dropped VALUES (?, ?, ?, ?)", model, second, model, first)
    return run.path


def test_every_table_and_column_is_carried_over_once(full):
    """If this fails after a change of the layout, teach the merge what is new, and fill it here."""
    other = mfmeval.run("pictured", says("3", "other"), "json", out="other")
    merged = mfmeval.merge(other, full, full, shutil.copytree(full, "copy"), out="merged")
    mfmeval.merge(full, other, out=merged)
    ours, theirs, both = contents(full), contents(other), contents(merged)
    assert [table for table, rows in ours.items() if not rows] == []
    both["commands"] = both["commands"][:-2]
    by_row_number = {row for row in ours["meta"] + theirs["meta"] if row[0] in (COMMAND, SETTLED)}
    for table, rows in both.items():
        carried = {*ours[table], *theirs[table]} - by_row_number
        assert sorted(rows, key=repr) == sorted(carried, key=repr), table
    assert internals.stored(merged, "labels")["rater"].tolist() == ["bob"]
    assert internals.stored(merged, "costs")[0] == 0.25 and not merged.conflicts


def test_a_drop_and_a_batch_are_forgotten_once_another_run_has_finished_them(full):
    later = shutil.copytree(full, "later")
    sql(later, "DELETE FROM batch_requests")
    sql(later, "DELETE FROM batches")
    sql(later, "INSERT INTO calls (key, reply, request) VALUES ('open', '{\"text\":\"\"}', '{}')")
    mfmeval.run("pictured", says("2"), "cot", judges=says("Score: 1", "judge"), out=later)
    merged = contents(mfmeval.merge(full, later, out="merged"))
    assert merged["dropped"] == merged["batches"] == merged["batch_requests"] == []


def test_labels_added_to_a_merge_survive_the_next_and_a_later_label_counts(suite):
    run = mfmeval.run(suite, Scripted()).path
    label(run, 1)
    label(mfmeval.merge(run, out="merged"), None)
    label("merged", 1, "bob")
    again = mfmeval.merge(run, out="merged")
    assert internals.stored(again, "labels")["rater"].tolist() == ["bob"] and not again.conflicts
    label(run, 0, "bob")
    assert "bob gave 1 item different labels" in mfmeval.merge(run, out="merged").conflicts[0]


def test_inputs_stay_byte_for_byte_also_of_format_1_or_with_the_log_of_a_kill(tmp_path):
    old = shutil.copytree(FORMATS / "format-1", tmp_path / "inputs/old")
    live = mfmeval.run(old / "sums", Scripted(), out="live").path
    with closing(sqlite3.connect(live / "run.db", isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute('UPDATE results SET details = \'{"in": "the log"}\'')
        killed = shutil.copytree(live, tmp_path / "inputs/killed")
    before = files(tmp_path / "inputs")
    merged = mfmeval.merge(old, killed / "run.db", out="merged")
    assert files(tmp_path / "inputs") == before
    rows = mfmeval.load_results(merged)
    assert rows.query("model == 'python:Scripted'")["details"].tolist()[0] == {"in": "the log"}
    with OpenAIServer("6") as server:
        mfmeval.run(old / "sums", server.spec(name="mock"), old / "sums/mine.jinja", out=merged)
    assert len(server.calls) == 1 and "mine@1" in set(rows["prompt"])


def test_an_interrupted_merge_leaves_nothing_in_the_way(suite, monkeypatch):
    run = mfmeval.run(suite, Scripted())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(merge, "_extent", lambda _: (_ for _ in ()).throw(KeyboardInterrupt))
        mfmeval.merge(run, out="merged")
    assert_frame_equal(mfmeval.load_results(mfmeval.merge(run, out="merged")), run.results)


def refusal(*runs, out="merged"):
    with pytest.raises(InputError) as caught:
        mfmeval.merge(*runs, out=out)
    assert not Path("merged").exists()
    return str(caught.value)


def test_two_replies_for_one_row_are_refused(suite):
    runs = [mfmeval.run(suite, says(text), out=text) for text in ("1", "2")]
    assert "1 and 2 hold different replies for 6 rows, such as case s0" in refusal(*runs)


def test_two_replies_to_a_request_that_rows_share_are_both_kept_and_billed(tmp_path):
    rows = [{"id": n, "question": "Why?", "answer": "x", "tags": {"n": n}} for n in "ab"]
    suite, runs = write_cases(tmp_path / "why", rows), []
    with OpenAIServer() as server:
        for server.handler in "ab":
            model = server.spec(input_price=1e4, output_price=0)
            runs.append(mfmeval.run(suite, model, where=f"n={server.handler}", out=server.handler))
    merged = mfmeval.merge(*runs, out="merged")
    assert "different replies to 1 request" in merged.conflicts[0]
    for run in (merged, mfmeval.merge(runs[1], merged, out="again")):
        assert [internals.stored(run, "calls", row)[0].reply.text for row in (1, 2)] in (
            ["a", "b"],
            ["b", "a"],
        )
        assert internals.stored(run, "costs")[0] == 2


def test_an_edited_case_is_refused_until_its_run_has_seen_the_edit(suite):
    old = mfmeval.run(suite, says("1", "a"), out="old")
    suite.write_text(suite.read_text().replace("3 + 1", "33 + 1"))
    new = mfmeval.run(suite, says("1", "b"), out="new")
    assert "old and new hold different versions of case s3" in refusal(old, new)
    stale = shutil.copytree(old, "stale")
    mfmeval.run(suite, says("1", "a"), out=old)
    merged = mfmeval.merge(stale, new, old, out="merged")
    assert "stale was written before case s3" in merged.conflicts[0] and merged.complete
    assert (
        mfmeval.load_results(merged).query("case_id == 's3'")["question"].tolist()
        == ["33 + 1?"] * 2
    )


@pytest.mark.parametrize("what", ["prompts", "rubrics"])
def test_one_name_for_two_things_is_refused_until_a_run_knows_both(suite, what):
    def run(text, out):
        Path("mine.jinja").write_text(text)
        if what == "prompts":
            return mfmeval.run(suite, Scripted(), "mine.jinja", out=out)
        Path("mine.jinja").write_text(f"---\nscale: [0, 1]\n---\n{text[:4]}")
        judged = {"judges": says("Score: 1", "judge"), "rubric": "mine.jinja", "judge_all": True}
        return mfmeval.run(suite, Scripted(), **judged, out=out)

    old, new = run("Say: {{ question }}", "old"), run("Sum: {{ question }}", "new")
    assert f"mine stands for two {what} in old and new, which differ in source" in refusal(old, new)
    merged = mfmeval.merge(new, run("Sum: {{ question }}", "old"), out="merged")
    held = sql(merged, f"SELECT name, instr(settings, 'Sum:') > 0 FROM {what} ORDER BY name")
    assert held == [("mine", 1), ("mine@1", 0)]


def test_one_model_on_two_servers_needs_a_name(suite):
    with OpenAIServer("1") as first, OpenAIServer("1") as second:
        servers = {"1/2": first, "2/2": second}
        plain = [mfmeval.run(suite, one.spec(), shard=i) for i, one in servers.items()]
        assert "needs name=" in refusal(*plain)
        named = [
            mfmeval.run(suite, s.spec(name="m"), shard=i, out=i[0]) for i, s in servers.items()
        ]
    assert len(mfmeval.load_results(mfmeval.merge(*named, out="merged"))) == 6


def test_verdicts_that_differ_are_named_and_an_item_keeps_one(suite):
    runs = [
        mfmeval.run(
            suite,
            says("0", name),
            judges=says(f"Score: {grade}", "judge"),
            judge_all=True,
            out=name,
        )
        for name, grade in (("a", 1), ("b", 0))
    ]
    merged = mfmeval.merge(*runs, out="merged")
    assert "for 6 items. The first run's verdict counts, which changes 6" in merged.conflicts[0]
    assert set(mfmeval.load_results(merged)["score"]) == {1}


def test_a_judged_copy_goes_before_the_original_and_a_finished_row_before_an_error(suite):
    def half(request):
        return Reply("0") if "2 +" not in request.text else 1 / 0

    failed = mfmeval.run(suite, Scripted(half), out="failed")
    assert (
        "failed has not finished 1 row, such as case s2" in mfmeval.merge(failed, out="m").gaps[0]
    )
    judged = shutil.copytree(failed, "judged")
    model, judge = Scripted(lambda request: "0"), says("Score: 1", "judge")
    mfmeval.run(suite, model, judges=judge, judge_all=True, out=judged)
    merged = mfmeval.merge(judged, failed, out="m")
    assert merged.complete and "differ in the judge, rubric or --judge-all" in merged.conflicts[0]
    assert "grade the same replies differently in 5 rows" in merged.conflicts[1]
    assert set(mfmeval.run(suite, model, out=merged).results["score"]) == {1}


def test_a_suite_is_known_in_another_place_and_another_suite_is_refused(suite, tmp_path):
    here = mfmeval.run(suite, Scripted(), shard="1/2")
    moved = shutil.copytree(suite.parent, tmp_path / "elsewhere/sums")
    there = mfmeval.run(moved, Scripted(), shard="2/2")
    other = mfmeval.run(write_sums(tmp_path / "other", 6, answer=7), Scripted())
    assert "runs/other is a run of another suite" in refusal(here, other)
    assert "runs/other is a run of another suite" in refusal(here, there, out=other)
    assert mfmeval.merge(here, there, out="merged").complete


def test_what_is_no_run_or_would_change_an_input_is_refused(suite):
    run = mfmeval.run(suite, Scripted()).path
    Path("broken").mkdir()
    Path("broken/run.db").write_bytes(b"not a database" * 100)
    assert "nowhere is neither a run nor a study" in refusal(run, "nowhere")
    assert "broken/run.db is damaged" in refusal(run, "broken")
    assert "leaves its inputs as they are" in refusal(run, out=run)
    assert "holds other runs" in refusal(run, out="runs")
    assert "at least one run" in refusal()


def test_the_command_gives_json_and_a_report(suite, reports):
    run = mfmeval.run(suite, Scripted())
    shown = json.loads(command("merge", run.path, "--out", "merged", "--json").stdout)
    assert (shown["complete"], shown["gaps"], shown["conflicts"]) == (True, [], [])
    assert shown["variants"][0]["primary"]["value"] == 1 and Path("merged/report.html").exists()
