"""The whole journey, in Chromium, against the real commands."""

import mfmeval
from tests.support.clips import write_clip
from tests.support.internals import items_to_rate, stored
from tests.support.pages import browser_page, command, fits
from tests.support.sums import Scripted, asked, write_cases, write_sums

HOSTILE = '<img src="/none" onerror="console.error(1)"><script>console.error(2)</script>'
CENTRE_OF_A_BUTTON = """() => {
    const box = document.querySelector("button").getBoundingClientRect();
    return {x: box.x + box.width / 2, y: box.y + box.height / 2};
}"""


def reply(request):
    n = asked(request.text)
    return f"{HOSTILE} Answer: {n + 1 if n % 2 else n}"


class Judge:
    def generate(self, request):
        is_wrong = f"Answer: {asked(request.text)}" in request.text
        return "It is near enough.\nScore: 0.5" if is_wrong else "Score: 1"


def make_run(folder):
    write_sums(folder, 6, pictures=True)
    write_clip(folder / "clip.webm", 20, "libvpx")  # every build of Chromium plays VP8
    rows = [
        {"id": f"s{n}", "kind": "number", "question": f"{HOSTILE} {n} + 1?", "answer": n + 1}
        | {"media": [f"{n}.png" if n else "clip.webm"], "tags": {"aspect": f"{HOSTILE}{n % 3}"}}
        for n in range(6)
    ]
    return mfmeval.run(
        write_cases(folder, rows),
        [Scripted(reply), "baseline:oracle"],
        judges=Judge(),
        rubric="partial",
        judge_all=True,
        frames=3,
        out=folder / "run",
        progress=False,
    ).path


def press(page, key):
    page.locator("button:disabled").first.wait_for(state="detached")
    with page.expect_navigation():
        page.keyboard.press(key)


def browse(page, address):
    page.goto(address)
    assert page.locator("a.case").count() == 6 and fits(page)
    assert page.locator("a.case img").first.evaluate("i => i.decode().then(() => i.naturalWidth)")
    page.get_by_label("A right").select_option("baseline:oracle/direct,frames=3")
    page.get_by_label("B wrong").select_option("python:Scripted/direct,frames=3")
    page.locator("h1").click()
    page.keyboard.press("/")
    page.keyboard.type("+ 1")
    press(page, "Enter")
    page.goto(page.url)  # as from a bookmark
    assert page.locator("h1").inner_text() == "3 cases"
    page.locator("a.case").first.focus()
    press(page, "Enter")
    assert page.locator("h1").inner_text() == "s0" and fits(page)
    assert HOSTILE in page.locator("article").last.locator(".quote").first.inner_text()
    assert "It is near enough." in page.locator("article").last.inner_text()
    assert page.locator(".strip img").count() == 3
    page.locator("video").scroll_into_view_if_needed()
    assert page.locator("video").evaluate("v => v.play().then(() => v.videoWidth)") == 128
    press(page, "j")
    assert page.locator("h1").inner_text() == "s2"


def test_from_the_gallery_to_a_case_and_two_raters_to_an_audit(tmp_path):
    run = make_run(tmp_path)
    with (
        command("view", run) as (viewer, _),
        command("label", run, "--rater", "first", "--limit", 4) as (first, _),
        command("label", run, "--rater", HOSTILE, "--limit", 4) as (second, _),
        browser_page(viewer.address, first.address, second.address, run.as_uri()) as page,
    ):
        page.set_viewport_size({"width": 360, "height": 740})
        browse(page, viewer.address)

        page.goto(first.address)
        assert fits(page) and "Scripted" not in page.content() and "oracle" not in page.content()
        page.keyboard.press("n")
        page.keyboard.type("1 is unsure\n")
        for key in "1" + "1u0" + "a":
            press(page, key)
        page.goto(second.address)
        for key in "100s":
            press(page, key)
        assert page.locator("#progress").inner_text() == "3 of 4 rated, 1 skipped"

        page.goto(viewer.address + "runs/run/report")
        page.locator("#judges").wait_for()
        for scheme, paper in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(26, 32, 43)")):
            page.emulate_media(color_scheme=scheme)
            page.goto((run / "report.html").as_uri())
            assert page.locator("svg rect").first.evaluate("r => getComputedStyle(r).fill") == paper
            assert fits(page)

    found = mfmeval.audit(run)
    assert found.humans.raters == ("first", HOSTILE) and found.humans.agreement.items == 3
    assert found.humans.agreement.confusion.counts == ((1, 0, 0), (1, 0, 0), (0, 0, 1))
    assert stored(run, "labels")["note"].tolist() == ["1 is unsure", *[""] * 5]


def ratings(run, rater):
    labels = stored(run, "labels")
    own = labels[labels["rater"] == rater].set_index("item")["raw"]
    return [own[item] for item in items_to_rate(run) if item in own]


def test_a_rater_corrects_an_earlier_rating_alone_and_a_double_press_rates_once(tmp_path):
    run = make_run(tmp_path)
    with (
        command("label", run, "--rater", "first") as (first, _),
        command("label", run, "--rater", "second") as (second, _),
        browser_page(first.address, second.address) as page,
    ):
        page.goto(first.address)
        assert page.get_by_role("button", name="Rate 0.5: partly right").is_visible()
        for key in "1a0":
            press(page, key)
        page.clock.install()
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)  # no machine is too slow
        press(page, "1")
        page.keyboard.press("1")
        page.mouse.click(**page.evaluate(CENTRE_OF_A_BUTTON))
        assert page.locator("#progress").inner_text().startswith("4 of")
        page.clock.run_for(600)
        page.clock.resume()
        assert ratings(run, "first") == [1, 0.5, 0, 1]

        for _ in range(3):
            press(page, "ArrowLeft")
        assert "reply 2 the rating 0.5" in page.locator("#held").inner_text()
        press(page, "0")
        assert page.get_by_text("Reply 5, to rate").is_visible()
        assert ratings(run, "first") == [1, 0, 0, 1]

        page.goto(second.address)
        while not page.locator(".media img").count():
            press(page, "s")
        page.get_by_label("Note").fill("half written")
        page.locator(".media img").click()
        assert page.locator("dialog img").bounding_box()["width"] > 1000
        page.keyboard.press("1")
        page.keyboard.press("Escape")
        assert page.get_by_label("Note").input_value() == "half written"
        page.locator("#reply").focus()
        press(page, "a")
    assert ratings(run, "second") == [0.5] and ratings(run, "first") == [1, 0, 0, 1]
