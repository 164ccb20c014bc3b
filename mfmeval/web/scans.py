"""Serves a scan's own timeline, with its frames and clips."""

from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, HTMLResponse, Response

from mfmeval.store.run_store import RunStore
from mfmeval.store.scans import PAGE_FILE, SHOWN_FILE, is_scan, last_scan
from mfmeval.web.outline import progress_of
from mfmeval.web.server import page, rendered

_BRAND = b'<span class="brand">mfmeval</span>'


def scan_file(store: RunStore, run: str, name: str) -> Response:
    if not (is_scan(store) and SHOWN_FILE.fullmatch(name)):
        raise HTTPException(404, "There is no such page.")
    file, last = store.path.resolve() / name, last_scan(store)
    # Until a scan ends, any timeline in its folder is that of an earlier one.
    if name == PAGE_FILE and ((last.sources and not last.outcome) or not file.exists()):
        return page("scanning", run=run, progress=progress_of(store.path), sources=last.sources)
    if not file.is_file() or file.resolve() != file:
        raise HTTPException(404, "The scan's folder does not hold that file.")
    if file.suffix != ".html":
        return FileResponse(file)
    bar = rendered("bar", run=run, tabs=()).encode()
    return HTMLResponse(file.read_bytes().replace(_BRAND, _BRAND + bar, 1))
