"""Who may call the server."""

import secrets
from ipaddress import ip_address

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE = "oddspot-token"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a name or an address."""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


class Guard:
    """Middleware that refuses other sites, other host names and, once a token is set, callers without it."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    def _is_token(self, offered: str | None) -> bool:
        return bool(self._token) and secrets.compare_digest((offered or "").encode(), (self._token or "").encode())

    def _answer_instead(self, request: Request) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        # Another site can point its own name at 127.0.0.1, but cannot make a browser send a local name.
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self._token and not is_loopback(name):
            return _refusal(403, "this server answers only as localhost; to use another name, give it a token")
        opens_page = request.method == "GET" and request.scope["path"] == "/"
        foreign = headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}")
        if foreign or (headers.get("sec-fetch-site") in ("cross-site", "same-site") and not opens_page):
            return _refusal(403, "requests from other sites are refused")
        if opens_page and self._is_token(request.query_params.get("token")):
            response = RedirectResponse("/", 303)
            response.set_cookie(COOKIE, self._token or "", httponly=True, samesite="lax")
            return response
        offers = (headers.get("authorization", "").removeprefix("Bearer "), request.cookies.get(COOKIE))
        if self._token and not any(map(self._is_token, offers)):
            advice = "send `Authorization: Bearer TOKEN`, or open /?token=TOKEN in a browser"
            return _refusal(401, f"this server needs its token: {advice}", {"WWW-Authenticate": "Bearer"})
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        answer = self._answer_instead(Request(scope)) or self._app
        return await answer(scope, receive, send_with_headers)
