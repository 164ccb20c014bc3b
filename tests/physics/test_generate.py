"""Generated suites on disk, the built-in one among them."""

import os
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
import pytest

import mfmeval
from mfmeval import load_suite
from mfmeval.physics.generate.camera import Camera, open_gl
from mfmeval.physics.generate.legibility import Viewing
from mfmeval.physics.generate.pairs import draw_pairs
from mfmeval.physics.generate.suite import generate_physics
from mfmeval.physics.generate.world import FPS, FRAMES, SHOWN, simulate
from mfmeval.physics.taxonomy import load_taxonomy
from tests.support.entry_points import command
from tests.support.needs import missing


@pytest.fixture
def opengl():
    with suppress(ImportError):  # later tests load it, which crashes once Mesa's LLVM is loaded
        import triton  # noqa: F401
    try:
        open_gl()
    except Exception:
        missing("OpenGL")


def decode(case):
    """Its frames, and how they are encoded."""
    with av.open(case.media[0].path) as clip:
        stream = clip.streams.video[0]
        frames = np.stack([frame.to_ndarray() for frame in clip.decode(stream)]).astype(np.int16)
        return frames, (stream.codec_context.extradata, stream.average_rate, clip.metadata)


def test_the_built_in_suite_is_small_and_has_every_category_on_both_sides():
    whole = load_suite("physics").cases
    folder = Path(os.path.commonpath([case.media[0].path for case in whole]))
    assert sum(case.media[0].path.stat().st_size for case in whole) < 3_000_000
    train, test = (load_suite(folder / side).cases for side in ("train", "test"))
    for side in (train, test):
        assert {name for case in side for name in case.answer or ()} == set(load_taxonomy().ids)
        assert any(len(case.answer or ()) > 1 for case in side)
    assert not {case.tags["family"] for case in train} & {case.tags["family"] for case in test}
    assert {case.id: case for case in whole} == {case.id: case for case in (*train, *test)}


def test_nothing_but_the_pixels_after_the_onset_tells_the_clips_of_a_pair_apart():
    cases = load_suite("physics").cases
    assert set(Counter(case.group for case in cases).values()) == {2}
    for correct, faulty in zip(cases[::2], cases[1::2], strict=True):
        assert correct.answer is False and faulty.answer
        for field in ("question", "tags", "context", "group"):
            assert getattr(correct, field) == getattr(faulty, field)
        (first, encoding), (second, other_encoding) = decode(correct), decode(faulty)
        shared = round(faulty.reference["spans"][0]["start"] * FPS) + 1
        assert encoding == other_encoding and len(first) == len(second) == FRAMES
        assert np.array_equal(first[:shared], second[:shared]), faulty.id
        changed = (np.abs(first - second)[list(SHOWN)] > 10).sum(axis=(1, 2))
        assert (changed > 100).sum() >= 2, faulty.id


def test_the_command_makes_the_built_in_pairs_again(cli, tmp_path, opengl):
    assert "4 clips" in cli("generate", "physics", "--out", "new", "--count", 2).stdout
    made = load_suite(tmp_path / "new").cases
    for case, shipped in zip(made, load_suite("physics").cases[:4], strict=True):
        assert replace(case, media=()) == replace(shipped, media=())
        # Another OpenGL driver draws edges a little differently.
        assert np.abs(decode(case)[0] - decode(shipped)[0]).mean() < 2
    assert len(load_suite(tmp_path / "new" / "test").cases) == 2


def test_another_seed_gives_another_scene():
    first, again, other = (next(draw_pairs(seed, 14)).scene.xml() for seed in (1, 1, 2))
    assert first == again != other


def test_a_fault_that_something_hides_is_not_accepted(opengl):
    def is_legible(pair):
        with closing(Camera(pair.scene)) as camera:
            return Viewing(camera, pair).is_legible()

    pair = next(filter(is_legible, draw_pairs(0, 4)))
    pair.scene.elevation = 30  # from under the floor
    pair.scene.fixed("box", (9, 9, 0.1), (0, 0, -0.2))
    assert not is_legible(replace(pair, takes=[simulate(pair.scene, x.faults) for x in pair.takes]))


def test_the_default_frames_show_every_built_in_fault_and_fewer_are_warned_of(tmp_path, caplog):
    times = []

    class Model:
        def generate(self, request):
            times.append([round(image.time * FPS) for image in request.images])
            return "no"

    mfmeval.run("physics", Model(), out=tmp_path / "all")
    assert tuple(times[-1]) == SHOWN and "with 8 frames" not in caplog.text
    mfmeval.run("physics", Model(), out=tmp_path / "two", frames=2, limit=30)
    assert "with 2 frames a clip, the model cannot see the failure" in caplog.text


def test_a_run_of_the_first_version_goes_on_with_it(tmp_path, caplog):
    calls = []

    class Model:
        def generate(self, request):
            calls.append(request)
            return "no"

    first = replace(load_suite("physics-v1"), name="physics", source="physics")
    with patch("mfmeval.engine.plan.read_suite", return_value=first):
        before = mfmeval.run("physics", Model(), out=tmp_path, limit=3, frames=1).results
    made = len(calls)
    after = mfmeval.run("physics", Model(), out=tmp_path, limit=3, frames=1).results
    assert len(calls) == made > 0 and list(after.case_id) == list(before.case_id)
    assert "began with the first version of physics" in caplog.text
    assert {case.id for case in first.cases}.isdisjoint(c.id for c in load_suite("physics").cases)


def test_a_folder_with_files_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    refused = command("generate", "physics", "--out", tmp_path, "--count", 1, code=2)
    assert "not an empty folder" in refused.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize("count", [0, -1, 10**9])
def test_an_impossible_count_is_refused(tmp_path, count):
    refused = command("generate", "physics", "--out", tmp_path, "--count", count, code=2)
    assert "ask for 1 to" in refused.stderr


def test_an_interrupt_leaves_no_half_of_a_suite(tmp_path, opengl):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        generate_physics(tmp_path, 5, progress=interrupt)
    assert list(tmp_path.iterdir()) == []


def test_without_opengl_the_error_says_what_to_install(cli):
    done = cli("generate", "physics", "--out", "new", env={"MUJOCO_GL": "disable"}, code=2)
    assert "libegl1" in done.stderr
