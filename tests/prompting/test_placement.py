"""Placeholders put each picture at its place in the request."""

import json
import re
from pathlib import Path

import pytest

import mfmeval
from mfmeval.core.hashing import digest_bytes
from mfmeval.media.pictures import read_picture
from tests.support.clips import write_clip
from tests.support.pages import viewing
from tests.support.seen import Echo, save, seen

SMOLVLM = "hf:HuggingFaceTB/SmolVLM-256M-Instruct,do_image_splitting=false,max_tokens=4"
CLIP = "1 frame of a video: At 0.00 s: [0]"


@pytest.fixture
def suite(tmp_path):
    save(tmp_path, a=1, b=2, c=3)
    write_clip(tmp_path / "v.mp4", count=1)

    def write(question, media="a.png|b.png|c.png", **fields):
        row = {"id": "1", "question": question, "media": media, **fields}
        (tmp_path / "cases.jsonl").write_text(json.dumps(row))
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("question", "media", "wanted"),
    [
        ("x <image> y <image> z", "a.png|b.png", "x [1] y [2] z"),
        ("x <image 2> y <Image_1> z <image 2>", "a.png|b.png", "x [2] y [1] z [2]"),
        ("x <image> y <image 1>", "a.png|b.png", "x [2] y [1]"),
        ("x <image> y", "a.png|b.png|c.png", "x [1] [2] [3] y"),
        ("x <image 2> y", "a.png|b.png|c.png", "[1] x [2] [3] y"),
        ("x <image> y <video> z", "v.mp4|b.png", f"x [2] y {CLIP} z"),
        ("x <image> y", "v.mp4", f"x {CLIP} y"),
        ("Is a <video> tag here?", "a.png", "[1] Is a <video> tag here?"),
    ],
)
def test_media_stand_at_their_placeholders(suite, tmp_path, question, media, wanted):
    assert seen(suite(question, media), tmp_path / "run") == {"1": wanted}


def test_an_option_keeps_its_picture_in_every_rotation(suite, tmp_path):
    asked = []

    class Listener(Echo):
        info = mfmeval.ModelInfo(identity={"name": "listener"})

        def generate(self, request):
            asked.append(super().generate(request).rpartition(" Answer")[0])
            return "A"

    cases = suite("Like <image>?", choices=["<image>", "<image>"], answer="A")
    mfmeval.run(cases, Listener(), "circular", out=tmp_path / "run")
    assert sorted(asked) == ["Like [1] ? A. [2] B. [3]", "Like [1] ? A. [3] B. [2]"]


def test_a_placed_question_is_still_the_cases_own_and_a_blind_one_has_no_picture(suite, tmp_path):
    cases = suite("Is <image> like <image>?", "a.png|b.png", choices=["yes", "no"])
    assert mfmeval.run(cases, Echo(), out=tmp_path / "run").results["asked"].isna().all()
    assert "[" not in seen(cases, tmp_path / "run", "blind")["1"]


def test_a_placeholder_with_no_picture_stops_the_run(suite, tmp_path):
    with pytest.raises(mfmeval.InputError, match=r"has 3 image file.*<image 4>"):
        seen(suite("<image 4>?"), tmp_path / "run")


def test_the_viewer_shows_numbered_pictures_where_a_case_places_them(suite, tmp_path):
    seen(suite("Is <image 2> like <image 1>?", "a.png|b.png"), tmp_path / "run")
    with viewing(tmp_path / "run") as client:
        page = client.get("/runs/run/case", id=1).text
    assert re.findall(r"<small>&lt;image (\d)&gt;", page) == ["2", "1"]


class Digests:
    def generate(self, request):
        parts = (p if isinstance(p, str) else f"[{digest_bytes(p.data)}]" for p in request.parts())
        return "".join("".join(parts).split())


def shown(path):
    return f"[{digest_bytes(read_picture(path, None).data)}]"


def requests(suite, out):
    rows = mfmeval.run(suite, Digests(), out=out, progress=False).results
    return rows.set_index("case_id")["reply"]


def erqa_with_pictures(reference):
    return f"erqa:{reference}/field/erqa,filter=index < 8 or index == 115 or index == 118"


def test_erqas_pictures_stand_at_their_offsets(reference, tmp_path):
    found, folder = requests(erqa_with_pictures(reference), tmp_path), reference / "field/erqa"
    rows = map(json.loads, (folder / "questions.jsonl").read_text().splitlines())
    assert len(found) == 10
    for row in (row for row in rows if str(row["index"]) in found):
        pieces = list(row["question"].partition("Choices:")[0])
        for at, name in reversed(list(zip(row["visual_indices"], row["images"], strict=True))):
            pieces.insert(at, shown(folder / "images" / name))
        assert found[str(row["index"])].startswith("".join("".join(pieces).split()) + "A.")


def test_mmmu_pros_pictures_stand_in_questions_and_options(reference, tmp_path):
    file = reference / "field/mmmu-pro/tool/data.jsonl"
    found = requests(f"{file},id=_row", tmp_path)
    for number, row in enumerate(map(json.loads, file.read_text().splitlines())):
        options = [f"{chr(65 + n)}. {text}" for n, text in enumerate(row["options"])]
        text = "".join([row["question"], *options])
        text = text if "<image" in text else f"<image 1>{text}"
        text = re.sub(
            r"<image (\d)>", lambda m, row=row: shown(file.parent / row[f"image_{m[1]}"]), text
        )
        assert found[str(number)].startswith("".join(text.split()))


@pytest.mark.real_model
def test_a_real_model_answers_with_pictures_inside_the_text(reference, tmp_path):
    file = Path(reference, "field/mmmu-pro/tool/data.jsonl")
    run = mfmeval.run(f"{file},filter=image_5", SMOLVLM, ["direct", "blind"], out=tmp_path)
    tokens = run.results.groupby("prompt")["input_tokens"].max()
    assert run.complete and tokens["direct"] - tokens["blind"] > 5 * 50
