"""A scan's folder: the findings' clips, and the results of recordings that share a name."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest

from mfmeval.media.stream import stream_frames
from tests.support.entry_points import command
from tests.support.pages import viewing
from tests.support.recordings import faults_in, observer, write_recording
from tests.support.servers import OpenAIServer

FAULT, LATER = [("weightlessness", 5, 9)], [("weightlessness", 10, 12)]


@pytest.fixture
def scan(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with OpenAIServer(observer) as server:

        def run(*args, code=1, **streams):
            done = command("scan", *args, "-m", server.spec(), "--json", code=code, **streams)
            return json.loads(done.stdout) | {"stderr": done.stderr}

        yield run


def recording(name, *settings):
    Path(name).parent.mkdir(exist_ok=True)
    return write_recording(Path(name), *settings)


def faulty_seconds(done, finding):
    """When its clip shows a fault, by the recording's clock."""
    frames = stream_frames(Path(done["out"], finding["clip"]["file"]), 8)
    times = [finding["clip"]["start"] + x.time for x in frames if faults_in([x.data])]
    return pytest.approx((times[0], times[-1]), abs=0.5)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts", "flv"])
def test_a_clip_shows_its_finding_at_the_right_time(scan, suffix):
    done = scan(recording(f"a.{suffix}", 30, [*FAULT, ("clipping-through", 27, 30)]))
    assert [faulty_seconds(done, one) for one in done["findings"]] == [(5, 9), (27, 29.5)]


def test_recordings_that_were_joined_keep_one_clock(scan):
    parts = recording("1.ts", 10).read_bytes(), recording("2.ts", 20, FAULT).read_bytes()
    Path("joined.ts").write_bytes(b"".join(parts))
    done = scan("joined.ts")
    assert [faulty_seconds(done, one) for one in done["findings"]] == [(15, 19)]


def test_a_long_finding_has_a_short_clip(scan):
    [finding] = scan(recording("a.mp4", 60, [("weightlessness", 10, 50)]))["findings"]
    clip = finding["clip"]
    assert clip["end"] - clip["start"] == 12 and finding["end"] - finding["start"] > 40
    assert all(clip["start"] <= frame["time"] <= clip["end"] for frame in finding["frames"])


def test_a_damaged_file_has_clips_too(scan):
    whole = recording("a.mkv", 30, FAULT).read_bytes()
    Path("cut.mkv").write_bytes(whole[: len(whole) // 3])
    done = scan("cut.mkv", code=3)
    assert all(Path(done["out"], one["clip"]["file"]).stat().st_size for one in done["findings"])
    assert done["findings"]


def test_two_recordings_of_one_name_get_a_folder_each_and_resume_there(scan):
    first = scan(recording("monday/playtest.mp4", 20, FAULT))
    second = scan(recording("friday/playtest.mp4", 20), code=0)
    assert [Path(done["out"]).name for done in (first, second)] == [
        *("scan-playtest", "scan-playtest-2")
    ]
    assert "weightlessness" in Path(first["out"], "findings.jsonl").read_text()
    moved = scan(Path(shutil.move("friday", "archive"), "playtest.mp4"), code=0)
    again = scan("monday/playtest.mp4")
    assert [(x["out"], x["calls"]) for x in (again, moved)] == [
        (x["out"], 0) for x in (first, second)
    ]
    assert not list(Path("runs").glob("*/timeline-*"))


@pytest.mark.parametrize("later", ["a/playtest.mp4", "b/playtest.mp4"])
def test_another_recording_in_the_same_folder_keeps_the_earlier_reports(scan, later):
    out = ["--out", "nightly"] * later.startswith("b")
    first = scan(recording("a/playtest.mp4", 20, FAULT), *out)
    page = Path(first["page"]).read_text()
    second = scan(recording(later, 20), *out, code=0)
    folder = Path(second["out"])
    assert second["out"] == first["out"] and "timeline-1.html" in second["stderr"]
    assert (folder / "timeline-1.html").read_text() == page
    assert [
        len((folder / x).read_text().splitlines()) for x in ("findings-1.jsonl", "findings.jsonl")
    ] == [1, 0]
    with viewing(folder) as client:
        assert f"/runs/{folder.name}/timeline-1.html" in client.get("/").text


def test_a_scan_that_names_no_recordings_as_in_the_first_release_opens_and_resumes(scan):
    first = scan(recording("playtest.mp4", 20, FAULT))
    with closing(sqlite3.connect(Path(first["out"], "run.db"))) as store, store:
        store.execute("DELETE FROM meta WHERE key = 'scan'")
    with viewing(Path("runs")) as client:
        assert "weightlessness" in client.get("/").text
    again = scan("playtest.mp4")
    assert (again["out"], again["calls"]) == (first["out"], 0)


def test_the_viewer_does_not_show_an_earlier_all_clear_for_a_scan_that_was_killed(scan):
    done = scan(recording("playtest.mp4", 8), code=0)
    with closing(sqlite3.connect(Path(done["out"], "run.db"))) as store, store:
        store.execute(
            "UPDATE meta SET value = json_set(value, '$.outcome', null) WHERE key = 'scan'"
        )
    with viewing(Path("runs")) as client:
        assert "stopped before its end" in (text := client.get("/").text) and "0 new" not in text


def test_no_reply_is_bought_again_however_recordings_are_grouped(scan):
    monday, friday = recording("a/playtest.mp4", 12, FAULT), recording("b/playtest.mp4", 14, LATER)
    first, second = scan(monday), scan(friday)
    assert first["calls"] and second["calls"] and first["out"] != second["out"]
    assert [scan(*own)["calls"] for own in ([monday, friday], [friday], [monday])] == [0, 0, 0]


def test_a_scan_with_other_settings_keeps_the_earlier_reports(scan):
    folder = Path(scan(recording("a.mp4", 12, FAULT))["out"])
    scan("a.mp4", "--window", 2)
    assert (folder / "findings-1.jsonl").read_text() not in (
        "",
        (folder / "findings.jsonl").read_text(),
    )


def test_a_folder_with_nothing_to_scan_is_bad_input(scan):
    Path("all").mkdir()
    recording("all/monday/a.mp4", 1)
    assert "subfolders" in command("scan", "all", "-m", "openai:test", code=2).stderr


def retimed(source, name, when, *, sound=0):
    """A copy whose frames have the times `when(time)`, or are dropped, after so much silence."""
    with av.open(str(source)) as old, av.open(name, "w") as new:
        video = new.add_stream_from_template(old.streams.video[0])
        audio = new.add_stream("mp2", rate=16000, layout="mono")
        for second in range(sound):
            frame = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.int16), layout="mono")
            frame.sample_rate, frame.pts = 16000, 16000 * second
            new.mux(audio.encode(frame))
        for packet in filter(lambda packet: packet.size, old.demux(video=0)):
            if (time := when(packet.pts * packet.time_base)) is not None:
                packet.pts = packet.dts = round(time / packet.time_base)
                packet.stream = video
                new.mux(packet)
    return name


@pytest.mark.parametrize("suffix", ["mkv", "ts"])
def test_a_clip_has_the_findings_clock_though_the_sound_begins_first(scan, suffix):
    done = scan(retimed(recording("a.mp4", 20, FAULT), f"b.{suffix}", lambda t: t + 7, sound=27))
    assert [faulty_seconds(done, one) for one in done["findings"]] == [(5, 9)]


def test_a_clip_holds_a_frame_for_as_long_as_the_recording_does(scan):
    source = recording("a.mp4", 20, [("weightlessness", 5, 5.1)])
    done = scan(retimed(source, "b.mkv", lambda t: None if 5 < t < 7 else t))
    assert [faulty_seconds(done, one) for one in done["findings"]] == [(5, 7)]
