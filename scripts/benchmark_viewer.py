"""Times each page of the viewer on a large run, and the report at the end of a small one.

Run `python -m scripts.benchmark_viewer` in a checkout. The servers are the real commands, started
afresh. Each page is asked for five times, and the slowest counts, the first included.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request as HttpRequest
from urllib.request import urlopen

import numpy as np
import psutil
from PIL import Image

from mfmeval.core.case import Case, Media
from mfmeval.core.hashing import digest
from mfmeval.core.request import Reply, Request, Sampling
from mfmeval.core.results import Status
from mfmeval.media.library import MediaLibrary
from mfmeval.store.records import HashedCase, Outcome, RunInfo, request_to_json
from mfmeval.store.writer import open_writer

LIMIT_MS = 300
PICTURES = 500
WORDS = "the ball rolls off a table and then comes to rest because nothing holds it up".split()  # noqa: SIM905

REPORT_COST = """
import sys, time
import jinja2, PIL.JpegImagePlugin, mfmeval.engine.execute
from mfmeval.analysis import compare, summary
from mfmeval.auditing import audit
from mfmeval.store.run_store import open_run
with open_run(sys.argv[1]) as store:
    found = summary.summarize(store, rows := store.results())
    start = time.process_time()
    from mfmeval.report.export import build_report, write_report
    store.size()
    write_report(build_report(store, rows, found), store.path / "report.html")
    print(f"{time.process_time() - start:.2f}")
"""


def write_pictures(folder):
    """Photo-like JPEGs of 640 x 480 pixels."""
    noise = np.random.default_rng(0).integers(0, 256, (PICTURES, 60, 80, 3), np.uint8)
    for number, pixels in enumerate(noise):
        Image.fromarray(pixels).resize((640, 480)).save(folder / f"{number}.jpg", quality=70)
    return [Media(folder / f"{number}.jpg") for number in range(PICTURES)]


def write_run(folder, media, cases, variants):
    """Questions of 20 words, and replies of 80."""
    draw, library, seen = random.Random(0), MediaLibrary(), []
    visuals = [library.register(one) for one in media]
    for n in range(cases):
        tags = {"aspect": f"aspect-{n % 7}", "level": str(n % 3), "scene": f"scene-{n // 4}"}
        question, shown = " ".join(draw.choices(WORDS, k=20)), n % PICTURES
        case = Case(
            id=f"c{n}",
            kind="yes_no",
            question=question,
            answer="yes",
            media=(media[shown],),
            tags=tags,
        )
        seen.append(HashedCase(case, f"{digest(n)}.0", tags["scene"], (visuals[shown],)))
    with open_writer(folder) as writer, writer.database.transaction():
        writer.begin(RunInfo("large"), {})
        writer.put_files(library.records())
        case_rows = writer.put_cases(seen, [])
        for variant in range(variants):
            model = writer.register("models", f"m{variant // 2}", f"m{variant // 2}", {})
            prompt = writer.register("prompts", f"p{variant % 2}", f"p{variant % 2}", {})
            for result_id, one in zip(
                writer.reserve(model, prompt, 0, case_rows), seen, strict=True
            ):
                reply, key = " ".join(draw.choices(WORDS, k=80)), digest(result_id)
                request = Request.user(*one.visuals, one.case.question)
                writer.put_call(
                    key, request_to_json(request, Sampling(), False), Reply(reply), None
                )
                score = float(draw.random() < 0.6)
                row = {"item": key, "reply": reply, "calls": (key,), "chance": 0.5, "decided": True}
                answer = "yes" if score else "no"
                writer.put_outcome(
                    result_id, Outcome(status=Status.SCORED, score=score, answer=answer, **row)
                )
    return folder


@contextmanager
def serving(*arguments):
    command = [sys.executable, "-m", "mfmeval", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            address = server.stdout.readline().strip()
            urlopen(address + "keys.js").close()
            yield address, psutil.Process(server.pid)
        finally:
            server.terminate()


def measure(title, server, address, form=None, times=5, before=lambda: None):
    """Prints the slowest answer's wall time, and the most CPU time that the server took."""
    walls, cpus = [], []
    for _ in range(times):
        before()
        cpu, start = sum(server.cpu_times()[:2]), time.perf_counter()
        with urlopen(HttpRequest(address, form, {"Origin": address.rstrip("/")})) as response:
            body = response.read()
        walls.append(1000 * (time.perf_counter() - start))
        cpus.append(1000 * (sum(server.cpu_times()[:2]) - cpu))
    verdict = "" if max(walls) < LIMIT_MS else f"  over {LIMIT_MS} ms"
    print(f"{title:38}{max(walls):6.0f} ms{max(cpus):6.0f} ms of CPU{verdict}", flush=True)
    return body.decode(errors="replace")


def time_pages(run, cases, variants):
    pair = {"right": "m0/p0", "wrong": f"m0/p{int(variants > 1)}"}
    narrow = {"model": "m0", "status": "wrong", "tag.aspect": "aspect-3"}
    pages = {
        "gallery": ("cases", {}),
        "gallery, last page": ("cases", {"page": 10**6}),
        "model, status and tag": ("cases", narrow),
        "A right, B wrong": ("cases", pair),
        "search with no match": ("cases", {"q": "the giraffe"}),
        "search, not ASCII": ("cases", {"q": "éléphant"}),
        "search, no ASCII at all": ("cases", {"q": "жираф"}),
        "all filters at once": ("cases", narrow | pair | {"q": "rolls off a"}),
        "case": ("case", {"id": f"c{cases - 1}"}),
        "case within a filter": ("case", narrow | {"id": "c3"}),
        "next case within a filter": ("step", narrow | {"after": "c5"}),
        "thumbnail": ("thumbnail", {"result": cases}),
    }
    with serving("view", run) as (address, server):
        address += f"runs/{run.name}/"
        for title, (place, query) in pages.items():
            measure(title, server, f"{address}{place}?{urlencode(query)}")
        with open_writer(run) as writer:  # a reply is stored before each request, as in a live run

            def store_a_reply():
                writer.put_call(digest(time.time()), {}, Reply("yes"), 0.001)

            for title, (place, query) in pages.items():
                where = f"{address}{place}?{urlencode(query)}"
                measure(f"running: {title}", server, where, before=store_a_reply)
        start = time.perf_counter()
        measure("report, while it is worked out", server, address + "report", times=1)
        while b"Leaderboard" not in urlopen(address + "report").read():
            time.sleep(0.2)
        print(f"  (its figures were ready after {time.perf_counter() - start:.1f} s)")
        measure("report", server, address + "report")
    with serving("label", run, "--rater", "benchmark") as (address, server):
        item = measure("rating page", server, address).split('name="item" value="')[1][:32]
        form = urlencode({"rater": "benchmark", "item": item, "rating": "1.0"}).encode()
        measure("a rating, and the next page", server, address, form)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=100_000)
    parser.add_argument("--variants", type=int, default=4)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        media, cases = write_pictures(folder), given.results // given.variants
        print(f"{cases:,} cases and {given.variants} variants")
        time_pages(write_run(folder / "large", media, cases, given.variants), cases, given.variants)
        for cases, variants in ((2000, 1), (2500, 4)):
            run = write_run(folder / f"small-{variants}", media, cases, variants)
            cost = subprocess.check_output([sys.executable, "-c", REPORT_COST, run], text=True)
            print(
                f"report.html of {cases:,} cases and {variants} variants: {cost.strip()} s of CPU"
            )


if __name__ == "__main__":
    main()
