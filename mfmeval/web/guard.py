"""Decides who may reach a server, and keeps other sites' pages from using it."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_POLICY = (
    "default-src 'none'; img-src 'self' data:; media-src 'self'; script-src 'self'; "
    "connect-src 'self'; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True, slots=True)
class Access:
    host: str
    token: str | None = None

    @classmethod
    def at(cls, host: str) -> "Access":
        """Anything but loopback gets a token."""
        address = _address(host)
        is_local = address.is_loopback if address else host.lower() == "localhost"
        return cls(host, None if is_local else secrets.token_urlsafe(18))

    def url(self, port: int) -> str:
        address = _address(self.host or "0.0.0.0")
        name = socket.gethostname() if address and address.is_unspecified else self.host
        place = f"[{name}]" if ":" in name else name
        return f"http://{place}:{port}/" + (f"?token={self.token}" if self.token else "")

    def knows(self, header: str) -> bool:
        """Whether a Host header names this server. Any port will do, for tunnels."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        if name in (*_LOOPBACK, self.host.lower()):
            return True
        return bool(self.token and (_address(name) or name == socket.gethostname().lower()))


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._cookie = f"mfmeval-{secrets.token_hex(4)}"  # cookies are shared between ports

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        instead = self._instead(Request(scope)) if scope["type"] == "http" else None
        await (instead or self._app)(scope, receive, with_headers)

    def _instead(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if not self._access.knows(host):
            return _refusal("This server does not answer to that host name.")
        origin = request.headers.get("origin", "").partition("://")[2]
        if request.method not in ("GET", "HEAD") and origin != host:
            return _refusal("Only this server's own pages can write to it.")
        if self._access.token is None:
            return None
        if self._is_token(request.query_params.get("token")):
            query = request.url.remove_query_params("token").query
            path = "/" + quote(request.scope["path"].lstrip("/"))
            response = RedirectResponse(f"{path}?{query}".removesuffix("?"), 303)
            response.set_cookie(self._cookie, self._access.token, httponly=True)
            return response
        if not self._is_token(request.cookies.get(self._cookie)):
            return _refusal("Open the address that the command printed, with its token.")
        return None

    def _is_token(self, given: str | None) -> bool:
        token = self._access.token or ""
        return secrets.compare_digest((given or "").encode(errors="replace"), token.encode())


def _refusal(text: str) -> Response:
    return PlainTextResponse(text, 403)
