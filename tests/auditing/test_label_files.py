"""Labels go into a run from sheets and from Label Studio, and come out again."""

import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import mfmeval
from mfmeval import InputError
from tests.support.damage import damaged_json
from tests.support.entry_points import command
from tests.support.internals import stored, use_resamples
from tests.support.labelled_runs import (
    Answering,
    Gullible,
    fill_sheet,
    import_file,
    judged_run,
    label,
    truthfully,
    write_csv,
)

MODEL = Answering("m", 0.5)


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    use_resamples(monkeypatch, overall=40, by_tag=10)


def values(run):
    return stored(run, "labels")["value"].tolist()


def rubric_file(path, scale):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"---\nscale: {scale}\n---\nCount the stars of {path.parent.name}.")
    return path


def with_pictures(folder, names, each=1, **options):
    cases = []
    for n, name in enumerate(names):
        paths = [folder / f"{'more-' * k}{name}" for k in range(each)]
        for path in paths:
            Image.new("RGB", (8, 8), (n, 0, 0)).save(path, "PNG")
        media = tuple(map(mfmeval.Media, paths))
        cases.append(
            mfmeval.Case(id=f"c{n}", kind="open", question=f"In box {n}?", answer="x", media=media)
        )
    suite = mfmeval.Suite(name="pictures", cases=cases)
    return mfmeval.run(suite, MODEL, out=folder / "run", progress=False, **options)


def test_an_imported_sheet_reaches_the_report_and_a_second_import_changes_nothing(tmp_path):
    run = judged_run(tmp_path / "run", [MODEL], count=40)
    importing = [
        "label",
        run.path,
        "--rater",
        "ann",
        "--import",
        fill_sheet(run, tmp_path / "s.csv"),
    ]
    assert "Stored 40 ratings by ann." in command(*importing).stdout
    before = stored(run, "labels")
    assert "Already stored: 40" in command(*importing).stdout
    assert stored(run, "labels").equals(before)
    assert "Scores corrected by the labels" in mfmeval.export(run, "html").read_text()
    changed = label(run, "ann", lambda n, row: 1 - truthfully(n, row), rows=3)
    assert changed.changed == 3 and len(values(run)) == 40


def test_one_bad_row_stores_nothing(tmp_path):
    run = judged_run(tmp_path / "run", [MODEL], count=10)
    with pytest.raises(InputError, match=r"csv:.*the rating 7 is not on the scale"):
        label(run, "ann", lambda n, row: 7 if n == 9 else 1)
    assert values(run) == []


def test_exported_labels_import_into_a_copy_of_the_run(tmp_path):
    def noting(position, row):
        row["note"] = "=1+1"
        return 1 + position % 5

    run = judged_run(tmp_path / "run", [MODEL], count=30, rubric="scale")
    label(run, "=ann", noting)
    import_file(run, write_csv(tmp_path / "bo.csv", [{"case_id": "c3", "rating": 2}]), "bo")
    exported = mfmeval.export(run, "labels")
    assert ",=" not in exported.read_text(encoding="utf-8-sig")
    copy = judged_run(tmp_path / "copy", [MODEL], count=30)
    assert import_file(copy, exported).ratings == {"=ann": 30, "bo": 1}
    ours, theirs = (stored(x, "labels").drop(columns="created") for x in (run, copy))
    assert ours.equals(theirs)


@pytest.mark.parametrize("format", ["sheet", "labels"])
def test_a_tsv_file_has_tabs_however_its_suffix_is_written(tmp_path, format):
    run = judged_run(tmp_path / "run", [MODEL], count=5)
    import_file(run, write_csv(tmp_path / "bo.csv", [{"case_id": "c3", "rating": 1}]), "bo")
    exported = mfmeval.export(run, format, tmp_path / "OUT.TSV")
    assert exported.read_text(encoding="utf-8-sig").startswith("item\t")


def test_a_sheet_is_read_on_the_scale_that_it_was_printed_with(tmp_path):
    run = judged_run(tmp_path / "run", [MODEL], count=20)
    sheet = fill_sheet(run, tmp_path / "s.csv", lambda *_: 1)
    bare = [line.split(",")[0] for line in sheet.read_text().splitlines() if line.startswith("v1-")]
    judged_run(
        tmp_path / "run", [MODEL], count=20, rubric=rubric_file(tmp_path / "r.jinja", [0, 1, 2])
    )
    assert mfmeval.audit(run, labels=sheet).corrections[0].human.value == 1
    cut_down = write_csv(tmp_path / "bare.csv", [{"item": key, "rating": 1} for key in bare])
    with pytest.raises(InputError, match="does not say which scale"):
        import_file(run, cut_down)
    import_file(run, cut_down, rubric="binary")
    assert values(run) == [1] * 20


@pytest.mark.parametrize(
    ("scale", "value"),
    [([0, 1], 1), ([1, 2], 1), ([0, 0.5, 1], 1), ([0, 1, 2], None), ([1, 2, 3], None)],
)
def test_yes_is_the_best_of_two_grades_and_no_grade_among_many(tmp_path, scale, value):
    run = judged_run(
        tmp_path / "run", [MODEL], count=3, rubric=rubric_file(tmp_path / "r.jinja", scale)
    )
    if value is None:
        with pytest.raises(InputError, match="the rating yes is not on the scale"):
            label(run, "ann", lambda *_: "Yes")
    else:
        label(run, "ann", lambda *_: "Yes")
        assert values(run) == [value] * 3


def test_two_rubrics_of_one_file_name_keep_their_own_scales(tmp_path):
    scales = {"a": [0, 1], "b": [0, 1, 2]}
    cases = [
        mfmeval.Case(
            id=name,
            kind="open",
            question=f"What is in box {n}?",
            answer="x",
            rubric=str(rubric_file(tmp_path / name / "rubric.jinja", scale)),
        )
        for n, (name, scale) in enumerate(scales.items())
    ]
    suite = mfmeval.Suite(name="two", cases=cases)
    run = mfmeval.run(suite, MODEL, judges=Gullible(), out=tmp_path / "run", progress=False)
    import_file(run, write_csv(tmp_path / "l.csv", [{"case_id": x, "rating": 1} for x in "ab"]))
    assert values(run) == [1, 0.5]


@pytest.mark.reference
@pytest.mark.parametrize("name", ["label-studio.csv", "label-studio.json"])
def test_label_studios_exports_are_matched_by_their_media(tmp_path, reference, name):
    export = reference.parent / "faults" / name
    assert mfmeval.audit(export).humans.agreement.statistics[
        "alpha_ordinal"
    ].value == pytest.approx(0.744, abs=5e-4)
    run = with_pictures(tmp_path, [f"clip{39 - n}.mp4" for n in range(40)])
    with pytest.raises(InputError, match="--rubric"):
        import_file(run, export)
    assert import_file(run, export, rater="team", rubric="scale").ratings == dict.fromkeys(
        "123", 40
    )
    found = mfmeval.audit(run)
    assert found.humans.agreement.alpha(found.scale).value == pytest.approx(0.744, abs=5e-4)
    assert found.points.set_index("item")["human"]["c39"] == pytest.approx((8 / 3 - 1) / 4)


def task(number, picture, *annotations):
    return {
        "id": number,
        "data": {"image": picture, "score": 0.9},
        "annotations": list(annotations),
    }


def annotation(who, kind=None, value=None, note=None):
    result = [{"from_name": "grade", "type": kind, "value": {kind: value}}] * bool(kind)
    result += [{"from_name": "note", "type": "textarea", "value": {"text": [note]}}] * bool(note)
    return {"id": 1, "completed_by": who, "result": result, "was_cancelled": not kind}


def test_label_studios_full_export_gives_ratings_notes_and_skips(tmp_path):
    run = with_pictures(
        tmp_path, ["a b.png", "c.png", "d.png", "e.png"], judges=Gullible(), rubric="scale"
    )
    tasks = [
        task(
            1, "/data/upload/3/0a1b2c3d-c.png", annotation(7, "rating", 5, "Clear."), annotation(8)
        ),
        task(
            2,
            "/data/local-files/?d=set/a%20b.png",
            annotation({"id": 8, "email": "x@example.org"}, "choices", ["2 - poor"]),
        ),
        task(3, "https://example.org/d.png?signature=1", annotation(7, "number", 3)),
        task(4, "e.png"),
    ]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    found = import_file(run, tmp_path / "export.json")
    assert (found.ratings, found.skipped) == ({"7": 2, "x@example.org": 1}, 1)
    assert stored(run, "labels")[["raw", "note"]].to_numpy().tolist() == [
        [5, "Clear."],
        [2, ""],
        [3, ""],
    ]


def test_label_studios_task_numbers_are_not_taken_for_cases_that_have_other_media(tmp_path):
    run = with_pictures(tmp_path, ["a.png"])
    (tmp_path / "export.json").write_text(
        json.dumps([task("c0", "b.png", annotation(1, "rating", 1))])
    )
    with pytest.raises(InputError, match="no column names the run's replies"):
        import_file(run, tmp_path / "export.json")


def test_a_workbook_links_its_media_and_lists_the_allowed_ratings(tmp_path):
    run = with_pictures(tmp_path, ["a #1.png"], each=2, judges=Gullible(), rubric="partial")
    book = openpyxl.load_workbook(path := mfmeval.export(run, "sheet", tmp_path / "s.xlsx"))
    links = [cell.hyperlink.target for cell in book.active[2] if cell.hyperlink]
    assert links == [(tmp_path / name).as_uri() for name in ("a #1.png", "more-a #1.png")]
    (allowed,) = book.active.data_validations.dataValidation
    assert (str(allowed.sqref), allowed.formula1) == ("F2", '"0,0.5,1"')
    book.active["F2"] = 0.5
    book.save(path)
    assert import_file(run, path).ratings == {"ann": 1} and values(run) == [0.5]


def test_the_runs_own_score_is_never_taken_for_a_label(tmp_path):
    run = judged_run(tmp_path / "run", [Answering("m", 1)], count=4)
    rows = pd.read_csv(mfmeval.export(run, "csv", tmp_path / "rows.csv"))
    with pytest.raises(InputError, match="needs the columns rating"):
        import_file(run, tmp_path / "rows.csv")
    rows.assign(grade=0).to_csv(tmp_path / "rows.csv", index=False)
    import_file(run, tmp_path / "rows.csv")
    assert values(run) == [0] * 4


def test_a_named_rubric_counts_before_a_printed_scale_and_a_files_rater_before_a_named_one(
    tmp_path,
):
    def signing(position, row):
        row["rater"] = "bo"
        return 1

    run = judged_run(tmp_path / "run", [MODEL], count=3)
    found = import_file(run, fill_sheet(run, tmp_path / "s.csv", signing), "ann", rubric="scale")
    assert found.ratings == {"bo": 3} and values(run) == [0] * 3


def test_a_rating_beside_another_reply_than_it_names_is_refused(tmp_path, caplog):
    run = judged_run(tmp_path / "run", [Answering("a", 1), Answering("b", 0)], count=2)
    row = {"case_id": "c0", "model": "a", "rating": 0}
    with pytest.raises(InputError, match="but another of its replies"):
        import_file(run, write_csv(tmp_path / "l.csv", [row | {"reply": "It is wrong, says b."}]))
    import_file(run, write_csv(tmp_path / "l.csv", [row | {"reply": "An older reply."}]))
    assert "not the run's reply in 1 row" in caplog.text


def test_a_further_sheet_goes_on_beyond_the_labelled_rows(tmp_path):
    run = judged_run(tmp_path / "run", [MODEL], count=250)
    label(run, "ann", rows=30)
    assert len(pd.read_csv(mfmeval.export(run, "sheet", tmp_path / "next.csv"))) == 230


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    return with_pictures(folder, ["a.png"], judges=Gullible(), rubric="scale")


@pytest.mark.parametrize(
    "rows",
    [
        [task(1, "a.png", annotation({"id": 7}, "choices", ["4 - good"], "Clear."))],
        [{"case_id": "c0", "repeat": 0, "rating": 4, "rater": "bo", "scale": [1, 2, 3, 4, 5]}],
    ],
    ids=["label-studio", "table"],
)
@settings(max_examples=30)
@given(data=st.data())
def test_damaged_labels_are_stored_whole_or_not_at_all(labelled, tmp_path, rows, data):
    (path := tmp_path / "labels.json").write_text(json.dumps(data.draw(damaged_json(rows))))
    before = values(labelled)
    try:
        assert sum(import_file(labelled, path).ratings.values()) == 1
    except InputError:
        assert values(labelled) == before
