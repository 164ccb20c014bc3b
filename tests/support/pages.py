"""Serves the viewer or the rating page on loopback, and opens pages in a real browser."""

import html
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlencode, urljoin, urlsplit

from mfmeval.web.guard import Access
from mfmeval.web.rating import rating_page
from mfmeval.web.server import configured, listen
from mfmeval.web.viewer import viewer
from tests.support.needs import missing

CHROMIUM = "/usr/bin/chromium"


@dataclass
class Answer:
    status: int
    headers: object
    body: bytes

    @property
    def text(self):
        return self.body.decode()


class Client:
    def __init__(self, address):
        self.address, self.host = address, urlsplit(address).netloc

    def get(self, path, headers=None, *, follow=True, **query):
        path += f"?{urlencode(query)}" if query else ""
        answer = self._send("GET", path, None, headers or {})
        if follow and "Location" in answer.headers:
            return self.get(urljoin(path, answer.headers["Location"]), headers)
        return answer

    def post(self, headers=None, **form):
        own = {"Origin": f"http://{self.host}"}
        return self._send("POST", "/", urlencode(form), own if headers is None else headers)

    def _send(self, *request):
        connection = HTTPConnection(self.host, timeout=120)
        try:
            connection.request(*request)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()


def viewing(folder, token=None):
    return _serving(viewer(folder), token)


def rating(run, rater, limit, seed):
    return _serving(rating_page(run, rater, limit, seed))


def showing(page):
    """The item that the rating page asks about."""
    found = re.search(r'name="item" value="(\w+)"', page)
    return found and found[1]


def rate(run, rater, count, choose):
    """Gives the first items the rating `choose(position, text of the page)`."""
    with rating(run, rater, count, 0) as client:
        for position in range(count):
            page = client.get("/").text
            chosen = float(choose(position, html.unescape(page)))
            assert client.post(rater=rater, item=showing(page), rating=chosen).status == 303


@contextmanager
def _serving(app, token=None):
    """In a thread of this process."""
    with listen("127.0.0.1", 0) as listener:
        server = configured(app, Access("127.0.0.1", token))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield Client(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def command(*arguments):
    """The real command. Gives its client and its process."""
    line = [sys.executable, "-m", "mfmeval", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Client(process.stdout.readline().strip()), process
        finally:
            process.terminate()


_SCROLLING_SIDEWAYS = """() => [...document.querySelectorAll("html, body *")]
    .filter((x) => x.matches("html") || /auto|scroll/.test(getComputedStyle(x).overflowX))
    .filter((x) => x.scrollWidth > x.clientWidth + 1).length"""


def fits(page):
    """Whether neither the page nor any part of it scrolls sideways."""
    return not page.evaluate(_SCROLLING_SIDEWAYS)


@contextmanager
def browser_page(*allowed):
    """Fails at the end after any console error, or a request to an address not `allowed`."""
    from playwright.sync_api import sync_playwright

    faults = []

    def vet(route):
        if route.request.url.startswith(allowed):
            return route.continue_()
        faults.append(f"a request to {route.request.url}")
        return route.abort()

    with sync_playwright() as playwright:
        path = CHROMIUM if os.path.exists(CHROMIUM) else playwright.chromium.executable_path
        if not os.path.exists(path):
            missing("Chromium")
        page = playwright.chromium.launch(executable_path=path).new_page()
        page.set_default_timeout(120_000)
        page.route("**/*", vet)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        yield page
    assert faults == []
