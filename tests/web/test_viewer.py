import html
import io
import re
import shutil
import socket
import time

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mfmeval
from mfmeval import Case
from mfmeval.store.writer import open_writer
from mfmeval.web.guard import Access
from tests.support.clips import write_clip
from tests.support.entry_points import command
from tests.support.episodes import MISS, NUDGE, OVERLAP, Player, write_tasks
from tests.support.internals import search
from tests.support.pages import viewing
from tests.support.stored_runs import write_run, yes_no_cases
from tests.support.sums import Scripted, write_cases, write_sums

ODD = 'a/b?c&d=e#"<i>%'


def listed(answer):
    found = re.findall(r'<span class="small muted">(.*?)</span>', answer.text)
    return [html.unescape(case_id) for case_id in found]


def sources(answer, place):
    found = re.findall(rf'src="({place}\?.*?)"', answer.text)
    return list(dict.fromkeys("/runs/run/" + html.unescape(address) for address in found))


def run_of(tmp_path, suite, model, **settings):
    return mfmeval.run(suite, model, out=tmp_path / "run", progress=False, **settings).path


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    cases = yes_no_cases(40, tags=lambda i: {"side": "left" if i < 2 else "right", ODD: f"{i % 2}"})
    cases[5] = Case(id=ODD, kind="yes_no", question="Où est l'ÉTÉ? <b>", answer="yes", group="g")
    variants = {
        "a/x": [1, 1, 0, 0, "unparsed", {"score": 1, "reply": "<b>100%_sure</b>"}, *[1] * 34],
        "b/x": [1, 0, 1, 0.5, "error", 1, *[1] * 34],
        "b/y": [0, *[1] * 39],
    }
    return write_run(tmp_path_factory.mktemp("runs") / "run", cases, variants)


@pytest.fixture(scope="module")
def site(toy):
    with viewing(toy) as client:
        yield client


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"status": "wrong"}, ["c0", "c1", "c2", "c3", "c4"]),
        ({"status": "wrong", "model": "b"}, ["c0", "c1", "c3"]),
        ({"status": "wrong", "model": "b", "prompt": "y"}, ["c0"]),
        ({"status": "unparsed", "model": "b"}, []),
        ({"status": "error", "model": ""}, ["c4"]),
        ({"right": "a/x", "wrong": "b/x"}, ["c1"]),
        ({"right": "b/x", "wrong": "a/x"}, ["c2"]),
        ({"tag.side": "left", f"tag.{ODD}": "1"}, ["c1"]),
        ({"tag.side": "lef"}, []),
        ({"tag.side": "left", "right": "a/x", "wrong": "b/y", "model": "b", "q": "x on"}, ["c0"]),
        ({"tag.side": "left", "right": "a/x", "wrong": "b/y", "model": "a", "q": "y on"}, []),
        ({"q": "QUESTION 39"}, ["c39"]),
        ({"q": "été"}, [ODD]),
        ({"q": "%_"}, [ODD]),
        ({"q": "sure", "model": "b"}, []),
        ({"q": "' OR 1 --"}, []),
        ({"page": 2}, ["c36", "c37", "c38", "c39"]),
        ({"page": 99}, ["c36", "c37", "c38", "c39"]),
    ],
)
def test_an_address_chooses_its_cases(site, query, expected):
    answer = site.get("/runs/run/cases", **query)
    assert answer.status == 200 and listed(answer) == expected


@given(st.text(st.sampled_from("éÉ[]^*?%_\\-ß\0 ") | st.characters(codec="utf-8"), max_size=6))
def test_any_text_can_be_searched_for_and_finds_itself(tmp_path_factory, text):
    cases = [Case(id="1", kind="open", question=f"<{text.replace(chr(0), '')}>", group="g")]
    run = write_run(tmp_path_factory.mktemp("run"), cases, {"m/p": [1]})
    assert search(run, text) == [1]
    assert search(run, f"{text}absent!") == []


def test_a_case_shows_every_reply_as_text(site):
    text = site.get("/runs/run/case", id=ODD).text
    assert "&lt;b&gt;100%_sure&lt;/b&gt;" in text and "b/y on a/b?c" in text
    gallery = site.get("/runs/run/").text
    assert "40 cases" in gallery and not re.search("<[bi]>", text + gallery)


def test_next_and_previous_keep_to_the_filter(site):
    def step(**query):
        answer = site.get("/runs/run/step", follow=False, status="wrong", model="b", **query)
        return answer.headers["Location"].removesuffix("status=wrong&model=b")

    assert (step(after="c1"), step(before="c3")) == ("case?id=c3&", "case?id=c1&")
    assert step(before="c0") == "cases?"
    assert step(after="c3") == "cases?status=wrong&model=b#c2"


def test_a_case_has_its_position_and_leads_back_to_its_page_of_the_gallery(site):
    text = html.unescape(site.get("/runs/run/case", id="c38").text)
    assert ">39 of 40<" in text and 'href="cases?page=2#c2"' in text
    text = html.unescape(site.get("/runs/run/case", id="c3", status="wrong", model="b").text)
    assert ">3 of 3<" in text and 'href="cases?status=wrong&model=b#c2"' in text
    assert 'id="position"' not in site.get("/runs/run/case", id="c38", status="wrong").text


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/runs/other/cases", 404),
        ("/runs/run/run.db", 404),
        ("/runs/run/../run/run.db", 404),
        ("/runs/run/case?id=nothing", 404),
        ("/runs/run/cases?page=x", 400),
        ("/runs/run/media?result=999&n=0", 404),
        ("/runs/run/media?result=1&n=0", 404),
        ("/runs/run/media?result=../run.db&n=0", 400),
        ("/runs/run/frame?result=1&call=9&part=9&n=9", 404),
        ("/runs/run/drawing?digest=run.db", 404),
        (f"/runs/run/thumbnail?result={10**30}", 400),
    ],
)
def test_a_bad_address_gets_a_page_that_says_so(site, path, status):
    answer = site.get(path)
    assert answer.status == status and "That did not work" in answer.text


def test_a_foreign_host_header_is_refused(site):
    for host in ("other.test", "127.0.0.1.other.test", "192.0.2.1", "[", ""):
        assert site.get("/", {"Host": host}).status == 403
    assert site.get("/", {"Host": "localhost:9000"}).status == 200


def test_beyond_loopback_a_visitor_needs_the_token(toy):
    assert [Access.at(host).token for host in ("127.0.0.1", "localhost", "::1")] == [None] * 3
    assert all(len(Access.at(host).token) > 20 for host in ("0.0.0.0", "::", "", "lab.test"))
    with viewing(toy, token="secret") as client:
        assert client.get("/").status == client.get("/", token="sécret").status == 403
        entry = client.get("/runs/run/cases", follow=False, token="secret", q="x")
        assert entry.headers["Location"] == "/runs/run/cases?q=x"
        cookie = {"Cookie": entry.headers["Set-Cookie"].partition(";")[0]}
        assert client.get("/", cookie).status == 200
        assert client.get("/", cookie | {"Host": "other.test"}).status == 403


def test_no_run_and_a_port_in_use_are_named(tmp_path, toy):
    assert "holds no runs" in command("view", tmp_path, code=2).stderr
    assert "is not a run" in command("view", tmp_path / "nothing", code=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in command("view", toy, "--port", taken.getsockname()[1], code=2).stderr


def report_with(client, text):
    deadline = time.monotonic() + 120
    while text not in client.get("/runs/run/report").text:
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_run_in_progress_shows_and_a_damaged_one_hides_no_other(tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/run.db").write_text("not a database, though long enough to be read as one")
    during = []

    def answer(request):
        if len(model.requests) == 3:
            during.extend(client.get(path).text for path in ("/", "/runs/run/case?id=s2"))
            during.append(client.get("/runs/run/cases", status="error").text)
            report_with(client, "The run is in progress")
        return "1"

    model = Scripted(answer, concurrency=1)
    with viewing(tmp_path) as client:
        run_of(tmp_path, write_sums(tmp_path / "suite", 3), model)
        assert "is damaged" in during[0] and "/runs/run/cases" in during[0]
        assert "Running." in during[0] and "not asked yet" in during[1] and "0 cases" in during[2]
        report_with(client, "3 scored")


def test_a_case_shows_the_very_frames_that_the_model_got_beside_its_clip(tmp_path):
    whole, old = write_clip(tmp_path / "a.mp4"), write_clip(tmp_path / "b.avi", 30, "mpeg4")
    media = [whole.name, old.name, {"path": whole.name, "start": 1, "end": 1.4}]
    suite = write_cases(tmp_path, [{"id": "c", "question": "Q?", "answer": "yes", "media": media}])
    model = Scripted(lambda request: "yes")
    with viewing(run_of(tmp_path, suite, model, frames=3)) as client:
        answer, [request] = client.get("/runs/run/case", id="c"), model.requests
        frames = [client.get(address).body for address in sources(answer, "frame")]
        assert len(frames) == 9 and frames == [image.data for image in request.images]
        texts = [
            html.unescape(x) for x in re.findall(r"<pre>\n(.*?)</pre>", answer.text, re.DOTALL)
        ]
        assert texts == [part for part in request.parts() if isinstance(part, str)]
        first, *converted = sources(answer, "media")
        assert client.get(first, {"Range": "bytes=4-99"}).body == whole.read_bytes()[4:100]
        for address, length in zip(converted, (30, 10), strict=True):
            (tmp_path / "got").write_bytes(client.get(address).body)
            with av.open(str(tmp_path / "got")) as clip:
                stream = clip.streams.video[0]
                assert (stream.name, stream.frames, stream.average_rate) == ("h264", length, 25)


def test_a_copied_run_opens_and_gives_out_no_file_that_has_changed(tmp_path):
    suite = write_sums(tmp_path / "suite", 3, pictures=True)
    copy = shutil.move(run_of(tmp_path, suite, Scripted()), tmp_path / "suite")
    (suite.parent / "0.png").unlink()
    (suite.parent / "1.png").write_text("private")
    with viewing(suite.parent / copy) as client:
        gone, changed, kept = (client.get(x).body for x in sources(client.get("/"), "thumbnail"))
        assert b"0.png has been moved" in gone and b"1.png has been moved" in changed
        assert kept == (suite.parent / "2.png").read_bytes()
        assert b"private" not in client.get("/runs/run/media", result=2, n=0).body
        assert client.get("/runs/run/case", id="s0").text.count("0.png has been moved") == 2


def test_a_plans_failing_step_is_marked(tmp_path):
    scene = {"objects": ["apple", "table"], "init": "(ontop apple table)"}
    case = {"id": "p", "kind": "plan", "question": "Do it.", "context": {"scene": scene}}
    suite = write_cases(tmp_path, [case | {"reference": {"goal": "(under apple table)"}}])
    model = Scripted(lambda request: "1. navigate_to(apple)\n2. grasp(pear)\n3. grasp(apple)")
    with viewing(run_of(tmp_path, suite, model)) as client:
        text = client.get("/runs/run/case", id="p").text
    steps = re.findall(r'<li class="(\w*)"><b>Step \d</b> <code>(.*?)</code>', text)
    assert steps == [
        ("", "navigate_to(apple)"),
        ("failed", "grasp(pear)"),
        ("unreached", "grasp(apple)"),
    ]
    above = text.partition("<ol")[0].partition('class="decisive is-wrong"')[2]
    assert "Step 2" in above and "grasp(pear)" in above and "unknown object" in above


def test_an_episode_shows_each_attempt_with_its_own_result(tmp_path):
    player = Player(MISS, OVERLAP, MISS, NUDGE)
    with viewing(run_of(tmp_path, write_tasks(tmp_path), player)) as client:
        text = html.unescape(client.get("/runs/run/case", id="00000:000").text)
        above, _, turns = text.partition("</ol>")[0].partition("Turn by turn")
        steps = [
            (*re.search("<b>(.*?)</b> <code>(.*?)</code>", step).groups(), *drawings(client, step))
            for step in turns.split("<li")[1:]
        ]
        [solved] = drawings(client, above)
        assert client.get(sources(client.get("/"), "thumbnail")[0]).status == 200
    scene, missed = (image.data for image in player.requests[1].images)
    assert solved not in (scene, missed) and "Attempt 3" in above
    assert steps == [
        ("Attempt 1", MISS, missed),
        ("Refused", OVERLAP),
        ("Attempt 2", MISS, missed),
        ("Attempt 3", NUDGE, solved),
    ]


@pytest.mark.parametrize(
    ("budget", "opening", "later"), [(4, "<b>Attempt 3</b>", 2), (2, "Not solved in 2 attempts", 3)]
)
def test_a_recorded_episode_ends_at_its_first_success_or_its_budget(
    tmp_path, budget, opening, later
):
    file = tmp_path / "attempts.csv"
    rows = (f"00000:000,{n},{status}\n" for n, status in enumerate([-1, -1, 1, -1, 1], start=1))
    file.write_text("task_id,attempt,status\n" + "".join(rows))
    suite = f"{write_tasks(tmp_path)},attempts={budget}"
    with viewing(mfmeval.score(suite, replies=file, out=tmp_path / "run").path) as client:
        text = client.get("/runs/run/case", id="00000:000").text
    assert opening in text.partition('class="decisive')[2].partition("Turn by turn")[0]
    assert f"Not counted: {later} later turns." in text and "Attempt 4" not in text


def drawings(client, text):
    return [client.get(f"/runs/run/{x}").body for x in re.findall(r'src="(drawing.*?)"', text)]


def test_the_last_turn_of_a_closed_loop_has_its_picture_too(tmp_path):
    case = next(c for c in mfmeval.load_suite("household").cases if c.kind == "plan")
    model = Scripted(lambda request: case.answer[len(model.requests) - 1])
    suite = mfmeval.Suite(name="one", cases=(case,))
    with viewing(run_of(tmp_path, suite, model, prompts="closed-loop,steps=2")) as client:
        text = client.get("/runs/run/case", id=case.id).text
        first, last = drawings(client, text.partition("Turn by turn")[2].partition("</ol>")[0])
    start, second = (request.images[-1].data for request in model.requests)
    assert first == second and last not in (start, second)


def test_media_stand_at_their_places_and_an_order_has_the_options_letters(tmp_path):
    write_sums(tmp_path, 3, pictures=True)
    case = {"id": "c", "kind": "sorting", "question": "Sort <image 3> by <b>", "answer": "B, A"}
    case |= {"choices": ["<image 1>", "or <image 2>"], "media": ["0.png", "1.png", "2.png"]}
    model = Scripted(lambda request: "A, B")
    with viewing(run_of(tmp_path, write_cases(tmp_path, [case]), model)) as client:
        text = client.get("/runs/run/case", id="c").text
    asked = text.partition('class="text asked">')[2].partition("<dl>")[0]
    asked = re.sub(
        r"<small>.*?</small>|<.*?>", "", re.sub(r'<img src=".*?n=(\d)".*?>', r"[\1]", asked)
    )
    assert " ".join(asked.split()) == "Sort [2] by &lt;b&gt; A. [0] B. or [1]"
    assert "<dt>Expected</dt><dd>B, A</dd>" in text and "<dt>Read as</dt><dd>A, B</dd>" in text


@pytest.mark.parametrize(
    "target", [{"answer": [400, 0, 599, 149]}, {"reference": {"mask": "m.png"}}]
)
@pytest.mark.parametrize(
    ("context", "reply"),
    [
        ({}, "[(0.8, 0.25), (0.2, 0.7), (3, 3)]"),
        ({"coordinates": "pixels", "axes": "yx"}, "[(75, 480), (210, 120)]"),
    ],
)
def test_points_and_their_target_are_drawn_where_they_are_scored(tmp_path, target, context, reply):
    Image.new("RGB", (600, 300), (200, 200, 200)).save(tmp_path / "p.png")
    mask = Image.new("L", (600, 300))
    mask.paste(255, (400, 0, 600, 150))
    mask.save(tmp_path / "m.png")
    case = {"id": "c", "kind": "points", "question": "Where?", "media": ["p.png"]}
    suite = write_cases(tmp_path, [case | target | {"context": context}])
    with viewing(run_of(tmp_path, suite, Scripted(lambda request: reply))) as client:
        [address] = sources(client.get("/runs/run/case", id="c"), "marked")
        picture = Image.open(io.BytesIO(client.get(address).body))
    colours = [picture.getpixel(at) for at in ((480, 75), (120, 210), (560, 120), (300, 250))]
    hit, miss, tinted, untouched = (0, 114, 178), (0, 0, 0), (145, 207, 183), (200, 200, 200)
    assert colours == [pytest.approx(own, abs=20) for own in (hit, miss, tinted, untouched)]


def test_a_stopped_run_has_rows_that_wait_and_no_errors(tmp_path):
    variants = {"a/x": [1, 0, {"status": "error", "error": "refused"}], "a/y": [1]}
    run = write_run(tmp_path / "run", yes_no_cases(5), variants)
    with open_writer(run) as writer:
        writer.reserve(1, 1, 0, [4, 5])
    with viewing(run) as client:
        assert listed(client.get("/runs/run/cases", status="waiting")) == ["c3", "c4"]
        assert listed(client.get("/runs/run/cases", status="error")) == ["c2"]
        report_with(client, "2 scored, 1 error, 2 waiting")
        text = " ".join(client.get("/runs/run/report").text.split())
    assert "Stopped before its end.</strong> 4 of 6 rows done (66%), of which 1 failed." in text
    assert "not asked yet" not in text and "data-live" not in text


def test_a_run_with_errors_is_incomplete_and_their_rows_wait_again_when_it_resumes(tmp_path):
    suite, during = write_sums(tmp_path / "suite", 8), []

    def refuse(request):
        raise mfmeval.CaseError("spent")

    def answer(request):
        during.append(" ".join(client.get("/runs/run/cases", status="error").text.split()))
        return "1"

    with viewing(run_of(tmp_path, suite, Scripted(refuse))) as client:
        assert "No score for 8 of 8 rows. The commonest reason: spent" in client.get("/").text
        run_of(tmp_path, suite, Scripted(answer, concurrency=1))
        assert "Incomplete" not in client.get("/").text
    assert "Running.</strong> 0 of 8 rows done (0%)." in during[0] and "0 cases" in during[0]


def test_a_judges_pass_over_a_finished_run_starts_from_nothing_and_brings_no_advice(tmp_path):
    suite, during = write_sums(tmp_path / "suite", 4, kind="open", answer="four"), []

    class Judge:
        async def generate(self, request):
            if not during:
                report_with(client, "these scores may still change")
                during.append(" ".join(client.get("/runs/run/report").text.split()))
            return "Score: 1"

    with viewing(run_of(tmp_path, suite, Scripted())) as client:
        run_of(tmp_path, suite, Scripted(), judges=Judge())
    assert "0 of 4 rows done" in during[0] and "--judge" not in during[0]


def test_a_shards_gallery_counts_only_its_own_cases(tmp_path):
    run = mfmeval.run(
        write_sums(tmp_path, 30), "baseline:oracle", shard="1/3", out=tmp_path / "run"
    )
    with viewing(run.path) as client:
        assert f"<h1>{len(run.results)} cases" in client.get("/").text and len(run.results) < 30


def test_a_study_is_listed_however_deep_and_what_lies_beside_its_runs_is_not_part_of_it(tmp_path):
    suite, out = write_sums(tmp_path / "suite", 3), tmp_path / "runs/a/b/sweep"
    (tmp_path / "s.yaml").write_text(f"suites: {suite}\nmodels: baseline:oracle\n")
    mfmeval.study(tmp_path / "s.yaml", out=out)
    mfmeval.run(suite, "baseline:oracle", out=out / "other")
    with viewing(tmp_path / "runs") as client:
        cards = re.findall(r'"kind">(\w+)</span> <a href="(.*?)">(.*?)<', client.get("/").text)
        assert [client.get(address).status for _, address, _ in cards] == [200, 200]
    assert [(kind, name) for kind, _, name in cards] == [
        ("Run", "a/b/sweep/other"),
        ("Study", "a/b/sweep"),
    ]


def test_moved_media_show_again_once_the_suite_is_run_from_its_new_place(tmp_path):
    run_of(tmp_path, write_sums(tmp_path / "old", 1, pictures=True), model := Scripted())
    moved = (tmp_path / "old").rename(tmp_path / "new")
    with viewing(tmp_path / "run") as client:
        assert "has been moved" in client.get("/runs/run/case", id="s0").text
        run_of(tmp_path, moved / "cases.jsonl", model)
        assert client.get("/runs/run/media", result=1, n=0).body == (moved / "0.png").read_bytes()
    assert len(model.requests) == 1
