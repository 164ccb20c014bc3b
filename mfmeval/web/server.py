"""What the viewer and the rating page share: their pages, their errors and their socket."""

import errno
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from mfmeval.core.errors import InputError, MfmevalError
from mfmeval.report.layout import templates
from mfmeval.web.guard import Access, Guard

FIRST_PORT = 8350
_PORTS_TRIED = 50
_TEMPLATES = Path(__file__).parent / "templates"
_pages = templates(_TEMPLATES)


def link(place: str, **query: Any) -> str:
    given = {name: value for name, value in query.items() if value not in ("", None)}
    return f"{place}?{urlencode(given)}".removesuffix("?")


def page(name: str, code: int = 200, **values: Any) -> Response:
    return HTMLResponse(rendered(name, **values).encode(errors="replace"), code)


def rendered(name: str, **values: Any) -> str:
    return _pages.get_template(f"{name}.html.jinja").render(link=link, **values)


def as_number(text: str) -> int | None:
    """A whole number that SQLite can hold, or None."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else None


def whole_number(request: Request, name: str, default: int | None = None) -> int:
    text = request.query_params.get(name, "" if default is None else str(default))
    if (number := as_number(text)) is None:
        raise HTTPException(400, f"In this address, {name} should be a whole number.")
    return number


def application(routes: Sequence[Route], close: Callable[[], None]) -> Starlette:
    for path in _TEMPLATES.glob("*.jinja"):  # compiled now, so that no page waits for it
        _pages.get_template(path.name)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        close()

    scripts = [Route(f"/{path.name}", _script(path)) for path in _TEMPLATES.glob("*.js")]
    handlers: dict[Any, Any] = dict.fromkeys((HTTPException, MfmevalError), _problem)
    return Starlette(routes=[*routes, *scripts], exception_handlers=handlers, lifespan=lifespan)


def _script(path: Path) -> Callable[[Request], Response]:
    return lambda _: FileResponse(path, media_type="text/javascript")


def _problem(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return page("problem", error.status_code, text=error.detail)
    return page("problem", 404 if isinstance(error, InputError) else 503, text=str(error))


def serve(app: ASGIApp, host: str, port: int | None, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the address once it can be reached."""
    access = Access.at(host)
    with listen(host, port) as listener:
        server = configured(app, access)
        announce(access.url(listener.getsockname()[1]))
        server.run([listener])


def configured(app: ASGIApp, access: Access) -> uvicorn.Server:
    quiet: dict[str, Any] = {"log_level": "error", "access_log": False, "proxy_headers": False}
    guarded = Guard(app, access)
    return uvicorn.Server(uvicorn.Config(guarded, ws="none", timeout_graceful_shutdown=2, **quiet))


def listen(host: str, port: int | None) -> socket.socket:
    """With no port given, on the first free one from `FIRST_PORT`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for tried in range(FIRST_PORT, FIRST_PORT + _PORTS_TRIED) if port is None else [port]:
        try:
            listener = socket.create_server((host, tried), family=family)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                continue
            raise InputError(f"cannot listen on {host}, port {tried}: {error.strerror}.") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    raise InputError(f"port {tried} is in use. Choose another with --port.")
