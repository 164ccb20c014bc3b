"""The pages in Chromium, on what people really have: many long names, a live run, a scan."""

import asyncio
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mfmeval
from tests.support.entry_points import command
from tests.support.episodes import MISS, NUDGE, Player, write_tasks
from tests.support.pages import browser_page, fits, viewing
from tests.support.recordings import observer, write_recording
from tests.support.servers import OpenAIServer
from tests.support.sums import asked, write_cases, write_sums

MODELS = [
    "OpenGVLab/InternVL3_5-8B-Instruct-HF",
    "OpenGVLab/InternVL3_5-30B-A3B-Instruct-HF",
    "Qwen/Qwen2.5-VL-7B-Instruct-AWQ",
    "meta-llama/Llama-4-Maverick-17B-128E-Instruct",
    "llava-hf/llava-onevision-qwen2-72b-ov-chat-hf",
    "Qwen/Qwen3-VL-235B-A22B-Thinking-FP8",
]
BEST, SECOND = "Qwen3-VL-235B-A22B-Thinking-FP8/cot", "Qwen3-VL-235B-A22B-Thinking-FP8/direct"
WORST = "InternVL3_5-8B-Instruct-HF/direct"
BROKEN_NUMBERS = """() => [...document.querySelectorAll("td")].filter((cell) => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    return /^[0-9.,]+$/.test(cell.textContent) && range.getClientRects().length > 1;
}).length"""
PLAY = "v => v.play().then(() => [v.videoWidth, Math.round(v.duration)])"


def holds_up(page):
    """At both widths, with everything unfolded."""
    page.evaluate("document.querySelectorAll('details').forEach((x) => (x.open = true))")
    for width in (400, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert fits(page), (page.url, width)
        assert not page.evaluate(BROKEN_NUMBERS), (page.url, width)


def follow(link):
    with link.page.expect_navigation():
        link.click()


def skilled(call):
    """Each later model is right more often, and a little more so with the longer prompt."""
    n = asked(call.text)
    return str(n + 1 if n < 10 * MODELS.index(call.model) + 2 * ("step" in call.text) else 0)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    rows = [
        {"id": f"s{n}", "kind": "number", "question": f"{n} + 1?", "answer": n + 1}
        | {"tags": {"aspect": f"object_rel_direction_{n % 9}"}}
        for n in range(60)
    ]
    suites = [write_cases(folder, rows[n:], f"sums-{n}.jsonl").name for n in (0, 1)]
    with OpenAIServer(skilled) as server:
        study = {"suites": suites, "models": [server.spec(name) for name in MODELS]}
        (folder / "sweep.yaml").write_text(json.dumps(study | {"prompts": ["direct", "cot"]}))
        mfmeval.study(folder / "sweep.yaml", progress=False)
    mfmeval.run(write_tasks(folder), Player(MISS, NUDGE), out=folder / "runs/ledge", progress=False)
    return folder / "runs"


def test_twelve_long_names_from_a_study_to_a_case(runs):
    with viewing(runs) as client, browser_page(client.address) as page:
        page.goto(client.address)
        assert sorted(page.locator("article h3").all_inner_texts()) == ["Run ledge", "Study sweep"]
        holds_up(page)
        follow(page.get_by_role("link", name="sweep"))
        assert f"{BEST} leads" in page.locator(".answers").inner_text()
        holds_up(page)

        follow(page.get_by_role("link", name="sums-0"))
        page.locator("#comparison").wait_for()
        verdict = page.locator(".answers dd").inner_text()
        assert verdict.startswith(f"{BEST} leads, but these cases cannot tell it from {SECOND}")
        ranked = page.locator("#comparison tbody th").all_inner_texts()
        assert len(ranked) == 12 and ranked[:2] + ranked[-1:] == [BEST, SECOND, WORST]
        assert "first 6 of 12 variants" in page.locator("#leaderboard").inner_text()
        assert "openai:" not in page.locator("#leaderboard .plots, #tags").last.inner_text()
        holds_up(page)

        follow(page.get_by_role("link", name="Cases", exact=True))
        assert page.get_by_label("A right").locator("option").all_inner_texts() == ["any", *ranked]
        page.get_by_label("A right").select_option(label=SECOND)
        page.get_by_label("B wrong").select_option(label=WORST)
        follow(page.get_by_role("button", name="Filter"))
        follow(page.get_by_role("link", name="Next").first)
        holds_up(page)
        follow(page.locator("a.case").nth(2))
        assert page.locator("#position").inner_text() == "39 of 50"
        names = page.locator("article h2").all_inner_texts()
        assert names == [f"A {SECOND}", f"B {WORST}", BEST, *ranked[2:-1]]
        holds_up(page)
        first, second = (page.locator("article").nth(n).bounding_box() for n in (0, 1))
        assert first["y"] == second["y"] and first["x"] < second["x"]
        follow(page.get_by_role("link", name="Gallery"))
        assert "s38" in page.locator("a.case:target").inner_text()


def test_an_episode_opens_with_the_attempt_that_solved_it(runs):
    with viewing(runs) as client, browser_page(client.address) as page:
        page.goto(client.address + "runs/ledge/case?id=00000:000")
        top = page.locator(".decisive")
        assert f"Attempt 2 {NUDGE}" in top.inner_text() and "Solved." in top.inner_text()
        top.scroll_into_view_if_needed()
        assert top.locator("img").evaluate("i => i.decode().then(() => i.naturalWidth)")
        captions = page.locator(".steps figcaption").all_inner_texts()
        assert captions == ["The result of attempt 1", "The result of attempt 2"]
        holds_up(page)


class Held:
    """Answers as many cases as it is let, for a cent each."""

    info = mfmeval.ModelInfo(identity={"name": "held"}, concurrency=1)

    def __init__(self):
        self.let = threading.Semaphore(0)

    async def generate(self, request):
        await asyncio.to_thread(self.let.acquire)
        return mfmeval.Reply(str(asked(request.text) + 1), billed={"cost": 0.01})


def test_a_run_in_progress_shows_how_far_it_is_and_follows_by_itself(tmp_path):
    suite, model, out = write_sums(tmp_path / "suite", 5), Held(), tmp_path / "runs/live"
    mfmeval.run(suite, "baseline:majority", out=out, progress=False)
    with (
        ThreadPoolExecutor(1) as pool,
        viewing(out) as client,
        browser_page(client.address) as page,
    ):
        running = pool.submit(mfmeval.run, suite, model, out=out, progress=False)
        try:
            while "0 of 5 rows" not in client.get("/runs/live/cases").text:
                assert not running.done()
            page.goto(client.address + "runs/live/report")
            page.get_by_text("Full names").click()
            model.let.release(2)
            page.get_by_text("2 scored, 3 waiting").wait_for()
            status = "Running. 2 of 5 rows done (40%). 7 calls so far, for $0.0200."
            page.get_by_role("status").filter(has_text=status).wait_for()
            text = page.locator("main").inner_text()
            assert not any(word in text for word in ("error", "again", "Finish the run"))
            assert page.locator("details:has-text('Full names') table").is_visible()
            holds_up(page)
        finally:
            model.let.release(5)
        running.result()
        page.locator("[data-live]").wait_for(state="detached")
        text = page.locator("main").inner_text()
        assert "Running" not in text and "waiting" not in text and "1.000" in text


@pytest.mark.parametrize("suffix", ["mov", "avi", "ts"])
def test_a_scans_clip_plays_after_its_folder_has_moved(tmp_path, suffix):
    video = write_recording(tmp_path / f"play.{suffix}", 20, [("weightlessness", 5, 9)])
    with OpenAIServer(observer) as server:
        command("scan", video, "-m", server.spec(), "--out", tmp_path / "scan", code=1)
    video.unlink()
    runs = tmp_path / "runs"
    shutil.copytree(shutil.move(tmp_path / "scan", runs / "one #1"), runs / "two")
    with viewing(runs) as client, browser_page(client.address, runs.as_uri()) as page:
        page.goto((runs / "one #1/timeline.html").as_uri())
        assert page.locator("video").evaluate(PLAY) == [64, 10]
        page.goto(client.address)
        card = page.locator("article:has-text('one #1')")
        assert card.inner_text().startswith("Scan") and "1 new finding" in card.inner_text()
        follow(card.get_by_role("link", name="Timeline"))
        assert page.locator("video").evaluate(PLAY) == [64, 10]
        holds_up(page)
        for path in ("run.db", "findings.jsonl", "clips/../run.db", "clips/0.mp4"):
            assert client.get(f"/runs/two/{path}").status == 404
