"""Other systems' scores for IntPhys and Physion keep their order."""

import zipfile

import pytest

import mfmeval
from mfmeval import InputError
from tests.support.releases import text


def graded(suite):
    """Every score is on the side of yes, and the true ones are higher."""
    return {case.id: 0.9 if case.answer == "yes" else 0.6 for case in suite.cases}


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("answer.txt", "", "dev/{} {}"),
        ("submission.zip", "", "{} {}"),
        ("replies.csv", "case_id,reply\n", "{},{}"),
        ("replies.jsonl", "", '{{"case_id": "{}", "reply": {}}}'),
        ("answer.txt", "", "dev/{}/ {}"),
        ("scores.csv", "video;plausibility\n", "{};{}"),
    ],
)
def test_intphys_ranks_by_the_scores(release, tmp_path, name, header, line):
    suite, file = mfmeval.load_suite(f"intphys:{release('intphys')}"), tmp_path / name
    content = header + "\n".join(line.format(*pair) for pair in graded(suite).items())
    if name.endswith(".zip"):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("answer.txt", content)
    else:
        text(file, content)
    (variant,) = mfmeval.score(suite, file, out=tmp_path / "run").summary.variants
    assert (variant.primary.value, variant.metrics["ties"].value, variant.score.value) == (
        0,
        0,
        0.5,
    )


def test_scores_in_a_named_column_count_though_one_is_missing(release, tmp_path):
    suite = mfmeval.load_suite(f"intphys:{release('intphys')}")
    scores = graded(suite) | {suite.cases[0].id: "I cannot tell"}
    file = text(tmp_path / "s.csv", "\n".join(["id,p", *(f"{k},{v}" for k, v in scores.items())]))
    results = mfmeval.score(suite, f"{file},case_id=id,reply=p", out=tmp_path / "run").results
    assert list(results.status).count("unparsed") == 1
    assert set(results.confidence.dropna()) == {0.9, 0.6}


def test_physion_takes_a_named_column_and_the_names_of_its_files(release, tmp_path):
    suite = mfmeval.load_suite(f"physion:{release('physion')}")
    rows = [f"mp4s/{name}_img.mp4,{1 - score:.1f}" for name, score in graded(suite).items()]
    file = text(tmp_path / "p.csv", "\n".join(["stim_ID,p_touch", *rows]))
    results = mfmeval.score(suite, f"{file},column=p_touch", out=tmp_path / "run").results
    assert set(results.answer) == {"no"} and set(results.confidence.round(6)) == {0.9, 0.6}


def test_a_score_off_the_scale_is_named(release, tmp_path):
    file = text(tmp_path / "answer.txt", "O1/01/1 0.5\nO1/01/2 7")
    with pytest.raises(InputError, match=r"O1/01/2 has the score 7.0"):
        mfmeval.score(f"intphys:{release('intphys')}", file, out=tmp_path / "run")
