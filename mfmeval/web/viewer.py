"""The viewer's addresses. Each request opens its run afresh, so a run in progress shows live."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from mfmeval.core.errors import InputError
from mfmeval.files.paths import user_path
from mfmeval.report.across import StudyReport, build_study_report
from mfmeval.report.page import Report, build_report, for_page
from mfmeval.report.pictures import thumbnail
from mfmeval.store import search
from mfmeval.store.progress import together
from mfmeval.store.run_store import RunStore, open_run
from mfmeval.store.scans import PAGE_FILE, is_scan
from mfmeval.web import shelf
from mfmeval.web.case import case_page
from mfmeval.web.gallery import filters_in, find_cases, gallery, gallery_link
from mfmeval.web.media import MediaServer, picture
from mfmeval.web.outline import progress_of
from mfmeval.web.reports import Reports
from mfmeval.web.requests import frame
from mfmeval.web.scans import scan_file
from mfmeval.web.server import application, link, page, whole_number


def viewer(place: Path) -> Starlette:
    """For one run, or for the runs in a folder, including those that start later."""
    return _Viewer(user_path(place)).app


class _Viewer:
    def __init__(self, place: Path) -> None:
        self._place, self._runs = place, shelf.find_runs(place)
        if not self._runs:
            if not place.is_dir():
                open_run(place).close()  # says what is wrong
            raise InputError(f"{place} holds no runs. Make one with `mfmeval run`.")
        self._media = MediaServer()
        self._reports, self._studies = Reports[Report](), Reports[StudyReport]()
        pages = (self.cases, self.case, self.step, self.report)
        pictures = (self.thumbnail, self.media, self.marked, self.frame, self.drawing)
        self._answers = {answer.__name__: answer for answer in (*pages, *pictures)}
        routes = [
            Route("/", self.index),
            Route("/study", self.study),
            Route("/runs/{path:path}", self._in_run),
        ]
        self.app = application(routes, self._media.close)

    def _in_run(self, request: Request) -> Response:
        name, folder, rest = self._find(request.path_params["path"])
        request.state.run = name
        with open_run(folder, mapped=True) as store:
            if is_scan(store) and rest in ("", "cases", "report"):
                return RedirectResponse(shelf.address(name, PAGE_FILE))
            if not rest:
                return RedirectResponse(shelf.address(name, "cases"))
            answer = self._answers.get(rest)
            return answer(store, request) if answer else scan_file(store, name, rest)

    def _find(self, path: str) -> tuple[str, Path, str]:
        """The run that an address begins with, and the rest. Only a new one takes a search."""
        for is_new in (False, True):
            if is_new:
                self._runs = shelf.find_runs(self._place)
            for name, folder in self._runs.items():
                if f"{path}/".startswith(f"{name}/"):
                    return name, folder, path[len(name) + 1 :]
        raise HTTPException(404, f"There is no run called {path.partition('/')[0][:200]!r} here.")

    def _page(
        self, store: RunStore, request: Request, name: str, content: Callable[[], dict[str, Any]]
    ) -> Response:
        """With what all of a run's pages show. A large run's progress is counted meanwhile."""
        with ThreadPoolExecutor(1) as pool:
            progress, shown = pool.submit(progress_of, store.path), content()
        run = request.state.run
        study = shelf.study_of(run, store, self._place)
        address = study and shelf.study_address(study)
        return page(name, **shown, run=run, study=address, progress=progress.result())

    def index(self, request: Request) -> Response:
        entries = shelf.entries(self._place)
        if len(entries) == 1 and (entries[0].kind == shelf.RUN or len(entries[0].links) == 1):
            for _, address in entries[0].links[:1]:
                return RedirectResponse(address)
        running = any(one.progress and one.progress.running for one in entries)
        return page("runs", entries=entries, live=running)

    def study(self, request: Request) -> Response:
        name = request.query_params.get("name", ".")
        studies = shelf.studies_of(shelf.find_runs(self._place), self._place)
        if (runs := studies.get(name)) is None:
            raise HTTPException(404, f"There is no study called {name[:200]!r} here.")
        paths = list(runs.values())
        folder, progress = paths[0].parent, together(map(progress_of, paths))
        found, working = self._studies.latest(
            folder, paths, partial(build_study_report, folder, paths)
        )
        return page(
            "live_study" if found else "working",
            report=found,
            live=working,
            links=[(own.name, shelf.address(run, "report")) for run, own in runs.items()],
            progress=progress,
        )

    def cases(self, store: RunStore, request: Request) -> Response:
        filters = filters_in(request.query_params)
        if "" in request.query_params.values():  # a form sends its empty fields too
            return RedirectResponse(link("cases", **filters))
        content = partial(gallery, store, filters, whole_number(request, "page", 1))
        return self._page(store, request, "gallery", content)

    def case(self, store: RunStore, request: Request) -> Response:
        case_id, filters = request.query_params.get("id", ""), filters_in(request.query_params)
        content = partial(case_page, store, self._media, case_id, filters)
        return self._page(store, request, "case", content)

    def step(self, store: RunStore, request: Request) -> Response:
        """To the case after or before one, among those that pass the filters; else to them all."""
        query, filters = request.query_params, filters_in(request.query_params)
        found = find_cases(store, filters)
        row = search.case_row(store, query.get("after", query.get("before", ""))) or 0
        place = bisect_right(found, row) if "after" in query else bisect_left(found, row) - 1
        if 0 <= place < len(found):
            return RedirectResponse(link("case", id=search.case_id(store, found[place]), **filters))
        return RedirectResponse(gallery_link(min(place, len(found) - 1), filters))

    def report(self, store: RunStore, request: Request) -> Response:
        run = store.path
        found, stale = self._reports.latest(run, [run], partial(_report, run))
        name = "live_report" if found else "working"
        return self._page(store, request, name, lambda: {"report": found, "live": stale})

    def thumbnail(self, store: RunStore, request: Request) -> Response:
        return picture(
            partial(thumbnail, store, self._media.library, whole_number(request, "result"))
        )

    def media(self, store: RunStore, request: Request) -> Response:
        return self._media.media(store, *(whole_number(request, name) for name in ("result", "n")))

    def marked(self, store: RunStore, request: Request) -> Response:
        return self._media.marked(store, whole_number(request, "result"))

    def frame(self, store: RunStore, request: Request) -> Response:
        where = (whole_number(request, name) for name in ("result", "call", "part", "n"))
        return picture(partial(frame, store, self._media.library, *where))

    def drawing(self, store: RunStore, request: Request) -> Response:
        return picture(partial(store.image, request.query_params.get("digest", "")))


def _report(run: Path) -> Report:
    with open_run(run) as store:
        return for_page(build_report(store))
